// A plan's groups, in the form that --format names.
#pragma once

#include "cli/options.h"
#include "cli/output_file.h"
#include "lint/plan_file.h"

namespace metric_bisect {

constexpr FileKind kPlanFile{"plan", kPlanFileMark, false};

// The formats that need a plan.
const Strings& group_formats();
// The formats that say which chip each group is for.
bool holds_several_chips(const std::string& format);

void add_group_format_options(Options& options);

// Where each group has a file, this writes the files, and gives the commands that use them.
std::string format_groups(const std::vector<Report>& reports, const std::string& format,
                          const Options& options);

// Whether every run came to its end with a plan, and some plan has a group.
bool has_usable_groups(const std::vector<Report>& reports);

}  // namespace metric_bisect
