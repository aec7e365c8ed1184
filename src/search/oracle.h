// All that the search knows of a profiler: set -> outcome.
#pragma once

#include <vector>

#include "model/metric_set.h"
#include "model/outcome.h"
#include "model/stage.h"
#include "model/stop.h"

namespace metric_bisect {

class Oracle {
 public:
  virtual ~Oracle() = default;

  // Runs each set once. No set is empty. Throws Stopped when it may run no more.
  virtual std::vector<Outcome> run(const std::vector<MetricSet>& sets, Step step) = 0;
  // How many sets it can run side by side.
  virtual std::size_t width() const { return 1; }
  // The items that a failure's message points at. They are hints to verify.
  virtual MetricSet named_by(const Outcome& /*failure*/) const { return {}; }
  // Called once findings are confirmed: a chance to check that the machine still works.
  virtual void checkpoint() {}
};

}  // namespace metric_bisect
