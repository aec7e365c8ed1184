#include "gpu/inject/recorder.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/invariant.h"

namespace metric_bisect::gpu {
namespace {

using namespace std::chrono_literals;

// Opening a session costs up to 4 ms for each launch that a batch can hold, and ending a batch about 6 ms
// besides the reading of its values. So a session starts small. It is opened again at the large size, which
// takes 1 s, once its full batches have taken so long that the large size would have saved that second.
constexpr std::size_t kLargeBatch = 256;
constexpr std::size_t kFirstBatch = 96;
constexpr auto kCostOfGrowing = 3s;
// For a program that keeps changing between kinds of session.
constexpr std::size_t kSmallBatch = 32;
// Recording this many launches for nothing costs as much as ending the batch does.
constexpr std::size_t kMostUnwantedInARow = 32;
// A killed program loses the rows of this long, or of ten times as long as a batch takes to read.
constexpr auto kOldestBatch = 500ms;
constexpr int kBatchToReadingRatio = 10;
constexpr int kMostEarlyFlushes = 8;
// A handover costs a new session, so a busy process keeps its turn for a few times that long.
constexpr auto kShortestTurn = 2s;
constexpr auto kIdleTime = 100ms;
constexpr auto kBetweenLooksAtTurn = 25ms;

}  // namespace

Recorder::Recorder(const WorkerRequest& request, std::unique_ptr<Gpu> gpu, Tally& tally)
    : request_(request),
      gpu_(std::move(gpu)),
      tally_(tally),
      batch_launches_(std::clamp<std::size_t>(
          static_cast<std::size_t>(request.selection.launch_count.value_or(kFirstBatch)), 1, kFirstBatch)) {}

bool Recorder::begin(Launch& launch) {
  if (launch.choice == Choice::profile) {
    if (const std::optional<LeftOut> reason = prepare(launch)) {
      tally_.lock()->leave_out(*reason);
      launch.choice = Choice::leave_alone;
    }
  }
  if (launch.choice != Choice::profile && !may_ride_along(launch)) {
    end_batch();
    if (launch.choice == Choice::must_overlap) gpu_->announce_overlap();
    return false;
  }
  if (launch.choice == Choice::profile)
    gpu_->send({.entering = launch.record.number, .entering_kernel = launch.record.kernel});
  session_->before_launch();
  return true;
}

void Recorder::end(Launch launch, bool launched) {
  INVARIANT(running_);
  const bool wanted = launch.choice == Choice::profile;
  if (launched && launch.may_wait_for_host && !gpu_->wait_for(launch)) {
    has_open_range_ = true;
    batch_.emplace_back();
    tally_.lock()->leave_out(LeftOut::still_waiting);
    return gpu_->send({.settled = 1});
  }
  session_->after_launch();
  // Unlike a kernel, a graph may still be running, and the program's next copy would be counted with it.
  if (launched && purpose_.ranges == Ranges::launch_call) gpu_->wait_for(launch);
  const bool is_alone = wanted && is_read_singly(launch);
  if (wanted && launched) {
    batch_.emplace_back(std::move(launch.record));
  } else if (launched || request_.sampling || purpose_.ranges == Ranges::launch_call) {
    batch_.emplace_back();
  }
  // A launch that the driver turned down ran no kernel, and is the program's to handle.
  if (wanted && !launched) gpu_->send({.settled = 1});
  unwanted_in_a_row_ = wanted ? 0 : unwanted_in_a_row_ + 1;
  last_launch_ = gpu_->now();

  if (batch_.size() >= session_->capacity()) after_full_batch();
  if (is_alone) end_batch();
  do_what_is_due();
}

void Recorder::after_full_batch() {
  end_batch();
  if (rotation_) rotation_->move_on();
  spent_on_full_batches_ += last_reading_;
  if (spent_on_full_batches_ > kCostOfGrowing && batch_launches_ < kLargeBatch) {
    close();
    batch_launches_ = kLargeBatch;
  }
}

// Leaves a batch running that suits the launch, or says why there can be none.
std::optional<LeftOut> Recorder::prepare(Launch& launch) {
  if (is_stopped_) return LeftOut::collecting_off;
  if (gpu_->is_capturing()) return LeftOut::during_capture;
  // Other work is waited for before the turn is taken, since it may need another process that wants the turn.
  if (!gpu_->wait_for_other_work(launch.place)) return LeftOut::waiting_for_peer;
  if (!is_configured()) return LeftOut::other_chip;
  const bool is_graph = launch.record.flags.has(RowFlag::whole_graph);
  const bool replays = request_.replay == Replay::kernel && groups_->front().passes > 1;
  if (is_graph && replays) return LeftOut::graph_not_replayed;
  if (request_.sampling) {
    launch.record.flags.add(RowFlag::sampled);
  } else if (is_graph) {
    launch.record.flags.add(RowFlag::launch_overhead);
  }

  const Step step = rotation_ ? rotation_->choose(launch.record) : Step{.pass = request_.pass};
  Purpose purpose{.context = launch.counted_in == nullptr ? launch.place.context : launch.counted_in,
                  .group = step.group};
  if (replays) purpose.ranges = Ranges::replayed_kernel;
  if (is_graph && !request_.sampling) purpose.ranges = Ranges::launch_call;
  if (has_open_range_ || step != step_ || is_read_singly(launch)) end_batch();
  if (has_open_range_) return LeftOut::waiting_for_peer;
  if (session_ && purpose != purpose_) {
    close();
    batch_launches_ = std::min(batch_launches_, kSmallBatch);
  }
  if (running_) return std::nullopt;

  gpu_->prepare(launch);
  if (!session_) {
    session_ = gpu_->open(purpose, batch_launches_);
    if (!session_) return LeftOut::waiting_for_peer;
    purpose_ = purpose;
    opened_ = gpu_->now();
    spent_on_full_batches_ = {};
  }
  session_->start(step.pass);
  step_ = step;
  running_ = true;
  batch_began_ = gpu_->now();
  return std::nullopt;
}

bool Recorder::is_configured() {
  if (!groups_) {
    groups_ = gpu_->configure();
    if (request_.replay == Replay::rotate && !groups_->empty()) rotation_.emplace(*groups_);
  }
  return !groups_->empty();
}

bool Recorder::may_ride_along(const Launch& launch) const {
  return running_ && launch.choice == Choice::indifferent && launch.place.context == purpose_.context &&
         purpose_.ranges == Ranges::kernel && !request_.sampling && unwanted_in_a_row_ < kMostUnwantedInARow;
}

bool Recorder::is_read_singly(const Launch& launch) const {
  return std::any_of(request_.read_singly.begin(), request_.read_singly.end(), [&](const LaunchSpan& span) {
    return span.first <= launch.record.number && launch.record.number <= span.last;
  });
}

void Recorder::end_batch() {
  if (!running_) return;
  if (has_open_range_) {
    if (gpu_->is_capturing() || !gpu_->other_work_has_ended()) return;
    has_open_range_ = false;
    session_->after_launch();
  }
  running_ = false;
  unwanted_in_a_row_ = 0;
  const auto start = gpu_->now();
  ProcessReply reply = read_batch();
  reply.launch_counts = tally_.lock()->launch_counts();
  gpu_->send(reply);
  last_reading_ = gpu_->now() - start;
}

ProcessReply Recorder::read_batch() {
  auto batch = std::exchange(batch_, {});
  // Ranges are matched to launches by their order alone, so with one too many or too few none can be trusted.
  // The main process then has those launches read singly, in another run.
  const bool lines_up = session_->stop() == batch.size();
  ProcessReply reply;
  for (std::size_t range = 0; range < batch.size(); ++range) {
    std::optional<LaunchRecord>& record = batch[range];
    if (!record) continue;
    ++reply.settled;
    record->range = range;
    if (lines_up) record->values = session_->values(range);
    if (!lines_up && batch.size() > 1) {
      const LaunchSpan span = reply.unmatched.value_or(LaunchSpan{record->number, record->number});
      reply.unmatched = {std::min(span.first, record->number), std::max(span.last, record->number)};
    }
    if (record->values.empty()) {
      tally_.lock()->leave_out(lines_up ? LeftOut::sampler_overflow : LeftOut::not_recorded);
      continue;
    }
    ++tally_.lock()->launch_counts().profiled;
    if (rotation_) {
      rotation_->add(*record, step_, session_->counter_data(), range);
    } else {
      reply.launches.push_back(std::move(*record));
    }
  }
  if (rotation_) reply.launches = rotation_->take_changed_rows();
  if (!request_.counters_folder.empty() && !reply.launches.empty())
    reply.counter_file = gpu_->save(session_->counter_data());
  return reply;
}

void Recorder::close() {
  end_batch();
  if (!running_) session_.reset();
}

// Closing a session waits for the context, where a kernel may never end.
void Recorder::close_if_idle() {
  if (session_ && !gpu_->is_capturing() && gpu_->other_work_has_ended()) close();
}

void Recorder::stop() noexcept {
  is_stopped_ = true;
  try {
    end_batch();
    close_if_idle();
  } catch (const std::exception&) {
    // The main process counts the launches that were begun and never read.
    running_ = false;
    session_.reset();
  }
}

void Recorder::flush_if_cheap() {
  if (running_ && early_flushes_++ < kMostEarlyFlushes) end_batch();
}

void Recorder::do_what_is_due() {
  if (!session_) return;
  const auto now = gpu_->now();
  if (running_ &&
      now - batch_began_ > std::max<Clock::duration>(kOldestBatch, kBatchToReadingRatio * last_reading_))
    end_batch();
  const bool has_had_its_turn = now - opened_ > kShortestTurn || now - last_launch_ > kIdleTime;
  if (!has_had_its_turn || now - last_look_at_turn_ < kBetweenLooksAtTurn) return;
  last_look_at_turn_ = now;
  if (gpu_->is_wanted_by_another_process()) close_if_idle();
}

}  // namespace metric_bisect::gpu
