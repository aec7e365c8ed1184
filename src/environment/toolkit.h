// Finds CUPTI and the profilers on this machine.
#pragma once

#include "base/strings.h"

namespace metric_bisect {

// The libcupti in a folder or toolkit that the user chose; a UserError if it has none. With no choice, the
// first of installed_cuptis; empty if there is none.
std::string find_cupti(const std::string& chosen, const Strings& command = {});
// The path of ncu, nvprof or nsys, likewise.
std::string find_profiler_program(const std::string& name, const std::string& chosen);
// The program that joins reports, which comes with ncu from 2025.4. Empty if this ncu has none.
std::string find_report_merge_tool(const std::string& ncu);
// Every CUPTI, each once: that of the command's Python, that of the toolkit that the core was built with,
// those of other toolkits, and then those of other Pythons.
Strings installed_cuptis(const Strings& command);
// The copy that Triton's profiler would load in the command, if there is one.
Strings protons_cuptis(const Strings& command);
// The folders of toolkits, of Python environments and round the command's program that hold a library. The
// name may be a pattern.
Strings folders_with_library(const std::string& name, const Strings& command);
// Every copy of the program that is on PATH or in a toolkit, each once.
Strings installed_versions(const std::string& name);

}  // namespace metric_bisect
