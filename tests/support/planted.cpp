#include "support/planted.h"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>
#include <set>

namespace metric_bisect::planted {
namespace {

class PlantedProfiler : public Profiler {
 public:
  explicit PlantedProfiler(const Behaviour& behaviour) : behaviour_(behaviour) {}

  Abilities abilities() const override { return {}; }
  const Catalog& catalog() const override { return catalog_; }
  Strings all_names(bool /*every_suffix*/) override { return {}; }
  TrialResult run(const Trial& trial) override {
    if (trial.metrics.empty()) throw std::logic_error("the empty set was probed");
    const std::scoped_lock lock(mutex_);
    return {.outcome = behaviour_(trial.metrics)};
  }

 private:
  const Behaviour& behaviour_;
  Catalog catalog_;
  std::mutex mutex_;
};

}  // namespace

Condition all_of(Strings names) {
  return [names = std::move(names)](const Strings& set) {
    return std::all_of(names.begin(), names.end(),
                       [&](const auto& name) { return std::binary_search(set.begin(), set.end(), name); });
  };
}

Condition one_of_each(Strings prefixes) {
  return [prefixes = std::move(prefixes)](const Strings& set) {
    return std::all_of(prefixes.begin(), prefixes.end(), [&](const auto& prefix) {
      const auto first = std::lower_bound(set.begin(), set.end(), prefix);
      return first != set.end() && first->starts_with(prefix);
    });
  };
}

Condition more_than(std::size_t count) {
  return [count](const Strings& set) { return set.size() > count; };
}

Behaviour first_of(std::vector<Fault> faults) {
  return [faults = std::move(faults)](const Strings& set) {
    const auto fault =
        std::find_if(faults.begin(), faults.end(), [&](const Fault& each) { return each.shows(set); });
    return fault == faults.end() ? Outcome{}
                                 : failure(Category::unknown, {"exit-status", fault->code}, "planted");
  };
}

Strings opaque_names(std::size_t count, std::mt19937& random) {
  std::set<std::string> names;
  while (names.size() < count) names.insert(fmt::format("{:08x}z", random()));
  return {names.begin(), names.end()};
}

Strings unit_names(const Strings& units, std::size_t each) {
  Strings names;
  for (const auto& unit : units) {
    for (std::size_t i = 0; i < each; ++i) names.push_back(fmt::format("{}__m{}", unit, i));
  }
  std::sort(names.begin(), names.end());
  return names;
}

Strings draw(Strings names, std::size_t count, std::mt19937& random) {
  for (std::size_t i = 0; i < count; ++i) std::swap(names[i], names[i + random() % (names.size() - i)]);
  names.resize(count);
  return names;
}

Job job_for(const Strings& names) {
  return {.command = "diagnose",
          .target = {.profiler = "command", .run = "planted"},
          .metrics = spec_of_names(names)};
}

Report diagnose(const Job& job, const Behaviour& behaviour) {
  const auto open = [&](Target& /*target*/, const Tools& /*tools*/) {
    return std::make_unique<PlantedProfiler>(behaviour);
  };
  return metric_bisect::diagnose(job, stock_rules(), open).report;
}

const RuleBase& stock_rules() {
  static const auto rules = load_rules({});
  return *rules;
}

}  // namespace metric_bisect::planted
