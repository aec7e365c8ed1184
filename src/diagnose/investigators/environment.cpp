// A failure that points at set-up or versions may be that of one variable, or of one entry of a path.
#include <optional>
#include <utility>
#include <vector>

#include "diagnose/environment/control.h"
#include "diagnose/findings.h"

namespace metric_bisect {
namespace {

// A run that shows a failure of that kind.
struct Control {
  Recipe recipe;
  Outcome failure;
  double seconds = 0;
};

std::optional<Control> control_without_program(const Inquiry& inquiry, const Attempt& failed) {
  std::vector<std::pair<Message, Recipe>> candidates{{say("its options, with no program"), failed.recipe}};
  candidates[0].second.stage = Stage::command_line;
  if (inquiry.profiler.abilities().runs_builtin)
    candidates.emplace_back(say("built-in kernel, one metric"),
                            Recipe{.stage = Stage::builtin,
                                   .items = inquiry.items_of(Strings{inquiry.metrics.front()}),
                                   .environment = failed.recipe.environment});
  for (const auto& [name, recipe] : candidates) {
    const ProbeResult result = inquiry.control(name, recipe);
    if (shows_again(result.outcome, failed.result())) return Control{recipe, failed.result(), result.seconds};
  }
  return std::nullopt;
}

// The cheapest.
std::optional<Control> control_for(Case& state, const Attempt& attempt) {
  const Rule* rule = attempt.failed() ? state.inquiry.rules.find(attempt.result().signature.rule) : nullptr;
  const bool is_suspect =
      attempt.failed() && attempt.recipe.stage == Stage::typed &&
      (points_at_environment(attempt.result()) ||
       (rule != nullptr && rule->category == Category::setup && !rule->try_variables.empty()));
  if (is_suspect) {
    if (auto control = control_without_program(state.inquiry, attempt)) return control;
  }
  // A profiler may hide the program's own message.
  const Survey& survey = state.survey();
  if (points_at_environment(survey.alone) && !survey.fails_only_when_rerun)
    return Control{{.stage = Stage::alone, .environment = attempt.recipe.environment},
                   survey.alone,
                   survey.seconds_alone};
  const bool has_known_variables =
      attempt.failed_as(Category::application) && rule != nullptr && !rule->try_variables.empty();
  if ((!is_suspect && !has_known_variables) || !survey.alone.succeeded()) return std::nullopt;
  Recipe shortened = attempt.recipe;
  shortened.first_launch_only = is_suspect;
  return Control{shortened, attempt.result(), attempt.last_run.seconds};
}

}  // namespace

Lead investigate_environment(Case& state, const Attempt& attempt) {
  const Inquiry& inquiry = state.inquiry;
  if (attempt.worked() || attempt.recipe.profiler || inquiry.target.program.empty() || state.has_searched ||
      is_refusal(inquiry.target, attempt.result()) ||
      !state.is_first("environment " + shell_join(attempt.recipe.environment)))
    return {};
  const std::optional<Control> control = control_for(state, attempt);
  if (!control) return {};
  const std::optional<EnvironmentFix> fix =
      search_with_control(inquiry, control->recipe, control->failure, control->seconds);
  if (!fix) return {};
  const Edit edit =
      in_mended_environment(state, attempt.recipe, finding_for(inquiry, control->failure), *fix);
  if (!attempt.outcome) return {.start_from = attempt.with(edit)};
  Lead lead{.is_past_it = [](const Attempt& /*after*/) { return true; }};
  lead.add({edit});
  return lead;
}

}  // namespace metric_bisect
