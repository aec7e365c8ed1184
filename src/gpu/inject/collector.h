// The collector of one process: it decides about each launch, and has the chosen ones recorded. For a trace
// it only counts.
#pragma once

#include <cupti.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "gpu/inject/at_exit.h"
#include "gpu/inject/device.h"
#include "gpu/inject/graphs/registry.h"
#include "gpu/inject/places_in_use.h"

namespace metric_bisect::gpu {

// Threads may share it. They take locks in this order, and never two of a kind: an executable graph, a
// recorder, and then one of the others, which are held for a moment only.
class ProcessCollector {
 public:
  // Counts a launch call, and keeps its place in use, from before its choice is made until it has been
  // recorded.
  class Undecided {
   public:
    Undecided(ProcessCollector& collector, const Place& place);
    // The last launch of --launch-count ends collecting, once no other thread has one on its way.
    void settle();

   private:
    struct Leave {
      void operator()(ProcessCollector* collector) const { --collector->undecided_launches_; }
    };
    ProcessCollector* collector_;
    std::shared_ptr<void> use_of_place_;
    std::unique_ptr<ProcessCollector, Leave> counted_;
  };

  explicit ProcessCollector(WorkerRequest request)
      : request_(std::move(request)), tally_(request_.selection), graphs_(request_.makes_choices) {}

  // All of our work inside the program runs through this. A failure turns collecting off, and goes no
  // further.
  template <class Work>
  void shield(Work work) noexcept {
    try {
      work();
    } catch (const std::exception& error) {
      turn_off(error.what());
    }
  }

  // These are for the entry of a driver call. `current` is the thread's context, or null.
  void call_begins(std::uint32_t call, CUcontext current);
  AtExit launch_kernel(const KernelLaunch& kernel, const CUpti_CallbackData& call);
  AtExit launch_graph(CUgraphExec& executable, CUstream stream, const CUpti_CallbackData& call);
  AtExit launch_on_several_devices(const KernelLaunch& first, const char* symbol, CUcontext current);
  AtExit wait_for_host(CUstream stream, CUcontext current);
  AtExit transfer(const Place& place);

  void set_started(bool is_started);
  void capture_begins();
  void capture_ended();
  void primary_context_retained(CUdevice device) { ++(*primary_holders_.lock())[device]; }
  void primary_context_is_released(CUdevice device);
  void context_ends(CUcontext context);
  void stream_ends(CUstream stream) { places_.wait_until_unused(stream); }
  void close_sessions();
  void program_has_waited();
  void do_background_work();
  // Sends out all that there is. No later launch is profiled.
  void finish();

  // These are the steps of a launch, for a graph's kernels too.
  // Nothing for a launch that only adds a node to a graph, or that the driver is about to refuse.
  std::optional<Place> place_for(CUstream stream, CUcontext current) const;
  // `members` are the kernels of a graph that is measured whole.
  Launch decide(const Place& place, const std::string& name, const KernelLaunch& kernel,
                const std::vector<std::string>* members = nullptr);
  // There is no ticket while collecting is off.
  std::optional<Device::Ticket> begin(Launch launch);
  void end(std::optional<Device::Ticket> ticket, bool launched);
  // Returns false if the GPU's other work did not end in time.
  bool wait_for_other_work(const Place& place) {
    return device(place.device).pending().wait_for_markers(place);
  }

  bool traces() const { return only_counts() || request_.also_traces; }
  bool is_recording() const { return !only_counts() && !is_stopped_; }
  // A plain trace only reads the calls' parameters, and the driver is not ready before there is a context.
  bool may_call_the_driver() const { return request_.makes_choices && has_context_; }
  bool is_capturing() const { return captures_ > 0; }
  const WorkerRequest& request() const { return request_; }
  Tally& tally() { return tally_; }
  GraphRegistry& graphs() { return graphs_; }

 private:
  bool only_counts() const { return request_.operation == Operation::trace; }
  AtExit choose_kernel(const KernelLaunch& kernel, const CUpti_CallbackData& call);
  AtExit surround(Launch launch, Undecided undecided);
  void turn_off(const std::string& reason) noexcept;
  void end_if_finished();
  const std::string& name_of(const char* symbol);
  Device& device(CUdevice number);
  std::vector<Device*> devices();
  void send_counts();
  void send_counts_if_changed();

  const WorkerRequest request_;
  Tally tally_;
  GraphRegistry graphs_;
  PlacesInUse places_;
  Guarded<std::unordered_map<std::string, std::string>> names_;  // by symbol
  Guarded<std::map<CUdevice, std::unique_ptr<Device>>> devices_;
  Guarded<std::map<CUdevice, int>> primary_holders_;

  std::atomic<bool> has_context_{false};
  std::atomic<int> captures_{0};
  std::atomic<int> undecided_launches_{0};
  std::atomic<bool> is_stopped_{false};
  std::atomic<bool> has_finished_{false};
  std::atomic<bool> may_report_failure_{true};  // only the first, and only while it can cost rows

  std::atomic<std::uint64_t> launches_sent_{0};
  std::chrono::steady_clock::time_point last_counts_;  // the background thread's own
};

}  // namespace metric_bisect::gpu
