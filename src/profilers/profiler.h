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
#include "profilers/recipe.h"
#include "rules/rule_base.h"
#include "tables/probe_result.h"

namespace metric_bisect {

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
  Strings command;                       // the user's, whose Python environment may have a CUPTI
  Strings environment;                   // arguments for `env`, for our own workers
  bool wants_timeline = false;           // so every trace also times the calls and the NVTX ranges
  const Target* target = nullptr;  // of the open profiler, which every run of the program is checked against
};

class ExternalProfiler;

class Profiler {
 public:
  virtual ~Profiler() = default;

  virtual Abilities abilities() const = 0;
  // Threads may call it at once, with different slots.
  virtual ProbeResult run(const Probe& probe) = 0;
  // Empty where names are opaque, or could not be listed.
  virtual const Catalog& catalog() const = 0;
  // For `all` and patterns. Throws where there is no list.
  virtual Strings all_names(bool every_suffix) = 0;
  // One for each name, without its passes. None if the profiler describes no metric.
  virtual std::vector<MetricDetails> describe(const Strings& /*names*/) { return {}; }
  // Null unless it is a program with options of its own.
  virtual const ExternalProfiler* as_program() const { return nullptr; }
  // One recipe for each of the recipe's groups, or else itself.
  virtual std::vector<Recipe> runs_of(const Recipe& recipe) const;
  // The commands with which the user gets what the recipe gets. None if there are none.
  virtual std::vector<Strings> commands_for(const Recipe& /*recipe*/) const { return {}; }
  // What those have for our sake, and not by the recipe.
  virtual Messages additions_to(const Recipe& /*recipe*/) const { return {}; }
  virtual bool writes_files(const Recipe& /*recipe*/) const { return false; }
  // The metrics that a section, a pattern or the like stands for. None if it cannot say.
  virtual Strings metrics_in(const Item& /*item*/) { return {}; }
  virtual TypedMetrics metrics_of(const TypedCommand& /*command*/) { return {}; }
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

// For Profiler::runs_of. `kinds` are those of item that the profiler has.
inline std::vector<Recipe> one_for_each_group(const Recipe& recipe, std::span<const ItemKind> kinds) {
  std::vector<Recipe> runs;
  Recipe plain = recipe;
  for (const Strings& group : std::exchange(plain.groups, {}))
    runs.emplace_back(plain).items = parse_items(group, kinds);
  return runs.empty() ? std::vector{recipe} : runs;
}

inline std::vector<Recipe> Profiler::runs_of(const Recipe& recipe) const {
  return one_for_each_group(recipe, {});
}

// For Backend::open.
template <class Kind>
std::unique_ptr<Profiler> open_as(Target& target, const Tools& tools) {
  return std::make_unique<Kind>(target, tools);
}

inline std::unique_ptr<Profiler> open_profiler(Target& target, const Tools& tools) {
  Tools for_target = tools;
  for_target.target = &target;
  return backend_of(target).open(target, for_target);
}

// The chips that the target's CUPTI lists.
Strings list_chips(const Target& target, const Tools& tools);

}  // namespace metric_bisect
