#include "diagnose/metrics/controls.h"

#include <algorithm>

#include "model/metric_name.h"
#include "model/metric_set.h"

namespace metric_bisect {
namespace {

constexpr std::size_t kFromCatalog = 3;
constexpr std::size_t kFromList = 8;
// Where a tenth of a list is good, this many more all fail once in 4,500 lists.
constexpr std::size_t kMoreFromList = 80;

std::vector<Outcome> outcomes_of(const std::vector<SingleTrial>& probes) {
  std::vector<Outcome> outcomes;
  for (const SingleTrial& probe : probes) outcomes.push_back(probe.outcome);
  return outcomes;
}

// The catalogue's names stand for metrics, and not for a list that asks only for traces.
bool can_use_catalog(const Inquiry& inquiry) {
  const std::size_t traces = names_of_kind(inquiry.items_of(inquiry.metrics), ItemKind::trace).size();
  return !inquiry.profiler.catalog().empty() && traces < inquiry.metrics.size();
}

class ControlRun {
 public:
  ControlRun(const Inquiry& inquiry, Stage stage, const Baseline& baseline)
      : inquiry_(inquiry), abilities_(inquiry.profiler.abilities()), controls_{.stage = stage} {
    outcomes_.has_program = !inquiry.target.program.empty() && stage == Stage::program;
    outcomes_.alone = baseline.alone;
    outcomes_.trace = baseline.trace;
    controls_.fails_only_when_rerun = baseline.fails_only_when_rerun;
    outcomes_.from_catalog = can_use_catalog(inquiry);
    candidates_ = outcomes_.from_catalog
                      ? inquiry.profiler.catalog().unrelated_names(kFromCatalog)
                      : pick_unrelated(inquiry.metrics, outcomes_.has_program ? kFromCatalog : kFromList);
    INVARIANT(!candidates_.empty());
  }

  Controls run() {
    if (outcomes_.alone.succeeded()) {
      run_single_metrics();
    } else if (decide(outcomes_) == Conclusion::program_fails_alone && abilities_.runs_builtin &&
               outcomes_.from_catalog) {
      // The machine may have a fault of its own, which the user would meet next.
      outcomes_.builtin = {try_single(Stage::builtin, candidates_.front())};
    }
    controls_.outcomes = outcomes_;
    return controls_;
  }

 private:
  void run_single_metrics() {
    const Stage stage = controls_.stage;
    if (outcomes_.has_program && abilities_.runs_builtin)
      outcomes_.builtin = find_working_metric(Stage::builtin);
    outcomes_.singles = find_working_metric(stage);
    if (list_may_be_mostly_bad()) try_more_of_the_list();
    try_other_devices();
  }

  Outcome try_single(Stage stage, const std::string& metric) {
    Message name = outcomes_.has_program ? say("program, one metric") : say("one metric");
    if (stage == Stage::builtin) name = say("built-in kernel, one metric");
    Outcome outcome =
        inquiry_.shared_control(name, inquiry_.recipe_for(stage, inquiry_.items_of(Strings{metric}))).outcome;
    controls_.singles[stage].push_back({metric, outcome});
    return outcome;
  }

  std::vector<Outcome> find_working_metric(Stage stage) {
    const std::vector<SingleTrial>& tried = controls_.singles[stage];
    for (auto candidate = candidates_.begin(); candidate != candidates_.end(); ++candidate) {
      const Outcome outcome = try_single(stage, *candidate);
      if (outcome.succeeded()) {
        // What works on the built-in kernel is the fairest control for the program.
        std::rotate(candidates_.begin(), candidate, candidates_.end());
        break;
      }
      // Two that name one cause are enough.
      const bool agree = tried.size() == 2 && outcome.shows(tried[0].outcome.signature);
      if (agree && outcomes_.from_catalog && names_a_cause_besides_metrics(outcome.category)) break;
    }
    return outcomes_of(tried);
  }

  // More hangs would each cost a whole timeout.
  bool list_may_be_mostly_bad() const {
    return !outcomes_.from_catalog && decide(outcomes_) == Conclusion::cannot_tell_apart &&
           !outcomes_.singles.back().shows({kTimedOut});
  }

  void try_more_of_the_list() {
    std::size_t tried = 0;
    for (const Metric metric : shuffled(first_metrics(inquiry_.metrics.size()).list())) {
      if (contains(candidates_, inquiry_.metrics[metric])) continue;
      outcomes_.singles.push_back(try_single(controls_.stage, inquiry_.metrics[metric]));
      if (++tried == kMoreFromList || !list_may_be_mostly_bad()) return;
    }
  }

  void try_other_devices() {
    const std::vector<int>& devices = inquiry_.target.devices;
    const Items items = inquiry_.items_of(controls_.working_metric(controls_.stage));
    for (std::size_t slot = 1; slot < devices.size() && !items.empty() && !controls_.other_device; ++slot) {
      const Message name = say("one metric, device {}", std::to_string(devices[slot]));
      const Outcome outcome =
          inquiry_.control(name, inquiry_.recipe_for(controls_.stage, items), {.slot = slot}).outcome;
      if (outcome.failed()) controls_.other_device = {devices[slot], outcome};
    }
  }

  const Inquiry& inquiry_;
  Abilities abilities_;
  Strings candidates_;
  ControlOutcomes outcomes_;
  Controls controls_;
};

}  // namespace

Strings Controls::working_metric(Stage of) const {
  const auto tried = singles.find(of);
  if (tried == singles.end() || tried->second.empty() || !tried->second.back().outcome.succeeded()) return {};
  return {tried->second.back().metric};
}

Controls run_controls(const Inquiry& inquiry, Stage stage, const Baseline& baseline) {
  return ControlRun(inquiry, stage, baseline).run();
}

namespace {

constexpr std::size_t kMetricsForSeveralPasses = 16;

// Two sets with no metric in common, each spread over the largest unit, whose counters do not fit in one
// pass.
std::vector<Strings> sets_of_several_passes(const Catalog& catalog) {
  Strings names = catalog.names();
  const Strings units = units_by_size(names);
  if (!units.empty() && !units[0].empty())
    std::erase_if(names, [&](const auto& name) { return family_of(name) != units[0]; });
  const std::size_t count = std::min(2 * kMetricsForSeveralPasses, names.size());
  std::vector<Strings> sets(count < 4 ? 0 : 2);
  for (std::size_t i = 0; i < count && !sets.empty(); ++i)
    sets[i % 2].push_back(names[i * names.size() / count]);
  return sets;
}

}  // namespace

bool program_broke(const Outcome& outcome) {
  return program_died(outcome) || outcome.shows({kTimedOut}) ||
         (outcome.failed() && outcome.category == Category::out_of_memory);
}

std::optional<Strings> fails_whenever_replayed(const Inquiry& inquiry, const Outcome& outcome) {
  const auto fails_alike = [&](const Message& name, Stage stage, const Strings& set) {
    return inquiry.control(name, inquiry.recipe_for(stage, metric_items(set)))
        .outcome.shows(outcome.signature);
  };
  const std::vector<Strings> sets = sets_of_several_passes(inquiry.profiler.catalog());
  if (sets.empty()) return std::nullopt;
  for (const Strings& set : sets) {
    if (!fails_alike(say("program, other metrics"), Stage::program, set)) return std::nullopt;
  }
  const bool has_builtin = inquiry.profiler.abilities().runs_builtin;
  if (has_builtin && fails_alike(say("built-in kernel, those metrics"), Stage::builtin, sets[0]))
    return std::nullopt;
  return sets[0];
}

}  // namespace metric_bisect
