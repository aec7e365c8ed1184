#include "gpu/inject/driver_calls.h"

#include <pthread.h>

#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <unordered_map>
#include <utility>

#include "gpu/cupti/libraries.h"
#include "gpu/inject/call_table.h"
#include "gpu/inject/driver_objects.h"
#include "gpu/inject/kernel_code.h"
#include "gpu/inject/other_clients.h"
#include "gpu/inject/replies.h"
#include "gpu/inject/trace.h"

namespace metric_bisect::gpu {
namespace {

// More than any CUPTI has. It names the calls that it knows, so a build with older headers watches them too.
constexpr CUpti_CallbackId kMostCallbacks = 2000;

struct Subscription {
  explicit Subscription(const WorkerRequest& request) : collector(request) {}

  ProcessCollector collector;
  std::unordered_map<CUpti_CallbackId, WatchedCall> calls;  // not changed once callbacks are on
};

// Null in a forked child, which has none of the GPU, and may have inherited a lock that nobody will release.
std::atomic<Subscription*> subscription{nullptr};

// CUPTI, the driver and this library all make driver calls from inside one. Only the outermost is the
// program's.
thread_local int depth = 0;
// A plain pointer, since exit handlers make calls after a thread's destructors have run.
thread_local AtExit* work_at_exit = nullptr;

template <class Work>
void as_our_own_calls(Work work) {
  Subscription* current = subscription;
  if (current == nullptr) return;
  ++depth;
  current->collector.shield([&] {
    std::optional<RelaxedCaptureMode> relaxed;
    if (current->collector.may_call_the_driver()) relaxed.emplace();
    work(*current);
  });
  --depth;
}

constexpr std::chrono::milliseconds kBackgroundRound{25};

// A new thread inherits the mask, so the program's signals go to the program's threads.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before_);
  }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

// The thread calls `work` many times a second, for what must happen while the program makes no CUDA call.
void start_background_thread(std::function<void()> work) {
  const SignalsBlocked blocked;
  std::thread([work = std::move(work)] {
    for (;;) {
      std::this_thread::sleep_for(kBackgroundRound);
      work();
    }
  }).detach();
}

void on_module(const CUpti_ResourceData& data) {
  const auto* module = static_cast<const CUpti_ModuleResourceData*>(data.resourceDescriptor);
  if (Subscription* current = subscription;
      current != nullptr && module != nullptr && module->pCubin != nullptr)
    current->collector.shield([&] { read_module({module->pCubin, module->cubinSize}); });
}

void CUPTIAPI on_call(void* /*unused*/, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                      const void* details) {
  if (domain == CUPTI_CB_DOMAIN_RESOURCE) return on_module(*static_cast<const CUpti_ResourceData*>(details));
  const auto& data = *static_cast<const CUpti_CallbackData*>(details);
  if (data.callbackSite == CUPTI_API_ENTER) {
    if (depth++ > 0) return;
    return as_our_own_calls([&](Subscription& current) {
      // Made first, so that nothing can fail once the call has been changed.
      work_at_exit = new AtExit;
      *work_at_exit = current.calls.at(id).enter(current.collector, data);
    });
  }
  // The call that loaded this library is left without having been entered.
  if (depth == 0 || --depth > 0) return;
  as_our_own_calls([&](Subscription& /*current*/) {
    if (const std::unique_ptr<AtExit> work{std::exchange(work_at_exit, nullptr)})
      work->finish(*static_cast<CUresult*>(data.functionReturnValue));
  });
}

// " (the other client is NAME)", from CUPTI 13.0, which names it to a second subscriber.
std::string describe_rival() {
  if (cupti_api_version() < 130000) return {};
  std::array<char, 256> name{};
  // Spelt out, so that a build with older headers can ask too.
  struct Subscriber {
    std::size_t size = sizeof(Subscriber);
    const char* own_name;
    char* other_name;
    std::size_t other_name_size;
  } parameters{.own_name = "metric-bisect", .other_name = name.data(), .other_name_size = name.size() - 1};
  using Subscribe = CUptiResult (*)(CUpti_SubscriberHandle*, CUpti_CallbackFunc, void*, Subscriber*);
  CUpti_SubscriberHandle unused = nullptr;
  reinterpret_cast<Subscribe>(cupti_symbol("cuptiSubscribe_v2"))(&unused, on_call, nullptr, &parameters);
  return name[0] == 0 ? "" : std::string(" (the other client is ") + name.data() + ")";
}

void subscribe(Subscription& current) {
  CUpti_SubscriberHandle subscriber = nullptr;
  const CUptiResult result = CUPTI_TRY(cuptiSubscribe, &subscriber, on_call, nullptr);
  const bool has_rival = result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  check(result, (has_rival ? "cuptiSubscribe" + describe_rival() : "cuptiSubscribe").c_str());
  for (CUpti_CallbackId id = 1; id < kMostCallbacks; ++id) {
    const char* name = nullptr;
    if (CUPTI_TRY(cuptiGetCallbackName, CUPTI_CB_DOMAIN_DRIVER_API, id, &name) != CUPTI_SUCCESS) continue;
    if (const auto call = watched_call(name)) current.calls.emplace(id, *call).first->second.name = name;
  }
  for (const auto& entry : current.calls)
    CUPTI_CALL(cuptiEnableCallback, 1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, entry.first);
  CUPTI_CALL(cuptiEnableCallback, 1, subscriber, CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_MODULE_LOADED);
}

}  // namespace

void watch_driver_calls(const WorkerRequest& request) {
  subscription = new Subscription(request);
  as_our_own_calls([&](Subscription& current) {
    if (::pthread_atfork(nullptr, nullptr, [] { subscription = nullptr; }) != 0)
      throw CallFailed("the collector cannot arrange to be told of a fork");
    if (request.operation == Operation::trace) accept_cupti_that_only_traces();
    subscribe(current);
    send({.cupti = cupti_path()});
    if (current.collector.traces()) start_trace(request.also_traces);
    mute_other_clients(request.other_cuptis);
    finish_before_exit();
    start_background_thread(
        [] { as_our_own_calls([](Subscription& now) { now.collector.do_background_work(); }); });
  });
}

void finish_before_exit() {
  const auto finish = [] {
    // A signal handler may call exit from inside a driver call, where this thread holds locks.
    if (depth == 0) as_our_own_calls([](Subscription& current) { current.collector.finish(); });
  };
  // Once when the library is loaded, and once when the first batch has begun.
  static std::atomic<int> calls{0};
  if (calls++ < 2 && std::atexit(finish) != 0)
    throw CallFailed("the collector cannot arrange to send its last rows at exit");
}

}  // namespace metric_bisect::gpu
