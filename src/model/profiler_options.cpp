#include "model/profiler_options.h"

#include "base/error.h"

namespace metric_bisect {

void require_single_words(const Strings& metrics) {
  for (const auto& name : metrics) {
    const bool splits = name.find_first_of(" \n\"'") != std::string::npos || printable(name) != name;
    if (splits || name.find_first_of("-@") == 0 || contains(name, ":-") || contains(name, ":@")) {
      throw UserError("'" + printable(clip(name, 60)) +
                      "' cannot be a metric of ncu or nvprof. Take it out of the list.");
    }
  }
}

Strings ncu_options(const Strings& metrics) {
  Strings options;
  for (const auto& set : names_of_kind(metrics, "set:")) append(options, {"--set", set});
  for (const auto& section : names_of_kind(metrics, "section:")) append(options, {"--section", section});
  Strings names = metrics;
  std::erase_if(names, [](const std::string& name) {
    return name.starts_with("section:") || name.starts_with("set:");
  });
  if (!names.empty()) append(options, {"--metrics", join(names, ",")});
  return options;
}

Strings nvprof_options(const Strings& metrics) {
  Strings options;
  const auto add = [&](const char* option, const Strings& names) {
    if (!names.empty()) append(options, {option, join(names, ",")});
  };
  add("--metrics", plain_names(metrics));
  add("--events", names_of_kind(metrics, "event:"));
  add("--source-level-analysis", names_of_kind(metrics, "analysis:"));
  // Kernels are always traced. The rest is on unless it is turned off.
  const Strings traces = names_of_kind(metrics, "trace:");
  if (!traces.empty() && !contains(traces, "api")) append(options, {"--profile-api-trace", "none"});
  if (!traces.empty() && !contains(traces, "unified-memory"))
    append(options, {"--unified-memory-profiling", "off"});
  return options;
}

Strings names_of_kind(const Strings& metrics, std::string_view kind) {
  Strings names;
  for (const auto& metric : metrics) {
    if (metric.starts_with(kind)) names.push_back(metric.substr(kind.size()));
  }
  return names;
}

Strings plain_names(const Strings& metrics) {
  Strings names = metrics;
  std::erase_if(names, [](const std::string& name) { return contains(name, ":"); });
  return names;
}

}  // namespace metric_bisect
