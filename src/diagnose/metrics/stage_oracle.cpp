#include "diagnose/metrics/stage_oracle.h"

#include <algorithm>

namespace metric_bisect {
namespace {

// Narrowing seldom fails this often with no success between.
constexpr std::size_t kSuspiciousStreak = 12;
// After this many controls have succeeded, a signature is taken to be about metrics.
constexpr int kDoubtsPerSignature = 2;
// On a machine where 5% of all runs fail, three in a row do so once in 8,000 times.
constexpr int kControlAttempts = 3;

}  // namespace

std::vector<Outcome> StageOracle::run(const std::vector<MetricSet>& sets, Step step) {
  std::vector<Outcome> outcomes = probe(sets, step);
  bool doubt = false;
  for (std::size_t i = 0; i < sets.size(); ++i) {
    if (outcomes[i].succeeded() || outcomes[i].shows({kTooManyPasses})) {
      remember_success(sets[i]);
      continue;
    }
    ++failures_in_a_row_;
    if (!outcomes[i].failed()) continue;
    doubt = casts_doubt(outcomes[i]) || doubt;
    suspect_unknown_names(sets[i], outcomes[i]);
  }
  if (doubt || failures_in_a_row_ >= kSuspiciousStreak) repeat_control();
  // The counters are free again, so a probe that found them busy gets another turn.
  for (std::size_t i = 0; i < outcomes.size(); ++i) {
    if (outcomes[i].failed() && outcomes[i].category == Category::busy)
      outcomes[i] = probe({sets[i]}, step).front();
  }
  return outcomes;
}

std::vector<Outcome> StageOracle::probe(const std::vector<MetricSet>& sets, Step step) const {
  std::vector<Probe> probes;
  for (const MetricSet& set : sets) probes.push_back({inquiry_.recipe_for(stage_, inquiry_.items_of(set))});
  std::vector<Outcome> outcomes;
  for (ProbeResult& result : inquiry_.executor.run_all(inquiry_.profiler, std::move(probes), step))
    outcomes.push_back(std::move(result.outcome));
  return outcomes;
}

void StageOracle::remember_success(const MetricSet& set) {
  failures_in_a_row_ = 0;
  if (!other_control_.empty() && set.size() >= other_control_.size()) return;
  Strings names = names_of(set, inquiry_.metrics);
  if (names != control_) other_control_ = std::move(names);
}

void StageOracle::suspect_unknown_names(const MetricSet& set, Outcome& outcome) const {
  const Catalog& catalog = inquiry_.profiler.catalog();
  if (outcome.category != Category::bad_metric || !outcome.suspects.empty() || catalog.empty()) return;
  for (const Metric metric : set) {
    if (!catalog.knows(inquiry_.metrics[metric])) outcome.suspects.push_back(inquiry_.metrics[metric]);
  }
}

bool StageOracle::casts_doubt(const Outcome& outcome) {
  if (!names_a_cause_besides_metrics(outcome.category)) return false;
  return outcome.category == Category::busy || doubts_[outcome.signature]++ < kDoubtsPerSignature;
}

void StageOracle::checkpoint() {
  if (failures_in_a_row_ > 0) repeat_control();
}

void StageOracle::repeat_control() {
  failures_in_a_row_ = 0;
  if (stage_ == Stage::configuration || control_.empty()) return;
  for (std::size_t slot = 0; slot < std::max<std::size_t>(inquiry_.target.devices.size(), 1); ++slot) {
    for (int attempt = 1;; ++attempt) {
      const Strings& metrics = attempt % 2 == 0 && !other_control_.empty() ? other_control_ : control_;
      const Probe probe{inquiry_.recipe_for(stage_, inquiry_.items_of(metrics)), {.slot = slot}};
      const Outcome outcome =
          inquiry_.executor.control(inquiry_.profiler, say("repeated control"), probe, Step::confirmation)
              .outcome;
      if (!outcome.failed()) break;
      if (attempt == kControlAttempts) throw MachineChanged(outcome);
    }
  }
}

}  // namespace metric_bisect
