#include "model/target.h"

namespace metric_bisect {

std::string title_of(const Target& target) {
  if (target.profiler == "command") return "Your command";
  std::string title = target.gpu.empty() ? target.chip : target.gpu;
  if (!title.empty()) title += ", ";
  title += target.profiler == "cupti" ? "CUPTI" : target.profiler;
  if (!target.profiler_version.empty()) title += " " + target.profiler_version;
  return target.samples() ? title + ", PM sampling" : title;
}

}  // namespace metric_bisect
