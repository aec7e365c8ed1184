#include "diagnose/environment/control.h"

#include <utility>

#include "environment/toolkit.h"
#include "profilers/cupti/worker.h"
#include "profilers/run_check.h"

namespace metric_bisect {
namespace {

// A failure of set-up comes at once, so a program that has lasted this much longer is past it.
constexpr double kMarginOfTime = 3;
constexpr double kLeastSecondsToLast = 5;

}  // namespace

std::optional<Edit> search_with_control(const Inquiry& inquiry, const Recipe& control, const Outcome& failure,
                                        double seconds) {
  // A launcher's nodes have an environment of their own.
  if (!inquiry.target.launcher.empty()) return std::nullopt;
  const auto run = [&](const Strings& change) {
    Recipe recipe = control;
    recipe.environment = change;
    const double enough = control.stage == Stage::alone ? kLeastSecondsToLast + kMarginOfTime * seconds : 0;
    return inquiry
        .control(environment_probe_name(), recipe, {.hides_command = true, .enough_seconds = enough})
        .outcome;
  };
  const bool is_cheap = control.stage != Stage::typed && control.stage != Stage::program;
  return search_environment({failure, users_command(inquiry.target), control.environment, run, is_cheap,
                             runs_users_code(inquiry.target, control.stage)},
                            inquiry.rules);
}

Lead lead_for_environment(Recipe recipe, const Finding& general, const Edit& fix, const Messages& facts) {
  Finding finding = with_fix(general, fix);
  append(finding.cause, facts);
  Edit edit = fix;
  edit.proves.clear();
  recipe.environment = fix.recipe.environment;
  edit.recipe = std::move(recipe);
  return {{.findings = {finding}}, {edit}};
}

std::optional<Edit> search_for_blocked_cupti(const Target& target, const Tools& tools,
                                             const Outcome& blocker) {
  if (!target.needs_gpu || !backend_of(target).is_library || !target.launcher.empty() ||
      !points_at_environment(blocker) || worker_program().empty() ||
      find_cupti(target.profiler_path, tools.command).empty())
    return std::nullopt;
  const auto run = [&](const Strings& change) -> Outcome {
    Tools changed = tools;
    changed.environment = change;
    const WorkerAnswer answer = Workers(changed, target.profiler_path)
                                    .ask_once({.operation = Operation::survey_devices}, tools.query_timeout);
    if (!answer.result.outcome.succeeded()) return answer.result.outcome;
    if (answer.reply.devices.empty()) return failure(Category::setup, {}, "no GPU is visible");
    const std::string& refusal = answer.reply.devices[0].refusal;
    return refusal.empty() ? answer.result.outcome : failure_of_text(tools.rules, refusal);
  };
  return shows_again(run({}), blocker) ? search_environment({blocker, {}, {}, run}, tools.rules)
                                       : std::nullopt;
}

}  // namespace metric_bisect
