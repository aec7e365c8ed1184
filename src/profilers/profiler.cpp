#include "profilers/profiler.h"

#include "model/kernel_name.h"

namespace metric_bisect {

Selection selection_for(const Target& target, const Trial& trial) {
  Selection selection = target.selection;
  if (trial.per_kernel) selection.per_kernel = trial.per_kernel;
  if (trial.window) {
    selection.launch_skip += trial.window->skip;
    selection.launch_count = trial.window->count;
    selection.kill = selection.kill || trial.kill;
  }
  if (!trial.only_kernels.empty()) selection.kernel = whole_name_pattern(trial.only_kernels);
  if (!trial.skipped_kernels.empty()) {
    if (!selection.skip_kernel.empty()) selection.skip_kernel += '|';
    selection.skip_kernel += whole_name_pattern(trial.skipped_kernels);
  }
  return selection;
}

}  // namespace metric_bisect
