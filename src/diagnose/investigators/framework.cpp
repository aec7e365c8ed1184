// A framework's own profiler has no options and no metrics to vary. So the environment is searched, on a few
// built-in lines that count what that profiler sees, and the user's script is run once.
#include "diagnose/environment/control.h"
#include "diagnose/findings.h"
#include "diagnose/investigators/investigators.h"

namespace metric_bisect {
namespace {

Lead blame_framework_run(const Inquiry& inquiry, const ProbeResult& failed) {
  Finding finding = finding_for(inquiry, failed.outcome);
  append(finding.cause, failed.facts);
  finding.evidence = {failed.probe};
  return {{.findings = {finding}}};
}

// The built-in lines are ours, so an exception in them is no fault of the user's script.
Lead blame_python(const Inquiry& inquiry, const ProbeResult& failed) {
  const std::string_view title = backend_of(inquiry.target).title;
  return {{.findings = {
               {.category = Category::setup,
                .signature = failed.outcome.signature,
                .message = failed.outcome.message,
                .cause = {say("A few built-in lines that use {} cannot run in your script's Python.", title)},
                .fixes = {say("Check that --profiler names the one that your script uses, and that the "
                              "command names the Python which has it.")},
                .evidence = {failed.probe}}}}};
}

Edit run_of_script(const Case& known, const Attempt& attempt, Messages notes = {}) {
  return {.recipe = known.with_metrics_left(attempt.recipe),
          .notes = std::move(notes),
          .basis = Basis::proof,
          .name = say("your script")};
}

// `control` is the recipe whose run has failed.
Lead mend_environment(const Case& known, const Attempt& attempt, const Recipe& control,
                      const ProbeResult& failed) {
  const Inquiry& inquiry = known.inquiry();
  const std::optional<Edit> fix = search_with_control(inquiry, control, failed.outcome, failed.seconds);
  if (fix)
    return lead_for_environment(known.with_metrics_left(attempt.recipe), finding_for(inquiry, failed.outcome),
                                *fix, failed.facts);
  const bool is_builtin = control.stage == Stage::builtin;
  if (is_builtin && failed.outcome.category == Category::application) return blame_python(inquiry, failed);
  const bool comes_again = !inquiry.control(say("the same again"), control).outcome.succeeded();
  if (comes_again) return blame_framework_run(inquiry, failed);
  return {.edits = {
              run_of_script(known, attempt,
                            {say("{} failed once, and not when the same was run again, so it may fail now "
                                 "and then. The failure was: {}",
                                 backend_of(inquiry.target).title, private_text(failed.outcome.message))})}};
}

}  // namespace

Lead investigate_framework(const Case& known, const Attempt& attempt) {
  const Inquiry& inquiry = known.inquiry();
  if (attempt.worked()) return {};
  if (attempt.failed()) {
    // The built-in lines work, so an error that is not the profiler's is the script's own.
    const bool may_be_profiler =
        attempt.last_run().program_ended_well || !names_a_cause(attempt.result().category) ||
        attempt.failed_as(Category::gpu_fault) || points_at_environment(attempt.result());
    const bool is_first_run = known.attempts().size() == 1;
    return may_be_profiler && is_first_run
               ? mend_environment(known, attempt, attempt.recipe, attempt.last_run())
               : blame_framework_run(inquiry, attempt.last_run());
  }
  const Recipe control{.stage = Stage::builtin};
  const ProbeResult result = inquiry.control(say("built-in lines under that profiler"), control);
  if (!result.outcome.succeeded()) return mend_environment(known, attempt, control, result);
  return {.edits = {run_of_script(known, attempt)}};
}

}  // namespace metric_bisect
