#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>

#include "model/catalog.h"
#include "model/metric_details.h"
#include "model/stage.h"
#include "model/target.h"
#include "process/runner.h"
#include "profilers/backend.h"
#include "profilers/typed_command.h"
#include "rules/rule_base.h"
#include "tables/trial_result.h"

namespace metric_bisect {

// A part of the launches that the target's own filters let through.
struct LaunchWindow {
  std::int64_t skip = 0;
  std::int64_t count = 0;
};

struct Trial {
  Stage stage = Stage::configuration;
  Items items;  // in the order of their spellings
  std::optional<LaunchWindow> window;
  bool kill = false;                    // end the program after the window
  bool first_launch_only = false;       // it is enough to see that anything is profiled
  bool is_whole = false;                // it is never narrowed to a sample of the launches
  bool offers_input = false;            // to the program alone, to see whether it reads any
  std::optional<TypedCommand> command;  // in place of the user's
  // By their function names.
  Strings only_kernels;
  Strings skipped_kernels;
  std::optional<std::int64_t> per_kernel;  // a sample, in place of all the launches that the target chooses
  std::optional<Replay> replay;            // with none, the profiler's own choice
  // For a profiler that runs one pass at a time.
  std::optional<int> pass;
  std::string counters_folder;
  std::vector<std::size_t> group_sizes;  // for rotation, where the metrics are several groups end to end
  // The run is for its data, so even an interrupted one gives its rows.
  bool keep_table = false;
  std::string native_path;  // where to keep the profiler's own file
  std::size_t slot = 0;     // chooses among the target's devices
  double timeout = 0;
  double enough_seconds = 0;  // if not 0, it has succeeded once it has lasted this long
  double patience = 0;        // if not 0, it has hung once it makes no progress for this long
  std::function<void(std::uint64_t)> on_launches;  // many times a second, with those profiled so far
};

// The target's selection, narrowed by the trial's kernels, window or sample.
Selection selection_for(const Target& target, const Trial& trial);

struct Abilities {
  bool configures = false;
  bool runs_builtin = false;
  bool traces = false;
  bool has_windows = false;
  bool samples_kernels = false;  // it can profile a few launches of each kernel and shape
  bool replays_application = false;
  bool chooses_kernels = false;  // by their names
  bool runs_one_pass = false;    // so application replay and rotation are ours to arrange
};

// What the user's own command asks for.
struct TypedMetrics {
  Strings names;
  bool exact = true;  // probing these names is the same as running the command
};

// The profiler cannot be used at all. That is an answer, not a mistake in the input.
class Blocked : public std::runtime_error {
 public:
  explicit Blocked(Outcome why, Messages advice = {})
      : std::runtime_error(why.message), outcome(std::move(why)), fixes(std::move(advice)) {}

  Outcome outcome;
  Messages fixes;
};

struct Tools {
  const RuleBase& rules;
  Runner& runner;
  static constexpr double kQuerySeconds = 60;
  double query_timeout = kQuerySeconds;  // for versions and lists
};

class ExternalProfiler;

class Profiler {
 public:
  virtual ~Profiler() = default;

  virtual Abilities abilities() const = 0;
  // Threads may call it at once, with different slots.
  virtual TrialResult run(const Trial& trial) = 0;
  // Empty where names are opaque, or could not be listed.
  virtual const Catalog& catalog() const = 0;
  // For `all` and patterns. Throws where there is no list.
  virtual Strings all_names(bool every_suffix) = 0;
  // One for each name, without its passes. None if the profiler describes no metric.
  virtual std::vector<MetricDetails> describe(const Strings& /*names*/) { return {}; }
  // Null unless it is a program with options of its own.
  virtual const ExternalProfiler* as_program() const { return nullptr; }
  // A command with which the user can get what the trial gets. Empty if there is none.
  virtual Strings command_for(const Trial& /*trial*/) const { return {}; }
  // What the user should know about how the probes differ from this command of theirs.
  virtual Messages notes_on(const TypedCommand& /*command*/) const { return {}; }
  // The metrics that a section, a pattern or the like stands for. None if it cannot say.
  virtual Strings metrics_in(const Item& /*item*/) { return {}; }
  virtual TypedMetrics typed_metrics() { return {}; }
  // For one that runs one pass at a time: each launch's values, from its counters in these files. Throws
  // Blocked.
  virtual std::vector<LaunchRecord> combine_passes(
      const Strings& /*metrics*/, const Strings& /*files*/,
      const std::vector<std::vector<CounterSource>>& /*launches*/) {
    return {};
  }
  // Throws a UserError for a list that cannot be probed.
  virtual void check_list(const Strings& /*metrics*/) const {}
};

// For Backend::open.
template <class Kind>
std::unique_ptr<Profiler> open_as(Target& target, const Tools& tools) {
  return std::make_unique<Kind>(target, tools);
}

inline std::unique_ptr<Profiler> open_profiler(Target& target, const Tools& tools) {
  return backend_of(target).open(target, tools);
}

// The chips that the target's CUPTI lists.
Strings list_chips(const Target& target, const Tools& tools);

}  // namespace metric_bisect
