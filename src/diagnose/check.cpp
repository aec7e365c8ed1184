#include "diagnose/check.h"

#include "diagnose/findings.h"
#include "diagnose/metrics/stages.h"

namespace metric_bisect {

Answer check(const Inquiry& inquiry) {
  const Recipe probe{.stage = last_stage(inquiry.target, inquiry.profiler),
                     .items = inquiry.items_of(inquiry.metrics)};
  Outcome outcome;
  try {
    for (int run = 0; run < inquiry.job.repeat && outcome.succeeded(); ++run) {
      outcome = inquiry.executor.run_all(inquiry.profiler, {{probe}}, Step::whole_list).front().outcome;
    }
  } catch (const Stopped& stopped) {
    return {.stop = stopped.stop};
  }
  if (outcome.succeeded()) {
    const std::vector<Group> groups{{first_metrics(inquiry.metrics.size()), outcome.replay_passes}};
    return answer_of(inquiry, {.groups = groups}, probe.stage);
  }
  if (!outcome.failed()) return {.stop = Stop{StopReason::command_could_not_tell}};

  // With no machine involved, an error code for one metric is that metric's.
  const bool is_the_metrics = concerns_metrics(outcome.category) ||
                              (probe.stage == Stage::configuration && outcome.category == Category::internal);
  if (inquiry.metrics.size() == 1 && is_the_metrics)
    return answer_of(inquiry, {.faults = {.alone = {{0, outcome}}}}, probe.stage);

  Finding finding = finding_for(inquiry, outcome);
  if (outcome.category == Category::bad_metric) finding.nearest = nearest_names(inquiry, inquiry.metrics);
  finding.fixes.push_back(say("Run the same with `diagnose` in place of `check` to find the cause."));
  return {.findings = {finding}};
}

}  // namespace metric_bisect
