#include "gpu/inject/collector.h"

#include <unistd.h>

#include <thread>

#include "gpu/cupti/devices.h"
#include "gpu/cupti/libraries.h"
#include "gpu/inject/nvtx.h"
#include "gpu/inject/replies.h"

namespace metric_bisect::gpu {
namespace {

constexpr std::chrono::milliseconds kCensusInterval{250};
// With --kill the main process ends the whole program. This is in case it has died itself.
constexpr std::chrono::seconds kLongestWaitForKill{60};

std::string triple(const Shape& shape, std::size_t first) {
  if (shape.at(first) == 0) return {};
  return '(' + std::to_string(shape.at(first)) + ", " + std::to_string(shape.at(first + 1)) + ", " +
         std::to_string(shape.at(first + 2)) + ')';
}

CUdevice device_of(CUcontext context) {
  // A green context's stream may be launched into while another context is current.
  const CurrentContext current(context);
  CUdevice device = 0;
  CUDA_CALL(cuCtxGetDevice, &device);
  return device;
}

std::optional<int> attribute_of(CUfunction function, CUfunction_attribute which, CUdevice device) {
  int value = 0;
  const bool known =
      function != nullptr && (CUDA_TRY(cuFuncGetAttribute, &value, which, function) == CUDA_SUCCESS ||
                              CUDA_TRY(cuKernelGetAttribute, &value, which,
                                       reinterpret_cast<CUkernel>(function), device) == CUDA_SUCCESS);
  return known ? std::optional(value) : std::nullopt;
}

void describe_resources(const KernelLaunch& kernel, LaunchRecord& record) {
  if (unsigned long long id = 0; CUDA_TRY(cuStreamGetId, kernel.stream, &id) == CUDA_SUCCESS)
    record.stream = id;
  record.registers = attribute_of(kernel.function, CU_FUNC_ATTRIBUTE_NUM_REGS, record.device);
  if (const auto fixed = attribute_of(kernel.function, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, record.device))
    record.shared_memory = static_cast<std::uint64_t>(*fixed) + kernel.dynamic_shared_memory;
}

}  // namespace

// A launch into a capturing stream only adds a node to a graph.
bool LaunchProfiler::is_captured(CUstream stream) const {
  auto status = CU_STREAM_CAPTURE_STATUS_NONE;
  return captures_ > 0 && (CUDA_TRY(cuStreamIsCapturing, stream, &status) != CUDA_SUCCESS ||
                           status != CU_STREAM_CAPTURE_STATUS_NONE);
}

LaunchProfiler::InFlight LaunchProfiler::start_flight() {
  const bool may_be_chosen = !tally_.is_finished();
  if (may_be_chosen) ++undecided_launches_;
  trace_is_stale_ = true;
  return {.may_be_chosen = may_be_chosen};
}

Launch LaunchProfiler::decide(CUcontext context, CUdevice device, const std::string& name,
                              const KernelLaunch& kernel, const std::vector<std::string>* members) {
  const OpenRanges ranges = open_nvtx_ranges();
  const auto [choice, number] = tally_.choose({name, device, kernel.shape, ranges, members});
  Launch launch{.context = context, .stream = kernel.stream, .choice = choice};
  if (choice != Choice::profile || only_counts()) return launch;
  launch.record = {.kernel = name,
                   .device = device,
                   .grid = triple(kernel.shape, 0),
                   .block = triple(kernel.shape, 3),
                   .number = number,
                   .nvtx_range = describe(ranges)};
  describe_resources(kernel, launch.record);
  return launch;
}

LaunchProfiler::InFlight LaunchProfiler::enter_kernel(CUcontext context, const char* symbol,
                                                      const KernelLaunch& launch) {
  if (context == nullptr || is_captured(launch.stream)) return {};
  InFlight in_flight = start_flight();
  const CUdevice device = device_of(context);
  Launch decided = decide(context, device, name_of(symbol), launch);
  if (only_counts() || finished_) return in_flight;
  in_flight.recorder = &recorder_for(device);
  in_flight.ticket = in_flight.recorder->begin(std::move(decided));
  return in_flight;
}

LaunchProfiler::InFlight LaunchProfiler::enter_graph(CUcontext context, CUgraphExec graph, CUstream stream) {
  if (context == nullptr || is_captured(stream)) return {};
  InFlight in_flight = start_flight();
  const CUdevice device = device_of(context);
  const std::shared_ptr<KnownGraph> known = graphs_.find(graph);
  tally_.count_graph_launch();

  // A graph that runs while ranges are being opened round kernels spoils the whole batch.
  Launch whole{.context = context, .stream = stream};
  bool has_chosen_node = false;
  if (known->chain && substitute_.may_work() && captures_ == 0 && known->chain->steps(context)) {
    for (const GraphStep& step : known->chain->steps(context).value_or(std::vector<GraphStep>{})) {
      Launch& node = in_flight.steps.emplace_back(step, Launch{}).second;
      if (!step.kernel) continue;
      KernelLaunch kernel = *step.kernel;
      kernel.stream = stream;
      node = decide(context, device, step.kernel_name, kernel);
      node.record.flags.add(RowFlag::graph_node);
      has_chosen_node = has_chosen_node || node.choice == Choice::profile;
      if (node.choice == Choice::must_overlap) whole.choice = Choice::must_overlap;
    }
  } else {
    whole = decide(context, device, known->name, {.stream = stream}, &known->kernels);
    whole.record.flags.add(RowFlag::whole_graph);
    if (whole.choice == Choice::profile) tally_.count_whole_graph();
    if (whole.choice == Choice::indifferent) whole.choice = Choice::leave_alone;
  }
  if (only_counts() || finished_) return in_flight;

  in_flight.recorder = &recorder_for(device);
  if (has_chosen_node) {
    in_flight.stream = stream;
    in_flight.substitute = substitute_.graph_for(context);
    whole.choice = Choice::leave_alone;
    // An empty graph does not disturb a batch.
    if (substitute_.is_proved()) return in_flight;
  }
  in_flight.ticket = in_flight.recorder->begin(std::move(whole));
  return in_flight;
}

void LaunchProfiler::exit(InFlight in_flight, bool launched) {
  if (in_flight.ticket) in_flight.recorder->end(std::move(*in_flight.ticket), launched);
  if (in_flight.substitute != nullptr && launched) run_steps(in_flight);
  if (in_flight.may_be_chosen) --undecided_launches_;
  end_if_finished();
}

void LaunchProfiler::run_steps(InFlight& in_flight) {
  const bool substituted = substitute_.ran(in_flight.stream);
  for (auto& [step, launch] : in_flight.steps) {
    if (!substituted) {
      if (launch.choice == Choice::profile) tally_.leave_out(LeftOut::not_recorded);
      continue;
    }
    std::optional<DeviceRecorder::Ticket> ticket;
    if (step.kernel) ticket = in_flight.recorder->begin(std::move(launch));
    // The program takes its graph to have run, so it must not go on without this node.
    check(launch_step(step, in_flight.stream), "launching a graph's node by itself");
    if (ticket) in_flight.recorder->end(std::move(*ticket), true);
  }
}

void LaunchProfiler::end_if_finished() {
  if (!tally_.is_finished() || undecided_launches_ > 0 || captures_ > 0 || finished_.exchange(true)) return;
  if (request_.selection.kill && only_counts()) CUDA_TRY(cuCtxSynchronize);
  finish();
  if (!request_.selection.kill) return;
  send({.awaits_kill = true});
  std::this_thread::sleep_for(kLongestWaitForKill);
  ::_exit(0);
}

// A context may not be synchronised while one of its streams is captured, so no batch runs meanwhile.
void LaunchProfiler::capture_begins() {
  ++captures_;
  for (DeviceRecorder* recorder : recorders()) recorder->pause();
}

void LaunchProfiler::context_ends() {
  for (DeviceRecorder* recorder : recorders()) recorder->close();
  substitute_.forget_contexts();
  program_has_waited();
}

// A forked Python worker ends by _exit, with no exit handlers, soon after it has waited for its results.
void LaunchProfiler::program_has_waited() {
  if (only_counts() && trace_is_stale_.exchange(false)) {
    flush_trace();
    send_census();
  }
  for (DeviceRecorder* recorder : recorders()) recorder->flush_if_cheap();
}

void LaunchProfiler::look_after() {
  for (DeviceRecorder* recorder : recorders()) recorder->look_after();
  const auto now = std::chrono::steady_clock::now();
  if (now - last_census_ < kCensusInterval) return;
  last_census_ = now;
  if (tally_.census().launches != launches_sent_) send_census();
}

void LaunchProfiler::finish() {
  finished_ = true;
  for (DeviceRecorder* recorder : recorders()) recorder->close();
  if (only_counts()) flush_trace();
  send_census();
}

void LaunchProfiler::send_census() {
  Census census = tally_.census();
  launches_sent_ = census.launches;
  send({.census = std::move(census)});
}

const std::string& LaunchProfiler::name_of(const char* symbol) {
  const std::scoped_lock lock(mutex_);
  const auto [entry, is_new] = names_.try_emplace(symbol == nullptr ? "" : symbol);
  if (is_new) entry->second = demangle(symbol);
  return entry->second;
}

DeviceRecorder& LaunchProfiler::recorder_for(CUdevice device) {
  const std::scoped_lock lock(mutex_);
  auto& recorder = recorders_[device];
  if (!recorder) recorder = std::make_unique<DeviceRecorder>(request_, device, tally_, captures_);
  return *recorder;
}

std::vector<DeviceRecorder*> LaunchProfiler::recorders() {
  const std::scoped_lock lock(mutex_);
  std::vector<DeviceRecorder*> all;
  for (const auto& entry : recorders_) all.push_back(entry.second.get());
  return all;
}

}  // namespace metric_bisect::gpu
