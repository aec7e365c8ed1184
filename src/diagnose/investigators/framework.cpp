// A framework's own profiler has no options and no metrics to vary. So the environment is searched, on a few
// built-in lines that count what that profiler sees, and the user's script is run once.
#include <optional>
#include <utility>

#include "diagnose/environment/control.h"
#include "diagnose/findings.h"

namespace metric_bisect {
namespace {

Finding finding_with_facts(const Inquiry& inquiry, const ProbeResult& failed) {
  Finding finding = finding_for(inquiry, failed.outcome);
  append(finding.cause, failed.facts);
  finding.evidence = {failed.probe};
  return finding;
}

// `control` is the recipe whose run this was.
Lead mend(Case& state, const Attempt& attempt, const Recipe& control, const ProbeResult& failed) {
  const std::optional<EnvironmentFix> fix =
      search_with_control(state.inquiry, control, failed.outcome, failed.seconds);
  if (!fix) return {.is_final = true, .if_none_helps = finding_with_facts(state.inquiry, failed)};
  Recipe script = attempt.recipe;
  script.groups = {state.metrics_left()};
  Lead lead{.is_past_it = [](const Attempt& /*after*/) { return true; }, .is_final = true};
  lead.add(
      {in_mended_environment(state, script, finding_for(state.inquiry, failed.outcome), *fix, failed.facts)});
  return lead;
}

}  // namespace

Lead investigate_framework(Case& state, const Attempt& attempt) {
  const Inquiry& inquiry = state.inquiry;
  if (!backend_of(inquiry.target).is_framework) return {};
  if (attempt.worked()) return {.is_final = true};
  if (attempt.failed()) {
    // The built-in lines work, so an error that is not the profiler's is the script's own.
    const bool may_be_profiler =
        attempt.last_run.program_ended_well || !names_a_cause(attempt.result().category) ||
        attempt.failed_as(Category::gpu_fault) || points_at_environment(attempt.result());
    if (may_be_profiler && state.is_first("script"))
      return mend(state, attempt, attempt.recipe, attempt.last_run);
    state.casebook.add(finding_with_facts(inquiry, attempt.last_run));
    return {.is_final = true};
  }

  const Recipe control{.stage = Stage::builtin};
  const ProbeResult result = inquiry.control(say("built-in lines under that profiler"), control);
  if (!result.outcome.succeeded()) return mend(state, attempt, control, result);
  Attempt script = state.test({state.with_metrics_left(attempt.recipe)}, say("your script"));
  state.casebook.add(script, true);
  return {.start_from = std::move(script)};
}

}  // namespace metric_bisect
