#include "baselines.h"

#include <algorithm>

namespace metric_bisect::baselines {
namespace {

MetricSet explain(const MetricSet& background, bool background_grew, const MetricSet& candidates,
                  const Fails& fails) {
  if (background_grew && fails(background)) return {};
  if (candidates.size() == 1) return candidates;
  const MetricSet first = slice(candidates, 0, candidates.size() / 2);
  const MetricSet from_second = explain(unite(background, first), true, subtract(candidates, first), fails);
  return unite(explain(unite(background, from_second), !from_second.empty(), first, fails), from_second);
}

}  // namespace

MetricSet ddmin(MetricSet failing, const Fails& fails) {
  for (std::size_t count = 2; failing.size() > 1;) {
    std::vector<MetricSet> probes;
    for (std::size_t i = 0; i < count; ++i)
      probes.push_back(slice(failing, i * failing.size() / count, (i + 1) * failing.size() / count));
    for (std::size_t i = 0; i < count; ++i) probes.push_back(subtract(failing, probes[i]));
    const auto found =
        static_cast<std::size_t>(std::find_if(probes.begin(), probes.end(), fails) - probes.begin());
    if (found < probes.size()) {
      failing = probes[found];
      count = found < count ? 2 : std::max<std::size_t>(count - 1, 2);
    } else if (count < failing.size()) {
      count = std::min(2 * count, failing.size());
    } else {
      break;
    }
  }
  return failing;
}

MetricSet quickxplain(const MetricSet& failing, const Fails& fails) {
  return explain({}, false, failing, fails);
}

MetricSet shortest_prefix(MetricSet failing, const Fails& fails) {
  MetricSet members;
  do {
    std::size_t passing = 0;
    std::size_t length = failing.size();
    while (length - passing > 1) {
      const std::size_t middle = (passing + length) / 2;
      (fails(unite(members, slice(failing, 0, middle))) ? length : passing) = middle;
    }
    members = unite(members, {failing[length - 1]});
    failing = slice(failing, 0, length - 1);
  } while (!fails(members));
  return members;
}

}  // namespace metric_bisect::baselines
