// What diagnose, group and check found. docs/formats.md describes its JSON.
#pragma once

#include <cmath>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "model/category.h"
#include "model/finding.h"
#include "model/launches.h"
#include "model/message.h"
#include "model/metric_set.h"
#include "model/outcome.h"
#include "model/review.h"
#include "model/stage.h"
#include "model/stop.h"
#include "model/target.h"

namespace metric_bisect {

// A way to get the data, and what came of trying it.
// What was asked for, less what a run got.
struct Losses {
  Strings metrics;
  Strings kernels;
  Strings options;  // the user's, as typed. These change how the data is got, and not which.
  Messages others;
  std::uint64_t launches = 0;  // that have no row, as far as that is known. The fields above name them.
  Messages unchecked;          // why more may be missing

  bool lacks_data() const { return !metrics.empty() || !kernels.empty() || !others.empty(); }
  bool empty() const { return !lacks_data() && options.empty() && unchecked.empty(); }
};

struct Remedy {
  Messages changes;               // what it does otherwise than the user asked
  std::vector<Strings> commands;  // one for each run
  bool verified = false;          // probes ran just this, and got values
  std::vector<std::size_t> evidence;
  Losses losses;
  Messages additions;  // the options that its commands have for our sake
  Outcome outcome;     // of a remedy that failed
  // The profiler would not take its options, so it was not tried.
  bool refused = false;
};

// The commands that write a report.
enum class Task { diagnose, group, check };

constexpr auto kTaskNames =
    enum_names<Task>({{Task::diagnose, "diagnose"}, {Task::group, "group"}, {Task::check, "check"}});

struct PlanGroup {
  Strings metrics;
  std::optional<int> replay_passes;
  std::vector<std::size_t> evidence;
};

enum class ExclusionReason {
  fails_alone,
  too_many_passes,
  keep_together,
  cannot_tell,
  opened,
  not_in_format
};

constexpr auto kExclusionNames =
    enum_names<ExclusionReason>({{ExclusionReason::fails_alone, "fails-alone"},
                                 {ExclusionReason::too_many_passes, "too-many-passes"},
                                 {ExclusionReason::keep_together, "keep-together"},
                                 {ExclusionReason::cannot_tell, "cannot-tell"},
                                 {ExclusionReason::opened, "opened"},
                                 {ExclusionReason::not_in_format, "not-in-format"}});

struct Exclusion {
  std::string metric;
  ExclusionReason reason = ExclusionReason::fails_alone;
};

enum class Verified { configuration, collection };

constexpr auto kVerifiedNames =
    enum_names<Verified>({{Verified::configuration, "configuration"}, {Verified::collection, "collection"}});

struct Plan {
  Verified verified = Verified::configuration;
  std::vector<PlanGroup> groups;
  std::vector<Exclusion> excluded;
  std::size_t lower_bound = 1;
  Strings only_for_ncu;                        // names that CUPTI lacks, and so could not try
  std::map<std::string, std::string> renamed;  // names of the list, and what was searched in their place
  // What follows `metric-bisect collect REPORT` to collect the groups. Empty where that would not do.
  Strings collect_arguments;
};

// The name of each control that runs in a changed environment. Its command is not kept, since it may have any
// variable's value.
constexpr const char* kEnvironmentProbe = "in a changed environment";

struct ProbeRecord {
  Stage stage = Stage::program;
  std::optional<Message> control;  // its name, if it was one
  MetricRanges set;                // positions in Report::metrics
  Strings others;                  // metrics that a control took from outside the list
  Outcome outcome;
  double seconds = 0;
  Strings command;         // for controls
  bool is_repeat = false;  // of a control that had passed
  int program_runs = 0;    // of the user's program
};

// What became of a profiler call that a script made.
enum class CallState {
  worked,
  diagnosed,
  not_repeated,  // it did otherwise when it was run again
  not_reached,   // it could not be recorded, or cannot be run again from here
  left,          // the diagnosis stopped before it
};
constexpr auto kCallStateNames = enum_names<CallState>({{CallState::worked, "worked"},
                                                        {CallState::diagnosed, "diagnosed"},
                                                        {CallState::not_repeated, "not-repeated"},
                                                        {CallState::not_reached, "not-reached"},
                                                        {CallState::left, "left"}});

struct Report;

struct ScriptCall {
  std::size_t number = 0;  // from 1
  Strings command;
  std::string folder;
  CallState state = CallState::worked;
  Outcome outcome{.status = Status::cannot_tell};  // in the script
  // Of a diagnosed call. It is null for the first of those, whose report is the script's own.
  std::shared_ptr<const Report> report;
};

// How a diagnosis with --like compares with the report that it was given.
struct Likeness {
  bool reproduced = false;
  Messages answer;       // what their report says, and why that did not show here if it did not
  Messages their_fixes;  // where this report has none for their fault
};

struct Report {
  Task task = Task::diagnose;
  Strings invocation;
  std::string tool_version;
  Verdict verdict;
  Target target;
  std::map<std::string, std::string> machine;
  Strings metrics;  // each item's spelling, sorted
  std::optional<int> max_passes;
  std::vector<Strings> keep_together;

  std::vector<Finding> findings;
  std::optional<Plan> plan;
  Review review;
  std::vector<Remedy> remedies;  // the best first
  std::vector<Remedy> failed_remedies;
  std::vector<VersionTrial> versions;  // of the whole list, where nothing was found
  std::vector<KernelSummary> kernels;
  std::optional<Coverage> coverage;
  Messages notes;
  std::optional<Stop> stop;
  Strings smallest_failure;  // of a partial answer: not proved minimal

  std::vector<ProbeRecord> probes;
  std::size_t resumed_probes = 0;
  double seconds = 0;
  Strings files;                  // that the profiler's command named, and that the best run has written
  std::vector<ScriptCall> calls;  // of a script. One that only repeats an earlier call is left out.
  bool redacted = false;
  std::optional<Likeness> likeness;
  Strings resume_command;  // of a partial answer
};

// The metrics of each group, with ncu's own names in the first.
std::vector<Strings> groups_for_ncu(const Plan& plan);
Strings metrics_of(const ProbeRecord& probe, const Report& report);

// A stored report has no finer times. The text uses these too, so that it is the same after the report is
// read back.
inline double to_milliseconds_precision(double seconds) { return std::round(seconds * 1000) / 1000; }

// Inconclusive if any is, and otherwise the first that is not ok.
Verdict verdict_of_all(const std::vector<Report>& reports);

}  // namespace metric_bisect
