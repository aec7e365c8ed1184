// What the user may have meant by an option of ncu, going by what the program launches.
#pragma once

#include "profilers/ncu_options.h"

namespace metric_bisect {

Corrections correct_ncu_option(const NcuOptions& ncu, const TypedCommand& command, const TypedOption& option,
                               const ProgramFacts& facts);
Corrections more_kernels_for_ncu(const NcuOptions& ncu, const TypedCommand& command);
Corrections overlap_for_ncu(const NcuOptions& ncu, const TypedCommand& command);

// The report file that --export names, where that has no macro.
std::string export_path(const std::string& value);

}  // namespace metric_bisect
