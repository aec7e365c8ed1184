// A run that ends well is not yet a good one. Its output may show a fault, and one of its filters may have
// matched nothing, or a launch that is of no interest.
#include <optional>

#include "diagnose/findings.h"
#include "diagnose/option_findings.h"

namespace metric_bisect {

Lead investigate_clean_run(Case& state, const Attempt& attempt) {
  if (!attempt.worked()) return {};
  if (const std::optional<Outcome>& fault = attempt.last_run.fault_in_output;
      fault && state.is_first("output")) {
    Finding finding = finding_for(state.inquiry, *fault);
    finding.cause.insert(finding.cause.begin(),
                         say("The command ends well, but the program's output shows a fault."));
    finding.evidence = attempt.evidence;
    state.casebook.add(std::move(finding));
  }
  const Survey* survey = state.survey_so_far();
  if (attempt.recipe.stage != Stage::typed || attempt.recipe.profiler || survey == nullptr) return {};
  const TypedCommand& command = attempt.recipe.command.value();
  if (survey->fails_only_when_rerun)
    state.casebook.note(
        say("The program failed when it was run a second time, so what it launches could not be checked."));
  for (const Message& note : state.typed()->notes_on(command, survey->facts)) state.casebook.note(note);
  for (const TypedOption& option : command.options) {
    const Corrections corrections = state.typed()->corrections_of_idle_filter(command, option, survey->facts);
    if (corrections.empty() || !state.is_first("idle " + option.text())) continue;
    Finding finding{.category = Category::no_kernels,
                    .signature = {"filter-matches-nothing"},
                    .message = "a filter matched nothing",
                    .cause = corrections.front().cause,
                    .detail = BadOptions{{option.text()}},
                    .evidence = attempt.evidence};
    Lead lead{.if_none_helps = finding};
    lead.add({with_correction(state, {attempt.recipe}, corrections.front(), finding)});
    return lead;
  }
  return {};
}

}  // namespace metric_bisect
