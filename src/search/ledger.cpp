#include "search/ledger.h"

#include <algorithm>
#include <cmath>

#include "base/invariant.h"
#include "search/noise.h"

namespace metric_bisect {
namespace {

// Levels of the evidence in noise.h. Each is given with the failures in a row that reach it at the least
// background rate.
constexpr double kEvidenceToSearchOn = 250;       // two
constexpr double kEvidenceToReport = 4000;        // three
constexpr double kEvidenceToReportInNoise = 1e6;  // five
// Below this a set's failures were noise: one failure and ten successes.
constexpr double kEvidenceToClear = 0.05;
// A set that fails in about a sixth of its runs drifts towards neither level.
constexpr int kMostRunsOfASet = 200;

constexpr int kTriesToTell = 2;
constexpr int kRerunsOfAContradiction = 4;
// A high --repeat is for the sets that a report names. On the way there, a missed fault shows up later as a
// contradiction, so this many runs do.
constexpr int kMostRepeatsWhileSearching = 8;
// A flaky fault may hide from a whole series of runs this often.
constexpr double kMissChance = 0.001;
constexpr int kFewestRepeats = 5;
constexpr int kMostRepeats = 40;

MetricSet set_of(const MetricFlags& flags) {
  MetricSet set;
  for (auto at = flags.find_first(); at != MetricFlags::npos; at = flags.find_next(at))
    set.push_back(static_cast<Metric>(at));
  return set;
}

// Noise may have a signature of its own.
const Outcome& usual_failure(const std::vector<std::pair<Outcome, int>>& failures) {
  INVARIANT(!failures.empty());
  return std::max_element(failures.begin(), failures.end(),
                          [](const auto& a, const auto& b) { return a.second < b.second; })
      ->first;
}

}  // namespace

RunCount Ledger::Record::told_runs() const {
  std::size_t failed = 0;
  for (const auto& failure : failures) failed += static_cast<std::size_t>(failure.second);
  return {failed + static_cast<std::size_t>(successes), failed};
}

Ledger::Ledger(Oracle& oracle, std::size_t metric_count, int repeat, Steadiness steadiness)
    : oracle_(oracle),
      metric_count_(metric_count),
      steadiness_(steadiness),
      behaviour_{.repeat = repeat},
      background_rate_(kLeastBackgroundRate) {}

MetricFlags Ledger::flags_of(const MetricSet& set) const {
  MetricFlags flags(metric_count_);
  for (const Metric metric : set) flags.set(metric);
  return flags;
}

Ledger::Entry& Ledger::entry_for(const MetricSet& set) {
  INVARIANT(!set.empty() && set.back() < metric_count_);
  return *records_.try_emplace(flags_of(set)).first;
}

void Ledger::count(Record& record, const Outcome& outcome) {
  if (outcome.succeeded()) {
    ++record.successes;
    record.replay_passes = outcome.replay_passes;
  } else if (outcome.failed()) {
    auto alike = std::find_if(record.failures.begin(), record.failures.end(), [&](const auto& failure) {
      return failure.first.signature == outcome.signature;
    });
    if (alike == record.failures.end()) alike = record.failures.insert(alike, {outcome, 0});
    ++alike->second;
  } else {
    ++record.untold;
  }
  record.status = status_of(record, Standard::search);
}

void Ledger::add(const MetricSet& set, const Outcome& outcome) { count(entry_for(set).second, outcome); }

void Ledger::run_once(Entry& entry) {
  count(entry.second, oracle_.run({set_of(entry.first)}, step_).front());
}

// Nothing if the set has to be run again.
std::optional<Status> Ledger::status_of(const Record& record, Standard standard) const {
  const RunCount runs = record.told_runs();
  const bool may_take_one_failure =
      steadiness_ == Steadiness::steady ||
      (standard == Standard::search && !behaviour_.noisy && record.successes == 0);
  if (runs.failures > 0 && may_take_one_failure) return Status::failure;

  const bool wants_every_repeat =
      standard == Standard::report || behaviour_.flaky || steadiness_ == Steadiness::steady;
  const int repeat =
      wants_every_repeat ? behaviour_.repeat : std::min(behaviour_.repeat, kMostRepeatsWhileSearching);
  if (runs.failures == 0 && record.successes >= repeat) return Status::success;

  if (runs.failures > 0) {
    const bool is_for_report = standard == Standard::report;
    const double rate =
        is_for_report && behaviour_.noisy ? highest_background_rate(background()) : background_rate_;
    const double needed_to_report = behaviour_.noisy ? kEvidenceToReportInNoise : kEvidenceToReport;
    const double evidence = evidence_of_fault(runs, rate);
    if (evidence >= (is_for_report ? needed_to_report : kEvidenceToSearchOn)) return Status::failure;
    if (evidence <= kEvidenceToClear && record.successes >= repeat) return Status::success;
  }
  const int told = static_cast<int>(runs.runs);
  if (record.untold >= kTriesToTell * (1 + told) || told >= kMostRunsOfASet + 2 * repeat)
    return Status::cannot_tell;
  return std::nullopt;
}

// The loop ends because each turn adds a run, and status_of answers after a bounded number of either kind.
Outcome Ledger::settle(Entry& entry, Standard standard) {
  Record& record = entry.second;
  auto status = standard == Standard::search ? record.status : status_of(record, standard);
  for (; !status; status = status_of(record, standard)) run_once(entry);
  record.status = status;

  Outcome outcome = status == Status::failure
                        ? usual_failure(record.failures)
                        : Outcome{.status = *status, .replay_passes = record.replay_passes};
  const bool reversed = record.answered && (record.answered->status != outcome.status ||
                                            record.answered->signature != outcome.signature);
  if (!record.answered) ++sets_answered_;
  const bool is_news = !record.answered || reversed || standard == Standard::report;
  record.answered = Outcome{.status = outcome.status, .signature = outcome.signature};
  const bool others_in_doubt = is_news && learn_from_mixed_runs(record, *status);
  if (reversed || others_in_doubt) throw EvidenceChanged();
  return outcome;
}

// True if earlier answers are now in doubt.
bool Ledger::learn_from_mixed_runs(const Record& record, Status status) {
  if (record.successes == 0 || record.failures.empty() || status == Status::cannot_tell) return false;
  const Behaviour before = behaviour_;
  if (status == Status::success) {
    behaviour_.noisy = true;
    background_rate_ = likely_background_rate(background());
  } else {
    behaviour_.flaky = true;
    behaviour_.repeat =
        std::max(behaviour_.repeat, repeats_to_catch(usual_failure(record.failures).signature));
  }
  if (before.noisy == behaviour_.noisy && before.flaky == behaviour_.flaky &&
      before.repeat == behaviour_.repeat)
    return false;
  for (auto& [flags, other] : records_) other.status = status_of(other, Standard::search);
  return true;
}

int Ledger::repeats_to_catch(const Signature& signature) const {
  double failures = 0;
  double runs = 1;  // one imagined success keeps the rate below 1
  for (const auto& [flags, record] : records_) {
    if (record.status != Status::failure || usual_failure(record.failures).signature != signature) continue;
    failures += static_cast<double>(record.told_runs().failures);
    runs += static_cast<double>(record.told_runs().runs);
  }
  const double needed = std::ceil(std::log(kMissChance) / std::log(1 - failures / runs));
  return static_cast<int>(std::clamp<double>(needed, kFewestRepeats, kMostRepeats));
}

RunCount Ledger::background() const {
  RunCount good;
  for (const auto& [flags, record] : records_) {
    if (record.status != Status::success) continue;
    good.runs += record.told_runs().runs;
    good.failures += record.told_runs().failures;
  }
  return good;
}

Behaviour Ledger::behaviour() const {
  Behaviour behaviour = behaviour_;
  if (steadiness_ == Steadiness::may_vary) behaviour.background = background();
  return behaviour;
}

void Ledger::compare(Entry& entry) {
  if (behaviour_.non_monotonic || std::exchange(entry.second.compared, true)) return;
  const auto status = entry.second.status;
  for (auto& other : records_) {
    if (status == Status::failure && other.second.status == Status::success &&
        entry.first.is_subset_of(other.first))
      reconcile(entry, other);
    if (status == Status::success && other.second.status == Status::failure &&
        other.first.is_subset_of(entry.first))
      reconcile(other, entry);
  }
}

// The failing set is inside the succeeding one. Either one of them is unsteady, or the fault is not
// monotonic.
void Ledger::reconcile(Entry& failing, Entry& succeeding) {
  const InStep step(*this, Step::confirmation);
  failing.second.compared = false;
  succeeding.second.compared = false;
  for (int i = 0; steadiness_ == Steadiness::may_vary && i < kRerunsOfAContradiction; ++i) {
    for (Entry* entry : {&succeeding, &failing}) {
      run_once(*entry);
      const Record& record = entry->second;
      if (record.successes > 0 && !record.failures.empty()) settle(*entry, Standard::report);
    }
    if (succeeding.second.status != Status::success || failing.second.status != Status::failure)
      throw EvidenceChanged();
  }
  behaviour_.non_monotonic = true;
  throw EvidenceChanged();
}

Outcome Ledger::run(const MetricSet& set) {
  return set.empty() ? Outcome{} : settle(entry_for(set), Standard::search);
}

Outcome Ledger::run_and_compare(const MetricSet& set) {
  Outcome outcome = run(set);
  if (!set.empty()) compare(entry_for(set));
  return outcome;
}

Outcome Ledger::run_or_infer(const MetricSet& set) {
  const MetricFlags flags = flags_of(set);
  if (behaviour_.non_monotonic || records_.contains(flags)) return run_and_compare(set);
  const bool inside_a_success = std::any_of(records_.begin(), records_.end(), [&](const Entry& entry) {
    return entry.second.status == Status::success && flags.is_subset_of(entry.first);
  });
  return inside_a_success ? Outcome{} : run_and_compare(set);
}

void Ledger::confirm_failure(const MetricSet& set) {
  const InStep step(*this, Step::confirmation);
  run(set);
  settle(entry_for(set), Standard::report);
}

void Ledger::confirm_success(const MetricSet& set, int least_runs) {
  if (set.empty()) return;
  const InStep step(*this, Step::confirmation);
  run(set);
  Entry& entry = entry_for(set);
  for (int runs = entry.second.successes; steadiness_ == Steadiness::may_vary && runs < least_runs; ++runs)
    run_once(entry);
  settle(entry, Standard::report);
}

void Ledger::run_twice(const MetricSet& set) {
  Entry& entry = entry_for(set);
  if (steadiness_ == Steadiness::steady || entry.second.told_runs().runs > 1) return;
  const InStep step(*this, Step::confirmation);
  run_once(entry);
  settle(entry, Standard::search);
}

void Ledger::prefetch(const std::vector<MetricSet>& sets) {
  if (width() == 1) return;
  std::vector<MetricSet> fresh;
  for (const auto& set : sets) {
    const bool queued = std::find(fresh.begin(), fresh.end(), set) != fresh.end();
    if (!set.empty() && !queued && !records_.contains(flags_of(set))) fresh.push_back(set);
  }
  if (fresh.size() < 2) return;
  const auto outcomes = oracle_.run(fresh, step_);
  INVARIANT(outcomes.size() == fresh.size());
  for (std::size_t i = 0; i < fresh.size(); ++i) add(fresh[i], outcomes[i]);
}

bool Ledger::has_succeeded(const MetricSet& set) const {
  const auto found = records_.find(flags_of(set));
  return found != records_.end() && found->second.status == Status::success;
}

std::size_t Ledger::largest_success() const {
  std::size_t largest = 0;
  for (const auto& [flags, record] : records_) {
    if (record.status == Status::success) largest = std::max(largest, flags.count());
  }
  return largest;
}

MetricFlags Ledger::succeeded_with(const MetricSet& company) const {
  MetricFlags result(metric_count_);
  for (const auto& entry : records_) {
    const auto in_entry = [&](Metric metric) { return entry.first.test(metric); };
    if (entry.second.status == Status::success && std::all_of(company.begin(), company.end(), in_entry))
      result |= entry.first;
  }
  return result;
}

std::map<Signature, MetricSet> Ledger::smallest_failures() const {
  std::map<Signature, MetricSet> smallest;
  for (const auto& [flags, record] : records_) {
    if (record.status != Status::failure) continue;
    MetricSet& best = smallest[usual_failure(record.failures).signature];
    if (best.empty() || flags.count() < best.size()) best = set_of(flags);
  }
  return smallest;
}

std::vector<MetricSet> Ledger::sets_with(Status status, std::size_t largest) const {
  std::vector<MetricSet> sets;
  for (const auto& [flags, record] : records_) {
    if (record.status == status && flags.count() <= largest) sets.push_back(set_of(flags));
  }
  std::stable_sort(sets.begin(), sets.end(),
                   [](const auto& a, const auto& b) { return a.size() < b.size(); });
  return sets;
}

}  // namespace metric_bisect
