// What the phases of a diagnosis are given, and what they give back. None of them sees the report.
#pragma once

#include "probing/executor.h"

namespace metric_bisect {

struct Inquiry {
  const Job& job;
  const Target& target;  // the job's, completed by the profiler
  const RuleBase& rules;
  const Tools& tools;
  Profiler& profiler;
  Executor& executor;
  const Strings& metrics;  // each item's spelling, sorted. It grows when an item is opened.
  Setting setting;

  Items items_of(const Strings& spellings) const { return items_for(target, spellings); }
  Items items_of(const MetricSet& set) const { return items_of(names_of(set, metrics)); }
  TrialResult control(const Message& name, Trial trial) const {
    return executor.control(profiler, name, std::move(trial));
  }
};

// A run in which the program broke although its metrics were good.
struct BrokenRun {
  Strings metrics;
  Outcome outcome;
  std::string one_pass_metric;  // one with which it worked, if there is one
  bool one_pass_was_sampled = false;
};

struct Answer {
  std::vector<Finding> findings;  // the first gives the verdict
  std::optional<Plan> plan;
  std::optional<BrokenRun> broken;  // for the next phase to look into
  std::vector<Remedy> remedies;
  std::vector<Remedy> failed_remedies;
  std::vector<TrialResult> data;  // of the best remedy, for a job that collects
  Messages notes;
  std::optional<Stop> stop;
  Strings smallest_failure;
  std::vector<KernelSummary> kernels;
  std::vector<VersionTrial> versions;
};

}  // namespace metric_bisect
