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
  // The member that was found first: the set's metrics that come before it succeed, so its kind is the rarer.
  Metric pivot = 0;
  // The set succeeded with each one member taken out.
  bool minimal = false;
  // If not 0: every sampled set of this size succeeded, and every one of a size more failed.
  std::size_t capacity = 0;
  // If not 0: conflicts with the same number were shown to compete for the same slots.
  std::size_t block = 0;
  // The set still failed with another metric in a member's place.
  bool has_substitutes = false;
};

struct Faults {
  std::map<Metric, Outcome> alone;
  std::vector<Fault> conflicts;

  void add(const Fault& fault);
  void add(const Faults& more);
  MetricSet failing_alone() const;
  // Whether a known conflict or capacity means that the set fails.
  bool rule_out(const MetricSet& set) const;
  bool alone_shows(const Signature& signature) const;
  bool a_conflict_shows(const Signature& signature) const;
  // The least capacity found, or 0.
  std::size_t capacity() const;
};

// Sorts conflicts into classes. Two are of one class if they share a block, or if they have one signature and
// differ in one member, and the two members that differ share a group. Past a dozen classes, the signature
// alone decides.
std::vector<std::vector<Fault>> conflict_classes(const std::vector<Fault>& conflicts,
                                                 const std::vector<MetricSet>& groups);

}  // namespace metric_bisect
