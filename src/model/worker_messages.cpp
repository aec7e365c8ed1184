#include "model/worker_messages.h"

#include <nlohmann/json.hpp>

namespace metric_bisect {

using nlohmann::json;

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(WorkerRequest, operation, chip, image_path, sampling, kernel_pattern,
                                   launch_skip, launch_count)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CatalogEntry, base, kind, device_level)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DeviceFacts, name, chip, capability, refusal)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(KernelSummary, name, calls, seconds)

void to_json(json& out, const LaunchRecord& launch) {
  json values = json::array();
  for (const auto& value : launch.values) values.push_back(value ? json(*value) : json());
  out = json::array({launch.kernel, launch.device, launch.grid, launch.block, std::move(values)});
}

void from_json(const json& in, LaunchRecord& launch) {
  in.at(0).get_to(launch.kernel);
  in.at(1).get_to(launch.device);
  in.at(2).get_to(launch.grid);
  in.at(3).get_to(launch.block);
  for (const auto& value : in.at(4)) {
    launch.values.push_back(value.is_null() ? std::nullopt : std::optional(value.get<double>()));
  }
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(WorkerReply, error, cupti_version, cupti_path, nvperf_path,
                                   driver_cuda_version, passes, names, catalog, suffixes, devices, image,
                                   units, launches, kernels, entering_kernel, graph_launches)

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
