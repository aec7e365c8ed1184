#include "profilers/profiler.h"

#include <array>

namespace metric_bisect {

Selection selection_for(const Target& target, const Trial& trial) {
  Selection selection = target.selection;
  if (trial.per_kernel) selection.per_kernel = trial.per_kernel;
  if (trial.window) {
    selection.launch_skip += trial.window->skip;
    selection.launch_count = trial.window->count;
  }
  return selection;
}

}  // namespace metric_bisect
