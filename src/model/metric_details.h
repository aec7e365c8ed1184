// What list and port found.
#pragma once

#include <optional>
#include <vector>

#include "base/enum_names.h"

namespace metric_bisect {

// Each is empty where the profiler does not say.
struct MetricDetails {
  std::string name;
  std::string unit;
  std::optional<int> replay_passes;
  std::string description;
};

enum class Fate {
  stays,
  only_ncu,  // ncu's own name, which no chip's list has. It stays too.
  renamed,   // as NVIDIA documents it, or with the same description on both chips
  guessed,   // only the names are alike
  gone,
};

constexpr auto kFateNames = enum_names<Fate>({{Fate::stays, "stays"},
                                              {Fate::only_ncu, "only-ncu"},
                                              {Fate::renamed, "renamed"},
                                              {Fate::guessed, "guessed"},
                                              {Fate::gone, "gone"}});

struct PortedMetric {
  std::string name;
  Fate fate = Fate::stays;
  std::string successor;  // a name or a formula
  Strings new_names;
};

struct PortedList {
  std::string old_chip;
  std::string new_chip;
  std::vector<PortedMetric> metrics;
};

}  // namespace metric_bisect
