#pragma once

#include <stdexcept>

namespace metric_bisect {

// Something that the user can put right: usage, input, or a place to write. The message names the cause
// and the next step.
class UserError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace metric_bisect
