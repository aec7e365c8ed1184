// The edit that the profiler's message or one trace suggests. It is tried before anything is bisected,
// because the run that tests it is then the last.
#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "diagnose/option_findings.h"

namespace metric_bisect {
namespace {

// Every option that the facts speak against is put right in one edit. The other edits each change one option.
Edits hinted_edits(Case& state, const Attempt& failed, const ProgramFacts& facts) {
  const ExternalProfiler& profiler = *state.typed();
  const TypedCommand& command = failed.recipe.command.value();
  const auto with = [&](const Edit& edit, const TypedOption& option, const Correction& correction) {
    return with_correction(state, edit, correction,
                           finding_for_options(state, failed, {option.text()}, correction.cause));
  };
  // A count of launches makes sense only once the filters before it do.
  std::vector<TypedOption> options = command.options;
  std::stable_partition(options.begin(), options.end(),
                        [](const TypedOption& option) { return !option.name.starts_with("launch-"); });
  Edit all{failed.recipe};
  Edits edits;
  for (const TypedOption& option : options) {
    const Corrections corrections =
        profiler.hints(all.recipe.command.value(), option, failed.result(), facts);
    if (corrections.empty()) continue;
    for (const Correction& correction : corrections) edits.push_back(with(all, option, correction));
    if (!corrections.front().is_guess) all = with(all, option, corrections.front());
  }
  if (!all.changes.empty()) edits.insert(edits.begin(), all);
  // The same edit may be there twice.
  std::set<std::string> keys;
  std::erase_if(edits, [&](const Edit& edit) {
    return !keys.insert(key_of(edit.recipe)).second || state.casebook.has_tried(edit.recipe);
  });
  return edits;
}

}  // namespace

Lead investigate_hints(Case& state, const Attempt& attempt) {
  if (state.typed() == nullptr || !attempt.recipe.command) return {};
  if (!attempt.failed_as(Category::no_kernels) && !attempt.failed_as(Category::replay)) return {};
  const Survey& survey = state.survey();
  ProgramFacts facts = survey.facts;
  if (facts.kernels.empty()) facts.kernels = attempt.last_run.kernels;
  const Edits edits = hinted_edits(state, attempt, facts);
  if (edits.empty()) return {};
  Lead lead;
  if (survey.alone.succeeded()) {
    state.inquiry.job.notify(
        say("Likely fix: {} Testing it now.", private_text(as_paragraph(edits.front().changes))));
    lead.add(edits);
  } else if (survey.fails_only_when_rerun) {
    // The first run is all the evidence that there can be, so nothing is blamed and the fix is only offered.
    Edit untested = edits.front();
    untested.is_tested = false;
    lead.add({untested});
  }
  return lead;
}

}  // namespace metric_bisect
