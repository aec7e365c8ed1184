// Finds a process or a run that began and never ended, in a log where another one did end.
#pragma once

#include <array>
#include <deque>
#include <string>
#include <string_view>

#include "base/text_decoder.h"

namespace metric_bisect {

class OpenRuns {
 public:
  void feed(std::string_view bytes);
  // The line that began such a run, or nothing. A log with no end at all may be an excerpt, and has none.
  std::string finish();

 private:
  struct Runs {
    std::deque<std::string> open;  // each one's first line
    bool has_ended_once = false;
  };

  void read(std::string_view lines);

  TextDecoder decoder_;
  std::string pending_;
  std::array<Runs, 3> runs_;  // of ncu, nsys and PyTorch
};

}  // namespace metric_bisect
