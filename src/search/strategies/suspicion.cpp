#include "search/strategies/suspicion.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace metric_bisect {
namespace {

// A batch that is expected to hold this many succeeds about half the time, which is when a probe tells most.
constexpr double kCulpritsPerBatch = 0.6;
constexpr int kSuccessesBeforeDoubling = 3;
constexpr double kUnanimousVotes = 4;
// How much better than chance a feature must explain the culprits, as a log of the likelihood ratio.
constexpr double kLeastEvidence = 2;

struct Explanation {
  Hints::Feature feature = 0;
  double guilty = 0;
  double innocent = 0;
  double evidence = 0;

  double share() const { return guilty / (guilty + innocent + 1); }
};

// The feature that best tells these culprits from the innocent. Of equals, the narrowest.
Explanation explain(const Hints& hints, const MetricSet& culprits, const MetricFlags& innocent) {
  std::map<Hints::Feature, double> hits;
  for (const Metric culprit : culprits) {
    for (const auto feature : hints.features_of(culprit)) ++hits[feature];
  }
  const double chance = static_cast<double>(culprits.size()) / static_cast<double>(innocent.size() + 1);
  Explanation best;
  for (const auto& [feature, guilty] : hits) {
    const MetricSet& members = hints.metrics_with(feature);
    if (guilty < 2 || members.size() == innocent.size()) continue;
    const auto cleared =
        std::count_if(members.begin(), members.end(), [&](Metric metric) { return innocent[metric]; });
    Explanation candidate{feature, guilty, static_cast<double>(cleared)};
    if (candidate.share() <= chance) continue;
    candidate.evidence = guilty * std::log(candidate.share() / chance) +
                         candidate.innocent * std::log((1 - candidate.share()) / (1 - chance));
    const bool narrower =
        candidate.evidence == best.evidence && members.size() < hints.metrics_with(best.feature).size();
    if (candidate.evidence > best.evidence || narrower) best = candidate;
  }
  return best;
}

}  // namespace

std::size_t Suspects::batch_size(int successes_in_a_row) const {
  const double size = std::max(1.0, std::floor(kCulpritsPerBatch / guilty_share));
  const double doubled = std::ldexp(size, std::max(0, successes_in_a_row + 1 - kSuccessesBeforeDoubling));
  return static_cast<std::size_t>(std::min(doubled, static_cast<double>(metrics.size())));
}

Suspects find_suspects(const Hints& hints, MetricSet culprits, const MetricFlags& innocent,
                       const MetricSet& untried) {
  if (!hints.uses(Heuristic::shared_words)) return {};
  // The loop ends because each turn takes two culprits out at least.
  while (culprits.size() >= 2) {
    const Explanation best = explain(hints, culprits, innocent);
    if (best.evidence < kLeastEvidence) break;
    const MetricSet& members = hints.metrics_with(best.feature);
    if (MetricSet open = intersect(members, untried); !open.empty()) {
      return {std::move(open), best.share(), best.innocent == 0 && best.guilty >= kUnanimousVotes};
    }
    culprits = subtract(culprits, members);
  }
  if (culprits.size() < 3) return {};
  // The culprits have nothing in common, so only their rate is a guide.
  const auto guilty = static_cast<double>(culprits.size());
  return {untried, guilty / (guilty + static_cast<double>(innocent.count()) + 1)};
}

}  // namespace metric_bisect
