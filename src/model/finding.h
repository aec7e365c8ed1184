// One cause that the probes, or a log, showed.
#pragma once

#include <map>
#include <variant>
#include <vector>

#include "base/enum_names.h"
#include "model/message.h"
#include "model/outcome.h"

namespace metric_bisect {

// The same probe with another CUPTI or profiler.
struct VersionTrial {
  std::string path;
  std::string version;
  Outcome outcome;
};

// What to use for a name that the profiler does not list.
struct Suggestion {
  std::string text;            // a name or a formula. Empty where NVIDIA says that there is none.
  bool is_documented = false;  // by NVIDIA. Otherwise it is a guess from the names.
};

struct RunCount {
  std::size_t runs = 0;
  std::size_t failures = 0;
};

// The machine, the program or the profiler, whatever the metrics are.
struct GeneralFault {};

// Metrics that work alone and fail together.
struct Conflict {
  Strings minimal_set;        // empty where none could be proved
  std::vector<Strings> also;  // more minimal sets of the same class
};

// Size alone decides.
struct CapacityLimit {
  std::size_t capacity = 0;  // the most metrics that work together
  Conflict example;
};

struct FailsAlone {
  Strings metrics;
};

// The command could not tell about any set that held one of these, unless it failed for another reason.
struct CannotTell {
  Strings metrics;
};

// The program runs alone, and fails when it is profiled.
struct BreaksProgram {
  std::string kernel;  // the whole name of the first of them
  Strings kernels;     // a minimal set of function names. Empty where none was found.
};

// The run ends cleanly, and has no values for these kernels.
struct MissedKernels {
  Strings kernels;
};

// A minimal set of the command's options, as they were typed.
struct BadOptions {
  Strings options;
};

// A minimal set of variables, or of entries of a path list, that are at fault or missing. Each is NAME=VALUE.
struct BadEnvironment {
  Strings entries;
};

// In what way profiling breaks a program.
enum class Breakage { not_replayable, must_overlap, deadline, runs_differ, out_of_memory, other };

constexpr auto kBreakageNames = enum_names<Breakage>({{Breakage::not_replayable, "not-replayable"},
                                                      {Breakage::must_overlap, "must-overlap"},
                                                      {Breakage::deadline, "deadline"},
                                                      {Breakage::runs_differ, "runs-differ"},
                                                      {Breakage::out_of_memory, "out-of-memory"},
                                                      {Breakage::other, "other"}});

using FindingDetail = std::variant<GeneralFault, Conflict, CapacityLimit, FailsAlone, CannotTell,
                                   BreaksProgram, MissedKernels, BadOptions, BadEnvironment>;

struct Finding {
  Category category = Category::unknown;
  Signature signature;
  std::string message;  // the profiler's own line
  Messages cause;       // sentences that are read as one paragraph
  Messages fixes;
  FindingDetail detail;
  std::optional<Breakage> breakage;

  std::map<std::string, Suggestion> nearest;  // for names that the profiler does not list
  std::size_t line = 0;                       // in a log
  Strings kernel_log;
  std::vector<std::size_t> evidence;  // positions in Report::probes
  RunCount own_runs;                  // of the minimal set
  RunCount background;                // of the sets that are known to be good
  std::vector<VersionTrial> versions;
  Strings reproducer;  // the user's command, cut down to show just this

  template <class Detail>
  const Detail* as() const {
    return std::get_if<Detail>(&detail);
  }
};

// The smallest set of metrics that shows the finding. Empty if it has none.
Strings minimal_set_of(const Finding& finding);
// The smallest set and the others of its class.
std::vector<Strings> minimal_sets_of(const Finding& finding);
Outcome outcome_of(const Finding& finding);

}  // namespace metric_bisect
