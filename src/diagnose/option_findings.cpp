#include "diagnose/option_findings.h"

#include <cstdint>

#include "diagnose/findings.h"

namespace metric_bisect {
namespace {

// Where a filter has to go from the command for a program with more launches, only the first are profiled.
constexpr std::uint64_t kMostLaunchesWithoutFilter = 1000;
constexpr std::int64_t kLaunchesInPlaceOfFilter = 100;

}  // namespace

Finding finding_for_options(const Case& state, const Attempt& failed, const Strings& options,
                            const Messages& cause) {
  const Outcome& failure = failed.result();
  Finding finding = finding_for(state.inquiry, failure);
  finding.detail = BadOptions{options};
  finding.reproducer = failed.commands.back();
  const bool rule_explains = names_a_cause(failure.category) && failure.category != Category::no_kernels;
  if (!cause.empty() || !rule_explains) finding.cause = cause;
  const Argument names = private_text(join(options, " and "));
  finding.cause.insert(
      finding.cause.begin(),
      options.size() == 1
          ? say("The command fails this way with `{}`, and not without it.", names)
          : say("The command fails this way with `{}` together, and not with any one taken out.", names));
  return finding;
}

Edit with_correction(Case& state, Edit edit, const Correction& correction, Finding finding) {
  const ExternalProfiler& profiler = *state.typed();
  const auto count_filters = [&](const TypedCommand& command) {
    return command.options.size() - command.without(profiler.grammar().named(Role::filters)).options.size();
  };
  const bool drops_a_filter =
      count_filters(correction.command) < count_filters(edit.recipe.command.value_or(profiler.typed()));
  const bool has_limit = profiler.counts_of(correction.command).launch_count || edit.recipe.window;
  const Survey* survey = state.survey_so_far();
  if (drops_a_filter && !has_limit && survey != nullptr && survey->launches > kMostLaunchesWithoutFilter &&
      profiler.abilities().has_windows)
    edit.recipe.window = LaunchWindow{0, kLaunchesInPlaceOfFilter};
  // The rule's general advice is of no use beside the very option to change.
  finding.fixes = {correction.change};
  finding.breakage = correction.breakage;
  edit.proves.push_back(std::move(finding));
  return corrected(std::move(edit), correction);
}

}  // namespace metric_bisect
