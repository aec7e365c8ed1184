// An *edit* is a proposed change to a recipe. Only a probe can say whether it helps.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "model/finding.h"
#include "model/launch_set.h"
#include "profilers/recipe.h"

namespace metric_bisect {

// What speaks for an edit.
enum class Basis {
  guess,  // no fact speaks against what it changes, but that is often the cause
  hint,   // the failure or the trace points to it
  proof,  // probes have shown that it takes a fault away, so a failure that follows it is another one
};

struct Edit {
  Recipe recipe;  // with the change made. One from a back end has only its command.
  Messages changes;
  // What is shown, if it gets further than the recipe before. A back end gives only the cause and the fix.
  std::vector<Finding> proves;
  Messages losses;  // those that no count of launches or metrics can show
  Messages notes;   // for the user, if it gets further
  Basis basis = Basis::hint;
  bool is_tested = true;                    // or else it is not run, since that would take too long
  Message name = say("corrected command");  // of the probe that tries it
};
using Edits = std::vector<Edit>;

// What a trace showed of the program, or else the profiler's own list of its kernels.
struct ProgramFacts {
  std::vector<KernelSummary> kernels;
  std::optional<LaunchCounts> launch_counts;   // only from a trace that saw the whole program
  std::shared_ptr<const LaunchList> launches;  // null if no trace saw any
};

// `cause` says why the command failed, if this change mends it.
Edit edit_to(const TypedCommand& command, const Message& change, const Messages& cause = {},
             const Messages& losses = {});
Edit with_option_changed(const TypedCommand& command, const TypedOption& option, const std::string& value,
                         const Messages& cause);
Edit with_option_left_out(const TypedCommand& command, const TypedOption& option, const Messages& cause);
Edit as_guess(Edit edit);

// For an option that the profiler does not have, or does not take in that spelling.
Edits respellings(const Grammar& grammar, const TypedCommand& command, const TypedOption& option);
// For an option whose value is not among its choices. Nothing if none of those comes close.
std::optional<Edit> with_meant_value(const Grammar& grammar, const TypedCommand& command,
                                     const TypedOption& option);

// A few of the user's own names, for a sentence.
Argument listed_names(const Strings& names);

}  // namespace metric_bisect
