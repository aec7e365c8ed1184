// Remembers every outcome, so that no probe runs twice by accident, and watches for outcomes that disagree.
//
// It assumes that faults always show and that a subset of a passing set passes. Each assumption lasts until
// a probe contradicts it. Then it repeats more, or stops inferring, and throws EvidenceChanged.
#pragma once

#include <boost/dynamic_bitset.hpp>
#include <exception>
#include <map>
#include <optional>

#include "search/oracle.h"

namespace metric_bisect {

using MetricFlags = boost::dynamic_bitset<>;

// An earlier answer no longer holds. Start the search again: what is still true costs no probe.
class EvidenceChanged : public std::exception {};

// What the probes showed about the target as a whole.
struct Behaviour {
  int repeat = 1;              // how many passes it now takes to believe one
  bool flaky = false;          // a set both passed and failed again and again
  bool stray_failure = false;  // a failure never came back
  bool non_monotonic = false;  // a set fails, and a larger one passes
};

class Ledger {
 public:
  // With `noisy` false, one run of a set is taken as the truth about it.
  Ledger(Oracle& oracle, std::size_t metric_count, int repeat, bool noisy);

  // Takes in a run that was made elsewhere.
  void add(const MetricSet& set, const Outcome& outcome);
  // The outcome of running this very set, checked against all the others.
  Outcome prove(const MetricSet& set);
  // As prove, but a subset of a passing set passes with no probe.
  Outcome test(const MetricSet& set);
  // As prove, without the check against other sets, whose cost grows with the ledger.
  Outcome measure(const MetricSet& set);
  // Runs the set until it has been run `runs` times, if the target is noisy.
  void confirm(const MetricSet& set, int runs);
  // Runs side by side those of the sets that were never run. It does nothing for an oracle of width 1.
  void prefetch(const std::vector<MetricSet>& sets);

  bool has_passed(const MetricSet& set) const;
  std::size_t largest_pass() const;
  std::size_t sets_run() const { return records_.size(); }
  // The metrics that were in a passing set together with all of `company`.
  MetricFlags passed_with(const MetricSet& company) const;
  // For each signature seen, the smallest set that showed it.
  std::map<Signature, MetricSet> smallest_failures() const;

  std::size_t width() const { return oracle_.width(); }
  const Behaviour& behaviour() const { return behaviour_; }

 private:
  struct Record {
    int passes = 0;
    int failures = 0;
    int untold = 0;
    std::optional<int> pass_count;
    Outcome failure;
    std::optional<Status> answered;
    bool cross_checked = false;

    int runs() const { return passes + failures + untold; }
  };
  using Entry = std::pair<const MetricFlags, Record>;

  MetricFlags flags_of(const MetricSet& set) const;
  Entry& entry_for(const MetricSet& set);
  static void count(Record& record, const Outcome& outcome);
  void run_once(Entry& entry);
  std::optional<Status> status_of(const Record& record) const;
  Outcome settle(Entry& entry);
  bool learn_from_mixed_runs(const Record& record);
  void cross_check(Entry& entry);
  void reconcile(Entry& failing, Entry& passing);

  Oracle& oracle_;
  std::size_t metric_count_;
  bool noisy_;
  Behaviour behaviour_;
  std::map<MetricFlags, Record> records_;
};

}  // namespace metric_bisect
