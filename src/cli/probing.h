#pragma once

#include "cli/job_options.h"
#include "diagnose/diagnose.h"

namespace metric_bisect {

// What diagnose, check and group share: runs the job, saves the report, and prints it in `format`, which is
struct Probed {
  Job job;
  std::unique_ptr<RuleBase> rules;
  Diagnosis diagnosis;
};

// "text" or one of group_formats().
Probed probe_and_print(const Options& options, const Arguments& arguments, const std::string& format);

}  // namespace metric_bisect
