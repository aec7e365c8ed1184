#include "search/noise.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace metric_bisect {
namespace {

struct Hypothesis {
  double failure_rate;
  double weight;
};

// Most faults show every time. The others are there so that one that comes and goes is found too.
constexpr std::array<Hypothesis, 3> kFaults = {{{1.0, 0.5}, {0.7, 0.25}, {0.35, 0.25}}};

double within_bounds(double rate) { return std::clamp(rate, kLeastBackgroundRate, kMostBackgroundRate); }

}  // namespace

double evidence_of_fault(RunCount runs, double background_rate) {
  const auto failures = static_cast<double>(runs.failures);
  const auto successes = static_cast<double>(runs.runs - runs.failures);
  double evidence = 0;
  for (const Hypothesis& fault : kFaults) {
    if (fault.failure_rate == 1 && successes > 0) continue;
    const double of_failures = failures * std::log(fault.failure_rate / background_rate);
    const double of_successes =
        successes == 0 ? 0 : successes * std::log((1 - fault.failure_rate) / (1 - background_rate));
    evidence += fault.weight * std::exp(of_failures + of_successes);
  }
  return evidence;
}

double likely_background_rate(RunCount good_runs) {
  return within_bounds(static_cast<double>(good_runs.failures) / static_cast<double>(good_runs.runs + 1));
}

// Wilson's interval.
double highest_background_rate(RunCount good_runs) {
  if (good_runs.failures == 0) return kLeastBackgroundRate;
  constexpr double kZ = 1.96;
  const auto runs = static_cast<double>(good_runs.runs);
  const auto failures = static_cast<double>(good_runs.failures);
  const double spread = kZ * std::sqrt(failures * (runs - failures) / runs + kZ * kZ / 4);
  return within_bounds((failures + kZ * kZ / 2 + spread) / (runs + kZ * kZ));
}

}  // namespace metric_bisect
