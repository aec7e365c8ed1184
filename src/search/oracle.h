#pragma once

#include <cstddef>
#include <stdexcept>
#include <vector>

#include "model/metric_set.h"
#include "model/outcome.h"

namespace metric_bisect {

// All that the search knows of a profiler: set -> outcome.
class Oracle {
 public:
  virtual ~Oracle() = default;
  // Runs each set once. No set is empty.
  virtual std::vector<Outcome> run(const std::vector<MetricSet>& sets) = 0;
  // How many sets it can run side by side.
  virtual std::size_t width() const { return 1; }
  // Called before findings are confirmed: a chance to check that the machine still works.
  virtual void checkpoint() {}
};

// Thrown by an oracle that may run no more. The search ends with what it has proved.
class SearchStopped : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace metric_bisect
