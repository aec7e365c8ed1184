#include "profilers/ncu/reports.h"

#include <fmt/format.h>

#include <filesystem>
#include <fstream>

#include "base/error.h"
#include "base/files.h"
#include "environment/toolkit.h"
#include "profilers/observation.h"

namespace metric_bisect {
namespace {

constexpr double kSecondsForAReport = 3600;

}  // namespace

bool is_ncu_report(const std::string& path) {
  if (path.ends_with(".ncu-rep") || path.ends_with(".ncu-repz")) return true;
  std::string start(4, ' ');
  return !is_stream(path) && std::ifstream(path, std::ios::binary).read(start.data(), 4) &&
         start == std::string_view("NVR\0", 4);
}

void export_ncu_report(const std::string& path, const std::string& chosen_ncu, const Tools& tools,
                       const OutputSink& sink) {
  const std::string ncu = find_profiler_program("ncu", chosen_ncu);
  if (ncu.empty()) {
    throw UserError(
        fmt::format("{0} is an ncu report, which only ncu can read. Put ncu on PATH or give --profiler-path. "
                    "Or export it "
                    "where ncu is: ncu --import {0} --csv --page raw",
                    shell_quote(path)));
  }
  // ncu prints numbers in the user's locale.
  const Command command{
      {ncu, "--import", std::filesystem::absolute(path), "--csv", "--page", "raw", "--print-units", "base"},
      {{"LC_ALL", "C"}}};
  const auto take = [&](Stream stream, std::string_view bytes) {
    if (stream == Stream::output) sink(bytes);
  };
  const Observation observation =
      observe(tools, command, {.settings = {.timeout = kSecondsForAReport}}, {.on_stream = take});
  if (!observation.finished.ending.succeeded()) {
    throw UserError(
        fmt::format("ncu cannot read {}: {} A report needs an ncu as new as the one that made it.", path,
                    failure_of(observation).message));
  }
}

bool merge_ncu_reports(const Strings& reports, const std::string& merged, const std::string& ncu,
                       const Tools& tools) {
  const std::string tool = find_report_merge_tool(ncu);
  if (tool.empty() || reports.size() < 2) return false;
  // The tool takes a whole folder, and the user's may hold the reports of earlier runs.
  const ScratchFolder folder(tools.runner.scratch());
  for (const auto& report : reports) {
    std::error_code failed;
    std::filesystem::copy_file(report, folder.path(std::filesystem::path(report).filename().string()),
                               failed);
    if (failed) return false;
  }
  const Command command{{tool, "--input", folder.path(), "--output", merged}};
  std::error_code ignored;
  return observe(tools, command, {.settings = {.timeout = kSecondsForAReport}}).finished.ending.succeeded() &&
         std::filesystem::exists(merged, ignored);
}

}  // namespace metric_bisect
