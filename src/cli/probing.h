#pragma once

#include "cli/job_options.h"
#include "diagnose/diagnose.h"

namespace metric_bisect {

using BeforePrinting = std::function<void(Diagnosis&, const RuleBase&)>;

struct Probed {
  Job job;
  std::unique_ptr<RuleBase> rules;
  Diagnosis diagnosis;
};

// What diagnose, check and group share: runs the job, saves the report, and prints it in `format`, which is
// "text" or one of group_formats().
Probed probe_and_print(const Options& options, const Arguments& arguments, const std::string& format,
                       const BeforePrinting& before_printing = {});

}  // namespace metric_bisect
