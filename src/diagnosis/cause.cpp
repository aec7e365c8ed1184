#include "diagnosis/cause.h"

#include "diagnosis/control_findings.h"
#include "diagnosis/findings.h"
#include "diagnosis/stage_oracle.h"

namespace metric_bisect {
namespace {

Answer blame_changed_machine(const Inquiry& inquiry, const Outcome& outcome) {
  inquiry.executor.distrust_recent_failures();
  Answer answer{.findings = {finding_for(inquiry, outcome)}, .notes = {say(Say::control_failed_again)}};
  if (names_a_cause_besides_metrics(outcome.category)) return answer;
  if (concerns_metrics(outcome.category)) answer.findings[0].category = Category::unknown;
  answer.stop = {StopReason::machine_changed};
  return answer;
}

Answer search_metrics(const Inquiry& inquiry, const Request& request, const Controls& controls,
                      const std::optional<Solution>& configured) {
  try {
    Answer answer = search_stages(inquiry, request, controls, configured);
    if (answer.findings.empty() && !answer.stop && controls.typed && controls.typed->failed()) {
      answer.findings.push_back(finding_for(inquiry, *controls.typed));
      answer.notes.push_back(say(Say::typed_fails_otherwise));
    }
    return answer;
  } catch (const MachineChanged& change) {
    return blame_changed_machine(inquiry, change.outcome);
  }
}

}  // namespace

Answer find_cause(const Inquiry& inquiry, const Request& request) {
  Answer proved;
  try {
    const std::optional<Solution> configured = settle_configuration(inquiry, request);
    if (configured) proved = findings_so_far(inquiry, *configured);
    if (proved.stop) return proved;

    const Controls controls = run_controls(inquiry, last_stage(inquiry.target, inquiry.profiler));
    if (const std::optional<Answer> answer = answer_from_controls(inquiry, controls)) {
      proved.findings.insert(proved.findings.begin(), answer->findings.begin(), answer->findings.end());
      proved.stop = answer->stop;
      // The user will mend the machine and run this again.
      if (decide(controls.outcomes) != Conclusion::profiling_breaks_program)
        inquiry.executor.distrust_recent_failures();
    } else {
      proved = search_metrics(inquiry, request, controls, configured);
    }
    proved.kernels = controls.kernels;
    // The command was changed before it ran, which matters only if it then worked.
    if (controls.typed && controls.typed->succeeded())
      append(proved.notes, inquiry.profiler.notes_on_typed_command());
  } catch (const Stopped& stopped) {
    proved.stop = stopped.stop;
  }
  return proved;
}

}  // namespace metric_bisect
