#include "profilers/profiler.h"

#include <array>

namespace metric_bisect {

std::string_view name_of(Stage stage) {
  constexpr std::array kNames = {"typed", "alone", "trace", "configuration", "builtin", "program"};
  return kNames.at(static_cast<std::size_t>(stage));
}

Selection selection_for(const Target& target, const Trial& trial) {
  Selection selection = target.selection;
  if (trial.per_kernel) selection.per_kernel = trial.per_kernel;
  if (trial.window) {
    selection.launch_skip += trial.window->skip;
    selection.launch_count = trial.window->count;
  }
  return selection;
}

std::unique_ptr<Profiler> open_profiler(Target& target, const Tools& tools) {
  if (target.profiler == "ncu") return open_ncu(target, tools);
  if (target.profiler == "nvprof") return open_nvprof(target, tools);
  if (target.profiler == "command") return open_command(target, tools);
  return open_cupti(target, tools);
}

}  // namespace metric_bisect
