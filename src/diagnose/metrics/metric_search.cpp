#include "diagnose/metrics/metric_search.h"

#include <algorithm>

#include "diagnose/findings.h"
#include "diagnose/metrics/control_findings.h"
#include "diagnose/metrics/stage_oracle.h"

namespace metric_bisect {
namespace {

Answer blame_changed_machine(const Inquiry& inquiry, const Outcome& outcome) {
  inquiry.executor.distrust_recent_failures();
  Answer answer{
      .findings = {finding_for(inquiry, outcome)},
      .notes = {
          say("A control that passed at the start failed when it was repeated, so no metric is blamed.")}};
  if (names_a_cause_besides_metrics(outcome.category)) return answer;
  if (concerns_metrics(outcome.category)) answer.findings[0].category = Category::unknown;
  answer.stop = {StopReason::machine_changed};
  return answer;
}

// One bad metric should not cost its whole section. So each section, pattern or the like that fails alone is
// searched again as the metrics that it stands for.
Answer with_failing_items_opened(const Inquiry& inquiry, const Request& request, const Controls& controls,
                                 Answer answer) {
  if (!answer.plan || !request.keep_together.empty()) return answer;
  Strings names;
  for (const Metric metric : request.order) names.push_back(inquiry.metrics[metric]);
  std::vector<Exclusion> opened;
  Messages notes;
  for (const Exclusion& excluded : answer.plan->excluded) {
    Strings members;
    answer.stop = stop_of(
        [&] { members = inquiry.profiler.metrics_in(inquiry.items_of(Strings{excluded.metric}).front()); });
    if (answer.stop) return answer;
    if (members.empty()) continue;
    opened.push_back(excluded);
    notes.push_back(say("{} fails as a whole, so it was opened into its {}.", excluded.metric,
                        count_of(members.size(), "metric")));
    std::erase(names, excluded.metric);
    append(names, members);
  }
  if (opened.empty()) return answer;

  inquiry.executor.add_items(names);
  std::sort(names.begin(), names.end());
  Answer finer = search_stages(inquiry, {.order = positions_of(names, inquiry.metrics).list()}, controls, {});
  // Where its metrics all work, the fault lies in the item itself, and its own finding stands.
  const bool blames_metrics =
      std::any_of(finer.findings.begin(), finer.findings.end(), [&](const Finding& found) {
        const Strings set = minimal_set_of(found);
        return !set.empty() && !names_of_kind(inquiry.items_of(set), ItemKind::metric).empty();
      });
  if (!finer.plan) {
    answer.stop = finer.stop;
    return answer;
  }
  if (!blames_metrics) finer.findings = answer.findings;
  for (Exclusion& item : opened) finer.plan->excluded.push_back({item.metric, ExclusionReason::opened});
  append(finer.notes, notes);
  return finer;
}

}  // namespace

Answer search_the_metrics(const Inquiry& inquiry, const Request& request, const Baseline& baseline,
                          const std::optional<Outcome>& typed, const std::optional<Solution>& configured) {
  Controls controls = run_controls(inquiry, last_stage(inquiry.target, inquiry.profiler), baseline);
  controls.typed = typed;
  if (std::optional<Answer> answer = answer_from_controls(inquiry, controls)) {
    // The user will mend the machine and run this again.
    if (!answer->broken) inquiry.executor.distrust_recent_failures();
    if (configured) {
      for (Finding& finding : findings_so_far(inquiry, *configured).findings)
        answer->findings.push_back(std::move(finding));
    }
    return *answer;
  }
  return search_after_controls(inquiry, request, controls, configured);
}

Answer search_after_controls(const Inquiry& inquiry, const Request& request, const Controls& controls,
                             const std::optional<Solution>& configured) {
  try {
    Answer answer =
        with_failing_items_opened(inquiry, request, controls, search_stages(inquiry, request, controls, configured));
    if (answer.findings.empty() && !answer.broken && !answer.stop && controls.typed && controls.typed->failed()) {
      answer.findings.push_back(finding_for(inquiry, *controls.typed));
      answer.notes.push_back(
          say("Your command fails, but the metrics listed here pass together. The plan avoids whatever else "
              "it asks for."));
    }
    return answer;
  } catch (const MachineChanged& change) {
    return blame_changed_machine(inquiry, change.outcome);
  }
}

}  // namespace metric_bisect
