#pragma once

#include <sys/types.h>

#include <functional>
#include <thread>

#include "base/strings.h"

namespace metric_bisect {

// Looks at this process's descendants many times a second, for as long as it lives. It passes over any that
// runs this same program, and all that such a one starts.
class DescendantWatcher {
 public:
  // The callback is called on another thread, for each new process and again when a process runs another
  // program.
  using Visitor = std::function<void(pid_t process, const Strings& words)>;
  explicit DescendantWatcher(const Visitor& visit);

 private:
  std::jthread thread_;
};

}  // namespace metric_bisect
