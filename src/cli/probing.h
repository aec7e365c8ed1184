#pragma once

#include "cli/job_options.h"

namespace metric_bisect {

// What diagnose, check and group share: runs the job, saves the report, and prints it in `format`, which is
// "text" or one of group_formats().
Report probe_and_print(const Options& options, const Arguments& arguments, const std::string& format);

}  // namespace metric_bisect
