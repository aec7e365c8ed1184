// The activity trace as part of a collection. It needs no counters, so it is also the last remedy where they
// fail.
#pragma once

#include "collect/joining.h"

namespace metric_bisect {

// Whether a trace may get what the counters did not, after they failed in this way.
bool trace_may_serve(const Outcome& failure);

TracedRun traced_run_of(const ProbeResult& traced, const RuleBase& rules);

// The collection takes the trace's rows, notes and problems.
void add_trace(ProbeResult traced, const RuleBase& rules, Collection& collection);

// For a trace that stands in for the counters. A trace that fails too adds nothing to rows that they gave.
void add_trace_in_place_of(const Strings& metrics, ProbeResult traced, const RuleBase& rules,
                           Collection& collection);

}  // namespace metric_bisect
