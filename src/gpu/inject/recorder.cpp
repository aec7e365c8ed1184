#include "gpu/inject/recorder.h"

#include <unistd.h>

#include <algorithm>
#include <thread>

#include "gpu/cupti/counter_files.h"
#include "gpu/cupti/devices.h"
#include "gpu/cupti/libraries.h"
#include "gpu/inject/replies.h"

namespace metric_bisect::gpu {
namespace {

using namespace std::chrono_literals;

// Opening a session costs 1.2 ms for each launch of a batch, and ending a batch 25 ms.
constexpr std::size_t kUsualBatch = 256;
// For a session that may be short. It is opened again at the usual size once it has filled a few batches.
constexpr std::size_t kSmallBatch = 32;
constexpr std::size_t kFullBatchesBeforeGrowing = 3;
// Recording this many launches for nothing costs as much as ending the batch does.
constexpr std::size_t kMostUnwantedInARow = 32;
// A killed program loses the rows of this long at most.
constexpr auto kOldestBatch = 500ms;
// Ending batches early takes a tenth of the time at most.
constexpr int kBatchToTurnRatio = 10;
constexpr int kMostEarlyFlushes = 8;
// A handover costs a new session, so a busy process keeps its turn for a few times that long.
constexpr auto kShortestTurn = 2s;
constexpr auto kIdleTime = 100ms;
constexpr auto kPatienceWithPeers = 10s;

std::string new_counter_file(const std::string& folder) {
  static std::atomic<unsigned> count{0};
  return folder + '/' + process_label() + '-' + std::to_string(count++) + ".counters";
}

}  // namespace

DeviceRecorder::DeviceRecorder(const WorkerRequest& request, CUdevice device, Tally& tally,
                               const std::atomic<int>& captures)
    : request_(request),
      device_(device),
      tally_(tally),
      captures_(captures),
      turn_(replies_folder() + '/' + uuid_of(device) + ".turn"),
      batch_launches_(std::clamp<std::size_t>(
          static_cast<std::size_t>(request.selection.launch_count.value_or(kUsualBatch)), 1, kUsualBatch)) {}

DeviceRecorder::Ticket DeviceRecorder::begin(Launch launch) {
  Ticket ticket;
  if (launch.choice != Choice::profile) {
    ticket.unrecorded = std::shared_lock(gate_);
    ticket.launch = std::move(launch);
    if (!running_) return ticket;
    ticket.unrecorded.unlock();
    launch = std::move(ticket.launch);
  }

  std::unique_lock alone(gate_);
  if (launch.choice == Choice::profile) {
    if (const std::optional<LeftOut> reason = prepare(launch)) {
      tally_.leave_out(*reason);
      launch.choice = Choice::leave_alone;
    }
  }
  if (launch.choice == Choice::profile || may_ride_along(launch)) {
    if (launch.choice == Choice::profile)
      send({.entering = launch.record.number, .entering_kernel = launch.record.kernel});
    const CurrentContext current(purpose_.context);
    session_->before_launch();
    return {.launch = std::move(launch), .recorded = std::move(alone)};
  }
  end_batch();
  alone.unlock();
  // Another thread may have begun a batch since, so this looks again.
  return begin(std::move(launch));
}

void DeviceRecorder::end(Ticket ticket, bool launched) {
  Launch& launch = ticket.launch;
  if (!ticket.recorded) {
    if (launch.choice == Choice::must_overlap && launched) note_overlapping_launch(launch);
    return;
  }
  {
    const CurrentContext current(purpose_.context);
    session_->after_launch();
  }
  const bool wanted = launch.choice == Choice::profile;
  const bool read_at_once =
      wanted && request_.read_each_from && launch.record.number >= *request_.read_each_from;
  // A launch that the driver turned down ran no kernel, and is the program's to handle.
  if (wanted && !launched) send({.settled = 1});
  if (wanted && launched) {
    batch_.emplace_back(std::move(launch.record));
  } else if (launched || request_.sampling || purpose_.ranges == Ranges::launch_call) {
    batch_.emplace_back();
  }
  unwanted_in_a_row_ = wanted ? 0 : unwanted_in_a_row_ + 1;
  last_launch_ = Clock::now();

  if (batch_.size() >= session_->capacity()) {
    end_batch();
    if (rotation_) rotation_->move_on();
    if (++full_batches_ == kFullBatchesBeforeGrowing && batch_launches_ == kSmallBatch) {
      end_session();
      batch_launches_ = kUsualBatch;
    }
  }
  if (read_at_once) end_batch();
  do_what_is_due();
}

// Leaves a batch running that suits the launch, or says why there can be none.
std::optional<LeftOut> DeviceRecorder::prepare(Launch& launch) {
  if (captures_ > 0) return LeftOut::during_capture;
  const CurrentContext current(launch.context);
  if (!configure()) return LeftOut::other_chip;

  const bool is_graph = launch.record.flags.has(RowFlag::whole_graph);
  const bool replays = request_.replay == Replay::kernel && hosts_.front()->passes() > 1;
  if (is_graph && replays) return LeftOut::graph_not_replayed;
  if (!peers_have_answered()) return LeftOut::waiting_for_peer;
  if (request_.sampling) {
    launch.record.flags.add(RowFlag::sampled);
  } else if (is_graph) {
    launch.record.flags.add(RowFlag::launch_overhead);
  }

  const Step step = rotation_ ? rotation_->choose(launch.record) : Step{.pass = request_.pass};
  Purpose purpose{.context = launch.context, .group = step.group};
  if (replays) purpose.ranges = Ranges::replayed_kernel;
  if (is_graph && !request_.sampling) purpose.ranges = Ranges::launch_call;
  if (session_ && purpose != purpose_) {
    end_session();
    batch_launches_ = std::min(batch_launches_, kSmallBatch);
  }
  if (step != step_) end_batch();
  if (running_) return std::nullopt;

  // Earlier work would be counted as this launch's. It is waited for before the turn is taken, since it may
  // need another process that wants the turn.
  CUDA_CALL(cuCtxSynchronize);
  if (!session_ && !open(purpose)) return LeftOut::waiting_for_peer;
  session_->start(step.pass);
  finish_before_exit();
  step_ = step;
  running_ = true;
  batch_began_ = Clock::now();
  return std::nullopt;
}

// False if this device is not of the chip that the metrics were chosen for.
bool DeviceRecorder::configure() {
  if (is_planned_chip_) return *is_planned_chip_;
  initialize_profiler();
  is_planned_chip_ = chip_of(device_) == request_.chip;
  if (!*is_planned_chip_) return false;

  ProcessReply reply;
  auto first = request_.metrics.begin();
  for (const std::size_t size :
       request_.group_sizes.empty() ? std::vector{request_.metrics.size()} : request_.group_sizes) {
    WorkerRequest group = request_;
    group.metrics.assign(first, first + static_cast<std::ptrdiff_t>(size));
    first += static_cast<std::ptrdiff_t>(size);
    Host& host = *hosts_.emplace_back(std::make_unique<Host>(group));
    reply.passes += host.configure();
    for (auto& unit : host.units()) reply.units.push_back(std::move(unit));
  }
  if (request_.replay == Replay::rotate) rotation_.emplace(hosts_);

  WorkerReply libraries;
  describe_libraries(libraries);
  reply.cupti_path = libraries.cupti_path;
  send(reply);
  return true;
}

bool DeviceRecorder::open(const Purpose& purpose) {
  if (!turn_.take()) return false;
  session_ = request_.sampling ? open_sampling_session(request_, device_)
                               : open_range_session(*hosts_[purpose.group], purpose.context, purpose.ranges,
                                                    batch_launches_);
  purpose_ = purpose;
  opened_ = Clock::now();
  full_batches_ = 0;
  return true;
}

bool DeviceRecorder::may_ride_along(const Launch& launch) const {
  return running_ && launch.choice == Choice::indifferent && launch.context == purpose_.context &&
         purpose_.ranges == Ranges::kernel && !request_.sampling && unwanted_in_a_row_ < kMostUnwantedInARow;
}

void DeviceRecorder::note_overlapping_launch(const Launch& launch) {
  const std::scoped_lock lock(peers_mutex_);
  turn_.announce_overlap();
  if (captures_ > 0 || tally_.is_finished()) return;
  std::erase_if(overlapping_launches_, [](CUevent event) {
    const bool has_ended = CUDA_TRY(cuEventQuery, event) != CUDA_ERROR_NOT_READY;
    if (has_ended) CUDA_TRY(cuEventDestroy, event);
    return has_ended;
  });
  CUevent event = nullptr;
  if (CUDA_TRY(cuEventCreate, &event, CU_EVENT_DISABLE_TIMING) != CUDA_SUCCESS) return;
  CUDA_TRY(cuEventRecord, event, launch.stream);
  overlapping_launches_.push_back(event);
}

// A kernel's peer may be one that this very thread has yet to launch, so the wait has an end.
bool DeviceRecorder::peers_have_answered() {
  const auto deadline = Clock::now() + (gave_up_on_peers_ ? 0s : kPatienceWithPeers);
  const std::scoped_lock lock(peers_mutex_);
  while (!overlapping_launches_.empty()) {
    if (CUDA_TRY(cuEventQuery, overlapping_launches_.back()) != CUDA_ERROR_NOT_READY) {
      CUDA_TRY(cuEventDestroy, overlapping_launches_.back());
      overlapping_launches_.pop_back();
    } else if (Clock::now() >= deadline) {
      gave_up_on_peers_ = true;
      return false;
    } else {
      std::this_thread::sleep_for(100us);
    }
  }
  return true;
}

void DeviceRecorder::pause() {
  const std::unique_lock alone(gate_);
  end_batch();
}

void DeviceRecorder::close() {
  const std::unique_lock alone(gate_);
  end_session();
  // The events go with their context.
  const std::scoped_lock lock(peers_mutex_);
  overlapping_launches_.clear();
}

void DeviceRecorder::flush_if_cheap() {
  const std::unique_lock alone(gate_, std::try_to_lock);
  if (alone && running_ && early_flushes_++ < kMostEarlyFlushes) end_batch();
}

void DeviceRecorder::look_after() {
  is_wanted_ = turn_.is_wanted();
  if (const std::unique_lock alone(gate_, std::try_to_lock); alone) do_what_is_due();
}

void DeviceRecorder::do_what_is_due() {
  const auto now = Clock::now();
  if (running_ &&
      now - batch_began_ > std::max<Clock::duration>(kOldestBatch, kBatchToTurnRatio * last_turn_))
    end_batch();
  const bool has_had_its_turn = now - opened_ > kShortestTurn || now - last_launch_ > kIdleTime;
  if (is_wanted_ && has_had_its_turn && captures_ == 0) end_session();
}

void DeviceRecorder::end_batch() {
  if (!running_) return;
  running_ = false;
  const CurrentContext current(purpose_.context);
  CUDA_CALL(cuCtxSynchronize);
  const auto start = Clock::now();
  ProcessReply reply = read_batch();
  batch_.clear();
  unwanted_in_a_row_ = 0;
  reply.census = tally_.census();
  send(reply);
  last_turn_ = Clock::now() - start;
}

ProcessReply DeviceRecorder::read_batch() {
  // Ranges are matched to launches by their order alone, so with one too many or too few none can be trusted.
  const bool lines_up = session_->stop() == batch_.size();
  ProcessReply reply;
  for (std::size_t range = 0; range < batch_.size(); ++range) {
    std::optional<LaunchRecord>& record = batch_[range];
    if (!record) continue;
    ++reply.settled;
    record->range = range;
    if (lines_up) record->values = session_->values(range);
    if (record->values.empty()) {
      tally_.leave_out(lines_up ? LeftOut::sampler_overflow : LeftOut::not_recorded);
      continue;
    }
    tally_.count_profiled();
    if (rotation_) {
      rotation_->add(*record, step_, session_->counter_data(), range);
    } else {
      reply.launches.push_back(std::move(*record));
    }
  }
  if (rotation_) reply.launches = rotation_->take_changed_rows();
  if (!request_.counters_folder.empty() && !reply.launches.empty()) {
    reply.counter_file = new_counter_file(request_.counters_folder);
    save_counter_data(reply.counter_file, session_->counter_data());
  }
  return reply;
}

void DeviceRecorder::end_session() {
  if (!session_) return;
  end_batch();
  {
    const CurrentContext current(purpose_.context);
    session_.reset();
  }
  turn_.release();
  is_wanted_ = false;
}

}  // namespace metric_bisect::gpu
