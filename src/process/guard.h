#pragma once

#include <sys/types.h>

#include "base/descriptor.h"
#include "base/strings.h"

namespace metric_bisect {

// A running metric-bisect-guard: see guard_protocol.h. Destroying it waits until the guard has cleaned up.
class Guard {
 public:
  // A negative descriptor stands for /dev/null.
  Guard(const Strings& arguments, int input, int output, int errors);
  Guard(const Guard&) = delete;
  Guard& operator=(const Guard&) = delete;
  ~Guard();

  pid_t process() const { return process_; }
  int lifeline() const { return lifeline_.get(); }

 private:
  Descriptor lifeline_;
  pid_t process_ = -1;
};

// Two connected sockets that no child inherits.
std::pair<Descriptor, Descriptor> socket_pair();

}  // namespace metric_bisect
