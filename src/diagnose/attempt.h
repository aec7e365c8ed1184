// An *attempt* is a recipe, how it came from what the user asked for, and what it got.
#pragma once

#include <memory>
#include <vector>

#include "collect/joining.h"
#include "profilers/edit.h"

namespace metric_bisect {

// What the runs of a recipe got. Only Case::test can make one, so nothing is called tested that did not run.
class Delivery {
 public:
  std::vector<Strings> commands;  // just as they ran
  Messages additions;             // the options that they have for our sake
  std::vector<std::size_t> evidence;
  ProbeResult last_run;                    // without its table
  std::size_t last_group = 0;              // that of the last run, which is the one that failed if any did
  LaunchTally launches;                    // those that have a row in every run
  std::shared_ptr<Collection> collection;  // null if it failed

 private:
  friend class Case;
  Delivery() = default;
};

struct Attempt {
  Recipe recipe;
  Messages changes;
  Messages losses;                           // those that its edits have stated
  std::shared_ptr<const Delivery> delivery;  // null if it has not run

  bool has_run() const { return delivery != nullptr; }
  bool worked() const { return has_run() && result().succeeded(); }
  bool failed() const { return has_run() && !result().succeeded(); }
  bool failed_as(Category category) const { return failed() && result().category == category; }
  // Each gives a success that shows nothing, for an attempt that has not run.
  const ProbeResult& last_run() const {
    static const ProbeResult none;
    const Delivery* delivered = delivery.get();
    return delivered == nullptr ? none : delivered->last_run;
  }
  const Outcome& result() const { return last_run().outcome; }

  // The next attempt, which has not run.
  Attempt with(const Edit& edit) const {
    Attempt next{edit.recipe, changes, losses};
    for (const Message& change : edit.changes) add_once(next.changes, change);
    append(next.losses, edit.losses);
    return next;
  }
};

// Whether the outcome is that failure again. A run that profiles nothing has several messages for it,
// but an empty report of nsys's is a later failure than none at all.
inline bool shows_again(const Outcome& outcome, const Outcome& failure) {
  if (outcome.shows({kEmptyReport})) return failure.shows({kEmptyReport});
  const bool both_profile_nothing = outcome.failed() && outcome.category == Category::no_kernels &&
                                    failure.category == Category::no_kernels;
  return both_profile_nothing || outcome.shows(failure.signature);
}

}  // namespace metric_bisect
