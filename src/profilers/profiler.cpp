#include "profilers/profiler.h"

#include <array>

namespace metric_bisect {

std::string_view name_of(Stage stage) {
  constexpr std::array kNames = {"typed", "alone", "trace", "configuration", "builtin", "program"};
  return kNames.at(static_cast<std::size_t>(stage));
}

std::unique_ptr<Profiler> open_profiler(Target& target, const Tools& tools) {
  if (target.profiler == "ncu") return open_ncu(target, tools);
  if (target.profiler == "nvprof") return open_nvprof(target, tools);
  if (target.profiler == "command") return open_command(target, tools);
  return open_cupti(target, tools);
}

}  // namespace metric_bisect
