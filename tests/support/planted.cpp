#include "support/planted.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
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
  ProbeResult run(const Probe& probe) override {
    if (probe.recipe.items.empty()) throw std::logic_error("the empty set was probed");
    const std::scoped_lock lock(mutex_);
    return {.outcome = behaviour_(spellings_of(probe.recipe.items))};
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

Condition overflows_slots(const Strings& names, std::size_t blocks, std::size_t most_taken,
                          std::mt19937& random) {
  struct Need {
    std::size_t block;
    std::size_t slots;
  };
  std::map<std::string, Need> needs;
  for (const auto& name : names) needs[name] = {random() % blocks, 1 + random() % most_taken};
  return [needs, blocks](const Strings& set) {
    std::vector<std::size_t> taken(blocks);
    for (const auto& name : set) taken[needs.at(name).block] += needs.at(name).slots;
    return *std::max_element(taken.begin(), taken.end()) > 4;
  };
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
  return {.target = {.profiler = ProfilerKind::command, .run = "planted"}, .metrics = spec_of_names(names)};
}

Report diagnose(const Job& job, const Behaviour& behaviour) {
  const auto open = [&](Target& /*target*/, const Tools& /*tools*/) {
    return std::make_unique<PlantedProfiler>(behaviour);
  };
  return metric_bisect::diagnose(job, stock_rules(), open).report;
}

NoiseTally diagnose_with_noise(unsigned seeds, unsigned percent, int repeat) {
  NoiseTally tally;
  for (unsigned seed = 0; seed < seeds; ++seed) {
    std::mt19937 random(seed);
    const Strings names = opaque_names(60, random);
    const Strings picked = draw(names, 3, random);
    const Strings bad{picked[0]};
    const Strings pair{std::min(picked[1], picked[2]), std::max(picked[1], picked[2])};
    const Condition noise = [&](const Strings& /*set*/) { return random() % 100 < percent; };
    Job job = job_for(names);
    job.repeat = repeat;
    const Report report = diagnose(job, first_of({{all_of(bad), "1"}, {all_of(pair), "1"}, {noise, "1"}}));

    std::vector<Strings> blamed;
    for (const Finding& finding : report.findings) {
      const auto* alone = finding.as<FailsAlone>();
      for (const Strings& set :
           alone != nullptr ? std::vector<Strings>{alone->metrics} : minimal_sets_of(finding))
        blamed.push_back(set);
    }
    const bool blames_no_other = std::all_of(blamed.begin(), blamed.end(),
                                             [&](const Strings& set) { return set == bad || set == pair; });
    if (blames_no_other && report.verdict.is_inconclusive()) {
      ++tally.inconclusive;
    } else if (blames_no_other && blamed.size() == 2) {
      ++tally.right;
    } else {
      ++tally.wrong;
    }
    if (report.probes.size() > 600) ++tally.over_600_probes;
  }
  return tally;
}

const RuleBase& stock_rules() {
  static const auto rules = load_rules({});
  return *rules;
}

}  // namespace metric_bisect::planted
