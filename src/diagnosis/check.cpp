#include "diagnosis/check.h"

#include "diagnosis/findings.h"
#include "diagnosis/stages.h"

namespace metric_bisect {

void check(Prober& prober, const RuleBase& rules) {
  Report& report = prober.report();
  const Catalog& catalog = prober.profiler().catalog();
  const Stage stage = last_stage(report.target, prober.profiler());
  Outcome outcome;
  for (int run = 0; run < prober.job().repeat && outcome.passed(); ++run) {
    outcome = prober.run({{.stage = stage, .metrics = report.metrics}}).front().outcome;
  }

  // With no machine involved, an error code for one metric is that metric's.
  const bool is_the_metrics = concerns_metrics(outcome.category) ||
                              (stage == Stage::configuration && outcome.category == Category::internal);
  Solution solution;
  if (outcome.passed()) {
    solution.groups = {{first_metrics(report.metrics.size()), outcome.passes}};
    report.plan = plan_of(solution, name_of(stage), report);
  } else if (!outcome.failed()) {
    report.unfinished = "the command could not tell";
  } else if (report.metrics.size() == 1 && is_the_metrics) {
    solution.faults.alone.emplace(0, outcome);
    report.findings = findings_of(solution, rules, catalog, report);
  } else {
    report.findings = {finding_for(rules, report, outcome)};
    if (outcome.category == Category::bad_metric)
      suggest_names(rules, catalog, report.metrics, report.findings[0]);
    report.findings[0].fixes.emplace_back(
        "Run the same with `diagnose` in place of `check` to find the cause.");
  }
}

}  // namespace metric_bisect
