#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "model/report.h"
#include "profilers/metric_spec.h"

namespace metric_bisect {

struct Progress {
  std::size_t finished = 0;
  std::string stage;
  std::size_t metrics = 0;  // in the probe that starts now
};

// One run of diagnose, group, check or collect, as the user asked for it.
struct Job {
  std::string command;
  Strings invocation;
  Target target;
  Strings other_versions;  // more paths for Target::profiler_path
  MetricSpec metrics;      // empty for the typed command's, or else all
  std::vector<MetricSpec> keep_together;
  std::vector<Strings> proposed_groups;
  std::optional<int> max_passes;
  bool first_only = false;
  int repeat = 1;
  std::size_t jobs = 1;
  std::optional<double> timeout;
  std::optional<double> max_seconds;
  std::optional<std::size_t> max_probes;
  std::string journal;
  std::function<void(const Progress&)> on_progress;
};

}  // namespace metric_bisect
