// Tries recipes on the user's program, and keeps a record of those that worked and those that failed.
#pragma once

#include "diagnose/inquiry.h"
#include "profilers/correction.h"

namespace metric_bisect {

// Everything that can be varied about a way to collect the data.
struct Recipe {
  Trial trial;                  // its command, its replay and its launches
  std::vector<Strings> groups;  // the items of each run. With none, the command's own are measured.
  Remedy remedy;                // what has been changed and lost so far

  Recipe with(const Correction& correction) const;
};

struct Attempt {
  Recipe recipe;
  std::vector<TrialResult> runs;  // only the last can have failed

  const Outcome& outcome() const { return runs.back().outcome; }
  bool worked() const { return outcome().succeeded(); }
};

class Workbench {
 public:
  explicit Workbench(const Inquiry& inquiry) : inquiry_(inquiry) {}

  Attempt attempt(Recipe recipe, const Message& name) const;
  // With another profiler than the inquiry's, whose target is `target`.
  Attempt attempt(Recipe recipe, const Message& name, Profiler& profiler, const Target& target) const;
  // For a recipe that other probes have tested, or that none has.
  void offer(Recipe recipe);
  void record(Attempt attempt);

  bool has_remedy() const { return !worked_.empty(); }
  // The first command of the best remedy, if that is for the user's own profiler.
  std::optional<TypedCommand> best_command() const;
  bool has_remedy_without_loss(const Remedy& unavoidable) const;
  // Moves the remedies into the answer, the best first.
  void finish(Answer& answer);

 private:
  std::vector<Strings> commands_for(const Recipe& recipe, const Profiler& profiler) const;

  const Inquiry& inquiry_;
  std::vector<Attempt> worked_;
  std::vector<Remedy> failed_;
};

// The profiler refused an option, and ran nothing.
bool is_refusal(const Target& target, const Outcome& outcome);

}  // namespace metric_bisect
