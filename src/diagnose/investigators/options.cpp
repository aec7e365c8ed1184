// Bisects the options of the user's command, and proposes corrections for those at fault.
#include <algorithm>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "diagnose/option_findings.h"
#include "search/failing_subset.h"

namespace metric_bisect {
namespace {

// With the runs of the bisection, a set of options has then failed four times in a row.
constexpr int kRunsToConfirm = 2;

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
  OptionSearch(Case& state, const Attempt& failed)
      : state_(state),
        profiler_(*state.typed()),
        failed_(failed),
        command_(failed.recipe.command.value()),
        failure_(failed.result()) {}

  // Whether some options are at fault.
  bool run() {
    // A refusal shows on a program that does nothing, so bisecting it costs no run of the user's.
    is_refusal_ = failure_.category == Category::setup || failure_.category == Category::unknown;
    if (is_refusal_) is_refusal_ = fails(command_);
    if (!is_refusal_ && !state_.survey().alone.succeeded()) return false;
    // Other failures may need many launches to show, so the filters that choose those have to stay.
    shows_at_once_ = is_refusal_ || failure_.category == Category::no_kernels ||
                     concerns_machine(failure_.category) || concerns_metrics(failure_.category) ||
                     (failure_.category == Category::timeout && state_.survey().no_end);
    make_bundles();
    if (bundles_.empty() || fails(keeping({}, command_))) return false;
    Items items;
    for (const Bundle& bundle : bundles_) items.push_back({ItemKind::option, text_of(bundle)});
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
    Finding found = finding_for_options(state_, failed_, options, cause);
    found.evidence = failed_.evidence;
    found.evidence.insert(found.evidence.end(), evidence_.begin(), evidence_.end());
    return found;
  }

  // The user's filters are the last to go.
  Edits edits() const {
    std::vector<Bundle> culprits;
    for (const Metric index : culprits_) culprits.push_back(bundles_[index]);
    std::stable_partition(culprits.begin(), culprits.end(), [&](const Bundle& bundle) {
      return !profiler_.grammar().has_role(bundle.front().name, Role::filters);
    });
    const Survey* survey = state_.survey_so_far();
    Corrections all;
    for (const Bundle& bundle : culprits) {
      for (Correction& correction : profiler_.corrections(command_, bundle.front(), failure_,
                                                          survey == nullptr ? ProgramFacts{} : survey->facts))
        all.push_back(std::move(correction));
    }
    for (const Bundle& bundle : culprits)
      all.push_back(
          {without_bundle(command_, bundle), say("Leave out `{}`.", private_text(text_of(bundle)))});
    Edits edits;
    std::set<std::string> keys;
    for (const Correction& correction : all) {
      Edit edit = with_correction(state_, {failed_.recipe}, correction, finding(correction.cause));
      if (keys.insert(key_of(edit.recipe)).second && !state_.casebook.has_tried(edit.recipe))
        edits.push_back(std::move(edit));
    }
    return edits;
  }

  // Another of the options may cause the same failure, and hide that this one has been put right.
  bool is_past_it(const Attempt& after) {
    const Target& target = state_.inquiry.target;
    if (is_refusal(target, after.result()) && !is_refusal_) return false;
    return !shows_again(after.result(), failure_) ||
           (culprits_.size() < bundles_.size() && !fails(keeping(culprits_, after.recipe.command.value())));
  }

 private:
  void make_bundles() {
    const Grammar& grammar = profiler_.grammar();
    const auto owner_of = [&](const TypedOption& option) {
      const std::string& needed = grammar.option(option.name).needs;
      return command_.has(needed) ? needed : "";
    };
    for (const TypedOption& option : command_.options) {
      const bool is_misspelt = grammar.is_complete && !profiler_.accepts_as_typed(option);
      const bool stays = grammar.has_role(option.name, Role::measures) ||
                         grammar.has_role(option.name, Role::enables) ||
                         (!is_refusal_ && grammar.has_role(option.name, Role::formats)) ||
                         (!shows_at_once_ && grammar.has_role(option.name, Role::filters));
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

  bool fails(const TypedCommand& command) {
    Strings present;
    for (const Bundle& bundle : bundles_) {
      if (command.has_as_typed(bundle.front())) present.push_back(text_of(bundle));
    }
    Recipe recipe = failed_.recipe;
    recipe.command = command;
    recipe.first_launch_only = shows_at_once_ && !is_refusal_;
    if (is_refusal_) recipe.stage = Stage::command_line;
    Message name =
        present.empty() ? say("without its options") : say("with only {}", private_text(join(present, " ")));
    if (bundles_.empty()) name = say("its options, with no program");
    const ProbeResult result = state_.inquiry.control(name, recipe);
    evidence_.push_back(result.probe);
    return shows_again(result.outcome, failure_);
  }

  Case& state_;
  const ExternalProfiler& profiler_;
  Attempt failed_;
  TypedCommand command_;
  Outcome failure_;
  std::vector<std::size_t> evidence_;
  bool is_refusal_ = false;
  bool shows_at_once_ = false;
  std::vector<Bundle> bundles_;
  MetricSet culprits_;
};

}  // namespace

Lead investigate_options(Case& state, const Attempt& attempt) {
  if (!attempt.failed() || attempt.recipe.stage != Stage::typed || attempt.recipe.profiler || state.broken)
    return {};
  const auto search = std::make_shared<OptionSearch>(state, attempt);
  if (!search->run()) return {};
  // With no edit, the option is one that a correction has added, and that only uncovered this failure.
  const Edits edits = search->edits();
  if (edits.empty()) return {};
  Lead lead{.is_past_it = [search](const Attempt& after) { return search->is_past_it(after); },
            .if_none_helps = search->finding({})};
  lead.add(edits);
  return lead;
}

}  // namespace metric_bisect
