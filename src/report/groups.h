// A plan's groups in forms that other programs take. Each throws a UserError if the report has no plan.
#pragma once

#include <string>
#include <vector>

#include "model/report.h"

namespace metric_bisect {

const Plan& plan_in(const Report& report);

// One line for each group, with commas between its names.
std::string groups_as_lists(const Report& report);
// One command line for each group, to put a program after.
std::string groups_as_ncu_lines(const Report& report);
// Runs every group on the program that is its arguments.
std::string groups_as_script(const Report& report);
// The content of one file for each group, for `ncu @FILE`.
Strings groups_as_argument_files(const Report& report);

// The whole command that collects one group of the plan, with the report's own profiler and program.
std::string command_for_group(const Report& report, std::size_t group);
// The ncu command for these metrics, or the nvprof one if the report is nvprof's.
std::string profiler_command(const Report& report, const Strings& metrics);

}  // namespace metric_bisect
