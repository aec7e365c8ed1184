// The edits that the profiler's message, a rule or one trace suggests. They are tried before anything is
// bisected, because the run that tests one is then the last.
#include <algorithm>

#include "diagnose/findings.h"
#include "diagnose/investigators/investigators.h"

namespace metric_bisect {
namespace {

// The first edit puts right every option that the facts speak against. The others each change one option.
Edits hinted_edits(const Case& known, const Attempt& failed, const ProgramFacts& facts) {
  // A count of launches makes sense only once the filters before it do.
  std::vector<TypedOption> options = failed.recipe.command.value().options;
  std::stable_partition(options.begin(), options.end(),
                        [](const TypedOption& option) { return !option.name.starts_with("launch-"); });
  Edit all{failed.recipe};
  Edits edits;
  for (const TypedOption& option : options) {
    const Edit before = all;
    const Edits hints = known.typed()->hints(before.recipe.command.value(), option, failed.result(), facts);
    for (const Edit& hint : hints) {
      Edit edit = applied_to(known, before.recipe, hint,
                             finding_for_options(known, failed, {option.text()}, hint.proves.front().cause));
      edit.changes.insert(edit.changes.begin(), before.changes.begin(), before.changes.end());
      edit.proves.insert(edit.proves.begin(), before.proves.begin(), before.proves.end());
      append(edit.losses, before.losses);
      if (&hint == hints.data() && hint.basis != Basis::guess) all = edit;
      edits.push_back(std::move(edit));
    }
  }
  if (!all.changes.empty()) edits.insert(edits.begin(), all);
  std::erase_if(edits, [&](const Edit& edit) { return known.times_tried(edit.recipe) > 0; });
  return edits;
}

// One of several filters that are alternatives may match nothing, while the run still ends well.
Lead mend_idle_filter(const Case& known, const Attempt& attempt, const ProgramFacts& facts) {
  const TypedCommand& command = attempt.recipe.command.value();
  for (const TypedOption& option : command.options) {
    const Edits hints = known.typed()->edits_for_idle_filter(command, option, facts);
    if (hints.empty()) continue;
    const Finding finding{.category = Category::no_kernels,
                          .signature = {kIdleFilter},
                          .message = "a filter matched nothing",
                          .cause = hints.front().proves.front().cause,
                          .detail = BadOptions{{option.text()}},
                          .evidence = attempt.delivery->evidence};
    Edit edit = applied_to(known, attempt.recipe, hints.front(), finding);
    edit.basis = Basis::proof;
    return {{.findings = {finding}}, {edit}};
  }
  return {};
}

}  // namespace

Lead follow_hints(const Case& known, const Attempt& attempt) {
  if (!attempt.recipe.command ||
      (!attempt.failed_as(Category::no_kernels) && !attempt.failed_as(Category::replay)))
    return {};
  const Baseline& baseline = known.baseline(attempt.recipe);
  ProgramFacts facts = baseline.facts;
  if (facts.kernels.empty()) facts.kernels = attempt.last_run().kernels;
  Edits edits = hinted_edits(known, attempt, facts);
  if (edits.empty()) return {};
  if (baseline.alone.succeeded()) {
    known.inquiry().job.notify(
        say("Likely fix: {} Testing it now.", private_text(as_paragraph(edits.front().changes))));
    return {.edits = edits};
  }
  // The first run is all the evidence that there can be, so nothing is blamed and the fix is only offered.
  edits.front().is_tested = false;
  return baseline.fails_only_when_rerun ? Lead{.edits = {edits.front()}} : Lead{};
}

Lead try_options_of_rule(const Case& known, const Attempt& attempt) {
  const Rule* rule = attempt.failed() ? known.inquiry().rules.find(attempt.result().signature.rule) : nullptr;
  if (rule == nullptr || !attempt.recipe.command) return {};
  Edits edits;
  for (const auto& text : rule->try_options) {
    TypedCommand command = *attempt.recipe.command;
    for (const TypedOption& option :
         parse_command(known.typed()->grammar(), split("profiler " + text + " program", " "), 0).options)
      command = command.without({option.name}).with_added(option);
    if (command.words() != attempt.recipe.command->words())
      edits.push_back(applied_to(known, attempt.recipe, edit_to(command, say("Add `{}`.", text)),
                                 finding_for(known.inquiry(), attempt.result())));
  }
  return {.edits = edits};
}

// A run that ends well is not yet a good one. Its output may show a fault, and one of its filters may have
// matched nothing, or a launch that is of no interest.
Lead check_clean_run(const Case& known, const Attempt& attempt) {
  if (!attempt.worked()) return {};
  Lead lead;
  if (const Baseline* baseline = known.baseline_so_far(attempt.recipe);
      baseline != nullptr && attempt.recipe.command) {
    lead = mend_idle_filter(known, attempt, baseline->facts);
    lead.proved.notes = known.typed()->notes_on(*attempt.recipe.command, baseline->facts);
    if (key_of(attempt.recipe) == key_of(known.attempts().front().recipe))
      append(lead.proved.notes, known.typed()->notes_on_what_was_not_tested());
    if (baseline->launches_nothing() && attempt.delivery->launches.empty())
      lead.proved.notes.push_back(
          say("No kernel was recorded, and metric-bisect's own trace saw the program launch none."));
    if (baseline->fails_only_when_rerun)
      lead.proved.notes.push_back(
          say("The program failed when it was run a second time, so what it launches could not be checked."));
  }
  if (const std::optional<Outcome>& fault = attempt.last_run().fault_in_output) {
    Finding finding = finding_for(known.inquiry(), *fault);
    finding.cause.insert(finding.cause.begin(),
                         say("The command ends well, but the program's output shows a fault."));
    finding.evidence = attempt.delivery->evidence;
    lead.proved.findings.insert(lead.proved.findings.begin(), std::move(finding));
  }
  return lead;
}

}  // namespace metric_bisect
