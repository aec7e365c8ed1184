// Remembers every outcome, so that no probe runs twice by accident, and watches for outcomes that disagree.
//
// The ledger assumes that faults always show, that nothing else fails, and that a subset of a succeeding set
// succeeds. Each assumption lasts until a probe contradicts it. Then it repeats more, or stops inferring, and
// throws EvidenceChanged.
#pragma once

#include <boost/dynamic_bitset.hpp>
#include <exception>
#include <map>
#include <optional>

#include "model/finding.h"
#include "search/oracle.h"

namespace metric_bisect {

using MetricFlags = boost::dynamic_bitset<>;

// An earlier answer no longer holds. Start the search again: what is still true costs no probe.
class EvidenceChanged : public std::exception {};

enum class Steadiness {
  steady,  // one run of a set is the truth about it
  may_vary,
};

// What the probes showed about the target as a whole.
struct Behaviour {
  int repeat = 1;              // how many successes it now takes to believe one
  bool flaky = false;          // a set that has a fault also succeeded
  bool noisy = false;          // a good set failed
  bool non_monotonic = false;  // a set fails, and a larger one succeeds
  RunCount background;         // the runs of the sets that are known to be good
};

class Ledger {
 public:
  Ledger(Oracle& oracle, std::size_t metric_count, int repeat, Steadiness steadiness);

  // Probes are tagged with the step for as long as this lives.
  class [[nodiscard]] InStep {
   public:
    InStep(Ledger& ledger, Step step) : ledger_(ledger), outer_(std::exchange(ledger.step_, step)) {}
    InStep(const InStep&) = delete;
    InStep& operator=(const InStep&) = delete;
    ~InStep() { ledger_.step_ = outer_; }

   private:
    Ledger& ledger_;
    Step outer_;
  };

  // Takes in a run that was made elsewhere.
  void add(const MetricSet& set, const Outcome& outcome);

  // The outcome of this very set. It is run if that is not known yet.
  Outcome run(const MetricSet& set);
  // That, compared with all the other sets for contradictions. The cost grows with the ledger.
  Outcome run_and_compare(const MetricSet& set);
  // As run_and_compare, but a subset of a succeeding set succeeds with no probe.
  Outcome run_or_infer(const MetricSet& set);
  // Runs side by side those of the sets that were never run. It does nothing for an oracle of width 1.
  void prefetch(const std::vector<MetricSet>& sets);

  // These run a set until its outcome is sure enough for a report. If it turns out otherwise, they throw.
  void confirm_failure(const MetricSet& set);
  void confirm_success(const MetricSet& set, int least_runs);
  // Runs a set that has run only once again, to find out early if its failure was noise.
  void run_twice(const MetricSet& set);

  bool has_succeeded(const MetricSet& set) const;
  std::size_t largest_success() const;
  // The metrics that were in a succeeding set together with all of `company`.
  MetricFlags succeeded_with(const MetricSet& company) const;
  // For each signature seen, the smallest set that showed it.
  std::map<Signature, MetricSet> smallest_failures() const;
  // Smallest first.
  std::vector<MetricSet> sets_with(Status status, std::size_t largest = SIZE_MAX) const;
  // How many sets have been given an answer. It never falls.
  std::size_t sets_answered() const { return sets_answered_; }

  MetricSet named_by(const Outcome& failure, const MetricSet& among) const {
    return intersect(oracle_.named_by(failure), among);
  }
  std::size_t width() const { return oracle_.width(); }
  Behaviour behaviour() const;

 private:
  // How sure an answer must be.
  enum class Standard { search, report };

  struct Record {
    int successes = 0;
    int untold = 0;
    std::vector<std::pair<Outcome, int>> failures;  // by signature, with how often each showed
    std::optional<int> replay_passes;
    std::optional<Status> status;     // by the search's standard, as the runs stand
    std::optional<Outcome> answered;  // what the search was last told
    bool compared = false;

    RunCount told_runs() const;
  };
  using Entry = std::pair<const MetricFlags, Record>;

  MetricFlags flags_of(const MetricSet& set) const;
  Entry& entry_for(const MetricSet& set);
  void count(Record& record, const Outcome& outcome);
  void run_once(Entry& entry);
  std::optional<Status> status_of(const Record& record, Standard standard) const;
  Outcome settle(Entry& entry, Standard standard);
  bool learn_from_mixed_runs(const Record& record, Status status);
  int repeats_to_catch(const Signature& signature) const;
  RunCount background() const;
  void compare(Entry& entry);
  void reconcile(Entry& failing, Entry& succeeding);

  Oracle& oracle_;
  std::size_t metric_count_;
  Steadiness steadiness_;
  Behaviour behaviour_;
  double background_rate_;
  Step step_ = Step::whole_list;
  std::size_t sets_answered_ = 0;
  std::map<MetricFlags, Record> records_;
};

}  // namespace metric_bisect
