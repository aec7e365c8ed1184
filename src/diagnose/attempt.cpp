#include "diagnose/attempt.h"

namespace metric_bisect {

Attempt Attempt::with(const Edit& edit) const {
  Attempt next{edit.recipe, changes, losses, respelt};
  for (const Message& change : edit.changes) add_once(next.changes, change);
  append(next.losses, edit.losses);
  append(next.respelt, edit.respelt);
  return next;
}

Edit corrected(Edit edit, const Correction& correction) {
  if (correction.asks_for_the_same && edit.recipe.command) {
    for (const TypedOption& option : edit.recipe.command->options) {
      if (!correction.command.has_as_typed(option)) edit.respelt.push_back(option.text());
    }
  }
  edit.recipe.command = correction.command;
  edit.changes.push_back(correction.change);
  append(edit.losses, correction.losses);
  return edit;
}

bool shows_again(const Outcome& outcome, const Outcome& failure) {
  const bool both_profile_nothing = outcome.failed() && outcome.category == Category::no_kernels &&
                                    failure.category == Category::no_kernels;
  return both_profile_nothing || outcome.shows(failure.signature);
}

bool is_refusal(const Target& target, const Outcome& outcome) {
  const auto& command_line = backend_of(target).command_line;
  return outcome.failed() && command_line && outcome.signature.rule == command_line->refusal_rule;
}

}  // namespace metric_bisect
