#include "diagnose/metrics/replay.h"

#include <algorithm>

#include "model/metric_name.h"

namespace metric_bisect {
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
