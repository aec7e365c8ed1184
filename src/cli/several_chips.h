// check and group for several chips, and with a plan in TOML.
#pragma once

#include "cli/options.h"
#include "model/report.h"

namespace metric_bisect {

// Runs the command for each chip of --chip or --plan, or else for its one target, and prints the answer in
// `format`, which is "text" or one of group_formats().
std::vector<Report> lint_and_print(const Options& options, const Arguments& arguments,
                                   const std::string& format);

}  // namespace metric_bisect
