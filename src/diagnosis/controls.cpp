#include "diagnosis/controls.h"

#include <fmt/format.h>

#include <algorithm>

#include "diagnosis/findings.h"
#include "diagnosis/replay.h"
#include "model/profiler_options.h"

namespace metric_bisect {
namespace {

constexpr std::size_t kFromCatalog = 3;
constexpr std::size_t kFromList = 8;
// The first launch of a kernel may be a warm-up that is unlike the rest.
constexpr std::int64_t kSampledLaunches = 2;
constexpr std::uint64_t kLaunchesWorthSaving = 10;
constexpr double kSecondsToShowLife = 3;

bool blames_the_machine(const Outcome& outcome) {
  return outcome.failed() && concerns_machine(outcome.category);
}

class ControlRun {
 public:
  ControlRun(Prober& prober, const RuleBase& rules)
      : prober_(prober), rules_(rules), report_(prober.report()) {
    const Catalog& catalog = prober.profiler().catalog();
    from_catalog_ =
        !catalog.empty() && names_of_kind(report_.metrics, "trace:").size() < report_.metrics.size();
    candidates_ = from_catalog_ ? catalog.unrelated_names(kFromCatalog)
                                : pick_unrelated(report_.metrics,
                                                 report_.target.program.empty() ? kFromList : kFromCatalog);
  }

  Controls without_program(Stage stage) {
    const char* name = stage == Stage::builtin ? kBuiltinControl : "one metric";
    if (!one_passes(stage, name)) blame_what_all_show(stage);
    check_other_devices(stage, name);
    return controls_;
  }

  Controls with_program() {
    const Abilities abilities = prober_.profiler().abilities();
    if (!report_.target.typed_command.empty()) {
      const Strings asked = prober_.job().metrics.items.empty() ? report_.metrics : Strings{};
      controls_.typed = prober_.control("your command", {.stage = Stage::typed, .metrics = asked}).outcome;
    }
    const auto run_trace = [&] {
      return abilities.traces ? prober_.control("program traced, no metrics", {.stage = Stage::trace})
                              : TrialResult{};
    };
    // With --kill the program may never end by itself. The trace shows how long it has to last.
    const bool is_killed = report_.target.selection.kill;
    TrialResult trace = is_killed ? run_trace() : TrialResult{};
    if (!is_killed || !abilities.traces || !trace.outcome.passed()) {
      const double limit = is_killed ? 2 * trace.seconds + kSecondsToShowLife : 0;
      const Outcome alone =
          prober_.control("program alone", {.stage = Stage::alone, .timeout = limit}).outcome;
      if (!alone.passed() && !(is_killed && alone.category == Category::timeout)) {
        blame_program(alone, abilities.runs_builtin);
        return controls_;
      }
    }
    if (!is_killed) trace = run_trace();
    const Census census = trace.census.value_or(Census{});
    const Selection& selection = report_.target.selection;
    const bool is_repetitive = census.chosen > census.shapes * kSampledLaunches + kLaunchesWorthSaving;
    if (abilities.samples_kernels && is_repetitive && !selection.per_kernel && !selection.launch_count)
      prober_.sample(kSampledLaunches);
    report_.kernels = trace.kernels;
    std::stable_sort(report_.kernels.begin(), report_.kernels.end(),
                     [](const auto& a, const auto& b) { return a.seconds > b.seconds; });
    const bool machine_works = abilities.runs_builtin && one_passes(Stage::builtin, kBuiltinControl);
    if (one_passes(Stage::program, kProgramControl)) {
      check_other_devices(Stage::program, kProgramControl);
      return controls_;
    }
    const auto& [metrics, outcome] = controls_.tried[Stage::program].front();
    const bool breaks = suggests_replay(outcome) || !names_a_cause(outcome.category);
    // With no word from the built-in kernel, only the program's own death shows that it is the one to break.
    const auto& builtin = controls_.tried[Stage::builtin];
    const bool only_program_dies =
        suggests_replay(outcome) && (builtin.empty() || !builtin[0].second.shows(outcome.signature));
    if ((breaks && machine_works) || only_program_dies) {
      controls_.findings.push_back(investigate_replay(prober_, rules_, metrics, outcome));
    } else if (breaks && trace.outcome.failed() && trace.outcome.category == Category::setup) {
      // With no driver, nvprof says so only when it is asked for no metrics.
      add_finding(trace.outcome);
    } else {
      blame_what_all_show(Stage::program);
    }
    return controls_;
  }

 private:
  static constexpr const char* kBuiltinControl = "built-in kernel, one metric";
  static constexpr const char* kProgramControl = "program, one metric";

