#include "gpu/inject/nvtx.h"

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <algorithm>
#include <boost/locale/encoding_utf.hpp>
#include <map>
#include <mutex>
#include <set>

namespace metric_bisect::gpu {
namespace {

struct SharedState {
  std::mutex mutex;
  // The handle of a domain or of a registered string is the address of its text in here.
  std::set<std::string> texts;
  std::map<nvtxRangeId_t, NvtxRange> started;
  nvtxRangeId_t last_id = 0;
};

SharedState& shared() {
  static auto* const state = new SharedState;
  return *state;
}

// Null once the thread has begun to end. Its destructors may still push ranges and launch kernels.
std::vector<NvtxRange>* pushed() {
  thread_local bool ended = false;
  struct Stack {
    std::vector<NvtxRange> ranges;
    ~Stack() { ended = true; }
  };
  if (ended) return nullptr;
  thread_local Stack stack;
  return &stack.ranges;
}

std::string text_of(const char* text) { return text == nullptr ? "" : text; }

std::string text_of(const wchar_t* text) {
  return text == nullptr ? "" : boost::locale::conv::utf_to_utf<char>(text);
}

std::string text_behind(const void* handle) {
  return handle == nullptr ? "" : *static_cast<const std::string*>(handle);
}

std::string text_of(const nvtxEventAttributes_t* event) {
  if (event == nullptr) return {};
  if (event->messageType == NVTX_MESSAGE_TYPE_ASCII) return text_of(event->message.ascii);
  if (event->messageType == NVTX_MESSAGE_TYPE_UNICODE) return text_of(event->message.unicode);
  return event->messageType == NVTX_MESSAGE_TYPE_REGISTERED ? text_behind(event->message.registered) : "";
}

template <class Text>
const void* NVTX_API create_domain(Text name) {
  const std::scoped_lock lock(shared().mutex);
  return &*shared().texts.insert(text_of(name)).first;
}

template <class Text>
const void* NVTX_API register_string(nvtxDomainHandle_t /*domain*/, Text text) {
  return create_domain(text);
}

template <class Text>
int NVTX_API push_in(nvtxDomainHandle_t domain, Text text) {
  std::vector<NvtxRange>* ranges = pushed();
  if (ranges == nullptr) return NVTX_NO_PUSH_POP_TRACKING;
  ranges->push_back({text_behind(domain), text_of(text)});
  return static_cast<int>(ranges->size()) - 1;
}

int NVTX_API pop_in(nvtxDomainHandle_t domain) {
  std::vector<NvtxRange>* ranges = pushed();
  if (ranges == nullptr) return NVTX_NO_PUSH_POP_TRACKING;
  const std::string name = text_behind(domain);
  const auto top = std::find_if(ranges->rbegin(), ranges->rend(),
                                [&](const NvtxRange& range) { return range.domain == name; });
  if (top == ranges->rend()) return -1;
  ranges->erase(std::next(top).base());
  return static_cast<int>(ranges->size());
}

template <class Text>
nvtxRangeId_t NVTX_API start_in(nvtxDomainHandle_t domain, Text text) {
  const std::scoped_lock lock(shared().mutex);
  shared().started[++shared().last_id] = {text_behind(domain), text_of(text)};
  return shared().last_id;
}

void NVTX_API end_in(nvtxDomainHandle_t /*domain*/, nvtxRangeId_t id) {
  const std::scoped_lock lock(shared().mutex);
  shared().started.erase(id);
}

template <class Text>
int NVTX_API push(Text text) {
  return push_in(nullptr, text);
}

template <class Text>
nvtxRangeId_t NVTX_API start(Text text) {
  return start_in(nullptr, text);
}

int NVTX_API pop() { return pop_in(nullptr); }
void NVTX_API end(nvtxRangeId_t id) { end_in(nullptr, id); }

// One of NVTX's tables of functions. NVTX makes those that are left unset do nothing.
class FunctionTable {
 public:
  FunctionTable(const NvtxExportTableCallbacks& callbacks, NvtxCallbackModule module) {
    if (callbacks.GetModuleFunctionTable(module, &table_, &size_) == 0) size_ = 0;
  }

  template <class Function>
  void set(unsigned index, Function* function) {
    if (index < size_ && table_[index] != nullptr)
      *table_[index] = reinterpret_cast<NvtxFunctionPointer>(function);
  }

 private:
  NvtxFunctionTable table_ = nullptr;
  unsigned size_ = 0;
};

void fill_tables(const NvtxExportTableCallbacks& callbacks) {
  using Event = const nvtxEventAttributes_t*;
  FunctionTable plain(callbacks, NVTX_CB_MODULE_CORE);
  plain.set(NVTX_CBID_CORE_RangePushA, push<const char*>);
  plain.set(NVTX_CBID_CORE_RangePushW, push<const wchar_t*>);
  plain.set(NVTX_CBID_CORE_RangePushEx, push<Event>);
  plain.set(NVTX_CBID_CORE_RangePop, pop);
  plain.set(NVTX_CBID_CORE_RangeStartA, start<const char*>);
  plain.set(NVTX_CBID_CORE_RangeStartW, start<const wchar_t*>);
  plain.set(NVTX_CBID_CORE_RangeStartEx, start<Event>);
  plain.set(NVTX_CBID_CORE_RangeEnd, end);

  FunctionTable with_domains(callbacks, NVTX_CB_MODULE_CORE2);
  with_domains.set(NVTX_CBID_CORE2_DomainCreateA, create_domain<const char*>);
  with_domains.set(NVTX_CBID_CORE2_DomainCreateW, create_domain<const wchar_t*>);
  with_domains.set(NVTX_CBID_CORE2_DomainRegisterStringA, register_string<const char*>);
  with_domains.set(NVTX_CBID_CORE2_DomainRegisterStringW, register_string<const wchar_t*>);
  with_domains.set(NVTX_CBID_CORE2_DomainRangePushEx, push_in<Event>);
  with_domains.set(NVTX_CBID_CORE2_DomainRangePop, pop_in);
  with_domains.set(NVTX_CBID_CORE2_DomainRangeStartEx, start_in<Event>);
  with_domains.set(NVTX_CBID_CORE2_DomainRangeEnd, end_in);
}

}  // namespace

OpenRanges open_nvtx_ranges() {
  OpenRanges open;
  if (const auto* ranges = pushed()) open.pushed = *ranges;
  const std::scoped_lock lock(shared().mutex);
  for (const auto& [id, range] : shared().started) open.started.push_back(range);
  return open;
}

}  // namespace metric_bisect::gpu

// NOLINTNEXTLINE(readability-identifier-naming): NVTX looks for this name.
extern "C" __attribute__((visibility("default"))) int InitializeInjectionNvtx2(
    NvtxGetExportTableFunc_t get_table) {
  const auto* callbacks = static_cast<const NvtxExportTableCallbacks*>(get_table(NVTX_ETID_CALLBACKS));
  if (callbacks == nullptr) return 0;
  metric_bisect::gpu::fill_tables(*callbacks);
  return 1;
}
