#include "diagnose/case.h"

#include <algorithm>
#include <set>

#include "base/installation.h"
#include "collect/collector.h"

namespace metric_bisect {
namespace {

// What a finding blames.
Strings culprits_of(const Finding& finding) {
  if (const auto* options = finding.as<BadOptions>()) return options->options;
  if (const auto* breaks = finding.as<BreaksProgram>()) return breaks->kernels;
  if (const auto* missed = finding.as<MissedKernels>()) return missed->kernels;
  if (const auto* alone = finding.as<FailsAlone>()) return alone->metrics;
  if (const auto* environment = finding.as<BadEnvironment>()) return environment->entries;
  return minimal_set_of(finding);
}

// nsys's own settings do not change what the program does, so they need no trace of their own.
Strings as_the_program_sees(Strings change) {
  std::erase_if(change,
                [](const std::string& word) { return word.starts_with("NSYS_") && contains(word, "="); });
  return change;
}

bool are_about_the_same(const Finding& a, const Finding& b) {
  return a.detail.index() == b.detail.index() && a.signature == b.signature &&
         culprits_of(a) == culprits_of(b);
}

}  // namespace

const ExternalProfiler* Case::typed() const {
  return inquiry_.target.typed_command.empty() ? nullptr : inquiry_.profiler.as_program();
}

bool Case::is_refusal(const Outcome& outcome) const {
  const auto& command_line = backend_of(inquiry_.target).command_line;
  return outcome.failed() && command_line && outcome.signature.rule == command_line->refusal_rule;
}

std::size_t Case::times_tried(const Recipe& recipe) const {
  const std::string key = key_of(recipe);
  return static_cast<std::size_t>(
      std::count_if(attempts_.begin(), attempts_.end(),
                    [&](const Attempt& attempt) { return key_of(attempt.recipe) == key; }));
}

Strings Case::metrics_that_fail_alone() const {
  Strings metrics;
  for (const Finding& finding : answer_.findings) {
    if (const auto* alone = finding.as<FailsAlone>()) append(metrics, alone->metrics);
  }
  return metrics;
}

Strings Case::metrics_left() const {
  const Strings bad = metrics_that_fail_alone();
  const std::set<std::string> sorted(bad.begin(), bad.end());
  Strings names;
  for (const Metric metric : request_.order) {
    if (!sorted.contains(asked_[metric])) names.push_back(asked_[metric]);
  }
  return names;
}

Recipe Case::with_metrics_left(Recipe recipe) const {
  if (!recipe.groups.empty() || (recipe.command && inquiry_.job.metrics.items.empty())) return recipe;
  recipe.stage = Stage::program;
  if (const Solution* configured = configuration_so_far(); configured != nullptr && configured->groups) {
    for (const Group& group : *configured->groups) recipe.groups.push_back(names_of(group.metrics, asked_));
    return recipe;
  }
  Strings& names = recipe.groups.emplace_back(metrics_left());
  std::sort(names.begin(), names.end());
  return recipe;
}

Strings Case::metrics_of(const Recipe& recipe) const {
  Strings names;
  for (const Strings& group : recipe.groups) append(names, group);
  if (!recipe.groups.empty() || !recipe.command) return names;
  // The profiler is asked what its sets hold, which takes a moment.
  const Strings options = recipe.command->option_words();
  if (const auto known = typed_metrics_.find(options); known != typed_metrics_.end()) return known->second;
  for (const auto& item : inquiry_.profiler.metrics_of(*recipe.command).names)
    names.push_back(inquiry_.profiler.catalog().resolve(item));
  std::sort(names.begin(), names.end());
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return typed_metrics_[options] = names;
}

Strings Case::metrics_that_failed(const Attempt& attempt) const {
  const std::vector<Strings>& groups = attempt.recipe.groups;
  return groups.empty() ? metrics_of(attempt.recipe) : groups.at(attempt.delivery->last_group);
}

const Strings& Case::members_of(const std::string& item) const {
  // After an interrupt the profiler cannot be asked, and the item then has no members.
  if (!members_.contains(item))
    stop_of([&] { members_[item] = inquiry_.profiler.metrics_in(inquiry_.items_of(Strings{item}).front()); });
  return members_[item];
}

const Baseline& Case::baseline(const Recipe& recipe) const {
  if (const Baseline* known = baseline_so_far(recipe)) return *known;
  BaselineRequest wanted{.environment = recipe.environment};
  wanted.has_ended_well = inquiry_.job.has_ended_well ||
                          std::any_of(attempts_.begin(), attempts_.end(), [](const Attempt& attempt) {
                            return attempt.last_run().program_ended_well;
                          });
  if (typed() != nullptr) {
    const Selection counts = typed()->counts_of(typed()->typed());
    if (counts.kill && typed()->selection_of(typed()->typed()) == counts)
      wanted.enough_launches = 2 * (counts.launch_skip + counts.launch_count.value_or(0));
  }
  Baseline found = inquiry_.target.program.empty() ? Baseline{} : run_baseline(inquiry_, wanted);
  return baselines_[as_the_program_sees(recipe.environment)] = std::move(found);
}

const LaunchList* Case::second_trace(const Recipe& recipe) const {
  if (!second_traces_.contains(recipe.environment)) {
    const ProbeResult result = inquiry_.control(say("program traced again"),
                                                {.stage = Stage::trace, .environment = recipe.environment});
    second_traces_[recipe.environment] = result.launches;
  }
  return second_trace_so_far(recipe);
}

const std::optional<Solution>& Case::configuration() const {
  if (!configuration_) configuration_ = settle_configuration(inquiry_, request_);
  return *configuration_;
}

bool Case::passes_over_graphs(const Recipe& recipe) const {
  if (!passes_over_graphs_) {
    const Outcome outcome =
        inquiry_.control(say("program, one launch in a graph"), recipe, {.is_whole = true}).outcome;
    passes_over_graphs_ = outcome.failed() && outcome.category == Category::no_kernels;
  }
  return *passes_over_graphs_;
}

const Baseline* Case::baseline_so_far(const Recipe& recipe) const {
  const auto known = baselines_.find(as_the_program_sees(recipe.environment));
  return known == baselines_.end() ? nullptr : &known->second;
}

const LaunchList* Case::second_trace_so_far(const Recipe& recipe) const {
  const auto known = second_traces_.find(recipe.environment);
  return known == second_traces_.end() ? nullptr : known->second.get();
}

const Solution* Case::configuration_so_far() const {
  if (!configuration_) return nullptr;
  const std::optional<Solution>& solution = *configuration_;
  return solution ? &*solution : nullptr;
}

Case::OpenProfiler Case::profiler_for(const Recipe& recipe) const {
  const Target& own = inquiry_.target;
  if (!recipe.profiler) return {inquiry_.profiler, own};
  const ProfilerChoice& choice = *recipe.profiler;
  Opened& opened = opened_[key_of({.profiler = choice, .environment = recipe.environment})];
  if (!opened.profiler) {
    opened.target = choice.kind == own.profiler ? inquiry_.job.target
                                                : Target{.profiler = choice.kind,
                                                         .devices = own.devices,
                                                         .launcher = own.launcher,
                                                         .program = unprofiled_command(own),
                                                         .input_path = own.input_path,
                                                         .input_name = own.input_name};
    opened.target.selection = choice.selection;
    opened.target.profiler_path = choice.path;
    Tools tools = inquiry_.tools;
    tools.environment = recipe.environment;
    opened.profiler = open_profiler(opened.target, tools);
  }
  return {*opened.profiler, opened.target};
}

std::vector<Strings> Case::commands_for(const Recipe& recipe) const {
  std::vector<Strings> commands = profiler_for(recipe).profiler.commands_for(recipe);
  for (Strings& command : commands) name_own_program(inquiry_.job, command);
  return commands;
}

Attempt Case::test(Attempt attempt, const Message& name) {
  const Recipe& recipe = attempt.recipe;
  const OpenProfiler opened = profiler_for(recipe);
  Profiler& profiler = opened.profiler;
  Delivery delivery;
  delivery.commands = commands_for(recipe);
  delivery.additions = profiler.additions_to(recipe);

  std::optional<LaunchTally> in_every_run;
  const auto run = [&](const Probe& probe) {
    ProbeResult result = inquiry_.executor.control(profiler, name, probe);
    delivery.evidence.push_back(result.probe);
    if (result.outcome.shows({kEmptyReport}) && baseline(recipe).launches_nothing()) result.outcome = {};
    if (!result.outcome.succeeded()) return result;
    const LaunchTally rows = tally_of(result.kernels);
    in_every_run = in_every_run ? excess_of(rows, excess_of(rows, *in_every_run)) : rows;
    return result;
  };
  // The collector's notices are about its own choices, which a diagnosis does not report.
  const Job quiet{.target = opened.target, .timeout = inquiry_.job.timeout};
  // Only the rows can show that several runs fit together.
  const bool needs_rows = inquiry_.job.collects || recipe.groups.size() > 1;
  std::vector<GroupRuns> groups;
  Collector(quiet, profiler, inquiry_.tools, recipe,
            {.run = run,
             .configure = [&](const Probe& probe) { return inquiry_.executor.run(profiler, probe); },
             .settings = {.is_whole = true,
                          .keep_table = needs_rows,
                          .keep_files = profiler.writes_files(recipe) && !inquiry_.job.has_its_files},
             .stops_at_failure = true})
      .run(groups);

  std::erase_if(groups, [](const GroupRuns& group) { return group.runs.empty(); });
  ProbeResult& last = groups.back().runs.back();
  Table table = std::exchange(last.table, {});
  delivery.last_run = last;
  last.table = std::move(table);
  delivery.last_group = groups.size() - 1;
  delivery.launches = in_every_run.value_or(LaunchTally{});
  if (last.outcome.succeeded())
    delivery.collection =
        std::make_shared<Collection>(join_runs(std::move(groups), opened.target, inquiry_.rules));
  attempt.delivery = std::make_shared<const Delivery>(std::move(delivery));
  return attempts_.emplace_back(std::move(attempt));
}

void Case::add(const Answer& more) {
  const auto earlier = static_cast<std::ptrdiff_t>(answer_.findings.size());
  for (const Finding& finding : more.findings) {
    const auto end = answer_.findings.begin() + earlier;
    const auto same = std::find_if(answer_.findings.begin(), end,
                                   [&](const Finding& known) { return are_about_the_same(known, finding); });
    if (same == end) {
      answer_.findings.push_back(finding);
    } else {
      *same = finding;
    }
  }
  for (const Message& note : more.notes) add_once(answer_.notes, note);
  // A later search is of one group only.
  if (!answer_.plan) answer_.plan = more.plan;
  append(answer_.smallest_failure, more.smallest_failure);
  if (more.stop) throw Stopped(*more.stop);
}

void name_own_program(const Job& job, Strings& command) {
  const auto own = std::find(command.begin(), command.end(), "metric-bisect");
  if (own != command.end() && find_program(*own).empty() && !job.invocation.empty()) *own = job.invocation[0];
}

}  // namespace metric_bisect
