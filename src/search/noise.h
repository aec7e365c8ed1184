// The test that tells a fault from noise. docs/diagnosing.md states its error bound.
//
// Noise is failure that has nothing to do with the set: any run fails with some chance, the background rate.
// The evidence against a set is the likelihood ratio of its runs, a fault's over the background's. For a set
// that fails at the background rate or less, the chance that this ever reaches T is at most 1/T, however long
// it is run and whatever made the search choose it (Ville's inequality).
#pragma once

#include "model/finding.h"

namespace metric_bisect {

// The background rate is never taken to be lower, since a few dozen good runs cannot show that it is.
constexpr double kLeastBackgroundRate = 0.05;
// Above this, noise is too like a fault that comes and goes.
constexpr double kMostBackgroundRate = 0.3;

double evidence_of_fault(RunCount runs, double background_rate);

// From the runs of sets that are known to be good.
double likely_background_rate(RunCount good_runs);
// The top of its 95% confidence interval.
double highest_background_rate(RunCount good_runs);

}  // namespace metric_bisect
