// What the probes of a diagnosis are made with. None of its parts sees the report.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "probing/executor.h"

namespace metric_bisect {

struct Inquiry {
  const Job& job;
  const Target& target;  // the job's, completed by the profiler
  const RuleBase& rules;
  const Tools& tools;
  Profiler& profiler;
  Executor& executor;
  const Strings& metrics;  // each item's spelling, sorted. It grows when an item is opened.
  Setting setting;
  Recipe base;                  // what a probe of the program has besides its metrics
  std::size_t first_probe = 0;  // earlier ones had another base, so they are no evidence about metrics
  // By the keys of their recipes. Copies of the inquiry share them.
  std::shared_ptr<std::map<std::string, ProbeResult>> builtin_controls =
      std::make_shared<std::map<std::string, ProbeResult>>();

  Items items_of(const Strings& spellings) const { return items_for(target, spellings); }
  Items items_of(const MetricSet& set) const { return items_of(names_of(set, metrics)); }

  Recipe recipe_for(Stage stage, Items items) const {
    Recipe recipe = stage == Stage::program ? base : Recipe{.environment = base.environment};
    recipe.stage = stage;
    recipe.items = std::move(items);
    return recipe;
  }

  ProbeResult control(const Message& name, Recipe recipe, RunSettings settings = {}) const {
    return executor.control(profiler, name, {std::move(recipe), std::move(settings)});
  }

  // Several investigators need the same controls on the built-in kernel, so each of those runs once.
  ProbeResult shared_control(const Message& name, const Recipe& recipe) const {
    if (recipe.stage != Stage::builtin) return control(name, recipe);
    const std::string key = key_of(recipe);
    if (!builtin_controls->contains(key)) builtin_controls->emplace(key, control(name, recipe));
    return builtin_controls->at(key);
  }
};

// A run in which the program broke although its metrics were good.
struct BrokenRun {
  Strings metrics;
  Outcome outcome;
  std::string one_pass_metric;  // one with which it worked, if there is one
  bool one_pass_was_sampled = false;
};

// What a search of the metrics, or a whole diagnosis, has shown.
struct Answer {
  std::vector<Finding> findings;  // the first gives the verdict
  std::optional<Plan> plan;
  std::optional<BrokenRun> broken;  // for the next investigator to look into
  Messages notes;
  std::optional<Stop> stop;
  Strings smallest_failure;
  std::vector<VersionTrial> versions;
};

}  // namespace metric_bisect
