// Bisects the options of the user's command, and proposes edits for those at fault.
#include <algorithm>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "diagnose/findings.h"
#include "diagnose/investigators/investigators.h"
#include "diagnose/launches.h"
#include "search/failing_subset.h"

namespace metric_bisect {
namespace {

// With the runs of the bisection, a set of options has then failed four times in a row.
constexpr int kRunsToConfirm = 2;
// Where a filter has to go from the command for a program with more launches, only the first are profiled.
constexpr std::uint64_t kMostLaunchesWithoutFilter = 1000;
constexpr std::int64_t kLaunchesInPlaceOfFilter = 100;

// An option, and after it those that mean nothing without it.
using OptionBundle = std::vector<TypedOption>;

std::string text_of(const OptionBundle& bundle) {
  Strings texts;
  for (const TypedOption& option : bundle) texts.push_back(option.text());
  return join(texts, " ");
}

TypedCommand without_bundle(TypedCommand command, const OptionBundle& bundle) {
  for (const TypedOption& option : bundle) command = command.with_replaced(option, {});
  return command;
}

class OptionSearch {
 public:
  OptionSearch(const Case& known, const Attempt& failed)
      : known_(known),
        profiler_(*known.typed()),
        failed_(failed),
        command_(failed.recipe.command.value()),
        failure_(failed.result()) {}

  // Whether some options are at fault.
  bool run() {
    // A refusal shows on a program that does nothing, so bisecting it costs no run of the user's.
    is_refusal_ = failure_.category == Category::setup || failure_.category == Category::unknown;
    if (is_refusal_) is_refusal_ = fails(command_);
    if (!is_refusal_ && !known_.baseline(failed_.recipe).alone.succeeded()) return false;
    // Other failures may need many launches to show, so the filters that choose those have to stay.
    shows_at_once_ = is_refusal_ || failure_.category == Category::no_kernels ||
                     concerns_machine(failure_.category) || concerns_metrics(failure_.category) ||
                     (failure_.category == Category::timeout && known_.baseline(failed_.recipe).no_end);
    // Filters that choose launches of the trace are not why the profiler sees none.
    keeps_filters_ = !shows_at_once_ ||
                     (failure_.category == Category::no_kernels && chooses_launches(known_, failed_.recipe));
    make_bundles();
    if (bundles_.empty() || fails(keeping({}, command_))) return false;
    Items items;
    for (const OptionBundle& bundle : bundles_) items.push_back({ItemKind::option, text_of(bundle)});
    culprits_ = minimal_failing_subset(
        items, [this](const MetricSet& kept) { return fails(keeping(kept, command_)); }, is_refusal_);
    const bool may_be_noise = !is_refusal_ &&
                              (!names_a_cause(failure_.category) || program_died(failure_) ||
                               failure_.category == Category::busy) &&
                              failure_.category != Category::timeout;
    for (int run = 0; may_be_noise && run < kRunsToConfirm && !culprits_.empty(); ++run) {
      if (!fails(keeping(culprits_, command_)) || fails(keeping({}, command_))) return false;
    }
    return !culprits_.empty();
  }

  Finding finding(const Messages& cause) const {
    Strings options;
    for (const Metric culprit : culprits_) options.push_back(text_of(bundles_[culprit]));
    Finding found = finding_for_options(known_, failed_, options, cause);
    found.evidence = failed_.delivery->evidence;
    found.evidence.insert(found.evidence.end(), evidence_.begin(), evidence_.end());
    return found;
  }

  // The user's filters are the last to go.
  Edits edits() {
    std::vector<OptionBundle> culprits;
    for (const Metric index : culprits_) culprits.push_back(bundles_[index]);
    std::stable_partition(culprits.begin(), culprits.end(), [&](const OptionBundle& bundle) {
      return !profiler_.grammar().has_role(bundle.front().name, Role::filters);
    });
    const Baseline* baseline = known_.baseline_so_far(failed_.recipe);
    Edits proposed;
    for (const OptionBundle& bundle : culprits) {
      if (is_refused_with_equals_sign(bundle.front()))
        proposed.push_back(with_option_changed(
            command_, bundle.front(), bundle.front().value,
            {say("This profiler takes an option's value after a space, and not after an equals sign.")}));
      for (Edit& edit : profiler_.edits_for_option(command_, bundle.front(), failure_,
                                                   baseline == nullptr ? ProgramFacts{} : baseline->facts))
        proposed.push_back(std::move(edit));
    }
    for (const OptionBundle& bundle : culprits)
      proposed.push_back(
          edit_to(without_bundle(command_, bundle), say("Leave out `{}`.", private_text(text_of(bundle)))));

    // Another of the options may cause the same failure, and hide that this one has been put right.
    const bool is_hidden = shows_at_once_ && culprits_.size() < bundles_.size() &&
                           fails(keeping(subtract(first_metrics(bundles_.size()), culprits_), command_));
    Edits edits;
    for (const Edit& each : proposed) {
      Edit edit = applied_to(known_, failed_.recipe, each, finding(each.proves.front().cause));
      if (known_.times_tried(edit.recipe) > 0) continue;
      edits.push_back(edit);
      if (!is_hidden || fails(keeping(culprits_, edit.recipe.command.value()))) continue;
      edit.basis = Basis::proof;
      return {edit};
    }
    return edits;
  }

