#include "diagnose/option_faults.h"

#include <algorithm>

#include "diagnose/failing_subset.h"
#include "diagnose/findings.h"
#include "profilers/external.h"

namespace metric_bisect {
namespace {

// Where a filter has to go from the command for a program with more launches, only the first are profiled.
constexpr std::uint64_t kMostLaunchesWithoutFilter = 1000;
constexpr std::int64_t kLaunchesInPlaceOfFilter = 100;

constexpr const char* kRunsDifferRule = "ncu-replay-mismatch";

// An option, and after it those that mean nothing without it.
using Bundle = std::vector<TypedOption>;

std::string text_of(const Bundle& bundle) {
  Strings texts;
  for (const TypedOption& option : bundle) texts.push_back(option.text());
  return join(texts, " ");
}

TypedCommand without_bundle(TypedCommand command, const Bundle& bundle) {
  for (const TypedOption& option : bundle) command = command.with_replaced(option, {});
  return command;
}

class OptionSearch {
 public:
  OptionSearch(const Inquiry& inquiry, const ExternalProfiler& profiler, const Survey& survey,
               const Attempt& failed, const std::vector<Strings>& earlier, Workbench& bench)
      : inquiry_(inquiry),
        profiler_(profiler),
        survey_(survey),
        recipe_(failed.recipe),
        command_(failed.recipe.trial.command.value_or(profiler.typed())),
        failure_(failed.outcome()),
        facts_(survey.facts),
        earlier_(earlier),
        bench_(bench),
        evidence_(failed.recipe.remedy.evidence) {
    if (facts_.kernels.empty()) facts_.kernels = failed.runs.back().kernels;
    // Other failures may need many launches to show, so the filters that choose those have to stay.
    shows_at_once_ = failure_.category == Category::no_kernels || concerns_machine(failure_.category) ||
                     concerns_metrics(failure_.category) ||
                     (failure_.category == Category::timeout && survey.no_end);
    make_bundles();
  }

  std::optional<CorrectedOptions> run() {
    if (bundles_.empty() || fails(keeping({}))) return std::nullopt;
    Items items;
    for (const Bundle& bundle : bundles_) items.push_back({ItemKind::option, text_of(bundle)});
    // A failure that does not say what it is may have been noise, so it has to show once more.
    const bool is_sure = shows_at_once_ || failure_.category == Category::replay;
    culprits_ = minimal_failing_subset(
        items, [this](const MetricSet& kept) { return fails(keeping(kept)); }, is_sure);
    // With no candidate, the option is one that a correction has added, and that only uncovered this failure.
    if (culprits_.empty() || candidates().empty()) return std::nullopt;

    CorrectedOptions result{finding_for(inquiry_, failure_)};
    BadOptions bad;
    for (const Metric culprit : culprits_) bad.options.push_back(items[culprit].name);
    result.finding.detail = bad;
    const Message shown = say(bad.options.size() == 1 ? Say::option_at_fault : Say::options_at_fault,
                              private_text(join(bad.options, " and ")));
    Messages cause = is_refusal(inquiry_.target, failure_) || failure_.category != Category::no_kernels
                         ? result.finding.cause
                         : Messages{};
    result.attempt = correct(cause);
    // The rule's general advice is of no use beside the very option to change.
    if (result.attempt) result.finding.fixes = result.attempt->recipe.remedy.changes;
    if (!names_a_cause(failure_.category) && cause == result.finding.cause) cause.clear();
    cause.insert(cause.begin(), shown);
    result.finding.cause = cause;
    if (failure_.signature.rule == kRunsDifferRule) result.finding.breakage = Breakage::runs_differ;
    result.finding.evidence = evidence_;
    return result;
  }

