#include "tables/csv_layout.h"

#include <re2/re2.h>

#include <algorithm>
#include <map>

#include "tables/csv.h"

namespace metric_bisect {
namespace {

// A field takes the first of its headings that the table has.
const std::vector<std::pair<Field, Strings>>& headings_of_fields() {
  static const std::vector<std::pair<Field, Strings>> all{
      {Field::id, {"id"}},
      {Field::correlation, {"correlation_id"}},
      {Field::process, {"process id"}},
      {Field::device, {"device", "device id"}},
      {Field::kernel, {"kernel name", "function name", "kernel", "name"}},
      {Field::stream, {"stream"}},
      {Field::grid, {"grid size"}},
      {Field::grid_x, {"grid x"}},
      {Field::grid_y, {"grid y"}},
      {Field::grid_z, {"grid z"}},
      {Field::block, {"block size"}},
      {Field::block_x, {"block x"}},
      {Field::block_y, {"block y"}},
      {Field::block_z, {"block z"}},
      {Field::registers, {"launch__registers_per_thread", "registers per thread"}},
      {Field::static_shared_memory, {"launch__shared_mem_per_block_static", "static smem"}},
      {Field::dynamic_shared_memory, {"launch__shared_mem_per_block_dynamic", "dynamic smem"}},
      {Field::start, {"start"}},
      {Field::section, {"section name"}},
      {Field::item_label, {"body item label"}},
      {Field::metric_name, {"metric name", "event name"}},
      {Field::metric_unit, {"metric unit"}},
      {Field::metric_value, {"metric value"}},
      {Field::average, {"avg", "average"}},
      {Field::minimum, {"min", "minimum"}},
      {Field::maximum, {"max", "maximum"}},
      {Field::total, {"total"}},
      {Field::invocations, {"invocations"}}};
  return all;
}

bool describes_the_launch(const std::string& heading) {
  static const RE2 headings(
      "|id|process (id|name)|host name|kernel( name| time)?|(function|demangled|mangled) "
      "name|name|context|stream|device( id| name)?|cc|"
      "(block|grid) (size|x|y|z)|correlation_id|start|.*(push/pop|start/stop)_range.*");
  return RE2::FullMatch(heading, headings);
}

}  // namespace

std::optional<CsvLayout> CsvLayout::from_header(std::string_view line) {
  static const RE2 mentions_kernel("(?i)kernel|grid x|function name", RE2::Latin1);
  if (!RE2::PartialMatch({line.data(), line.size()}, mentions_kernel)) return std::nullopt;
  for (const char separator : {',', ';', '\t', '|'}) {
    CsvLayout layout;
    layout.separator_ = separator;
    layout.headings_ = split_record(line, separator);
    const Strings as_written = layout.headings_;
    static const RE2 with_unit(R"((.*\S) \[([^\]]*)\](?: \(.*\))?)", RE2::Latin1);
    Strings units(layout.headings_.size());
    std::map<std::string, std::size_t> places;
    for (std::size_t i = 0; i < layout.headings_.size(); ++i) {
      std::string& heading = layout.headings_[i];
      if (std::string name; RE2::FullMatch(heading, with_unit, &name, &units[i])) heading = name;
      places.emplace(lower(heading), i);
    }
    if (!join(units, "").empty()) layout.units_ = units;
    const auto count = [&](const Strings& headings) {
      return std::count_if(headings.begin(), headings.end(),
                           [&](const auto& heading) { return places.contains(heading); });
    };
    if (count({"device", "kernel", "grid", "block"}) == 4 && count({"occurrence", "launches"}) == 1) {
      // A column of clashes has its run in brackets, where a profiler has a unit.
      layout.headings_ = as_written;
      return of_our_table(std::move(layout));
    }
    const auto others =
        count({"process id", "context", "stream", "invocations", "correlation_id", "metric name",
               "event name", "grid size", "block size", "grid x", "demangled name"});
    const bool ncu = count({"kernel name", "function name"}) > 0 && (places.contains("id") || others > 0);
    const bool nvprof = places.contains("device") && count({"kernel", "grid x"}) > 0 && others > 0;
    if (!ncu && !nvprof) continue;
    layout.is_doubtful_ = others == 0;
    const auto place = [&](Field field) -> auto& {
      return layout.places_.at(static_cast<std::size_t>(field));
    };
    for (const auto& [field, headings] : headings_of_fields()) {
      for (const auto& heading : headings) {
        if (!place(field) && places.contains(heading)) place(field) = places.at(heading);
      }
    }
    for (std::size_t i = 0; i < layout.headings_.size(); ++i) {
      const std::string heading = lower(layout.headings_[i]);
      if (contains(heading, "push/pop_range")) place(Field::pushed_ranges) = i;
      if (contains(heading, "start/stop_range")) place(Field::started_ranges) = i;
      if (heading.starts_with("range:pl_type")) place(Field::summary_range) = i;
      if (!describes_the_launch(heading)) layout.value_cells_.push_back(i);
    }
    return layout;
  }
  return std::nullopt;
}

CsvLayout CsvLayout::of_our_table(CsvLayout layout) {
  static const std::map<std::string, Field> fields{{"device", Field::device},
                                                   {"kernel", Field::kernel},
                                                   {"grid", Field::grid},
                                                   {"block", Field::block},
                                                   {"launches", Field::invocations},
                                                   {"missing_from", Field::missing_from},
                                                   {"launch", Field::correlation},
                                                   {"process", Field::process},
                                                   {"stream", Field::stream},
                                                   {"nvtx_range", Field::range_path},
                                                   {"registers", Field::registers},
                                                   {"shared_memory", Field::shared_memory},
                                                   {"flags", Field::flags},
                                                   {"rank", Field::rank},
                                                   {"ranks", Field::ranks},
                                                   {"unsampled", Field::unsampled},
                                                   {"incomplete", Field::incomplete},
                                                   {"total:duration", Field::total_duration}};
  static const RE2 derived("|occurrence|share|short_name|(unit|run|total|estimated_total):.*");
  layout.is_ours_ = true;
  layout.units_.clear();
  for (std::size_t i = 0; i < layout.headings_.size(); ++i) {
    const std::string heading = lower(layout.headings_[i]);
    if (fields.contains(heading)) {
      layout.places_.at(static_cast<std::size_t>(fields.at(heading))) = i;
    } else if (!RE2::FullMatch(heading, derived)) {
      layout.value_cells_.push_back(i);
    }
  }
  return layout;
}

std::optional<std::size_t> CsvLayout::unit_cell_of(std::size_t cell) const {
  const auto found = std::find(headings_.begin(), headings_.end(), "unit:" + headings_[cell]);
  return found == headings_.end() ? std::nullopt
                                  : std::optional(static_cast<std::size_t>(found - headings_.begin()));
}

std::string_view CsvLayout::cell(const Record& record, Field field) const {
  const std::optional<std::size_t> place = place_of(field);
  return place && *place < record.size() ? record[*place] : std::string_view{};
}

}  // namespace metric_bisect
