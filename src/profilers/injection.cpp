#include "profilers/injection.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "base/installation.h"
#include "profilers/devices.h"
#include "profilers/observation.h"
#include "tables/quantity.h"

namespace metric_bisect {
namespace {

// What all the program's processes reported.
struct Replies {
  std::string error;
  std::optional<int> passes;
  std::string cupti_path;
  std::uint64_t graph_launches = 0;
};

void add_kernels(const std::vector<KernelSummary>& more, std::vector<KernelSummary>& kernels) {
  for (const KernelSummary& kernel : more) {
    auto known = std::find_if(kernels.begin(), kernels.end(),
                              [&](const auto& other) { return other.name == kernel.name; });
    if (known == kernels.end()) known = kernels.insert(known, {.name = kernel.name});
    known->calls += kernel.calls;
    known->seconds += kernel.seconds;
  }
}

// A probe needs only to know which metrics have a value, so one row stands for all.
void fold_rows(Table& table) {
  for (; table.rows.size() > 1; table.rows.pop_back()) {
    Strings& kept = table.rows.front().values;
    for (std::size_t i = 0; i < kept.size(); ++i) {
      if (kept[i].empty()) kept[i] = table.rows.back().value(i);
    }
  }
}

Replies read_replies(const std::string& folder, const Trial& trial, TrialResult& result) {
  Strings files;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().extension() == ".replies") files.push_back(entry.path());
  }
  std::sort(files.begin(), files.end());
  Replies replies;
  for (const auto& path : files) {
    std::ifstream file(path);
    for (std::string line; std::getline(file, line);) {
      const WorkerReply reply = decode_reply(line).value_or(WorkerReply{});
      if (replies.error.empty()) replies.error = reply.error;
      if (reply.passes > 0) replies.passes = reply.passes;
      if (!reply.cupti_path.empty()) replies.cupti_path = reply.cupti_path;
      if (!reply.entering_kernel.empty()) result.last_kernel = reply.entering_kernel;
      replies.graph_launches += reply.graph_launches;
      add_kernels(reply.kernels, result.kernels);
      add_launches(reply, trial.metrics, result.table);
      if (!trial.keep_table) fold_rows(result.table);
    }
  }
  return replies;
}

}  // namespace

void add_launches(const WorkerReply& reply, const Strings& metrics, Table& table) {
  if (table.columns.empty()) {
    for (const auto& metric : metrics) table.columns.push_back({.name = metric});
  }
  for (std::size_t i = 0; i < std::min(reply.units.size(), metrics.size()); ++i)
    table.columns[i].unit = reply.units[i];
  for (const LaunchRecord& launch : reply.launches) {
    Row row{std::to_string(launch.device), launch.kernel, launch.grid, launch.block};
    for (const auto& value : launch.values) row.values.push_back(value ? format_number(*value) : "");
    table.rows.push_back(std::move(row));
    check_table_size(table.rows.size(), table.columns.size());
  }
}

TrialResult run_alone(const Target& target, const Tools& tools, const Trial& trial) {
  const Command command{target.program, pin_device(target, trial.slot)};
  return result_of(observe(tools, command, trial.timeout), command);
}

TrialResult run_injected(const Target& target, const Tools& tools, const Trial& trial,
                         const std::string& cupti, const WorkerRequest& request) {
  const ScratchFolder folder(tools.runner.scratch());
  Command command{target.program, pin_device(target, trial.slot)};
  command.environment.insert({{"CUDA_INJECTION64_PATH", helper_path("libmetric-bisect-inject.so")},
                              {kCuptiVariable, cupti},
                              {kRequestVariable, folder.write("request", encode(request))},
                              {kRepliesVariable, folder.path()}});
  TrialResult result = result_of(observe(tools, command, trial.timeout), command);
  const Replies replies = read_replies(folder.path(), trial, result);
  if (!replies.error.empty()) {
    result.outcome = failure_of_text(tools.rules, replies.error);
  } else if (result.outcome.passed() && request.operation == Operation::collect) {
    result.outcome = check_values(result.table, trial.metrics);
  }
  if (result.outcome.passed()) result.outcome.passes = replies.passes;
  if (replies.graph_launches > 0) {
    result.notes.emplace_back(
        "The program launches CUDA graphs. They run as usual, but their kernels are not profiled. --profiler "
        "ncu does profile them.");
  }
  std::error_code ignored;
  if (!replies.cupti_path.empty() && !std::filesystem::equivalent(replies.cupti_path, cupti, ignored)) {
    result.notes.push_back(
        fmt::format("The program brings its own CUPTI, which was used for its runs: {}", replies.cupti_path));
  }
  return result;
}

}  // namespace metric_bisect
