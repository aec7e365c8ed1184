#include "mending/fake_machine.h"

#include <algorithm>
#include <fstream>
#include <sstream>

#include "base/files.h"
#include "gpu/protocol.h"

namespace mending {
namespace {

using namespace metric_bisect;

Words::const_iterator find_named(const Words& words, const std::string& name) {
  return std::find_if(words.begin(), words.end(),
                      [&](const auto& word) { return word == name || word.ends_with("/" + name); });
}

// The last setting counts, as it does for `env`.
bool has_stubs_on_path(const Words& command) {
  const auto setting = std::find_if(command.rbegin(), command.rend(),
                                    [](const auto& word) { return word.starts_with("LD_LIBRARY_PATH"); });
  return setting != command.rend() && setting->find("/stubs") != std::string::npos;
}

WorkerReply answer_as_worker(const WorkerRequest& request) {
  WorkerReply reply{
      .cupti_version = "13.0.85", .passes = 1, .names = {"GH100"}, .devices = {{"H100", "GH100", 90}}};
  for (const auto& name : listed_metrics()) {
    if (request.operation == Operation::list_metrics)
      reply.catalog.push_back({name.substr(0, name.find('.')), MetricKind::counter});
  }
  return reply;
}

std::string replies_path(const std::string& folder, std::size_t process) {
  // A name starts with the time at which its process began, and these begin after the one before has ended.
  return folder + "/" + std::to_string(4'000'000'000'000'000'000 + process) + "-" +
         std::to_string(100 + process);
}

void write_trace(const Process& process, ProcessReply reply, const std::string& path) {
  LaunchCounts& counts = reply.launch_counts.emplace();
  std::ofstream records(path + ".trace", std::ios::binary);
  std::map<std::string, std::uint32_t> works;
  for (const Launch& launch : process.launches) {
    const auto [work, is_new] =
        works.try_emplace(launch.function + std::to_string(launch.blocks), works.size());
    if (is_new)
      reply.works.push_back(
          {.name = launch.whole_name(), .shape = {static_cast<unsigned>(launch.blocks), 1, 1, 32, 1, 1}});
    TracedScope& scope = reply.scopes.emplace_back();
    if (!launch.range.empty()) scope.ranges.pushed = {{"", launch.range}};
    if (!launch.range.empty()) counts.nvtx_ranges.insert(launch.range + "/");
    if (launch.is_after_start) scope.last_call = ProfilerCall::start;
    const auto number = static_cast<std::uint32_t>(counts.launches++);
    const TraceRecord record{.start = 10 * counts.launches,
                             .end = 10 * counts.launches + 5,
                             .call = number,
                             .work = work->second,
                             .scope = number,
                             .graph_node = launch.is_in_graph ? 1U : 0U};
    records.write(reinterpret_cast<const char*>(&record), sizeof record);
    counts.graph_launches += record.graph_node;
    if (launch.is_after_start) counts.profiler_starts = 1;
  }
  counts.chosen = counts.launches;
  counts.shapes = works.size();
  std::ofstream(path + ".replies") << encode(reply);
}

Filters filters_of(const Selection& selection) {
  Filters filters{.kernel = "regex:" + selection.kernel,
                  .sees_whole_names = true,
                  .skipped_kernel = selection.skip_kernel,
                  .ranges = selection.nvtx_include,
                  .waits_for_start = !selection.profile_from_start,
                  .skip = static_cast<int>(selection.launch_skip)};
  if (selection.launch_count) filters.count = static_cast<int>(*selection.launch_count);
  return filters;
}

// Returns whether the program survives. Our collector takes one pass, is quick, and sees into graphs.
bool write_rows(const World& world, const Process& process, const WorkerRequest& request, ProcessReply reply,
                const std::string& path) {
  bool survives = true;
  for (const Launch& launch : chosen_of(process.launches, filters_of(request.selection))) {
    LaunchRecord& row =
        reply.launches.emplace_back(LaunchRecord{.kernel = launch.whole_name(),
                                                 .grid = "(" + std::to_string(launch.blocks) + ", 1, 1)",
                                                 .block = "(32, 1, 1)",
                                                 .number = static_cast<std::uint64_t>(launch.id)});
    for (const auto& metric : request.metrics) row.values.emplace_back(value_of(launch.id, metric));
    survives = survives && launch.function != world.overlapping;
  }
  reply.passes = 1;
  reply.launch_counts = {.launches = process.launches.size(),
                         .chosen = reply.launches.size(),
                         .profiled = reply.launches.size()};
  std::ofstream(path + ".replies") << encode(reply);
  return survives;
}

int run_program(const World& world, const Command& command) {
  if (!command.environment.contains(kRequestVariable)) {
    const bool is_serial =
        std::count(command.words.begin(), command.words.end(), "CUDA_LAUNCH_BLOCKING=1") > 0;
    return is_serial && !world.overlapping.empty() ? 1 : 0;
  }
  const WorkerRequest request =
      decode_request(read_if_present(command.environment.at(kRequestVariable))).value();
  bool survives = true;
  for (std::size_t place = 0; place < world.processes.size(); ++place) {
    const ProcessReply reply{.rank = world.has_ranks ? std::to_string(place) : ""};
    const std::string path = replies_path(command.environment.at(kRepliesVariable), place);
    if (request.operation == Operation::trace) {
      write_trace(world.processes[place], reply, path);
    } else {
      survives = write_rows(world, world.processes[place], request, reply, path) && survives;
    }
  }
  return survives ? 0 : 1;
}

std::optional<Values> paste_collect(const World& world, const Words& command) {
  Words metrics;
  Filters filters{.sees_whole_names = true};
  for (auto word = command.begin(); *word != "--"; ++word) {
    if (*word == "--metrics" || *word == "--group") append(metrics, split(word[1], ","));
    if (*word == "--kernel") filters.kernel = "regex:" + word[1];
    if (*word == "--skip-kernel") filters.skipped_kernel = word[1];
    if (*word == "--nvtx-include") filters.ranges.push_back(word[1]);
    if (*word == "--profile-from-start") filters.waits_for_start = word[1] == "off";
    if (*word == "--launch-skip") filters.skip = std::stoi(word[1]);
    if (*word == "--launch-count") filters.count = std::stoi(word[1]);
  }
  Values values;
  for (const Process& process : world.processes) {
    for (const Launch& launch : chosen_of(process.launches, filters)) {
      if (launch.function == world.overlapping) return std::nullopt;
      for (const auto& metric : metrics) values[{launch.id, metric}] = value_of(launch.id, metric);
    }
  }
  return values;
}

}  // namespace

std::vector<NcuRun> FakeMachine::run_each_ncu(const Words& command) {
  const Words words(find_named(command, "ncu") + 1, command.end());
  std::vector<NcuRun> runs;
  if (find_named(command, "mpirun") == command.end()) {
    runs.push_back(run_ncu(*world_, world_->processes, words, has_stubs_on_path(command)));
  } else {
    for (const Process& rank : world_->processes)
      runs.push_back(run_ncu(*world_, {rank}, words, has_stubs_on_path(command)));
  }
  for (const NcuRun& run : runs)
    has_started_another_program_ = has_started_another_program_ || run.has_started_another_program;
  return runs;
}

Finished FakeMachine::run(const Command& command, double /*timeout_seconds*/, const Watch& watch) {
  const Words& words = command.words;
  std::string output;
  int status = 0;
  if (find_named(words, "ncu") != words.end()) {
    int rank = 0;
    for (const NcuRun& run : run_each_ncu(words)) {
      if (run.log_path.empty()) output += run.output;
      if (!run.log_path.empty())
        std::ofstream(replace_all(run.log_path, "@rank@", "rank" + std::to_string(rank++) + "-7"))
            << run.output;
      status = std::max(status, run.status);
    }
  } else if (find_named(words, "metric-bisect-worker") != words.end()) {
    output = encode(answer_as_worker(decode_request(read_if_present(words.back())).value()));
  } else if (words.back() == "./app") {
    status = run_program(*world_, command);
  } else {
    has_started_another_program_ = true;
  }
  if (watch.on_stream) watch.on_stream(Stream::output, output);
  if (watch.on_lines) watch.on_lines(output);
  return {.ending = {.code = status}, .seconds = 1, .tail = output};
}

std::optional<Values> FakeMachine::paste(const Words& command) {
  if (find_named(command, "metric-bisect") != command.end()) return paste_collect(*world_, command);
  Values values;
  for (const NcuRun& run : run_each_ncu(command)) {
    if (run.status != 0) return std::nullopt;
    values.insert(run.values.begin(), run.values.end());
  }
  return values;
}

}  // namespace mending
