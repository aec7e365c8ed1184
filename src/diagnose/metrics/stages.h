// The search, stage by stage: configuration first where the profiler has it, since that needs no GPU.
#pragma once

#include "diagnose/metrics/controls.h"
#include "search/search.h"

namespace metric_bisect {

struct Request {
  MetricList order;  // the metrics as the user listed them
  std::vector<MetricSet> keep_together;
  bool typed_is_exact = false;  // the user's own command is a probe of just these metrics
};

// The stage at which the target's groups are verified.
Stage last_stage(const Target& target, const Profiler& profiler);

// Searches the configuration stage before any program runs, and tells the user what it found. Nothing if the
// profiler has no such stage, or if not even one metric can be configured.
std::optional<Solution> settle_configuration(const Inquiry& inquiry, const Request& request);

// What the configuration stage has proved, for a diagnosis that ends before its groups are collected.
Answer findings_so_far(const Inquiry& inquiry, Solution configured);

// `configured` is what settle_configuration gave. It throws MachineChanged, and never Stopped.
Answer search_stages(const Inquiry& inquiry, const Request& request, const Controls& controls,
                     const std::optional<Solution>& configured);

// The later stage's solution, with what the earlier one had settled.
Solution combine(const Solution& earlier, Solution later);

}  // namespace metric_bisect
