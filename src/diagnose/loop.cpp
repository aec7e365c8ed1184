// The invariant of the loop: the current attempt is the furthest that has been reached. An attempt is
// *further* than another if it delivers more, or if it fails at a later fault. No recipe is taken up twice,
// so the loop ends.
#include "diagnose/loop.h"

#include <algorithm>
#include <array>
#include <set>

#include "diagnose/investigators/investigators.h"
#include "diagnose/launches.h"
#include "diagnose/losses.h"
#include "diagnose/workarounds.h"

namespace metric_bisect {
namespace {

// Each round mends one fault, and few commands have more than three.
constexpr int kMostRounds = 40;

// The investigators that need fewer runs of the program come first.
constexpr std::array kInvestigators{settle_configuration_first,
                                    follow_hints,
                                    try_options_of_rule,
                                    try_named_metrics,
                                    search_metrics_on_builtin_kernel,
                                    investigate_ending,
                                    try_named_kernel,
                                    repeat_failure,
                                    search_options,
                                    investigate_environment,
                                    reach_missed_kernels,
                                    check_clean_run,
                                    search_metrics_on_program};
constexpr std::array kNsysInvestigators{
    follow_hints,         try_options_of_rule, investigate_ending,
    repeat_failure,       search_options,      investigate_environment_of_nsys,
    reach_missed_kernels, check_clean_run,     investigate_tracing};
constexpr std::array kFrameworkInvestigators{investigate_framework};

std::span<const Investigator> investigators_for(const Case& known) {
  const Backend& backend = backend_of(known.inquiry().target);
  if (backend.is_framework) return kFrameworkInvestigators;
  // Kinds of trace that are given with --metrics are searched as metrics are.
  if (makes_timelines(backend) && known.typed() != nullptr && known.inquiry().job.metrics.items.empty())
    return kNsysInvestigators;
  return kInvestigators;
}

class Loop {
 public:
  explicit Loop(Case& known) : known_(known) {}

  void run(const Edit& start) {
    known_.add({.findings = start.proves});
    std::optional<Attempt> attempt = Attempt{}.with(start);
    attempt->recipe.stage = last_stage(known_.inquiry().target, known_.inquiry().profiler);
    if (known_.typed() != nullptr) attempt = test_typed_command(*attempt);
    for (int round = 0; attempt; ++round) {
      taken_up_.insert(key_of(attempt->recipe));
      if (round == kMostRounds) throw Stopped({StopReason::too_many_faults});
      const std::optional<Attempt> mended = investigate(*attempt);
      attempt = mended ? mended : work_round(*attempt);
    }
  }

  const std::set<std::string>& taken_up() const { return taken_up_; }

 private:
  // The command's slips are put right first. As it was typed, it might run another program or none.
  Attempt test_typed_command(Attempt start) {
    const ExternalProfiler& profiler = *known_.typed();
    std::optional<ProbeResult> as_typed;
    if (const std::optional<TypedCommand>& command = profiler.with_slips())
      as_typed = known_.inquiry().control(
          say("your command"),
          {.stage = Stage::command_line, .command = command, .environment = start.recipe.environment});
    for (const Edit& slip : profiler.slips()) {
      Finding finding = slip.proves.front();
      finding.reproducer = known_.inquiry().target.typed_command;
      if (as_typed) finding.evidence = {as_typed->probe};
      if (as_typed && as_typed->outcome.failed()) finding.message = as_typed->outcome.message;
      known_.add({.findings = {finding}});
      append(start.changes, slip.changes);
    }
    start.recipe.stage = Stage::typed;
    start.recipe.command = profiler.typed();
    return test(start, start.changes.empty() ? say("your command") : Edit{}.name);
  }

  Attempt test(const Attempt& attempt, const Message& name) {
    Attempt tested = known_.test(attempt, name);
    if (tested.worked()) trace_for(known_, tested);
    return tested;
  }

