#include "gpu/protocol.h"

#include <nlohmann/json.hpp>

template <class Value>
struct nlohmann::adl_serializer<std::optional<Value>> {
  static void to_json(json& out, const std::optional<Value>& value) { out = value ? json(*value) : json(); }
  static void from_json(const json& in, std::optional<Value>& value) {
    value = in.is_null() ? std::nullopt : std::optional(in.get<Value>());
  }
};

namespace metric_bisect {

using nlohmann::json;

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Selection, profile_from_start, nvtx_include, kernel, skip_kernel,
                                   launch_skip, per_kernel, launch_count, kill)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CounterSource, file, range)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LaunchSpan, first, last)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(WorkerRequest, operation, image_device, makes_choices, chip, image_path,
                                   sampling, selection, replay, pass, counters_folder, group_sizes,
                                   read_singly, keeps_branches_whole, sample_cycles, counter_files, sources,
                                   also_traces, other_cuptis)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CatalogEntry, base, kind, device_level)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DeviceFacts, name, chip, capability, refusal)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TracedWork, kind, name, device, peak_bandwidth, shape, registers,
                                   shared_memory, occupancy, occupancy_limiter, launches_kernels)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(NvtxRange, domain, name)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(OpenRanges, pushed, started, beside, helps)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TracedScope, ranges, last_call)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RowFlags, bits)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LaunchRecord, kernel, device, grid, block, number, call, stream,
                                   nvtx_range, registers, shared_memory, sm_share, flags, launches, range,
                                   values)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LaunchCounts, launches, chosen, profiled, shapes, graph_launches,
                                   whole_graphs, counted_graphs, ordered_graphs, profiler_starts, left_out,
                                   nvtx_ranges, launches_beside_ranges, missed_beside_ranges, unsampled)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(WorkerReply, error, cupti_version, cupti_path, nvperf_path,
                                   driver_cuda_version, is_older_than_gpu, passes, names, catalog, suffixes,
                                   devices, image, units, descriptions, launches)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ProcessReply, error, rank, host, first_rank, ranks, cupti, unmatched,
                                   passes, units, entering, entering_kernel, settled, launches, counter_file,
                                   works, scopes, host_names, dropped_records, launch_counts, awaits_kill,
                                   has_finished)

namespace {

constexpr std::string_view kReplyMark = "@metric-bisect-reply ";

std::string as_text(const json& message) {
  return message.dump(-1, ' ', false, json::error_handler_t::replace);
}

template <class Message>
std::optional<Message> parse(std::string_view text) {
  try {
    return json::parse(text).get<Message>();
  } catch (const json::exception&) {
    return std::nullopt;
  }
}

}  // namespace

// The names follow one by one, each after a tab, since a JSON tree of 150,000 would triple their memory.
std::string encode(const WorkerRequest& request) {
  std::string line = as_text(request);
  std::size_t size = line.size() + 1;
  for (const auto& name : request.metrics) size += name.size() + 3;
  line.reserve(size);
  for (const auto& name : request.metrics) line.append(1, '\t').append(as_text(name));
  line += '\n';
  return line;
}

std::string encode(const WorkerReply& reply) { return std::string(kReplyMark) + as_text(reply) + '\n'; }

std::string encode(const ProcessReply& reply) { return as_text(reply) + '\n'; }

std::optional<ProcessReply> decode_process_reply(std::string_view line) { return parse<ProcessReply>(line); }

std::optional<WorkerRequest> decode_request(std::string_view line) {
  std::size_t tab = line.find('\t');
  auto request = parse<WorkerRequest>(line.substr(0, tab));
  while (request && tab != std::string_view::npos) {
    line.remove_prefix(tab + 1);
    tab = line.find('\t');
    request->metrics.push_back(parse<std::string>(line.substr(0, tab)).value_or(""));
  }
  return request;
}

std::optional<WorkerReply> decode_reply(std::string_view line) {
  const auto mark = line.find(kReplyMark);
  if (mark == std::string_view::npos) return std::nullopt;
  return parse<WorkerReply>(line.substr(mark + kReplyMark.size()));
}

}  // namespace metric_bisect
