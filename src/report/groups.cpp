#include "report/groups.h"

#include <fmt/format.h>

#include <utility>

#include "base/error.h"
#include "model/profiler_options.h"

namespace metric_bisect {
namespace {

// Below Linux's limit of 128 KiB on one argument.
constexpr std::size_t kLongestArgument = 100'000;

const std::vector<PlanGroup>& groups_of(const Report& report) {
  if (!report.plan)
    throw UserError(
        fmt::format("there are no groups to write: the verdict is {}. Use --format text to see why.",
                    printable(report.verdict)));
  return report.plan->groups;
}

// A report may come from someone else, and a name must stay one line of text.
Strings one_line_names(const Strings& metrics) {
  Strings names;
  for (const auto& name : metrics) names.push_back(replace_all(printable(name), "\n", " "));
  return names;
}

// ncu adds up repeated --metrics.
Strings ncu_words(const Strings& metrics) {
  Strings words{"--clock-control", "none"};
  Strings batch;
  std::size_t bytes = 0;
  for (const auto& name : one_line_names(metrics)) {
    if (bytes + name.size() > kLongestArgument) {
      append(words, ncu_options(std::exchange(batch, {})));
      bytes = 0;
    }
    batch.push_back(name);
    bytes += name.size() + 1;
  }
  append(words, ncu_options(batch));
  return words;
}

}  // namespace

std::string profiler_command(const Report& report, const Strings& metrics) {
  if (report.target.profiler == "nvprof")
    return "nvprof " + shell_join(nvprof_options(one_line_names(metrics)));
  return "ncu " + shell_join(ncu_words(metrics));
}

std::string groups_as_lists(const Report& report) {
  std::string text;
  for (const PlanGroup& group : groups_of(report)) text += join(one_line_names(group.metrics), ",") + "\n";
  return text;
}

std::string groups_as_ncu_lines(const Report& report) {
  std::string text;
  for (const PlanGroup& group : groups_of(report))
    text += profiler_command(report, group.metrics) + " \"$@\"\n";
  return text;
}

std::string groups_as_script(const Report& report) {
  const char* page = report.target.profiler == "nvprof" ? "--print-gpu-trace" : "--page raw";
  std::string script = R"(#!/bin/sh
# Profiles a program once for each group of metrics, into a new folder.
[ "$#" -gt 0 ] || { echo "usage: $0 PROGRAM [ARGS...]" >&2; exit 2; }
out=$(mktemp -d groups-XXXXXX) || exit 2
status=0
)";
  std::size_t number = 0;
  for (const PlanGroup& group : groups_of(report)) {
    script += fmt::format("{} --csv {} --log-file \"$out/group-{}.csv\" \"$@\" || status=1\n",
                          profiler_command(report, group.metrics), page, ++number);
  }
  return script + "echo \"Join the runs with: metric-bisect merge $out/*.csv\"\nexit \"$status\"\n";
}

Strings groups_as_argument_files(const Report& report) {
  Strings files;
  for (const PlanGroup& group : groups_of(report)) {
    require_single_words(group.metrics);
    files.push_back(join(ncu_words(group.metrics), "\n") + "\n");
  }
  return files;
}

}  // namespace metric_bisect
