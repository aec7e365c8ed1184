// Checks that stay on in every build, because a wrong answer is worse than no answer.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace metric_bisect {

[[noreturn]] inline void broken_invariant(std::string_view condition, std::string_view file, int line) {
  throw std::logic_error(std::string(file.substr(file.rfind('/') + 1)) + ':' + std::to_string(line) +
                         ": this should always hold, and does not: " + std::string(condition));
}

}  // namespace metric_bisect

#define INVARIANT(condition) \
  ((condition) ? void() : ::metric_bisect::broken_invariant(#condition, __FILE__, __LINE__))
