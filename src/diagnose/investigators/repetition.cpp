// Another profiler may have held the counters for a moment, or the program may fail now and then. So a
// failure that does not explain itself is shown again before anything is blamed for it.
#include "diagnose/case.h"

namespace metric_bisect {

Lead investigate_repetition(Case& state, const Attempt& attempt) {
  if (!attempt.failed() || attempt.recipe.stage != Stage::typed || attempt.last_run.program_runs == 0)
    return {};
  const Outcome& failure = attempt.result();
  const bool may_pass = failure.category == Category::busy || failure.category == Category::application ||
                        (!names_a_cause(failure.category) && failure.category != Category::timeout);
  if (!may_pass || !state.is_first("repetition " + key_of(attempt.recipe)) ||
      !state.survey().alone.succeeded())
    return {};
  const Attempt again = state.test(attempt.with({attempt.recipe}), say("the same command again"));
  if (shows_again(again.result(), failure)) return {};
  state.casebook.note(
      say("The command failed once, and did not fail that way when it was run again, so no option is to "
          "blame. It had said: {}",
          private_text(failure.message)));
  state.casebook.add(again, true);
  return {.start_from = again};
}

}  // namespace metric_bisect
