#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "collect/joining.h"
#include "profilers/edit.h"
#include "model/finding.h"

namespace metric_bisect {

// A change to a recipe, with its sentence. Only a probe can say whether it helps.
struct Edit {
  Recipe recipe;  // with the change made
  Messages changes;
  Message name = say("corrected command");  // of the probe that tries it
  std::vector<Finding> proves;              // if it gets further than the recipe before
  Messages losses;                          // those that no run can show
  Strings respelt;        // the user's options that it has in another form, as they were typed
  bool is_tested = true;  // or else it is only offered, since a run would take too long
};
using Edits = std::vector<Edit>;

// A recipe, how it came from what the user asked for, and what it got.
struct Attempt {
  Recipe recipe;
  Messages changes;
  Messages losses;
  Strings respelt;

  // The rest is filled in by Case::test alone.
  std::optional<Outcome> outcome;  // none if it has not run
  std::vector<Strings> commands;   // just as they ran
  Messages additions;
  std::vector<std::size_t> evidence;
  ProbeResult last_run;  // without its table
  Strings measured;      // the items that it has values for
  Strings kernels;       // by their function names, where the profiler says
  std::shared_ptr<Collection> collection;
  bool led_on = false;  // it failed, but only at a later fault, so it is no remedy that failed

  bool worked() const { return outcome && outcome->succeeded(); }
  bool failed() const { return outcome && !outcome->succeeded(); }
  // Whether it failed in that category.
  bool failed_as(Category category) const { return failed() && outcome->category == category; }
  const Outcome& result() const { return last_run.outcome; }

  Attempt with(const Edit& edit) const;
};

// The edit with one more change to its command.
Edit corrected(Edit edit, const Correction& correction);

// Whether the outcome is that failure again. A run that profiles nothing has several messages for it.
bool shows_again(const Outcome& outcome, const Outcome& failure);
// The profiler refused an option, and ran nothing.
bool is_refusal(const Target& target, const Outcome& outcome);

}  // namespace metric_bisect
