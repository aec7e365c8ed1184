#pragma once

#include <memory>
#include <vector>

#include "diagnose/attempt.h"
#include "diagnose/case.h"

namespace metric_bisect {

struct Resolution {
  Answer answer;
  std::vector<Remedy> remedies;  // the best first
  std::vector<Remedy> failed_remedies;
  std::vector<KernelSummary> kernels;
  std::shared_ptr<Collection> collection;  // of the best attempt that worked
  Losses losses;                           // of that one
  Strings environment;                     // and its change to the environment
};

// Tries the user's recipe, and edits it for as long as that gets it further. Whatever stops it, the
// resolution has what was proved until then.
// `start` has what had to be changed before the profiler could be opened.
Resolution resolve(const Inquiry& inquiry, const Request& request, const Edit& start);

}  // namespace metric_bisect
