// What an attempt gets of what the user asked for. No investigator or edit has a say in it.
#pragma once

#include "diagnose/case.h"
#include "model/report.h"

namespace metric_bisect {

struct Yield {
  double values = 0;  // launches times metrics, for ranking attempts only
  Losses losses;
  std::size_t concessions = 0;  // the losses that are not of launches or metrics, such as a report file
};

// For an attempt that has not run, it is the most that a run could get.
Yield yield_of(const Case& known, const Attempt& attempt);

// "2 of scale and 1 of shift"
Argument listed_launches(const LaunchTally& tally);

}  // namespace metric_bisect
