// What the user may have meant by an option of ncu, going by what the program launches.
#pragma once

#include "profilers/ncu/options.h"

namespace metric_bisect {

Edits hints_for_ncu_option(const NcuOptions& ncu, const TypedCommand& command, const TypedOption& option,
                           const Outcome& failure, const ProgramFacts& facts);
Edits hints_for_idle_range(const TypedCommand& command, const TypedOption& option, const ProgramFacts& facts);
Edits more_kernels_for_ncu(const NcuOptions& ncu, const TypedCommand& command);
Edits whole_graphs_for_ncu(const NcuOptions& ncu, const TypedCommand& command);
Edits overlap_for_ncu(const NcuOptions& ncu, const TypedCommand& command, const ProgramFacts& facts);

// Says so if the command's first launch looks like an autotuning trial.
Messages notes_on_chosen_launch(const TypedCommand& command, const ProgramFacts& facts);
// The launches that an NVTX filter misses because another thread makes them.
Messages notes_on_other_threads(const NcuOptions& ncu, const TypedCommand& command,
                                const ProgramFacts& facts);

}  // namespace metric_bisect
