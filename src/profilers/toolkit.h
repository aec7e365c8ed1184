// Finds CUPTI and the profilers on this machine.
#pragma once

#include "base/strings.h"

namespace metric_bisect {

// The libcupti in a folder or toolkit that the user chose; a UserError if it has none. With no choice, that
// of the toolkit that the core was built with, or else of one in a usual place; empty if there is none.
std::string find_cupti(const std::string& chosen);
// The path of ncu, nvprof or nsys, likewise.
std::string find_profiler_program(const std::string& name, const std::string& chosen);
// The program that joins reports, which comes with ncu from 2025.4. Empty if this ncu has none.
std::string find_report_merge_tool(const std::string& ncu);
// Every CUPTI in a usual place, in the order that find_cupti prefers them.
Strings installed_cuptis();
// Every copy of the program that is on PATH or in a toolkit, each once.
Strings installed_versions(const std::string& name);

}  // namespace metric_bisect