  bool one_passes(Stage stage, const char* name) {
    auto& tried = controls_.tried[stage];
    for (const auto& metric : candidates_) {
      const Outcome outcome = prober_.control(name, {.stage = stage, .metrics = {metric}}).outcome;
      tried.emplace_back(Strings{metric}, outcome);
      if (outcome.passed()) {
        controls_.passing[stage] = {metric};
        // What passes on the built-in kernel is the fairest control for the program.
        std::rotate(candidates_.begin(), candidates_.begin() + static_cast<std::ptrdiff_t>(tried.size()) - 1,
                    candidates_.end());
        return true;
      }
      // Two that name one cause are enough.
      const bool agree = tried.size() == 2 && outcome.shows(tried[0].second.signature);
      if (agree && from_catalog_ && names_a_cause_besides_metrics(outcome.category)) break;
    }
    return false;
  }

  void check_other_devices(Stage stage, const char* name) {
    const std::vector<int>& devices = report_.target.devices;
    for (std::size_t slot = 1;
         slot < devices.size() && controls_.passing.contains(stage) && controls_.findings.empty(); ++slot) {
      const std::string label = fmt::format("{}, device {}", name, devices[slot]);
      const Outcome outcome =
          prober_.control(label, {.stage = stage, .metrics = controls_.passing[stage], .slot = slot}).outcome;
      if (!outcome.failed()) continue;
      add_finding(outcome);
      Strings& fixes = controls_.findings.back().fixes;
      fixes.insert(fixes.begin(),
                   fmt::format("Device {} fails where device {} passes. Leave it out of --device.",
                               devices[slot], devices[0]));
    }
  }

  void add_finding(const Outcome& outcome) {
    controls_.findings.push_back(finding_for(rules_, report_, outcome));
  }

  void blame_program(const Outcome& alone, bool try_builtin) {
    // A program that cannot start, or finds no driver or device, is not at fault itself.
    if (blames_the_machine(alone)) {
      add_finding(alone);
      return;
    }
    Outcome own = alone;
    own.category = Category::application;
    add_finding(own);
    controls_.findings.back().cause = "The program fails with no profiler at all.";
    if (!try_builtin || !from_catalog_) return;
    const Outcome builtin =
        prober_.control(kBuiltinControl, {.stage = Stage::builtin, .metrics = {candidates_.front()}}).outcome;
    if (blames_the_machine(builtin)) add_finding(builtin);
  }

  void blame_what_all_show(Stage stage) {
    const auto& tried = controls_.tried[stage];
    const auto all = [&](const auto& holds) {
      return std::all_of(tried.begin(), tried.end(), [&](const auto& trial) { return holds(trial.second); });
    };
    const auto named = std::find_if(tried.begin(), tried.end(), [](const auto& trial) {
      return trial.second.failed() && names_a_cause_besides_metrics(trial.second.category);
    });
    // The messages themselves blame the names, and the list may hold better ones.
    if (!from_catalog_ &&
        all([](const Outcome& outcome) { return outcome.failed() && concerns_metrics(outcome.category); }))
      return;
    // A command that cannot tell about one metric may still tell about more.
    if (!from_catalog_ && all([](const Outcome& outcome) { return !outcome.failed(); })) return;
    if (named != tried.end()) {
      add_finding(named->second);
      return;
    }
    Outcome first = std::find_if(tried.begin(), tried.end(), [](const auto& trial) {
                      return trial.second.failed();
                    })->second;
    const bool alike = all([&](const Outcome& outcome) { return outcome.shows(first.signature); });
    if (concerns_metrics(first.category)) first.category = Category::internal;
    add_finding(first);
    if (alike && from_catalog_ && stage != Stage::configuration) guess_from_rule(first);
    if (!alike || !from_catalog_) {
      controls_.unfinished = fmt::format(
          "every control failed ({} tried alone) and no rule names a cause, so the metrics cannot be told "
          "from the command or the machine",
          count_of(tried.size(), "metric"));
    }
  }

  // Some codes mean little alone, and much when every program and metric gives them.
  void guess_from_rule(const Outcome& outcome) {
    Finding& finding = controls_.findings.back();
    finding.cause =
        "Unrelated single metrics all fail this way, so the cause is the machine and not the metrics. " +
        finding.cause;
    const Rule* rule = rules_.find(outcome.signature.rule);
    const std::string code = outcome.signature.code.substr(outcome.signature.code.rfind(':') + 1);
    if (rule == nullptr || !rule->when_all_fail.contains(code)) return;
    finding.category = rule->when_all_fail.at(code);
    finding.cause = fmt::format(
        "Unrelated single metrics all fail this way, so the cause is the machine. Most likely {}; no probe "
        "here can prove that.",
        meaning_of(finding.category));
    finding.fixes = rules_.fixes_for(nullptr, finding.category, report_.machine["platform"]);
    if (finding.category != Category::permission) return;
    finding.fixes.insert(finding.fixes.begin(),
                         "To confirm it, run the same as root: sudo " + shell_join(report_.invocation));
  }

  Prober& prober_;
  const RuleBase& rules_;
  Report& report_;
  bool from_catalog_ = false;
  Strings candidates_;
  Controls controls_;
};

}  // namespace

Controls run_controls(Prober& prober, const RuleBase& rules, Stage stage) {
  ControlRun run(prober, rules);
  return prober.report().target.program.empty() ? run.without_program(stage) : run.with_program();
}

}  // namespace metric_bisect
