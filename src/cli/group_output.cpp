#include "cli/group_output.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/files.h"
#include "base/invariant.h"
#include "cli/terminal.h"
#include "report/consumers.h"
#include "report/groups.h"

namespace metric_bisect {
namespace {

std::string made_folder_for_groups(const Options& options) {
  std::string folder = options.has("dir") ? options.text("dir") : fresh_path("metric-bisect-groups", "");
  make_folders(folder, "--dir");
  return folder;
}

std::string write_argument_files(const Report& report, const Options& options) {
  const Strings files = groups_as_argument_files(report);
  const std::string folder = made_folder_for_groups(options);
  std::string commands;
  for (std::size_t i = 0; i < files.size(); ++i) {
    const std::string path = write_fresh_file(fmt::format("{}/group{}", folder, i + 1), ".args", files[i]);
    commands += fmt::format("ncu {} \"$@\"\n", shell_quote("@" + path));
  }
  return commands;
}

std::string write_likwid_group(const std::string& folder, const std::string& chip, std::size_t number,
                               const PlanGroup& group) {
  const std::filesystem::path path =
      write_fresh_file(fmt::format("{}/{}_GROUP{}", folder, chip, number), ".txt", likwid_group(group, chip));
  return fmt::format("likwid-perfctr -G 0 -W {} -m \"$@\"\n", path.stem().string());
}

std::string write_metric_set(const std::string& folder, const std::string& chip, std::size_t number,
                             const PlanGroup& group) {
  const std::filesystem::path path =
      fresh_path(fmt::format("{}/{}-group{}", folder, lower(chip), number), ".config");
  replace_file(path, nsys_metric_set(group, chip, path.stem()));
  return fmt::format("nsys profile --gpu-metrics-devices=all {} \"$@\"\n",
                     shell_quote("--gpu-metrics-set=file:" + path.string()));
}

std::string write_files_for(const Consumer& consumer, const std::vector<Report>& reports,
                            const Options& options) {
  // Nothing is written unless all of it can be.
  std::size_t groups = 0;
  for (const Report& report : reports) groups += plan_for(consumer, report).groups.size();
  if (groups == 0) return {};
  const bool is_likwid = consumer.format == "likwid";
  const std::string folder = made_folder_for_groups(options);
  std::string commands;
  std::set<std::string> chips;
  for (const Report& report : reports) {
    if (!chips.insert(report.target.chip).second) continue;
    std::size_t number = 0;
    for (const PlanGroup& group : plan_in(report).groups)
      commands +=
          (is_likwid ? write_likwid_group : write_metric_set)(folder, report.target.chip, ++number, group);
  }
  tell(is_likwid
           ? fmt::format("Copy the files of {} into ~/.likwid/groups/nvidia_gpu_cc_ge_7, where LIKWID looks.",
                         folder)
           : "These sets were checked at the configuration stage of PM sampling. They were not run with "
             "nsys.");
  return commands;
}

}  // namespace

const Strings& group_formats() {
  static const Strings formats{"list", "ncu", "ncu-args", "shell", "toml", "papi", "likwid", "nsys"};
  return formats;
}

bool holds_several_chips(const std::string& format) {
  return contains(Strings{"toml", "likwid", "nsys"}, format);
}

void add_group_format_options(Options& options) {
  options.add_value("dir", "DIR",
                    "where ncu-args, likwid and nsys write their files (default: a new folder)");
}

std::string format_groups(const std::vector<Report>& reports, const std::string& format,
                          const Options& options) {
  if (format == "toml") return plan_to_toml(reports);
  if (holds_several_chips(format)) return write_files_for(*consumer_of(format), reports, options);
  INVARIANT(reports.size() == 1);
  const Report& report = reports.front();
  if (format == "papi") {
    std::string lines;
    for (const PlanGroup& group : plan_for(*consumer_of(format), report).groups) lines += papi_events(group);
    return lines;
  }
  if (format == "ncu-args") return write_argument_files(report, options);
  if (format == "ncu") return groups_as_ncu_lines(report);
  return format == "shell" ? groups_as_script(report) : groups_as_lists(report);
}

bool has_usable_groups(const std::vector<Report>& reports) {
  return !verdict_of_all(reports).is_inconclusive() &&
         std::all_of(reports.begin(), reports.end(),
                     [](const Report& each) { return each.plan.has_value(); }) &&
         std::any_of(reports.begin(), reports.end(),
                     [](const Report& each) { return !each.plan->groups.empty(); });
}

}  // namespace metric_bisect