  bool is_further(const Attempt& after, const Attempt& before, Basis basis) const {
    if (after.worked())
      return !before.worked() || basis == Basis::proof ||
             yield_of(known_, after).values > yield_of(known_, before).values;
    const Outcome& failure = after.result();
    // These failures are the edit's own doing.
    const bool is_refused = known_.is_refusal(failure) && !known_.is_refusal(before.result());
    const bool runs_differ = failure.shows({kRunsDiffer}) && after.recipe.replay != before.recipe.replay;
    if (!failure.failed() || is_refused || runs_differ) return false;
    if (basis == Basis::proof || !shows_again(failure, before.result()))
      return basis == Basis::proof || before.has_run();
    // The filters now choose launches, so the profiler has another reason to see none.
    return failure.category == Category::no_kernels && !chooses_launches(known_, before.recipe) &&
           chooses_launches(known_, after.recipe);
  }

  // Gives the attempt to go on from, if an edit gets further.
  std::optional<Attempt> try_edits(const Edits& edits, const Attempt& before) {
    for (const Edit& edit : edits) {
      // Only the current recipe may run a second time, to see whether its failure comes again.
      const bool is_current = key_of(edit.recipe) == key_of(before.recipe) && before.failed();
      if (known_.times_tried(edit.recipe) > (is_current ? 1 : 0)) continue;
      Attempt after = before.with(edit);
      if (!edit.is_tested && edit.basis != Basis::proof) {
        known_.offer(after);
        continue;
      }
      if (edit.is_tested) after = test(after, edit.name);
      if (edit.is_tested && !is_further(after, before, edit.basis)) continue;
      Answer proved{.findings = edit.proves, .notes = edit.notes};
      for (Finding& finding : proved.findings) {
        const std::vector<std::size_t>& probes = after.delivery->evidence;
        finding.evidence.insert(finding.evidence.end(), probes.begin(), probes.end());
      }
      known_.add(proved);
      return after;
    }
    return std::nullopt;
  }

  std::optional<Attempt> investigate(const Attempt& attempt) {
    for (const Investigator investigator : investigators_for(known_)) {
      const Lead lead = investigator(known_, attempt);
      known_.add(lead.proved);
      if (std::optional<Attempt> next = try_edits(lead.edits, attempt)) return next;
      // The failure has its cause, so what is left is to work round it.
      if (!attempt.worked() && !lead.proved.findings.empty()) break;
    }
    return std::nullopt;
  }

  // An attempt is not worth a run if an earlier one has got as much as it could, and has given up no more.
  bool is_worth_a_run(const Attempt& attempt) const {
    const Yield hoped = yield_of(known_, attempt);
    return std::none_of(known_.attempts().begin(), known_.attempts().end(), [&](const Attempt& earlier) {
      if (!earlier.worked()) return false;
      const Yield got = yield_of(known_, earlier);
      return hoped.values == 0 || (got.values >= hoped.values && got.concessions <= hoped.concessions);
    });
  }

  // Tries each workaround that could do better. Gives the attempt to go on from: one that has met another
  // fault, or else the best, which may still pass over launches.
  std::optional<Attempt> work_round(const Attempt& before) {
    if (backend_of(known_.inquiry().target).is_framework) return std::nullopt;
    std::optional<Attempt> best;
    for (const Workaround workaround : workarounds()) {
      for (const Edit& edit : workaround(known_, before)) {
        Attempt after = before.with(edit);
        if (known_.times_tried(edit.recipe) > 0 || !is_worth_a_run(after)) continue;
        if (!edit.is_tested) {
          known_.offer(after);
          continue;
        }
        after = test(after, edit.name);
        if (after.recipe.profiler) continue;
        if (after.worked() && (!best || is_further(after, *best, Basis::hint))) best = after;
        if (after.failed() && !best && edit.basis == Basis::proof && is_further(after, before, edit.basis))
          return after;
      }
    }
    return best;
  }

  Case& known_;
  std::set<std::string> taken_up_;  // the keys of the recipes that were the current one
};

}  // namespace

Resolution resolve(const Inquiry& inquiry, const Request& request, const Edit& start) {
  Case known(inquiry, request);
  Loop loop(known);
  const std::optional<Stop> stop = stop_of([&] { loop.run(start); });
  return resolution_of(known, loop.taken_up(), stop);
}

}  // namespace metric_bisect
