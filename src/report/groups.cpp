#include "report/groups.h"

#include <fmt/format.h>

#include "base/error.h"
#include "profilers/backend.h"

namespace metric_bisect {
namespace {

// A report may come from someone else, and a name must stay one line of text.
Strings one_line_names(const Strings& metrics) {
  Strings names;
  for (const auto& name : metrics) names.push_back(replace_all(printable(name), "\n", " "));
  return names;
}

Strings profiler_options(const Backend& backend, const Strings& metrics) {
  return command_line_of(backend).options_for(parse_items(one_line_names(metrics), backend.item_kinds));
}

// Linux refuses an argument of 128 KiB, so a long list takes several.
Strings metrics_options(const Strings& metrics) {
  constexpr std::size_t kMostArgumentBytes = 100'000;
  Strings words;
  for (const auto& name : one_line_names(metrics)) {
    if (words.empty() || words.back().size() + name.size() > kMostArgumentBytes) {
      append(words, {"--metrics", name});
    } else {
      words.back() += "," + name;
    }
  }
  return words;
}

}  // namespace

const Plan& plan_in(const Report& report) {
  if (!report.plan)
    throw UserError(
        fmt::format("there are no groups to write: the verdict is {}. Use --format text to see why.",
                    name_of(report.verdict)));
  return *report.plan;
}

std::string profiler_command(const Report& report, const Strings& metrics) {
  const Backend& backend = printed_backend(report.target);
  return fmt::format("{} {}", backend.name, shell_join(profiler_options(backend, metrics)));
}

std::string command_for_group(const Report& report, std::size_t group) {
  const Target& target = report.target;
  const Plan& plan = plan_in(report);
  const Strings& metrics = plan.groups.at(group).metrics;
  const Strings program = target.program.empty() ? Strings{"./app"} : target.program;
  if (backend_of(target).command_line) {
    // The remedy's commands have the user's own options and wrapper, and were tested.
    if (!report.redacted && !report.remedies.empty() &&
        report.remedies[0].commands.size() == plan.groups.size())
      return shell_join(report.remedies[0].commands[group]);
    return std::string(trim(fmt::format("{} {} {}", shell_join(target.wrapper),
                                        profiler_command(report, metrics), shell_join(program))));
  }
  Strings words{"metric-bisect", target.run.empty() ? "collect" : "check"};
  append(words, metrics_options(metrics));
  if (!target.run.empty()) return shell_join(words) + " --run " + shell_quote(target.run);
  if (target.samples()) append(words, {"--mode", std::string(kModeNames.of(target.mode))});
  append(words, {"--out", fmt::format("group-{}.csv", group + 1), "--"});
  append(words, program);
  return shell_join(words);
}

std::string groups_as_lists(const Report& report) {
  std::string text;
  for (const PlanGroup& group : plan_in(report).groups)
    text += join(one_line_names(group.metrics), ",") + "\n";
  return text;
}

std::string groups_as_ncu_lines(const Report& report) {
  std::string text;
  for (const Strings& metrics : groups_for_ncu(plan_in(report)))
    text += profiler_command(report, metrics) + " \"$@\"\n";
  return text;
}

std::string groups_as_script(const Report& report) {
  const std::string_view csv_options = command_line_of(printed_backend(report.target)).csv_options;
  std::string script = R"(#!/bin/sh
# Profiles a program once for each group of metrics, into a new folder.
[ "$#" -gt 0 ] || { echo "usage: $0 PROGRAM [ARGS...]" >&2; exit 2; }
out=$(mktemp -d groups-XXXXXX) || exit 2
status=0
)";
  std::size_t number = 0;
  for (const Strings& metrics : groups_for_ncu(plan_in(report))) {
    script += fmt::format("{} {} --log-file \"$out/group-{}.csv\" \"$@\" || status=1\n",
                          profiler_command(report, metrics), csv_options, ++number);
  }
  return script + "echo \"Join the runs with: metric-bisect merge $out/*.csv\"\nexit \"$status\"\n";
}

Strings groups_as_argument_files(const Report& report) {
  Strings files;
  for (const Strings& metrics : groups_for_ncu(plan_in(report))) {
    require_single_words(metrics);
    files.push_back(join(profiler_options(backend_of(ProfilerKind::ncu), metrics), "\n") + "\n");
  }
  return files;
}

}  // namespace metric_bisect
