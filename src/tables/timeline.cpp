#include "tables/timeline.h"

#include <fmt/compile.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <unordered_map>
#include <utility>
#include <vector>

#include "model/secrets.h"

namespace metric_bisect {
namespace {

std::string as_json(const nlohmann::json& value) {
  return value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

struct Span {
  std::uint64_t start = UINT64_MAX;
  std::uint64_t end = 0;

  void widen(Span other) { *this = {std::min(start, other.start), std::max(end, other.end)}; }
  bool touches(Span other) const { return other.start <= end && other.end >= start; }
};

// Two things may want one number, as stream 7 and thread 7 do in a container.
class Numbers {
 public:
  std::uint32_t take(std::uint32_t wanted) {
    while (!taken_.insert(wanted).second) wanted = next_spare_++;
    return wanted;
  }

 private:
  std::set<std::uint32_t> taken_;
  std::uint32_t next_spare_ = 1U << 22;  // above any id that Linux gives
};

// A bit for each of CUPTI's numbers for calls.
class CallSet {
 public:
  void add(std::uint32_t call) {
    if (call >= bits_.size()) bits_.resize(std::size_t{call} + 1);
    bits_[call] = true;
  }
  bool has(std::uint32_t call) const { return call < bits_.size() && bits_[call]; }
  std::size_t end() const { return bits_.size(); }

 private:
  std::vector<bool> bits_;
};

// Writes the events, one on each line.
class EventWriter {
 public:
  EventWriter(const ByteSink& sink, std::uint64_t base_time) : sink_(sink), base_time_(base_time) {}

  void name(const char* what, std::uint32_t process, std::uint32_t track, const std::string& name,
            std::size_t place) {
    begin();
    add(FMT_COMPILE(R"("ph":"M","name":"{}_name","pid":{},"tid":{},"args":{{"name":{}}}}})"), what, process,
        track, as_json(name));
    begin();
    add(FMT_COMPILE(R"("ph":"M","name":"{}_sort_index","pid":{},"tid":{},"args":{{"sort_index":{}}}}})"),
        what, process, track, place);
  }

  // `label` has the category and the name, and `place` the process and the track. The caller adds the
  // arguments.
  void begin_slice(std::string_view label, std::string_view place, Span span) {
    begin();
    add(FMT_COMPILE(R"("ph":"X",{},{},"ts":)"), label, place);
    add_microseconds(span.start - base_time_);
    add(FMT_COMPILE(R"(,"dur":)"));
    add_microseconds(span.end - span.start);
  }

  void add_arrow_end(bool is_at_call, std::uint64_t id, std::string_view place, std::uint64_t time) {
    begin();
    add(FMT_COMPILE(R"({},"id":{},"cat":"ac2g","name":"ac2g",{},"ts":)"),
        std::string_view(is_at_call ? R"("ph":"s")" : R"("ph":"f","bp":"e")"), id, place);
    add_microseconds(time - base_time_);
    text_.push_back('}');
  }

  template <class Format, class... Values>
  void add(const Format& format, const Values&... values) {
    fmt::format_to(fmt::appender(text_), format, values...);
  }

  void flush() {
    sink_({text_.data(), text_.size()});
    text_.clear();
  }

 private:
  void begin() {
    constexpr std::size_t kBytesInAPiece = 1U << 18;
    if (text_.size() > kBytesInAPiece) flush();
    text_.append(std::string_view(std::exchange(is_first_, false) ? "\n{" : ",\n{"));
  }

  void add_microseconds(std::uint64_t nanoseconds) {
    add(FMT_COMPILE("{}.{:03}"), nanoseconds / 1000, nanoseconds % 1000);
  }

  const ByteSink& sink_;
  std::uint64_t base_time_;
  fmt::memory_buffer text_;
  bool is_first_ = true;
};

// The category, the name, and the arguments that all its events have.
std::pair<std::string, std::string> describe_work(const TracedWork& work) {
  constexpr std::array kEventCategories{"kernel", "gpu_memcpy", "gpu_memset"};
  static const std::map<std::string, std::string> kinetos_names{{"[copy host to device]", "Memcpy HtoD"},
                                                                {"[copy device to host]", "Memcpy DtoH"},
                                                                {"[copy within device]", "Memcpy DtoD"},
                                                                {"[copy between devices]", "Memcpy PtoP"},
                                                                {"[copy]", "Memcpy"},
                                                                {"[memset]", "Memset"}};
  const auto renamed = kinetos_names.find(work.name);
  std::string arguments = fmt::format(R"("device":{})", work.device);
  if (work.kind == WorkKind::kernel) {
    const Shape& shape = work.shape;
    arguments += fmt::format(
        R"(,"grid":[{},{},{}],"block":[{},{},{}],"registers per thread":{},"shared memory":{})", shape[0],
        shape[1], shape[2], shape[3], shape[4], shape[5], work.registers, work.shared_memory);
  }
  return {fmt::format(R"("cat":"{}","name":{})", kEventCategories.at(static_cast<std::size_t>(work.kind)),
                      as_json(renamed == kinetos_names.end() ? work.name : renamed->second)),
          arguments};
}

// One of the program's processes, with its threads and its streams.
class ProcessTimeline {
 public:
  ProcessTimeline(const Trace& trace, const TracedProcess& process) : trace_(trace), process_(process) {
    bool leaves_work_out = false;
    trace.for_each_record(process, [&](const TraceRecord& record, bool is_chosen) {
      if (!record.has_ended()) return;
      whole_.widen({record.start, record.end});
      calls_with_work_.add(record.call);
      leaves_work_out = leaves_work_out || !is_chosen;
      if (!is_chosen) return;
      shown_.widen({record.start, record.end});
      chosen_calls_.add(record.call);
    });
    for_each_host_record(process, [&](const HostRecord& record) {
      whole_.widen({record.start, record.end});
      if (record.kind != HostRecord::Kind::call) return;
      timed_calls_.add(record.number);
      if (chosen_calls_.has(record.number)) shown_.widen({record.start, record.end});
    });
    if (!leaves_work_out) shown_ = whole_;
  }

  std::uint64_t first_time() const { return whole_.start; }
  std::size_t calls() const { return std::max(timed_calls_.end(), calls_with_work_.end()); }

  // Each process numbers its calls from 1, and an arrow needs a number of its own. So `calls_before` is
  // added.
  void write(EventWriter& events, std::uint32_t id, std::uint64_t calls_before) {
    events_ = &events;
    id_ = id;
    calls_before_ = calls_before;
    write_host();
    write_gpu();
  }

 private:
  struct Lane {
    std::string place;
    std::uint64_t free_from = 0;
  };

  std::string new_track(std::uint32_t wanted_number, const std::string& name) {
    const std::uint32_t number = track_numbers_.take(wanted_number);
    events_->name("thread", id_, number, name, tracks_++);
    return fmt::format(R"("pid":{},"tid":{})", id_, number);
  }

  // Viewers hide an event that overlaps another on its track without lying inside it.
  template <class Name>
  const std::string& free_lane(std::vector<Lane>& lanes, Span span, std::uint32_t wanted_number, Name name) {
    auto lane = std::find_if(lanes.begin(), lanes.end(),
                             [&](const Lane& each) { return each.free_from <= span.start; });
    if (lane == lanes.end())
      lane = lanes.insert(
          lane, {new_track(wanted_number,
                           lanes.empty() ? name() : fmt::format("{}, lane {}", name(), lanes.size() + 1))});
    lane->free_from = span.end;
    return lane->place;
  }

  // A thread's calls lie inside its ranges. Ranges of two domains need not lie inside each other.
  const std::string& thread_track(std::uint32_t thread, const std::string& domain) {
    const auto [track, is_new] = thread_tracks_.try_emplace({thread, domain});
    if (is_new)
      track->second =
          new_track(thread, fmt::format("thread {}{}{}", thread, domain.empty() ? "" : ", ", domain));
    return track->second;
  }

  void write_call(const HostRecord& call) {
    const bool has_arrow = chosen_calls_.has(call.number);
    if (!has_arrow && (calls_with_work_.has(call.number) || !shown_.touches({call.start, call.end}))) return;
    const auto [label, is_new] = call_labels_.try_emplace(call.name);
    if (is_new) {
      const std::string& name = process_.host_names[call.name].name;
      label->second = R"("cat":"cuda_driver","name":)" + as_json(name.substr(0, name.find('_')));
    }
    const std::string& place = thread_track(call.thread, "");
    events_->begin_slice(label->second, place, {call.start, std::max(call.start, call.end)});
    events_->add(FMT_COMPILE(R"(,"args":{{"correlation":{}}}}})"), calls_before_ + call.number);
    if (has_arrow) events_->add_arrow_end(true, calls_before_ + call.number, place, call.start);
  }

  void write_range(const HostRecord& opened, std::uint64_t end) {
    const Span span{opened.start, std::max(opened.start, end)};
    if (!shown_.touches(span)) return;
    const NvtxRange& range = process_.host_names[opened.name];
    const std::string& place =
        opened.kind == HostRecord::Kind::range_pushed
            ? thread_track(opened.thread, range.domain)
            : free_lane(started_ranges_, span, 1, [] { return std::string("NVTX start/end ranges"); });
    events_->begin_slice(R"("cat":"user_annotation","name":)" + as_json(range_names_.of(range.name)), place,
                         span);
    events_->add(FMT_COMPILE(R"(,"args":{{{}}}}})"),
                 range.domain.empty() ? "" : R"("domain":)" + as_json(range.domain));
  }

  void write_host() {
    std::map<std::uint32_t, HostRecord> open_ranges;
    for_each_host_record(process_, [&](const HostRecord& record) {
      if (record.kind == HostRecord::Kind::call) {
        write_call(record);
      } else if (record.kind != HostRecord::Kind::range_ended) {
        open_ranges[record.number] = record;
      } else if (const auto opened = open_ranges.extract(record.number)) {
        write_range(opened.mapped(), record.end);
      }
    });
    for (const auto& [number, opened] : open_ranges) write_range(opened, whole_.end);
  }

  void write_gpu() {
    std::vector<std::pair<std::string, std::string>> works;
    for (const TracedWork& work : process_.works) works.push_back(describe_work(work));
    std::map<std::pair<int, std::uint32_t>, std::vector<Lane>> streams;
    trace_.for_each_record(process_, [&](const TraceRecord& record, bool is_chosen) {
      if (!is_chosen || !record.has_ended()) return;
      const int device = process_.works[record.work].device;
      const Span span{record.start, record.end};
      const std::string& place = free_lane(streams[{device, record.stream}], span, record.stream, [&] {
        return fmt::format("GPU {} stream {}", device, record.stream);
      });
      const auto& [label, arguments] = works[record.work];
      events_->begin_slice(label, place, span);
      events_->add(FMT_COMPILE(R"(,"args":{{{},"stream":{},"correlation":{})"), arguments, record.stream,
                   calls_before_ + record.call);
      // HolisticTraceAnalysis reads a copy's speed under this name.
      if (record.bytes > 0)
        events_->add(FMT_COMPILE(R"json(,"bytes":{},"memory bandwidth (GB/s)":{:.3f})json"), record.bytes,
                     static_cast<double>(record.bytes) /
                         static_cast<double>(std::max<std::uint64_t>(span.end - span.start, 1)));
      events_->add(FMT_COMPILE("}}}}"));
      if (timed_calls_.has(record.call))
        events_->add_arrow_end(false, calls_before_ + record.call, place, span.start);
    });
  }

  const Trace& trace_;
  const TracedProcess& process_;
  Span whole_;
  Span shown_;  // the part that has the launches which the filters chose
  CallSet calls_with_work_;
  CallSet chosen_calls_;
  CallSet timed_calls_;

  EventWriter* events_ = nullptr;
  std::uint32_t id_ = 0;
  std::uint64_t calls_before_ = 0;
  Numbers track_numbers_;
  std::size_t tracks_ = 0;
  std::map<std::pair<std::uint32_t, std::string>, std::string> thread_tracks_;
  std::unordered_map<std::uint32_t, std::string> call_labels_;
  MaskedNames range_names_;
  std::vector<Lane> started_ranges_;
};

std::string title_of(const TracedProcess& process) {
  if (process.rank.get().empty()) return "process " + process.id;
  return fmt::format("rank {} on {}", process.rank.get(), process.host);
}

}  // namespace

void write_timeline(const Trace& trace, const Strings& problems, const ByteSink& sink) {
  std::vector<const TracedProcess*> processes;
  std::set<std::optional<std::int64_t>> ranks;
  for (const TracedProcess& process : trace.processes()) {
    processes.push_back(&process);
    ranks.insert(parse_integer(process.rank.get()));
  }
  std::stable_sort(processes.begin(), processes.end(), [](const TracedProcess* a, const TracedProcess* b) {
    return parse_integer(a->rank.get()) < parse_integer(b->rank.get());
  });
  std::vector<ProcessTimeline> timelines;
  std::uint64_t base_time = UINT64_MAX;
  for (const TracedProcess* process : processes)
    base_time = std::min(base_time, timelines.emplace_back(trace, *process).first_time());
  // Chrome takes a time of 0 for none, and would begin its view after the first events.
  base_time = base_time == UINT64_MAX ? 0 : base_time - std::min<std::uint64_t>(base_time, 1000);

  sink("{\n \"format\": \"metric-bisect/timeline\",\n \"schemaVersion\": 1,\n");
  if (!problems.empty())
    sink(fmt::format(" \"problems\": [\n  {}\n ],\n", as_json(Secrets().masked(join(problems, ". ")))));
  if (const auto rank = ranks.size() == 1 ? *ranks.begin() : std::nullopt)
    sink(fmt::format(" \"distributedInfo\": {{\"rank\": {}}},\n", *rank));
  sink(fmt::format(" \"displayTimeUnit\": \"ms\",\n \"baseTimeNanoseconds\": {},\n \"traceEvents\": [",
                   base_time));
  EventWriter events(sink, base_time);
  Numbers ids;
  std::uint64_t calls = 0;
  for (std::size_t place = 0; place < processes.size(); ++place) {
    const std::uint32_t id =
        ids.take(static_cast<std::uint32_t>(parse_integer(processes[place]->id).value_or(1)));
    events.name("process", id, 0, title_of(*processes[place]), place);
    timelines[place].write(events, id, calls);
    calls += timelines[place].calls();
  }
  events.flush();
  sink("\n]}\n");
}

}  // namespace metric_bisect
