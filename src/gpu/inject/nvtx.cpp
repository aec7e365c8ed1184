#include "gpu/inject/nvtx.h"

#include <pthread.h>

#include <atomic>
#include <cstring>
#include <span>

#include "gpu/inject/guarded.h"
#include "gpu/inject/host_trace.h"
#include "gpu/inject/nvtx_payload.h"

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <algorithm>
#include <boost/locale/encoding_utf.hpp>
#include <map>
#include <mutex>
#include <set>

namespace metric_bisect::gpu {
namespace {

// Where a payload of one schema has the name of its range.
struct PayloadName {
  std::uint64_t offset = 0;
  std::uint64_t type = 0;
  bool is_embedded = false;
};

struct OpenRange {
  OpenRange(NvtxRange opened, HostRecord::Kind kind)
      : range(std::move(opened)), number(time_range(range, kind)) {}

  NvtxRange range;
  std::uint32_t number;  // in the timeline
};

struct NvtxState {
  // The handle of a domain or of a registered string is the address of its text in here.
  std::set<std::string> texts;
  std::map<std::uint64_t, std::vector<OpenRange>> pushed;  // by thread, and only where there are any
  std::map<nvtxRangeId_t, OpenRange> started;
  nvtxRangeId_t last_id = 0;
  std::map<std::pair<nvtxDomainHandle_t, std::uint64_t>, PayloadName> schemas;
  std::uint64_t last_schema = std::uint64_t{1} << 32;  // NVTX leaves the ids above this to the tool
};

std::uint64_t this_thread() {
  static std::atomic<std::uint64_t> threads{0};
  thread_local const std::uint64_t number = ++threads;
  return number;
}

// In the default domain. Libraries push ranges in domains of their own, on any thread that calls them.
bool& has_pushed_a_range() {
  thread_local bool has_pushed = false;
  return has_pushed;
}

// A forked child may go on to use CUDA, so it gets the state unlocked and whole.
Guarded<NvtxState>& shared() {
  static auto* const during_fork = new Guarded<NvtxState>::Access;
  static auto* const state = [] {
    const auto release = [] { const auto held = std::move(*during_fork); };
    ::pthread_atfork([] { *during_fork = shared().lock(); }, release, release);
    return new Guarded<NvtxState>;
  }();
  return *state;
}

std::atomic<std::uint64_t> range_changes{0};

Guarded<NvtxState>::Access change_ranges() {
  auto state = shared().lock();
  ++range_changes;
  return state;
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
  return &*shared().lock()->texts.insert(text_of(name)).first;
}

template <class Text>
const void* NVTX_API register_string(nvtxDomainHandle_t /*domain*/, Text text) {
  return create_domain(text);
}

template <class Text>
int NVTX_API push_in(nvtxDomainHandle_t domain, Text text) {
  const auto state = change_ranges();
  std::vector<OpenRange>& ranges = state->pushed[this_thread()];
  ranges.emplace_back(NvtxRange{text_behind(domain), text_of(text)}, HostRecord::Kind::range_pushed);
  if (ranges.back().range.domain.empty()) has_pushed_a_range() = true;
  return static_cast<int>(ranges.size()) - 1;
}

int NVTX_API pop_in(nvtxDomainHandle_t domain) {
  const std::string name = text_behind(domain);
  const auto state = change_ranges();
  std::vector<OpenRange>& ranges = state->pushed[this_thread()];
  const auto top = std::find_if(ranges.rbegin(), ranges.rend(),
                                [&](const OpenRange& open) { return open.range.domain == name; });
  const bool is_open = top != ranges.rend();
  if (is_open) {
    end_timed_range(top->number);
    ranges.erase(std::next(top).base());
  }
  const int level = is_open ? static_cast<int>(ranges.size()) : -1;
  if (ranges.empty()) state->pushed.erase(this_thread());
  return level;
}

template <class Text>
nvtxRangeId_t NVTX_API start_in(nvtxDomainHandle_t domain, Text text) {
  const auto state = change_ranges();
  state->started.try_emplace(++state->last_id, NvtxRange{text_behind(domain), text_of(text)},
                             HostRecord::Kind::range_started);
  return state->last_id;
}

void NVTX_API end_in(nvtxDomainHandle_t /*domain*/, nvtxRangeId_t id) {
  const auto state = change_ranges();
  if (const auto ended = state->started.extract(id)) end_timed_range(ended.mapped().number);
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

std::uint64_t NVTX_API register_schema(nvtxDomainHandle_t domain, const payload::Schema* schema) {
  if (schema == nullptr) return 0;
  const auto state = shared().lock();
  const std::uint64_t id = (schema->fields & payload::kHasId) != 0 ? schema->id : ++state->last_schema;
  const std::size_t count = (schema->fields & payload::kHasEntryCount) != 0 ? schema->entry_count : SIZE_MAX;
  for (std::size_t i = 0; schema->entries != nullptr && i < count && schema->entries[i].type != 0; ++i) {
    const payload::Entry& entry = schema->entries[i];
    // An offset of zero after the first entry is one that the tool is to work out, which this does not do.
    if ((entry.flags & payload::kIsMessage) != 0 && (i == 0 || entry.offset != 0))
      state->schemas[{domain, id}] = {entry.offset, entry.type,
                                      entry.length != 0 || (entry.flags & payload::kIsArray) != 0};
  }
  return id;
}

std::string name_in(nvtxDomainHandle_t domain, const payload::Data* payloads, std::size_t count) {
  const auto state = shared().lock();
  for (const payload::Data& data : std::span(payloads, payloads == nullptr ? 0 : count)) {
    const auto schema = state->schemas.find({domain, data.schema});
    if (schema == state->schemas.end() || data.bytes == nullptr) continue;
    const auto& [offset, type, is_embedded] = schema->second;
    const bool is_text = type == payload::kText || type == payload::kUtf8Text;
    if (offset >= data.size) continue;
    if (is_text && is_embedded)
      return {data.bytes + offset, ::strnlen(data.bytes + offset, data.size - offset)};
    const char* pointer = nullptr;
    if (data.size - offset >= sizeof pointer) std::memcpy(&pointer, data.bytes + offset, sizeof pointer);
    if (is_text) return text_of(pointer);
    if (type == payload::kRegisteredText) return text_behind(pointer);
  }
  return {};
}

int NVTX_API push_payload(nvtxDomainHandle_t domain, const payload::Data* data, std::size_t count) {
  return push_in(domain, name_in(domain, data, count).c_str());
}

int NVTX_API pop_payload(nvtxDomainHandle_t domain, const payload::Data* /*data*/, std::size_t /*count*/) {
  return pop_in(domain);
}

nvtxRangeId_t NVTX_API start_payload(nvtxDomainHandle_t domain, const payload::Data* data,
                                     std::size_t count) {
  return start_in(domain, name_in(domain, data, count).c_str());
}

void NVTX_API end_payload(nvtxDomainHandle_t domain, nvtxRangeId_t id, const payload::Data* /*data*/,
                          std::size_t /*count*/) {
  end_in(domain, id);
}

// NCCL pushes a range in the ordinary way, and pops it with a payload.
void fill_payload_slots(const payload::Segment& segment) {
  const auto set = [&](std::size_t slot, auto* function) {
    if (slot < segment.slot_count) segment.slots[slot] = reinterpret_cast<std::intptr_t>(function);
  };
  set(payload::kRegisterSchema, register_schema);
  set(payload::kPush, push_payload);
  set(payload::kPop, pop_payload);
  set(payload::kStart, start_payload);
  set(payload::kEnd, end_payload);
}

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

std::uint64_t nvtx_changes() { return range_changes; }

OpenRanges open_nvtx_ranges() {
  OpenRanges open;
  const auto state = shared().lock();
  for (const auto& [thread, ranges] : state->pushed) {
    std::vector<NvtxRange>& into = thread == this_thread() ? open.pushed : open.beside;
    for (const OpenRange& each : ranges) into.push_back(each.range);
  }
  // A helper thread, such as autograd's, works for the thread that has the ranges.
  open.helps = !has_pushed_a_range() && !open.beside.empty();
  if (open.helps) open.pushed.insert(open.pushed.begin(), open.beside.begin(), open.beside.end());
  for (const auto& [id, each] : state->started) open.started.push_back(each.range);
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

// NOLINTNEXTLINE(readability-identifier-naming): NVTX looks for this name.
extern "C" __attribute__((visibility("default"))) int InitializeInjectionNvtxExtension(
    const metric_bisect::gpu::payload::Module* module) {
  if (module->id != metric_bisect::gpu::payload::kModuleId || module->segment_count == 0) return 0;
  metric_bisect::gpu::fill_payload_slots(*module->segments);
  return 1;
}
