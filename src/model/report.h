// What diagnose, group and check found. docs/formats.md describes its JSON.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/metric_set.h"
#include "model/outcome.h"
#include "model/target.h"
#include "model/worker_messages.h"

namespace metric_bisect {

constexpr const char* kOk = "ok";
constexpr const char* kInconclusive = "inconclusive";

// The same probe with another CUPTI or profiler.
struct VersionTrial {
  std::string path;
  std::string version;
  Outcome outcome;
};

struct Finding {
  Category category = Category::unknown;
  Signature signature;
  std::string message;  // the profiler's own line
  std::string cause;
  Strings fixes;
  std::size_t line = 0;  // in a log

  Strings minimal_set;
  std::vector<Strings> also;                   // more minimal sets of the same class
  Strings metrics;                             // for bad-metric: every culprit
  std::map<std::string, std::string> nearest;  // for culprits that the profiler does not list
  std::size_t capacity = 0;  // the most metrics that passed together, where size alone decides
  std::string kernel;
  Strings kernel_log;

  std::vector<std::size_t> evidence;  // positions in Report::probes
  std::size_t runs = 0;               // of the minimal set
  std::size_t failed_runs = 0;
  std::vector<VersionTrial> versions;
};

struct PlanGroup {
  Strings metrics;
  std::optional<int> passes;
  std::vector<std::size_t> evidence;
};

struct Exclusion {
  std::string metric;
  std::string reason;  // fails-alone, too-many-passes or keep-together
};

struct Plan {
  std::string verified;  // configuration or collection
  std::vector<PlanGroup> groups;
  std::vector<Exclusion> excluded;
  std::size_t lower_bound = 1;
};

struct ProbeRecord {
  std::string stage;
  std::string control;  // its name, if it was one
  MetricSet set;        // positions in Report::metrics
  Strings others;       // metrics that a control took from outside the list
  Outcome outcome;
  double seconds = 0;
  Strings command;  // for controls
};

struct Report {
  std::string command;
  Strings invocation;
  std::string tool_version;
  std::string verdict;
  Target target;
  std::map<std::string, std::string> machine;
  Strings metrics;  // sorted
  std::optional<int> max_passes;

  std::vector<Finding> findings;
  std::optional<Plan> plan;
  std::vector<VersionTrial> versions;  // of the whole list, where nothing was found
  std::vector<KernelSummary> kernels;
  std::optional<Coverage> coverage;
  Strings notes;
  std::string unfinished;    // why the answer is partial
  Strings smallest_failure;  // of a partial answer: not proved minimal

  std::vector<ProbeRecord> probes;
  std::size_t resumed_probes = 0;
  double seconds = 0;
  bool redacted = false;
};

Outcome outcome_of(const Finding& finding);
Strings metrics_of(const ProbeRecord& probe, const Report& report);

}  // namespace metric_bisect