 private:
  void make_bundles() {
    const Grammar& grammar = profiler_.grammar();
    const auto owner_of = [&](const TypedOption& option) {
      const auto needed = grammar.needs.find(option.name);
      return needed != grammar.needs.end() && command_.has(needed->second) ? needed->second : "";
    };
    for (const TypedOption& option : command_.options) {
      const bool is_misspelt = grammar.is_complete && !profiler_.accepts_as_typed(option);
      const bool stays = has_role(grammar.measuring, option.name) ||
                         has_role(grammar.replaced, option.name) || has_role(grammar.enablers, option.name) ||
                         (!shows_at_once_ && has_role(grammar.filters, option.name));
      if (owner_of(option).empty() && (!stays || is_misspelt)) bundles_.push_back({option});
    }
    for (Bundle& bundle : bundles_) {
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
  TypedCommand keeping(const MetricSet& kept) const { return keeping(kept, command_); }

  bool fails(const TypedCommand& command) {
    Strings present;
    for (const Bundle& bundle : bundles_) {
      if (contains(command.values_of(bundle.front().name), bundle.front().value))
        present.push_back(text_of(bundle));
    }
    Trial trial = recipe_.trial;
    trial.command = command;
    trial.first_launch_only = shows_at_once_;
    const Message name = present.empty() ? say(Say::control_no_options)
                                         : say(Say::control_some_options, private_text(join(present, " ")));
    const Outcome outcome = inquiry_.control(name, trial).outcome;
    evidence_.push_back(inquiry_.executor.probes().size() - 1);
    return shows_again(outcome, failure_);
  }

  // The user's filters are the last to go.
  Corrections candidates() const {
    std::vector<Bundle> culprits;
    for (const Metric index : culprits_) culprits.push_back(bundles_[index]);
    std::stable_partition(culprits.begin(), culprits.end(), [&](const Bundle& bundle) {
      return !has_role(profiler_.grammar().filters, bundle.front().name);
    });
    Corrections all;
    const auto add = [&](Correction correction) {
      const auto is_the_same = [&](const Correction& known) {
        return known.command.words() == correction.command.words();
      };
      const bool leads_back =
          std::find(earlier_.begin(), earlier_.end(), correction.command.words()) != earlier_.end();
      if (!leads_back && std::none_of(all.begin(), all.end(), is_the_same))
        all.push_back(std::move(correction));
    };
    for (const Bundle& bundle : culprits) {
      for (Correction& correction : profiler_.corrections(command_, bundle.front(), facts_))
        add(std::move(correction));
    }
    for (const Bundle& bundle : culprits)
      add({without_bundle(command_, bundle), say(Say::drop_option, private_text(text_of(bundle)))});
    return all;
  }

  Recipe recipe_with(const Correction& correction) const {
    Recipe recipe = recipe_.with(correction);
    const Strings& filters = profiler_.grammar().filters;
    const auto count_filters = [&](const TypedCommand& command) {
      return command.options.size() - command.without(filters).options.size();
    };
    const bool has_no_limit = !profiler_.counts_of(correction.command).launch_count && !recipe.trial.window;
    if (count_filters(correction.command) < count_filters(command_) && has_no_limit &&
        survey_.launches > kMostLaunchesWithoutFilter && inquiry_.profiler.abilities().has_windows) {
      recipe.trial.window = LaunchWindow{0, kLaunchesInPlaceOfFilter};
      recipe.remedy.losses.push_back(
          say(Say::loses_later_launches, count_of(kLaunchesInPlaceOfFilter, "launch")));
    }
    return recipe;
  }

  // Puts the correction's own cause in place of `cause`, if it has one.
  std::optional<Attempt> correct(Messages& cause) {
    const bool has_other_options = culprits_.size() < bundles_.size();
    for (const Correction& correction : candidates()) {
      Attempt attempt = bench_.attempt(recipe_with(correction), say(Say::control_corrected));
      const bool is_refused_now = attempt.recipe.remedy.refused && !is_refusal(inquiry_.target, failure_);
      // Another of the options may cause the same failure, and hide that this one has been put right.
      const bool helps =
          !is_refused_now && (!shows_again(attempt.outcome(), failure_) ||
                              (has_other_options && !fails(keeping(culprits_, correction.command))));
      if (!helps) {
        bench_.record(std::move(attempt));
        continue;
      }
      if (!correction.cause.empty()) cause = correction.cause;
      return attempt;
    }
    return std::nullopt;
  }

  const Inquiry& inquiry_;
  const ExternalProfiler& profiler_;
  const Survey& survey_;
  const Recipe& recipe_;
  TypedCommand command_;
  const Outcome& failure_;
  ProgramFacts facts_;
  const std::vector<Strings>& earlier_;
  Workbench& bench_;
  std::vector<std::size_t> evidence_;
  bool shows_at_once_ = false;
  std::vector<Bundle> bundles_;
  MetricSet culprits_;
};

}  // namespace

bool shows_again(const Outcome& outcome, const Outcome& failure) {
  const bool both_profile_nothing = outcome.failed() && outcome.category == Category::no_kernels &&
                                    failure.category == Category::no_kernels;
  return both_profile_nothing || outcome.shows(failure.signature);
}

std::optional<CorrectedOptions> correct_options(const Inquiry& inquiry, const Survey& survey,
                                                const Attempt& failed, const std::vector<Strings>& earlier,
                                                Workbench& bench) {
  const ExternalProfiler* profiler = inquiry.profiler.as_program();
  return profiler == nullptr ? std::nullopt
                             : OptionSearch(inquiry, *profiler, survey, failed, earlier, bench).run();
}

}  // namespace metric_bisect
