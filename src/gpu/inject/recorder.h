// Records one process's launches on one GPU.
//
// A *session* holds the GPU's counters, and stays open between launches. A *batch* is the launches between a
// start and a stop of the session, whose values are read together. While a batch runs, CUPTI measures every
// kernel in its context, and the launch call waits until the context is idle. So this holds throughout: a
// batch is ended before any work goes in that is not known to end by itself.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "gpu/inject/gpu.h"
#include "gpu/inject/guarded.h"

namespace metric_bisect::gpu {

// The process's one chooser, which also keeps its counts.
using Tally = Guarded<LaunchChooser>;

// One thread at a time may use it.
class Recorder {
 public:
  // The request and the tally outlive it.
  Recorder(const WorkerRequest& request, std::unique_ptr<Gpu> gpu, Tally& tally);

  // True if the launch is recorded, and then end() must follow its call. A launch that cannot be profiled is
  // counted as left out, and its choice is changed.
  bool begin(Launch& launch);
  void end(Launch launch, bool launched);

  void end_batch();
  // Ends the session too, and lets another process have the counters.
  void close();
  // Records nothing more, and closes once that holds nothing up.
  void stop() noexcept;
  // For a program that has just waited for the GPU, and may be about to end without warning.
  void flush_if_cheap();
  // Sends out an old batch, and hands over to a waiting process.
  void do_what_is_due();

 private:
  using Clock = Gpu::Clock;

  std::optional<LeftOut> prepare(Launch& launch);
  bool is_configured();
  bool may_ride_along(const Launch& launch) const;
  bool is_read_singly(const Launch& launch) const;
  void after_full_batch();
  void close_if_idle();
  ProcessReply read_batch();

  const WorkerRequest& request_;
  std::unique_ptr<Gpu> gpu_;
  Tally& tally_;
  bool is_stopped_ = false;
  std::optional<std::vector<MetricGroup>> groups_;
  std::optional<Rotation> rotation_;

  std::unique_ptr<Session> session_;
  Purpose purpose_;
  Clock::time_point opened_;
  std::size_t batch_launches_;
  Clock::duration spent_on_full_batches_{};

  bool running_ = false;
  // The last launch was still waiting when the program had to go on, so the batch cannot end before it does.
  bool has_open_range_ = false;
  Step step_;
  std::vector<std::optional<LaunchRecord>> batch_;  // a launch whose values are not wanted has no record
  std::size_t unwanted_in_a_row_ = 0;
  Clock::time_point batch_began_;
  Clock::time_point last_launch_;
  Clock::time_point last_look_at_turn_;
  Clock::duration last_reading_{};
  int early_flushes_ = 0;
};

}  // namespace metric_bisect::gpu
