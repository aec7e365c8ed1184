// The options that a rule names for its failure.
#include <utility>

#include "diagnose/case.h"
#include "diagnose/findings.h"
#include "profilers/external.h"

namespace metric_bisect {

Lead investigate_known_options(Case& state, const Attempt& attempt) {
  if (!attempt.failed() || !attempt.recipe.command || attempt.recipe.profiler) return {};
  const Rule* rule = state.inquiry.rules.find(attempt.result().signature.rule);
  Edits edits;
  for (const auto& text : rule == nullptr ? Strings{} : rule->try_options) {
    const Strings words = split("profiler " + text + " program", " ");
    Edit edit{attempt.recipe, {say("Add `{}`.", text)}};
    for (const TypedOption& option : parse_command(state.typed()->grammar(), words, 0).options)
      edit.recipe.command = edit.recipe.command.value().without({option.name}).with_added(option);
    edit.proves.push_back(finding_for(state.inquiry, attempt.result()));
    edit.proves.back().fixes = edit.changes;
    if (!state.casebook.has_tried(edit.recipe)) edits.push_back(std::move(edit));
  }
  Lead lead;
  lead.add(edits);
  return lead;
}

}  // namespace metric_bisect
