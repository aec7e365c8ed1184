#pragma once

#include <algorithm>
#include <chrono>

namespace metric_bisect {

using Clock = std::chrono::steady_clock;

inline double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

// Times a child for a loop that reads it many times a second. A long gap between two readings means that this
// process was suspended, and that is not the child's time.
class Stopwatch {
 public:
  double read() {
    constexpr double kLongestGapSeconds = 0.5;
    const auto now = Clock::now();
    seconds_ += std::min(std::chrono::duration<double>(now - last_).count(), kLongestGapSeconds);
    last_ = now;
    return seconds_;
  }

 private:
  Clock::time_point last_ = Clock::now();
  double seconds_ = 0;
};

}  // namespace metric_bisect
