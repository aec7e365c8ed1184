#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>

#include "model/catalog.h"
#include "model/stage.h"
#include "model/target.h"
#include "process/runner.h"
#include "profilers/backend.h"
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
  std::string only_kernel;                 // for a profiler that has no windows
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
  std::function<void(std::uint64_t)> on_launches;  // many times a second, with those profiled so far
};

// The target's selection, narrowed by the trial's window or sample.
Selection selection_for(const Target& target, const Trial& trial);

struct Abilities {
  bool configures = false;
  bool runs_builtin = false;
  bool traces = false;
  bool has_windows = false;
  bool samples_kernels = false;  // it can profile a few launches of each kernel and shape
  bool replays_application = false;
  bool runs_one_pass = false;  // so application replay and rotation are ours to arrange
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
  double query_timeout = 60;  // for versions and lists
};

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
  // What the user should know about how their own command was run.
  virtual Messages notes_on_typed_command() const { return {}; }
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
