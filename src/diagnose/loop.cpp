#include "diagnose/loop.h"

#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <utility>

#include "diagnose/first_attempt.h"

namespace metric_bisect {
namespace {

// Each round mends one fault. Few commands have more than three.
constexpr int kMostRounds = 12;

#define INVESTIGATOR(name) investigate_##name,
constexpr auto kInvestigators = std::to_array<Investigator>({
#include "investigators.inc"
});
#undef INVESTIGATOR

// The lower, the better.
auto cost_of(const Losses& losses) {
  return std::tuple(losses.metrics.size() + losses.kernels.size(), losses.others.size(),
                    losses.options.size());
}

bool gets_further(const Case& state, const Lead& lead, const Attempt& before, const Attempt& after) {
  if (after.worked()) return true;
  if (!after.result().failed()) return false;
  if (lead.is_past_it) return lead.is_past_it(after);
  if (!before.failed()) return false;
  const Target& target = state.inquiry.target;
  return !shows_again(after.result(), before.result()) &&
         (!is_refusal(target, after.result()) || is_refusal(target, before.result()));
}

// Whatever still stands in its way, no later edit could lose less data than this one.
bool loses_no_more(Case& state, const Attempt& after, const Attempt& before) {
  const Losses losses = state.losses_of(after);
  return losses.kernels.size() <= before.recipe.skipped_kernels.size() &&
         losses.metrics.size() <= state.casebook.metrics_that_fail_alone().size() &&
         losses.others.size() <= state.losses_of(before).others.size();
}

// Tries the lead's edits, and gives the attempt to go on from, if one got further.
std::optional<Attempt> follow(Case& state, const Lead& lead, const Attempt& before) {
  std::optional<Attempt> best;
  for (const auto& way : lead.ways) {
    for (const Edit& edit : way()) {
      const Attempt after =
          edit.is_tested ? state.test(before.with(edit), edit.name) : state.offer(before.with(edit));
      const bool is_further = edit.is_tested && gets_further(state, lead, before, after);
      state.casebook.add(after, is_further && !after.worked() && !best);
      if (!is_further) continue;
      for (Finding finding : best ? std::vector<Finding>{} : edit.proves) {
        finding.evidence.insert(finding.evidence.end(), after.evidence.begin(), after.evidence.end());
        state.casebook.add(std::move(finding));
      }
      if (!after.worked() && best) continue;
      if (!after.worked() || !lead.seeks_least_loss || loses_no_more(state, after, before)) return after;
      if (!best || cost_of(state.losses_of(after)) < cost_of(state.losses_of(*best))) best = after;
    }
  }
  return best;
}

std::optional<Attempt> investigate(Case& state, const Attempt& attempt) {
  for (const Investigator investigator : kInvestigators) {
    const Lead lead = investigator(state, attempt);
    const std::size_t findings = state.casebook.answer().findings.size();
    std::optional<Attempt> next = lead.start_from;
    const std::optional<Stop> stop =
        next ? std::nullopt : stop_of([&] { next = follow(state, lead, attempt); });
    if (!next && lead.if_none_helps && state.casebook.answer().findings.size() == findings)
      state.casebook.add(*lead.if_none_helps);
    if (stop) throw Stopped(*stop);
    if (next || lead.is_final) return next;
  }
  return std::nullopt;
}

void run_loop(Case& state, const Edit& start) {
  for (const Finding& finding : start.proves) state.casebook.add(finding);
  state.use_environment(start.recipe.environment);
  std::optional<Attempt> attempt = Attempt{}.with(start);
  attempt->recipe.stage = last_stage(state.inquiry.target, state.inquiry.profiler);
  if (state.typed() != nullptr) attempt = first_attempt(state, *attempt);
  for (int round = 0; attempt && round < kMostRounds; ++round) attempt = investigate(state, *attempt);
}

// This is the only place where a remedy is made, so its commands are those that its probes ran.
Remedy remedy_of(Case& state, const Attempt& attempt) {
  return {.changes = attempt.changes,
          .commands = attempt.commands,
          .verified = attempt.worked(),
          .evidence = attempt.evidence,
          .losses = attempt.failed() ? Losses{} : state.losses_of(attempt),
          .additions = attempt.additions,
          .outcome = attempt.failed() ? attempt.result() : Outcome{},
          .refused = attempt.failed() && is_refusal(state.inquiry.target, attempt.result())};
}

// A tie goes to the attempt that came first, which is closer to what the user typed.
void add_remedies(Case& state, Resolution& resolution) {
  std::vector<std::pair<const Attempt*, Remedy>> good;
  for (const Attempt& attempt : state.casebook.attempts()) {
    if (!attempt.failed()) {
      good.emplace_back(&attempt, remedy_of(state, attempt));
    } else if (!attempt.led_on && !attempt.changes.empty()) {
      resolution.failed_remedies.push_back(remedy_of(state, attempt));
    }
  }
  std::stable_sort(good.begin(), good.end(), [](const auto& a, const auto& b) {
    return std::pair(!a.second.verified, cost_of(a.second.losses)) <
           std::pair(!b.second.verified, cost_of(b.second.losses));
  });
  for (auto& [attempt, remedy] : good) {
    if (attempt->worked() && !resolution.collection) {
      resolution.collection = attempt->collection;
      resolution.losses = remedy.losses;
      resolution.environment = attempt->recipe.environment;
    }
    const bool is_users_own =
        attempt->recipe.stage == Stage::typed || backend_of(state.inquiry.target).is_framework;
    const bool is_as_typed = is_users_own && attempt->changes.empty();
    if (!is_as_typed && !remedy.commands.empty()) resolution.remedies.push_back(std::move(remedy));
  }
}

// A fault of the machine comes first, since it hides all others, and metrics that fail alone come last.
void put_in_order(std::vector<Finding>& findings) {
  const auto place_of = [](const Finding& finding) {
    if (finding.as<FailsAlone>() != nullptr || finding.as<CannotTell>() != nullptr) return 2;
    return concerns_machine(finding.category) && finding.as<BadOptions>() == nullptr &&
                   finding.as<BadEnvironment>() == nullptr && finding.as<BreaksProgram>() == nullptr
               ? 0
               : 1;
  };
  const bool program_fails_alone = !findings.empty() && findings.front().category == Category::application;
  std::stable_sort(findings.begin() + (program_fails_alone ? 1 : 0), findings.end(),
                   [&](const Finding& a, const Finding& b) { return place_of(a) < place_of(b); });
}

// Where the metrics were never searched, the command that worked is the plan.
void complete_plan(Case& state, std::optional<Plan>& plan) {
  for (const Attempt& attempt : state.casebook.attempts()) {
    if (plan || !attempt.worked() || attempt.recipe.stage != Stage::typed || state.broken) continue;
    plan = {.verified = Verified::collection,
            .groups = {{state.metrics_left(), attempt.result().replay_passes, attempt.evidence}}};
  }
  if (!plan) return;
  std::set<std::string> excluded;
  for (const Exclusion& exclusion : plan->excluded) excluded.insert(exclusion.metric);
  for (const auto& metric : state.casebook.metrics_that_fail_alone()) {
    if (!excluded.contains(metric)) plan->excluded.push_back({metric});
  }
}

}  // namespace

Resolution resolve(const Inquiry& inquiry, const Request& request, const Edit& start) {
  Case state(inquiry, request);
  const std::optional<Stop> stop = stop_of([&] { run_loop(state, start); });
  // What configuration has proved stands, even where the search never got to go on from it.
  if (state.configured && !state.configured->stop && !state.has_searched)
    state.casebook.add(findings_so_far(inquiry, *state.configured));
  Resolution resolution{state.casebook.answer()};
  resolution.answer.stop = stop;
  put_in_order(resolution.answer.findings);
  if (!stop) complete_plan(state, resolution.answer.plan);
  add_remedies(state, resolution);
  if (const Survey* survey = state.survey_so_far()) resolution.kernels = survey->facts.kernels;
  return resolution;
}

}  // namespace metric_bisect
