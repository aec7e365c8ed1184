// Joins the runs of a collection into one table, and says what is missing from it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "collect/collector.h"
#include "tables/merge.h"

namespace metric_bisect {

// A run that was made for its trace, however little that holds.
struct TracedRun {
  std::shared_ptr<const Trace> trace;
  Strings problems;
};

struct Collection {
  Merged merged;  // its problems are the data that was missed
  Messages notes;
  std::vector<KeptFile> files;
  Outcome failure;                     // of the first run with counters that failed
  bool program_broke = false;          // the program failed in that run, and not only the profiler
  std::shared_ptr<const Trace> trace;  // null unless it has rows
  bool trace_has_own_run = true;       // or else it was made beside the counters
  bool is_uncounted_sample = false;    // the profiler passed launches over, and did not count them
  bool counts_unlike_a_trace = false;  // so another run's trace would choose other launches
  bool has_unasked_time = false;       // the time's column is there only for the summary

  bool is_complete() const { return merged.problems.empty() && merged.unmatched() == 0; }
};

// `problems` are those that were known before any run.
Collection join_runs(std::vector<GroupRuns> groups, const Target& target, const RuleBase& rules,
                     Messages problems = {});

Message describe_failure(const std::string& what, const Outcome& outcome, const RuleBase& rules);

// Whether a trace may get what the counters did not, after they failed in this way.
bool trace_may_serve(const Outcome& failure);

TracedRun traced_run_of(const ProbeResult& traced, const RuleBase& rules);

// Whether another run's trace can be joined to the table. If not, the collection gets a note that says why.
bool admits_trace(Collection& collection);

// The collection, which must admit a trace, takes the trace's rows, notes and problems.
void add_trace(ProbeResult traced, const RuleBase& rules, Collection& collection);

// For a trace that stands in for the counters. A trace that fails too adds nothing to rows that they gave.
void add_trace_in_place_of(const Strings& metrics, ProbeResult traced, const RuleBase& rules,
                           Collection& collection);

}  // namespace metric_bisect
