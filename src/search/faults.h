#pragma once

#include <map>
#include <vector>

#include "model/metric_set.h"
#include "model/outcome.h"

namespace metric_bisect {

// A failing set, narrowed as far as the probes allowed.
struct Fault {
  MetricSet set;
  Outcome outcome;
  // The member that was found first: the set's metrics that come before it pass, so its kind is the rarer.
  Metric pivot = 0;
  // The set passed with each one member taken out.
  bool minimal = false;
  // If not 0: every sampled set of this size passed, and every one of a size more failed.
  std::size_t capacity = 0;
};

struct Faults {
  std::map<Metric, Outcome> alone;
  std::vector<Fault> conflicts;

  void add(const Fault& fault);
  MetricSet failing_alone() const;
  bool alone_shows(const Signature& signature) const;
  bool a_conflict_shows(const Signature& signature) const;
  // The least capacity found, or 0.
  std::size_t capacity() const;
};

// Sorts conflicts into classes. Two are of one class if they have one signature and differ in one member,
// and the two members that differ share a group. Past a dozen classes, the signature alone decides.
std::vector<std::vector<Fault>> conflict_classes(const std::vector<Fault>& conflicts,
                                                 const std::vector<MetricSet>& groups);

}  // namespace metric_bisect
