#include "diagnosis/versions.h"

#include <algorithm>

#include "diagnosis/prober.h"
#include "diagnosis/stages.h"

namespace metric_bisect {
namespace {

constexpr double kUsualTimeoutSeconds = 3600;

struct Question {
  Strings metrics;
  std::vector<VersionTrial>* answers;
};

Outcome ask(Profiler& profiler, const Job& job, const Target& target, Strings metrics, Report& report) {
  // The first version could not even list its metrics.
  if (metrics.empty())
    metrics = job.metrics.items.empty() ? profiler.catalog().unrelated_names(1)
                                        : resolve_spec(job.metrics, profiler);
  std::sort(metrics.begin(), metrics.end());
  const Trial trial{.stage = last_stage(target, profiler),
                    .metrics = metrics,
                    .timeout = job.timeout.value_or(kUsualTimeoutSeconds)};
  TrialResult result;
  retry_launch([&] { result = profiler.run(trial); });
  result.outcome = within_pass_limit(result.outcome, job.max_passes);
  ProbeRecord record{.stage = "version",
                     .set = positions_of(metrics, report.metrics),
                     .outcome = result.outcome,
                     .seconds = result.seconds};
  if (record.set.empty()) record.others = metrics;
  report.probes.push_back(std::move(record));
  return result.outcome;
}

}  // namespace

void try_other_versions(const Job& job, const Tools& tools, Report& report) {
  if (job.other_versions.empty()) return;
  std::vector<Question> questions;
  for (Finding& finding : report.findings) {
    questions.push_back(
        {finding.minimal_set.empty() ? report.metrics : finding.minimal_set, &finding.versions});
    finding.versions.push_back({report.target.profiler_path, report.target.profiler_version,
                                failure(finding.category, finding.signature, finding.message)});
  }
  if (questions.empty()) {
    questions.push_back({report.metrics, &report.versions});
    report.versions.push_back({report.target.profiler_path, report.target.profiler_version});
  }
  for (const auto& path : job.other_versions) {
    Target target = job.target;
    target.profiler_path = path;
    std::size_t answered = 0;
    try {
      const auto profiler = open_profiler(target, tools);
      for (; answered < questions.size(); ++answered) {
        const Outcome outcome = ask(*profiler, job, target, questions[answered].metrics, report);
        questions[answered].answers->push_back({target.profiler_path, target.profiler_version, outcome});
      }
    } catch (const Blocked& blocked) {
      for (; answered < questions.size(); ++answered) {
        questions[answered].answers->push_back({target.profiler_path.empty() ? path : target.profiler_path,
                                                target.profiler_version, blocked.outcome});
      }
    }
  }
}

}  // namespace metric_bisect
