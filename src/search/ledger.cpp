#include "search/ledger.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace metric_bisect {
namespace {

// Further passes after which a lone failure counts as stray.
constexpr int kPatience = 8;
constexpr int kTriesToTell = 2;
constexpr int kRerunsOfAContradiction = 4;
// A flaky fault may hide from a whole series of runs this often.
constexpr double kMissChance = 0.001;
constexpr int kFewestRepeats = 5;
constexpr int kMostRepeats = 40;

MetricSet set_of(const MetricFlags& flags) {
  MetricSet set;
  for (auto at = flags.find_first(); at != MetricFlags::npos; at = flags.find_next(at)) {
    set.push_back(static_cast<Metric>(at));
  }
  return set;
}

}  // namespace

Ledger::Ledger(Oracle& oracle, std::size_t metric_count, int repeat, bool noisy)
    : oracle_(oracle), metric_count_(metric_count), noisy_(noisy), behaviour_{.repeat = repeat} {}

MetricFlags Ledger::flags_of(const MetricSet& set) const {
  MetricFlags flags(metric_count_);
  for (const Metric metric : set) flags.set(metric);
  return flags;
}

Ledger::Entry& Ledger::entry_for(const MetricSet& set) { return *records_.try_emplace(flags_of(set)).first; }

void Ledger::count(Record& record, const Outcome& outcome) {
  if (outcome.passed()) {
    ++record.passes;
    record.pass_count = outcome.passes;
  } else if (!outcome.failed()) {
    ++record.untold;
  } else if (record.failures++ == 0) {
    record.failure = outcome;
  }
}

void Ledger::add(const MetricSet& set, const Outcome& outcome) { count(entry_for(set).second, outcome); }

void Ledger::run_once(Entry& entry) { count(entry.second, oracle_.run({set_of(entry.first)}).front()); }

std::optional<Status> Ledger::status_of(const Record& record) const {
  const bool doubtful = behaviour_.stray_failure || record.passes > 0;
  if (record.failures >= (doubtful ? 2 : 1)) return Status::fail;
  if (record.passes >= behaviour_.repeat + (record.failures > 0 ? kPatience : 0)) return Status::pass;
  if (record.untold >= kTriesToTell * (1 + record.passes + record.failures)) return Status::cannot_tell;
  return std::nullopt;
}

Outcome Ledger::settle(Entry& entry) {
  Record& record = entry.second;
  auto status = status_of(record);
  for (; !status; status = status_of(record)) run_once(entry);

  const bool reversed = record.answered && record.answered != status;
  record.answered = status;
  if (learn_from_mixed_runs(record) || reversed) throw EvidenceChanged();
  return status == Status::fail ? record.failure : Outcome{.status = *status, .passes = record.pass_count};
}

// True if earlier answers are now in doubt.
bool Ledger::learn_from_mixed_runs(const Record& record) {
  if (record.passes == 0 || record.failures == 0) return false;
  if (record.answered != Status::fail) return !std::exchange(behaviour_.stray_failure, true);

  double failures = 0;
  double runs = 1;  // one imagined pass keeps the rate below 1
  for (const auto& [flags, other] : records_) {
    if (other.failures == 0 || other.failure.signature != record.failure.signature) continue;
    failures += other.failures;
    runs += other.failures + other.passes;
  }
  const auto needed = static_cast<int>(std::ceil(std::log(kMissChance) / std::log(1 - failures / runs)));
  const int repeat = std::max(behaviour_.repeat, std::clamp(needed, kFewestRepeats, kMostRepeats));
  behaviour_.flaky = true;
  return std::exchange(behaviour_.repeat, repeat) != repeat;
}

void Ledger::cross_check(Entry& entry) {
  if (behaviour_.non_monotonic || std::exchange(entry.second.cross_checked, true)) return;
  const auto status = status_of(entry.second);
  for (auto& other : records_) {
    const auto other_status = status_of(other.second);
    if (status == Status::fail && other_status == Status::pass && entry.first.is_subset_of(other.first)) {
      reconcile(entry, other);
    }
    if (status == Status::pass && other_status == Status::fail && other.first.is_subset_of(entry.first)) {
      reconcile(other, entry);
    }
  }
}

// The failing set is inside the passing one. Either one of them is flaky, or the fault is not monotonic.
void Ledger::reconcile(Entry& failing, Entry& passing) {
  for (int i = 0; noisy_ && i < kRerunsOfAContradiction; ++i) {
    for (Entry* entry : {&passing, &failing}) {
      run_once(*entry);
      if (entry->second.passes == 0 || entry->second.failures == 0) continue;
      settle(*entry);
    }
    if (status_of(passing.second) != Status::pass || status_of(failing.second) != Status::fail) {
      throw EvidenceChanged();
    }
  }
  behaviour_.non_monotonic = true;
  throw EvidenceChanged();
}

Outcome Ledger::measure(const MetricSet& set) { return set.empty() ? Outcome{} : settle(entry_for(set)); }

Outcome Ledger::prove(const MetricSet& set) {
  Outcome outcome = measure(set);
  if (!set.empty()) cross_check(entry_for(set));
  return outcome;
}

Outcome Ledger::test(const MetricSet& set) {
  const MetricFlags flags = flags_of(set);
  if (behaviour_.non_monotonic || records_.contains(flags)) return prove(set);
  const bool inside_a_pass = std::any_of(records_.begin(), records_.end(), [&](const Entry& entry) {
    return status_of(entry.second) == Status::pass && flags.is_subset_of(entry.first);
  });
  return inside_a_pass ? Outcome{} : prove(set);
}

void Ledger::confirm(const MetricSet& set, int runs) {
  if (!noisy_ || set.empty()) return;
  Entry& entry = entry_for(set);
  while (entry.second.runs() < runs) {
    run_once(entry);
    settle(entry);
  }
}

void Ledger::prefetch(const std::vector<MetricSet>& sets) {
  if (width() == 1) return;
  std::vector<MetricSet> fresh;
  for (const auto& set : sets) {
    const bool queued = std::find(fresh.begin(), fresh.end(), set) != fresh.end();
    if (!set.empty() && !queued && !records_.contains(flags_of(set))) fresh.push_back(set);
  }
  if (fresh.size() < 2) return;
  const auto outcomes = oracle_.run(fresh);
  for (std::size_t i = 0; i < fresh.size(); ++i) add(fresh[i], outcomes[i]);
}

bool Ledger::has_passed(const MetricSet& set) const {
  const auto found = records_.find(flags_of(set));
  return found != records_.end() && status_of(found->second) == Status::pass;
}

std::size_t Ledger::largest_pass() const {
  std::size_t largest = 0;
  for (const auto& [flags, record] : records_) {
    if (status_of(record) == Status::pass) largest = std::max(largest, flags.count());
  }
  return largest;
}

MetricFlags Ledger::passed_with(const MetricSet& company) const {
  MetricFlags result(metric_count_);
  for (const auto& entry : records_) {
    const auto in_entry = [&](Metric metric) { return entry.first.test(metric); };
    if (status_of(entry.second) == Status::pass && std::all_of(company.begin(), company.end(), in_entry)) {
      result |= entry.first;
    }
  }
  return result;
}

std::map<Signature, MetricSet> Ledger::smallest_failures() const {
  std::map<Signature, MetricSet> smallest;
  for (const auto& [flags, record] : records_) {
    if (status_of(record) != Status::fail) continue;
    MetricSet& best = smallest[record.failure.signature];
    if (best.empty() || flags.count() < best.size()) best = set_of(flags);
  }
  return smallest;
}

}  // namespace metric_bisect
