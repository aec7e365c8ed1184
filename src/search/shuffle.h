#pragma once

#include <random>

#include "model/metric_set.h"

namespace metric_bisect {

// The first `count` of the list in a random order. It is done by hand because std::shuffle differs between
// libraries, and a journal must replay anywhere.
inline MetricList draw(MetricList list, std::size_t count, std::mt19937& random) {
  for (std::size_t i = 0; i < count; ++i) std::swap(list[i], list[i + random() % (list.size() - i)]);
  list.resize(count);
  return list;
}

inline MetricList shuffled(const MetricList& list) {
  std::mt19937 random(static_cast<std::uint32_t>(list.size()));
  return draw(list, list.size(), random);
}

}  // namespace metric_bisect