 private:
  // No help says whether a profiler takes --name=value, so only its refusal shows that it does not.
  bool is_refused_with_equals_sign(const TypedOption& option) const {
    return known_.is_refusal(failure_) && option.words.size() == 1 && contains(option.words[0], "=") &&
           contains(failure_.message, option.words[0]) && profiler_.accepts_as_typed(option);
  }

  void make_bundles() {
    const Grammar& grammar = profiler_.grammar();
    const auto owner_of = [&](const TypedOption& option) {
      const std::string& needed = grammar.option(option.name).needs;
      return command_.has(needed) ? needed : "";
    };
    for (const TypedOption& option : command_.options) {
      const bool is_misspelt =
          (grammar.is_complete && !profiler_.accepts_as_typed(option)) || is_refused_with_equals_sign(option);
      const bool stays = grammar.has_role(option.name, Role::measures) ||
                         grammar.has_role(option.name, Role::sets_variables) ||
                         (grammar.has_role(option.name, Role::enables) &&
                          (!is_refusal_ || grammar.is_flag(option.name) || option.name == "clock-control")) ||
                         (!is_refusal_ && grammar.has_role(option.name, Role::formats)) ||
                         (keeps_filters_ && grammar.has_role(option.name, Role::filters));
      if (owner_of(option).empty() && (!stays || is_misspelt)) bundles_.push_back({option});
    }
    for (OptionBundle& bundle : bundles_) {
      const std::string owner = bundle.front().name;
      std::copy_if(command_.options.begin(), command_.options.end(), std::back_inserter(bundle),
                   [&](const TypedOption& option) { return owner_of(option) == owner; });
    }
  }

  TypedCommand keeping(const MetricSet& kept, TypedCommand command) const {
    for (const Metric index : subtract(first_metrics(bundles_.size()), kept))
      command = without_bundle(command, bundles_[index]);
    return command;
  }

  bool fails(const TypedCommand& command) {
    Strings present;
    for (const OptionBundle& bundle : bundles_) {
      if (command.has_as_typed(bundle.front())) present.push_back(text_of(bundle));
    }
    Recipe recipe = failed_.recipe;
    if (!std::exchange(recipe.groups, {}).empty())
      recipe.items = known_.inquiry().items_of(known_.metrics_that_failed(failed_));
    recipe.command = command;
    recipe.first_launch_only = shows_at_once_ && !is_refusal_;
    if (is_refusal_) recipe.stage = Stage::command_line;
    Message name =
        present.empty() ? say("without its options") : say("with only {}", private_text(join(present, " ")));
    if (bundles_.empty()) name = say("its options, with no program");
    // A probe of metrics would otherwise leave out the options that name files.
    const ProbeResult result =
        known_.inquiry().control(name, recipe, {.keep_files = recipe.stage == Stage::program});
    evidence_.push_back(result.probe);
    return shows_again(result.outcome, failure_);
  }

  const Case& known_;
  const ExternalProfiler& profiler_;
  Attempt failed_;
  TypedCommand command_;
  Outcome failure_;
  std::vector<std::size_t> evidence_;
  bool is_refusal_ = false;
  bool shows_at_once_ = false;
  bool keeps_filters_ = false;
  std::vector<OptionBundle> bundles_;
  MetricSet culprits_;
};

}  // namespace

Lead search_options(const Case& known, const Attempt& attempt) {
  if (!attempt.failed() || !attempt.recipe.command || known.has_found<BreaksProgram>()) return {};
  OptionSearch search(known, attempt);
  if (!search.run()) return {};
  // With no edit, the option is one that an earlier edit has added, and that only uncovered this failure.
  const Edits edits = search.edits();
  return edits.empty() ? Lead{} : Lead{{.findings = {search.finding({})}}, edits};
}

Finding finding_for_options(const Case& known, const Attempt& failed, const Strings& options,
                            const Messages& cause) {
  const Outcome& failure = failed.result();
  Finding finding = finding_for(known.inquiry(), failure);
  finding.detail = BadOptions{options};
  finding.reproducer = failed.delivery->commands.at(failed.delivery->last_group);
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

Edit applied_to(const Case& known, const Recipe& recipe, Edit edit, const Finding& finding) {
  const ExternalProfiler& profiler = *known.typed();
  const TypedCommand command = edit.recipe.command.value();
  edit.recipe = recipe;
  edit.recipe.command = command;

  const auto count_filters = [&](const TypedCommand& each) {
    return each.options.size() - each.without(profiler.grammar().named(Role::filters)).options.size();
  };
  const bool drops_a_filter = count_filters(command) < count_filters(recipe.command.value_or(command));
  const bool has_limit = profiler.counts_of(command).launch_count || recipe.window;
  const Baseline* baseline = known.baseline_so_far(recipe);
  const std::optional<LaunchSet> chosen =
      drops_a_filter ? launches_asked_for(known, edit.recipe) : std::nullopt;
  if (drops_a_filter && !has_limit && baseline != nullptr && profiler.abilities().has_windows &&
      (chosen ? chosen->size() : baseline->launches) > kMostLaunchesWithoutFilter)
    edit.recipe.window = LaunchWindow{0, kLaunchesInPlaceOfFilter};
  edit.recipe = with_kernels(known, edit.recipe, {}, recipe.skipped_kernels);

  // The rule's general advice is of no use beside the very option to change.
  const Finding own = std::exchange(edit.proves.front(), finding);
  edit.proves.front().fixes = own.fixes;
  edit.proves.front().breakage = own.breakage;
  return edit;
}

}  // namespace metric_bisect
