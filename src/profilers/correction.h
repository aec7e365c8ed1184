// Proposed changes to a command. Only a probe can say whether one helps.
#pragma once

#include <vector>

#include "model/launches.h"
#include "model/message.h"
#include "profilers/typed_command.h"

namespace metric_bisect {

// What a trace showed of the program, or else the profiler's own list of its kernels.
struct ProgramFacts {
  std::vector<KernelSummary> kernels;
  std::optional<Census> census;  // only from a trace that saw the whole program
};

struct Correction {
  TypedCommand command;
  Message change;
  Messages cause;   // why the command failed, if this change mends it
  Messages losses;  // what it gives up
};

using Corrections = std::vector<Correction>;

// For an option that the profiler does not have, or does not take in that spelling.
Corrections respellings(const Grammar& grammar, const TypedCommand& command, const TypedOption& option);
// The candidate that the word is most likely a slip for. Empty if none is close.
std::string likely_meant(std::string_view word, const Strings& candidates);
// A few of the user's own names, for a sentence.
Argument listed_names(const Strings& names);
// With the option's value changed.
Correction changed_to(const TypedCommand& command, const TypedOption& option, const std::string& value,
                      Messages cause);

}  // namespace metric_bisect
