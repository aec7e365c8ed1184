#include "diagnose/versions.h"

#include <algorithm>

#include "diagnose/metrics/stages.h"

namespace metric_bisect {
namespace {

struct Question {
  Strings metrics;
  std::vector<VersionTrial>* answers;
};

Probe probe_for(Profiler& profiler, const Job& job, const Target& target, const RuleBase& rules,
                Strings metrics) {
  // The first version could not even list its metrics.
  if (metrics.empty())
    metrics = job.metrics.items.empty() ? profiler.catalog().unrelated_names(1)
                                        : resolve_spec(job.metrics, profiler, rules);
  std::sort(metrics.begin(), metrics.end());
  return {{.stage = last_stage(target, profiler),
           .items = items_for(target, metrics),
           .profiler = ProfilerChoice{target.profiler, target.profiler_path}},
          {.timeout = job.timeout.value_or(kUntimedSeconds)}};
}

void ask_version(const std::string& path, const std::vector<Question>& questions, const Job& job,
                 const Tools& tools, Executor& executor) {
  Target target = job.target;
  target.profiler_path = path;
  auto question = questions.begin();
  try {
    const auto profiler = open_profiler(target, tools);
    for (; question != questions.end(); ++question) {
      const Outcome outcome =
          executor.probe_version(*profiler, probe_for(*profiler, job, target, tools.rules, question->metrics))
              .outcome;
      question->answers->push_back({target.profiler_path, target.profiler_version, outcome});
    }
  } catch (const Blocked& blocked) {
    const VersionTrial unusable{target.profiler_path.empty() ? path : target.profiler_path,
                                target.profiler_version, blocked.outcome};
    for (; question != questions.end(); ++question) question->answers->push_back(unusable);
  }
}

}  // namespace

Answer with_other_versions(Answer answer, const Job& job, const Target& first, const Strings& metrics,
                           const Tools& tools, Executor& executor) {
  if (job.other_versions.empty() || answer.stop) return answer;
  std::vector<Question> questions;
  for (Finding& finding : answer.findings) {
    const Strings minimal_set = minimal_set_of(finding);
    questions.push_back({minimal_set.empty() ? metrics : minimal_set, &finding.versions});
    finding.versions.push_back({first.profiler_path, first.profiler_version, outcome_of(finding)});
  }
  if (questions.empty()) {
    questions.push_back({metrics, &answer.versions});
    answer.versions.push_back({first.profiler_path, first.profiler_version});
  }
  answer.stop = stop_of([&] {
    for (const auto& path : job.other_versions) ask_version(path, questions, job, tools, executor);
  });
  return answer;
}

}  // namespace metric_bisect
