// Proposed changes to a command. Only a probe can say whether one helps.
#pragma once

#include <vector>

#include "command_line/typed_command.h"
#include "model/finding.h"
#include "model/launches.h"
#include "model/message.h"

namespace metric_bisect {

// What a trace showed of the program, or else the profiler's own list of its kernels.
struct ProgramFacts {
  std::vector<KernelSummary> kernels;
  std::optional<LaunchCounts> launch_counts;  // only from a trace that saw the whole program
};

struct Correction {
  TypedCommand command;
  Message change;
  Messages cause;                  // why the command failed, if this change mends it
  Messages losses;                 // what it gives up, besides the options that it drops
  bool asks_for_the_same = false;  // the options that it changes still mean what the user meant
  bool is_guess = false;           // no fact speaks against the option, but it often is the cause
  std::optional<Breakage> breakage;

  Correction as_the_same(bool is_so = true) const;
  Correction as_guess() const;
};

using Corrections = std::vector<Correction>;

// For an option that the profiler does not have, or does not take in that spelling.
Corrections respellings(const Grammar& grammar, const TypedCommand& command, const TypedOption& option);
// The candidate that the word is most likely a slip for. Empty if none is close.
std::string likely_meant(std::string_view word, const Strings& candidates);
// Whether the one can only be a slip for the other. Names that differ in a digit or in one changed letter,
// such as attention_fwd and attention_bwd, may well be two things.
bool is_plain_slip(std::string_view typed, std::string_view meant);

// A few of the user's own names, for a sentence.
Argument listed_names(const Strings& names);
// With the option's value changed.
Correction changed_to(const TypedCommand& command, const TypedOption& option, const std::string& value,
                      Messages cause);

}  // namespace metric_bisect
