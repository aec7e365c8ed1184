#include "diagnosis/stage_oracle.h"

#include <algorithm>

#include "search/search.h"

namespace metric_bisect {
namespace {

// Narrowing seldom fails this often with no pass between.
constexpr std::size_t kSuspiciousStreak = 12;
// After this many passing controls, a signature is taken to be about metrics.
constexpr int kDoubtsPerSignature = 2;

}  // namespace

std::vector<Outcome> StageOracle::run(const std::vector<MetricSet>& sets) {
  const Catalog& catalog = prober_.profiler().catalog();
  const Strings& all_names = prober_.report().metrics;
  std::vector<Outcome> outcomes;
  bool doubt = false;
  for (TrialResult& result : prober_.run(trials_of(sets))) {
    const Strings names = names_of(sets[outcomes.size()], all_names);
    Outcome& outcome = outcomes.emplace_back(std::move(result.outcome));
    const bool worked = outcome.passed() || outcome.shows({kTooManyPasses});
    failures_in_a_row_ = worked ? 0 : failures_in_a_row_ + 1;
    if (worked && names != control_ && (other_control_.empty() || names.size() < other_control_.size()))
      other_control_ = names;
    if (worked || !outcome.failed()) continue;
    doubt = casts_doubt(outcome) || doubt;
    if (outcome.category == Category::bad_metric && outcome.suspects.empty() && !catalog.empty()) {
      std::copy_if(names.begin(), names.end(), std::back_inserter(outcome.suspects),
                   [&](const auto& name) { return !catalog.knows(name); });
    }
  }
  if (doubt || failures_in_a_row_ >= kSuspiciousStreak) repeat_control();
  // The counters are free again, so a probe that found them busy gets another turn.
  for (std::size_t i = 0; i < outcomes.size(); ++i) {
    if (doubt && outcomes[i].failed() && outcomes[i].category == Category::busy)
      outcomes[i] = prober_.run(trials_of({sets[i]})).front().outcome;
  }
  return outcomes;
}

std::vector<Trial> StageOracle::trials_of(const std::vector<MetricSet>& sets) const {
  std::vector<Trial> trials;
  for (const MetricSet& set : sets)
    trials.push_back({.stage = stage_, .metrics = names_of(set, prober_.report().metrics)});
  return trials;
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
  const std::vector<int>& devices = prober_.job().target.devices;
  for (std::size_t slot = 0; slot < std::max<std::size_t>(devices.size(), 1); ++slot) {
    const auto attempt = [&](const Strings& metrics) {
      return prober_.control("repeated control", {.stage = stage_, .metrics = metrics, .slot = slot}).outcome;
    };
    const Outcome outcome = attempt(control_);
    if (outcome.failed() && attempt(other_control_.empty() ? control_ : other_control_).failed())
      throw MachineChanged(outcome);
  }
}

}  // namespace metric_bisect
