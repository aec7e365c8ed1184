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
    candidates.emplace_back(makes_timelines(backend_of(inquiry.target)) ? say("built-in kernel")
                                                                        : say("built-in kernel, one metric"),
                            Recipe{.stage = Stage::builtin,
                                   .items = inquiry.items_of(Strings{inquiry.metrics.front()}),
                                   .environment = failed.recipe.environment});
  for (const auto& [name, recipe] : candidates) {
    const ProbeResult result = inquiry.control(name, recipe);
    if (shows_again(result.outcome, failed.result())) return Control{recipe, failed.result(), result.seconds};
  }
  return std::nullopt;
}

// A control that needs no run of the program is preferred, since the search runs it many times.
std::optional<Control> control_for(const Case& known, const Attempt& attempt) {
  const Rule* rule = attempt.failed() ? known.inquiry().rules.find(attempt.result().signature.rule) : nullptr;
  const bool is_suspect =
      attempt.failed() && attempt.recipe.stage == Stage::typed &&
      (points_at_environment(attempt.result()) ||
       (rule != nullptr && rule->category == Category::setup && !rule->try_variables.empty()));
  if (is_suspect) {
    if (auto control = control_without_program(known.inquiry(), attempt)) return control;
  }
  // A profiler may hide the program's own message.
  const Baseline& baseline = known.baseline(attempt.recipe);
  if (points_at_environment(baseline.alone) && !baseline.fails_only_when_rerun)
    return Control{{.stage = Stage::alone, .environment = attempt.recipe.environment},
                   baseline.alone,
                   baseline.seconds_alone};
  const bool has_known_variables =
      attempt.failed_as(Category::application) && rule != nullptr && !rule->try_variables.empty();
  if ((!is_suspect && !has_known_variables) || !baseline.alone.succeeded()) return std::nullopt;
  Recipe shortened = attempt.recipe;
  shortened.first_launch_only = is_suspect;
  return Control{shortened, attempt.result(), attempt.last_run().seconds};
}

}  // namespace

Lead investigate_environment(const Case& known, const Attempt& attempt) {
  const Inquiry& inquiry = known.inquiry();
  if (attempt.worked() || attempt.recipe.profiler || inquiry.target.program.empty() ||
      known.is_refusal(attempt.result()))
    return {};
  const std::optional<Control> control = control_for(known, attempt);
  if (!control) return {};
  const std::optional<Edit> fix =
      search_with_control(inquiry, control->recipe, control->failure, control->seconds);
  if (!fix) return {};
  Lead lead = lead_for_environment(attempt.recipe, finding_for(inquiry, control->failure), *fix);
  // Where no recipe has run yet, the search of the metrics starts from this one.
  lead.edits.front().is_tested = fix->is_tested && attempt.has_run();
  return lead;
}

}  // namespace metric_bisect
