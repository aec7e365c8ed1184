// Records one process's launches on one GPU. It keeps a session open between launches, ends batches, and
// sends their rows out.
#pragma once

#include <atomic>
#include <chrono>
#include <mutex>
#include <shared_mutex>

#include "gpu/cupti/session.h"
#include "gpu/inject/rotation.h"
#include "gpu/inject/tally.h"
#include "gpu/inject/turn.h"

namespace metric_bisect::gpu {

struct Launch {
  CUcontext context = nullptr;
  CUstream stream = nullptr;
  Choice choice = Choice::leave_alone;
  LaunchRecord record;  // filled in only for a launch that is to be profiled
};

// Threads may share it. A launch that is recorded has the GPU to itself, and the others go side by side.
class DeviceRecorder {
 public:
  // What lasts from before a launch call to after it.
  struct Ticket {
    Launch launch;
    std::shared_lock<std::shared_mutex> unrecorded;
    std::unique_lock<std::shared_mutex> recorded;
  };

  // `captures` counts the process's streams that are being captured into graphs.
  DeviceRecorder(const WorkerRequest& request, CUdevice device, Tally& tally,
                 const std::atomic<int>& captures);

  Ticket begin(Launch launch);
  void end(Ticket ticket, bool launched);

  // Ends the batch, so that the context can be used freely.
  void pause();
  // Ends the session too, and lets another process have the counters.
  void close();
  // For a program that has just waited for the GPU, and may be about to end without warning.
  void flush_if_cheap();
  // Sends out an old batch, and hands over to a waiting process. It never waits for a launch.
  void look_after();

 private:
  using Clock = std::chrono::steady_clock;

  // What a session is opened for. A launch that needs anything else opens another.
  struct Purpose {
    CUcontext context = nullptr;
    std::size_t group = 0;
    Ranges ranges = Ranges::kernel;

    bool operator==(const Purpose&) const = default;
  };

  std::optional<LeftOut> prepare(Launch& launch);
  bool configure();
  bool peers_have_answered();
  bool open(const Purpose& purpose);
  bool may_ride_along(const Launch& launch) const;
  void note_overlapping_launch(const Launch& launch);
  void do_what_is_due();
  void end_batch();
  ProcessReply read_batch();
  void end_session();

  const WorkerRequest& request_;
  CUdevice device_;
  Tally& tally_;
  const std::atomic<int>& captures_;
  GpuTurn turn_;
  std::shared_mutex gate_;

  std::optional<bool> is_planned_chip_;
  std::vector<std::unique_ptr<Host>> hosts_;
  std::optional<Rotation> rotation_;

  std::unique_ptr<Session> session_;
  Purpose purpose_;
  Clock::time_point opened_;
  std::size_t batch_launches_;
  std::size_t full_batches_ = 0;
  std::atomic<bool> is_wanted_{false};

  // The batch. A launch whose values are not wanted has no record.
  bool running_ = false;
  Step step_;
  std::vector<std::optional<LaunchRecord>> batch_;
  std::size_t unwanted_in_a_row_ = 0;
  Clock::time_point batch_began_;
  Clock::time_point last_launch_;
  Clock::duration last_turn_{};
  int early_flushes_ = 0;

  std::mutex peers_mutex_;
  std::vector<CUevent> overlapping_launches_;
  bool gave_up_on_peers_ = false;
};

}  // namespace metric_bisect::gpu
