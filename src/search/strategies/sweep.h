// Works towards one group's succeeding, a finding at a time. A group fails for one of three reasons: a metric
// that fails alone, a metric that fails beside the anchors and must move, or a conflict that is not yet
// known.
#pragma once

#include <set>

#include "search/ledger.h"
#include "search/strategies/arrangement.h"
#include "search/strategies/hints.h"

namespace metric_bisect {

class Sweep {
 public:
  Sweep(Ledger& ledger, const Hints& hints, Arrangement& arrangement, Faults& faults)
      : ledger_(ledger), hints_(hints), arrangement_(arrangement), faults_(faults) {}

  struct Task {
    std::size_t group = 0;
    MetricList members;            // in the order to search them
    const MetricSet& pool;         // all the metrics still in play
    bool representatives = false;  // each member stands for its cluster
  };

  // Clears some members, or adds to the faults, or moves a member. False if no probe could tell.
  bool step(const Task& task);

 private:
  struct Batch {
    MetricList metrics;
    bool without_anchors = false;  // one metric that is expected to fail alone
  };

  const MetricSet& anchors_of(const Task& task) const { return arrangement_.anchors()[task.group]; }
  Batch choose_batch(const Task& task, const MetricList& untried);
  void investigate(const Task& task, MetricSet failing, MetricList suspects);
  bool exclude_named_suspects(const Outcome& outcome, const MetricSet& among);
  bool expects_lone_offender(const Task& task, const Signature& signature) const;
  Metric halve(const Task& task, MetricList suspects, MetricSet& failing, bool expect_alone);
  bool settle_offender(const Task& task, Metric offender, const Signature& signature);
  bool exclude_if_it_fails_alone(Metric metric);
  MetricSet unexplained_refusals(const Task& task) const;
  void move_lookalikes(const Task& task, Metric offender);
  void narrow_and_record(const Task& task, const MetricSet& failing);

  Ledger& ledger_;
  const Hints& hints_;
  Arrangement& arrangement_;
  Faults& faults_;
  std::set<Signature> class_signatures_;  // seen on more than one metric beside the same anchors
  MetricSet refused_for_a_cluster_;
  int successes_in_a_row_ = 0;
};

}  // namespace metric_bisect
