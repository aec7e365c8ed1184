// Decides about each of the program's launches, and has the chosen ones recorded.
#pragma once

#include <map>
#include <optional>
#include <unordered_map>

#include "gpu/inject/graphs/registry.h"
#include "gpu/inject/graphs/substitute.h"
#include "gpu/inject/recorder.h"

namespace metric_bisect::gpu {

// Threads may share it. For a trace it only counts.
class LaunchProfiler {
 public:
  // What lasts from the entry of a launch call to its exit.
  struct InFlight {
    DeviceRecorder* recorder = nullptr;
    std::optional<DeviceRecorder::Ticket> ticket;
    bool may_be_chosen = false;
    // For a graph that is run a node at a time.
    CUgraphExec substitute = nullptr;
    CUstream stream = nullptr;
    std::vector<std::pair<GraphStep, Launch>> steps;
  };

  explicit LaunchProfiler(WorkerRequest request) : request_(std::move(request)), tally_(request_.selection) {}

  InFlight enter_kernel(CUcontext context, const char* symbol, const KernelLaunch& launch);
  InFlight enter_graph(CUcontext context, CUgraphExec graph, CUstream stream);
  void exit(InFlight in_flight, bool launched);

  void capture_begins();
  void capture_ended() { --captures_; }
  void context_ends();
  void program_has_waited();
  void look_after();
  // Sends out all that there is. No later launch is profiled.
  void finish();

  Tally& tally() { return tally_; }
  GraphRegistry& graphs() { return graphs_; }

 private:
  bool only_counts() const { return request_.operation == Operation::trace; }
  bool is_captured(CUstream stream) const;
  InFlight start_flight();
  Launch decide(CUcontext context, CUdevice device, const std::string& name, const KernelLaunch& kernel,
                const std::vector<std::string>* members = nullptr);
  void run_steps(InFlight& in_flight);
  void end_if_finished();
  const std::string& name_of(const char* symbol);
  DeviceRecorder& recorder_for(CUdevice device);
  std::vector<DeviceRecorder*> recorders();
  void send_census();

  WorkerRequest request_;
  Tally tally_;
  GraphRegistry graphs_;
  GraphSubstitute substitute_;
  std::atomic<int> captures_{0};
  std::atomic<int> undecided_launches_{0};
  std::atomic<bool> finished_{false};
  std::atomic<bool> trace_is_stale_{false};
  std::atomic<std::uint64_t> launches_sent_{0};
  std::chrono::steady_clock::time_point last_census_;  // the caretaker's own

  std::mutex mutex_;
  std::unordered_map<std::string, std::string> names_;  // by symbol
  std::map<CUdevice, std::unique_ptr<DeviceRecorder>> recorders_;
};

}  // namespace metric_bisect::gpu
