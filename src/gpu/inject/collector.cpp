#include "gpu/inject/collector.h"

#include <unistd.h>

#include <algorithm>
#include <thread>

#include "gpu/cupti/libraries.h"
#include "gpu/inject/graphs/launch.h"
#include "gpu/inject/kernel_code.h"
#include "gpu/inject/nvtx.h"
#include "gpu/inject/replies.h"
#include "gpu/inject/trace.h"

namespace metric_bisect::gpu {
namespace {

constexpr std::chrono::milliseconds kCountsInterval{250};
constexpr std::chrono::milliseconds kBetweenLooksForKill{100};

}  // namespace

ProcessCollector::Undecided::Undecided(ProcessCollector& collector, const Place& place)
    : collector_(&collector), use_of_place_(collector.places_.use(place)) {
  if (collector.tally_.lock()->is_finished()) return;
  ++collector.undecided_launches_;
  counted_.reset(&collector);
}

void ProcessCollector::Undecided::settle() {
  use_of_place_.reset();
  counted_.reset();
  collector_->end_if_finished();
}

std::optional<Place> ProcessCollector::place_for(CUstream stream, CUcontext current) const {
  return is_capturing() && is_being_captured(stream) ? std::nullopt : place_of(stream, current);
}

Launch ProcessCollector::decide(const Place& place, const std::string& name, const KernelLaunch& kernel,
                                const std::vector<std::string>* members) {
  const OpenRanges ranges = open_nvtx_ranges();
  const auto decision = tally_.lock()->choose({name, place.device, kernel.shape, ranges, members});
  Launch launch{.place = place, .choice = decision.choice, .function = kernel.function};
  if (launch.choice != Choice::profile || only_counts()) return launch;
  add_to(live_counts().launches_due, 1);
  launch.record = {.kernel = name,
                   .device = place.device,
                   .grid = grid_of(kernel.shape),
                   .block = block_of(kernel.shape),
                   .number = decision.number,
                   .stream = id_of(place.stream),
                   .nvtx_range = describe(ranges),
                   .registers = attribute_of(kernel.function, CU_FUNC_ATTRIBUTE_NUM_REGS, place.device),
                   .sm_share = place.sm_share};
  if (const auto fixed = attribute_of(kernel.function, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, place.device))
    launch.record.shared_memory = static_cast<std::uint64_t>(*fixed) + kernel.dynamic_shared_memory;
  if (is_given_host_memory(kernel.function, kernel.arguments)) launch.record.flags.add(RowFlag::host_memory);
  return launch;
}

std::optional<Device::Ticket> ProcessCollector::begin(Launch launch) {
  const bool is_wanted = launch.choice == Choice::profile && !only_counts();
  std::optional<Device::Ticket> ticket;
  const int ordinal = launch.place.device;
  if (is_recording()) shield([&] { ticket = device(ordinal).begin(std::move(launch)); });
  if (ticket) return ticket;
  // Another thread may be turning collecting off, and no launch may go in before its batch has ended.
  for (Device* each : devices()) each->recorder().lock()->stop();
  if (is_wanted) tally_.lock()->leave_out(LeftOut::collecting_off);
  if (is_wanted && has_finished_) shield([&] { send_counts(); });
  return std::nullopt;
}

void ProcessCollector::end(std::optional<Device::Ticket> ticket, bool launched) {
  if (ticket && !launched && ticket->launch.choice == Choice::profile) add_to(live_counts().launches_due, -1);
  if (ticket) shield([&] { device(ticket->launch.place.device).end(std::move(*ticket), launched); });
}

AtExit ProcessCollector::surround(Launch launch, Undecided undecided) {
  return AtExit::run(
      [this, ticket = begin(std::move(launch)), undecided = std::move(undecided)](CUresult result) mutable {
        end(std::move(ticket), result == CUDA_SUCCESS);
        undecided.settle();
      });
}

void ProcessCollector::call_begins(std::uint32_t call, CUcontext current) {
  // Until there is a context, the driver may not be ready for questions. A thread with none may launch all
  // the same.
  if (!has_context_ && current == nullptr && primary_holders_.lock()->empty()) return;
  if (!has_context_) has_context_ = true;
  if (traces()) note_traced_call(call);
}

void ProcessCollector::set_started(bool is_started) {
  tally_.lock()->set_started(is_started);
  if (traces()) note_profiler_call(is_started ? ProfilerCall::start : ProfilerCall::stop);
}

AtExit ProcessCollector::launch_kernel(const KernelLaunch& kernel, const CUpti_CallbackData& call) {
  if (is_capturing() && is_being_captured(kernel.stream)) return {};
  AtExit counted = traces() ? count_traced_launch() : AtExit{};
  return AtExit::in_turn(std::move(counted), request_.makes_choices ? choose_kernel(kernel, call) : AtExit{});
}

AtExit ProcessCollector::launch_graph(CUgraphExec& executable, CUstream stream,
                                      const CUpti_CallbackData& call) {
  if (is_capturing() && is_being_captured(stream)) return {};
  AtExit counted =
      traces() ? count_traced_graph(call.correlationId, graphs_.kernels_in(executable)) : AtExit{};
  return AtExit::in_turn(std::move(counted), request_.makes_choices
                                                 ? enter_graph_launch(*this, executable, stream, call)
                                                 : AtExit{});
}

AtExit ProcessCollector::choose_kernel(const KernelLaunch& kernel, const CUpti_CallbackData& call) {
  const char* symbol = call.symbolName;
  const std::optional<Place> place = place_for(kernel.stream, call.context);
  if (!place) return {};
  Undecided undecided(*this, *place);
  Launch launch = decide(*place, name_of(symbol), kernel);
  launch.record.call = call.correlationId;
  if (launch.choice == Choice::profile && symbol != nullptr && code_of(symbol).launches_kernels)
    launch.record.flags.add(RowFlag::launches_kernels);
  return surround(std::move(launch), std::move(undecided));
}

// CUPTI cannot profile such a launch, whose parts wait for each other.
AtExit ProcessCollector::launch_on_several_devices(const KernelLaunch& first, const char* symbol,
                                                   CUcontext current) {
  const std::optional<Place> place = place_for(first.stream, current);
  if (!place) return {};
  Undecided undecided(*this, *place);
  Launch launch = decide(*place, name_of(symbol), first);
  if (launch.choice == Choice::profile) tally_.lock()->leave_out(LeftOut::several_contexts);
  launch.choice = Choice::must_overlap;
  for (Device* each : devices()) each->recorder().lock()->end_batch();
  return surround(std::move(launch), std::move(undecided));
}

AtExit ProcessCollector::wait_for_host(CUstream stream, CUcontext current) {
  const std::optional<Place> place = is_recording() ? place_for(stream, current) : std::nullopt;
  return place ? surround({.place = *place, .may_wait_for_host = true}, Undecided(*this, *place)) : AtExit{};
}

AtExit ProcessCollector::transfer(const Place& place) {
  if (!is_recording()) return {};
  return AtExit::run([call = device(place.device).begin_transfer(place.context)](CUresult /*result*/) {});
}

void ProcessCollector::end_if_finished() {
  if (has_finished_ || !tally_.lock()->is_finished() || undecided_launches_ > 0 || is_capturing() ||
      has_finished_.exchange(true))
    return;
  if (request_.selection.kill && only_counts()) CUDA_TRY(cuCtxSynchronize);
  finish();
  if (!request_.selection.kill) return;
  send({.awaits_kill = true});
  // The main process ends the whole program once every rank is done. If it dies, its folder goes.
  while (::access(replies_folder().c_str(), F_OK) == 0) std::this_thread::sleep_for(kBetweenLooksForKill);
  ::_exit(0);
}

void ProcessCollector::capture_begins() {
  ++captures_;
  shield([&] {
    for (Device* each : devices()) each->recorder().lock()->end_batch();
  });
}

// A capture that began by a call which is not watched must not hide the next one.
void ProcessCollector::capture_ended() {
  for (int count = captures_; count > 0 && !captures_.compare_exchange_weak(count, count - 1);) {
  }
}

// Only the last release destroys the context.
void ProcessCollector::primary_context_is_released(CUdevice device) {
  bool is_last = false;
  {
    const auto holders = primary_holders_.lock();
    int& count = (*holders)[device];
    count = std::max(count - 1, 0);
    is_last = count == 0;
  }
  if (is_last && !is_capturing()) context_ends(primary_context_of(device));
}

void ProcessCollector::context_ends(CUcontext context) {
  if (context == nullptr) return;
  if (is_recording()) places_.wait_until_unused(context);
  program_has_waited();
  shield([&] { close_sessions(); });
  for (Device* each : devices()) each->pending().forget(context);
  graphs_.forget(context);
}

void ProcessCollector::close_sessions() {
  if (is_capturing()) return;
  for (Device* each : devices()) each->recorder().lock()->close();
}

// A forked Python worker ends by _exit, with no exit handlers, soon after it has waited for its results.
void ProcessCollector::program_has_waited() {
  graphs_.release_what_has_run();
  if (traces() && !is_capturing()) {
    flush_trace_if_cheap();
    send_counts_if_changed();
  }
  for (Device* each : devices()) {
    if (const auto recorder = each->recorder().try_lock()) recorder->flush_if_cheap();
  }
}

void ProcessCollector::do_background_work() {
  graphs_.release_what_has_run();
  if (has_finished_) return;
  const bool is_about_to_be_ended = ::access((replies_folder() + '/' + kLastCallFile).c_str(), F_OK) == 0;
  for (Device* each : devices()) {
    const auto recorder = is_about_to_be_ended ? each->recorder().lock() : each->recorder().try_lock();
    if (recorder && is_about_to_be_ended) recorder->stop();
    if (recorder) recorder->do_what_is_due();
  }
  const auto now = std::chrono::steady_clock::now();
  if (now - last_counts_ < kCountsInterval && !is_about_to_be_ended) return;
  last_counts_ = now;
  if (traces() && !is_capturing()) flush_finished_trace();
  send_counts_if_changed();
}

void ProcessCollector::send_counts_if_changed() {
  if (tally_.lock()->launch_counts().launches != launches_sent_) send_counts();
}

void ProcessCollector::finish() {
  has_finished_ = true;
  for (Device* each : devices()) {
    const auto recorder = each->recorder().lock();
    recorder->end_batch();
    recorder->stop();
  }
  is_stopped_ = true;
  if (traces()) flush_whole_trace();
  send_counts();
  send({.has_finished = true});
  may_report_failure_ = false;
}

void ProcessCollector::turn_off(const std::string& reason) noexcept {
  is_stopped_ = true;
  if (may_report_failure_.exchange(false)) report_failure(reason);
  for (Device* each : devices()) each->recorder().lock()->stop();
}

void ProcessCollector::send_counts() {
  // Sent under the lock, so that an older count cannot overtake a newer one.
  const auto tally = tally_.lock();
  launches_sent_ = tally->launch_counts().launches;
  send({.launch_counts = tally->launch_counts()});
}

const std::string& ProcessCollector::name_of(const char* symbol) {
  const auto names = names_.lock();
  const auto [entry, is_new] = names->try_emplace(symbol == nullptr ? "" : symbol);
  if (is_new) entry->second = demangle(symbol);
  return entry->second;
}

Device& ProcessCollector::device(CUdevice number) {
  const auto all = devices_.lock();
  if (!all->contains(number))
    all->emplace(number, std::make_unique<Device>(request_, number, tally_, captures_));
  return *all->at(number);
}

std::vector<Device*> ProcessCollector::devices() {
  std::vector<Device*> each;
  const auto all = devices_.lock();
  for (const auto& entry : *all) each.push_back(entry.second.get());
  return each;
}

}  // namespace metric_bisect::gpu
