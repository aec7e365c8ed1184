// Runs the program with no metrics, to learn whether it works, whether it ends, and what it launches.
#pragma once

#include "diagnose/inquiry.h"
#include "profilers/correction.h"

namespace metric_bisect {

struct Survey {
  // Each counts as a success if it was not run, or if the program only failed to end.
  Outcome alone;
  Outcome trace;
  ProgramFacts facts;  // its kernels come slowest first
  std::uint64_t launches = 0;
  // How the run was ended, if the program did not end by itself and nobody had asked to cut it short.
  std::optional<Message> no_end;
};

struct SurveyRequest {
  bool is_known_to_run = false;  // a profiler has just run it to its end
  // The user's command ends the program, so a trace of this many launches is enough.
  std::optional<std::int64_t> enough_launches;
};

Survey survey_program(const Inquiry& inquiry, const SurveyRequest& request);

// A finding if the program reads its standard input, and was given none.
std::optional<Finding> find_missing_input(const Inquiry& inquiry);

}  // namespace metric_bisect
