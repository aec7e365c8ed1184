#include "tables/profiler_csv.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <map>
#include <unordered_map>

#include "tables/csv.h"
#include "tables/quantity.h"

namespace metric_bisect {
namespace {

constexpr std::size_t kMostProblems = 20;

// Where things are in one header line.
struct Layout {
  char separator = ',';
  Strings names;
  std::map<std::string, std::size_t> by_lower_name;
  std::vector<std::size_t> value_cells;  // of a table with a column for each metric
  Strings units;

  bool has(const std::string& name) const { return by_lower_name.contains(name); }
  bool has_row_per_metric() const { return has("metric name") || has("event name"); }
  // The cell under the first of these headings that the table has.
  std::string cell(const Strings& cells, std::initializer_list<const char*> headings) const {
    for (const char* heading : headings) {
      if (const auto found = by_lower_name.find(heading); found != by_lower_name.end())
        return cells[found->second];
    }
    return {};
  }
};

bool describes_the_launch(const std::string& heading) {
  static const RE2 headings(
      "|id|process (id|name)|host name|kernel( name| time)?|(function|demangled|mangled) "
      "name|name|context|stream|device( id)?|cc|"
      "(block|grid) (size|x|y|z)|correlation_id|start|.*(push/pop|start/stop)_range.*");
  return RE2::FullMatch(heading, headings);
}

std::optional<Layout> as_header(std::string_view line) {
  static const RE2 mentions_kernel("(?i)kernel|grid x|function name", RE2::Latin1);
  if (!RE2::PartialMatch({line.data(), line.size()}, mentions_kernel)) return std::nullopt;
  for (const char separator : {',', ';', '\t', '|'}) {
    Layout layout{.separator = separator, .names = split_record(line, separator)};
    for (std::size_t i = 0; i < layout.names.size(); ++i) {
      const std::string heading = lower(layout.names[i]);
      layout.by_lower_name.emplace(heading, i);
      if (!describes_the_launch(heading)) layout.value_cells.push_back(i);
    }
    const bool ncu = layout.has("kernel name") || (layout.has("id") && layout.has("function name"));
    const bool nvprof = layout.has("device") && (layout.has("kernel") || layout.has("grid x"));
    if (layout.names.size() > 1 && (ncu || nvprof)) return layout;
  }
  return std::nullopt;
}

// A spreadsheet may write 1000 as 1,000 or 1000.0. Other text stays as it is.
std::string as_whole_number(const std::string& text) {
  return to_base_units(text, "", decimal_mark_of(text) == ',' ? ',' : '.').value;
}

std::string shape_from(const std::string& text) {
  Strings sizes = split(text, "(), ;x");
  if (sizes.empty()) return {};
  sizes.resize(std::max<std::size_t>(sizes.size(), 3), "1");
  return "(" + join(sizes, ", ") + ")";
}

template <class Visit>
void for_each_line(std::string_view text, Visit visit) {
  std::size_t number = 0;
  for (std::size_t begin = 0; begin < text.size();) {
    const std::size_t end = std::min(text.find_first_of("\r\n", begin), text.size());
    visit(text.substr(begin, end - begin), ++number);
    begin = end + (text.substr(end).starts_with("\r\n") ? 2 : 1);
  }
}

class Reader {
 public:
  explicit Reader(std::string run) : run_(std::move(run)) {}

  void take(std::string_view line, std::size_t number) {
    if (line.starts_with("==") || line.starts_with("\"==")) return;
    if (auto header = as_header(line)) {
      layout_ = std::move(*header);
      // nvprof's summary goes on with its metrics after its events. Any other header starts another run.
      if (layout_.has("id")) row_by_launch_.clear();
      return;
    }
    if (layout_.names.empty()) return;
    Strings cells = split_record(line, layout_.separator);
    const std::size_t given = cells.size();
    cells.resize(std::max(given, layout_.names.size()));
    const bool has_id =
        !layout_.has("id") || parse_integer(as_whole_number(layout_.cell(cells, {"id"}))).has_value();
    const bool has_kernel = !layout_.cell(cells, {"kernel name", "function name", "kernel", "name"}).empty();
    // ncu ends a details row before the columns of its rules.
    const std::size_t needed =
        layout_.has("metric value") ? layout_.by_lower_name.at("metric value") + 1 : layout_.names.size();
    const bool cut = given < needed || std::count(line.begin(), line.end(), '"') % 2 != 0;
    if (has_id && has_kernel && !cut) {
      add_row(cells);
    } else if (has_id && has_kernel && reading_.problems.size() < kMostProblems) {
      reading_.problems.push_back(
          fmt::format("{}:{}: this row is cut short, and was not read", run_, number));
    } else if (!has_kernel && layout_.units.empty() && given >= needed &&
               (cells[0].empty() || layout_.has("start")) && !join(cells, "").empty()) {
      layout_.units = cells;
    }
  }

  std::optional<CsvReading> finish() {
    if (layout_.names.empty()) return std::nullopt;
    // Spreadsheets that write a decimal comma separate with semicolons, but so may others.
    const char mark = comma_votes_ > point_votes_ ? ',' : '.';
    for (const auto& cell : cells_) {
      const Quantity quantity = to_base_units(cell.value, units_[cell.unit], mark);
      Column& column = reading_.table.columns[cell.column];
      if (column.unit.empty()) column.unit = quantity.unit;
      Strings& values = reading_.table.rows[cell.row].values;
      values.resize(std::max(values.size(), cell.column + 1));
      if (!quantity.value.empty()) values[cell.column] = quantity.value;
    }
    return std::move(reading_);
  }

 private:
  // Kept as text until the whole file has shown its decimal mark.
  struct RawCell {
    std::size_t row;
    std::size_t column;
    std::size_t unit;
    std::string value;
  };

  std::size_t row_for(const Strings& cells) {
    static const RE2 correlation(R"( \[\d+\]$)", RE2::Latin1);
    const auto cell = [&](const char* heading) { return layout_.cell(cells, {heading}); };
    Row row{
        .device = as_whole_number(layout_.cell(cells, {"device", "device id"})),
        .kernel = layout_.cell(cells, {"kernel name", "function name", "kernel", "name"}),
        .grid = shape_from(join({cell("grid size"), cell("grid x"), cell("grid y"), cell("grid z")}, " ")),
        .block =
            shape_from(join({cell("block size"), cell("block x"), cell("block y"), cell("block z")}, " "))};
    RE2::Replace(&row.kernel, correlation, "");
    std::vector<Row>& rows = reading_.table.rows;
    if (layout_.has_row_per_metric()) {
      const auto [entry, added] = row_by_launch_.emplace(
          join({cell("id"), cell("process id"), row.device, row.kernel}, "\n"), rows.size());
      if (!added) return entry->second;
    }
    rows.push_back(std::move(row));
    return rows.size() - 1;
  }

  void add_value(std::size_t row, const std::string& name, const std::string& unit,
                 const std::string& value) {
    std::vector<Column>& columns = reading_.table.columns;
    const auto [column, new_column] = column_by_name_.emplace(name, columns.size());
    if (new_column) columns.push_back({.name = name, .run = run_});
    check_table_size(reading_.table.rows.size(), columns.size());
    const auto [known_unit, new_unit] = unit_by_name_.emplace(unit, units_.size());
    if (new_unit) units_.push_back(unit);
    const char mark = decimal_mark_of(value);
    point_votes_ += mark == '.' ? 1 : 0;
    comma_votes_ += mark == ',' ? 1 : 0;
    cells_.push_back({row, column->second, known_unit->second, value});
  }

  void add_row(const Strings& cells) {
    const std::size_t row = row_for(cells);
    if (!layout_.has_row_per_metric()) {
      for (const std::size_t i : layout_.value_cells)
        add_value(row, layout_.names[i], layout_.units.empty() ? "" : layout_.units[i], cells[i]);
      return;
    }
    std::string name = layout_.cell(cells, {"metric name", "event name"});
    if (name.empty()) return;
    // Labels such as "Memory Throughput" mean different things in different sections.
    const std::string section = layout_.cell(cells, {"section name"});
    if (!contains(name, "__") && !section.empty() && lower(section) != "command line profiler metrics")
      name = section + ": " + name;
    const std::string unit = layout_.cell(cells, {"metric unit"});
    add_value(row, name, unit, layout_.cell(cells, {"metric value", "avg", "average"}));
    if (layout_.has("metric value")) return;
    add_value(row, name + " (min)", unit, layout_.cell(cells, {"min", "minimum"}));
    add_value(row, name + " (max)", unit, layout_.cell(cells, {"max", "maximum"}));
    add_value(row, "invocations", "", layout_.cell(cells, {"invocations"}));
  }

  std::string run_;
  Layout layout_;
  CsvReading reading_;
  std::vector<RawCell> cells_;
  Strings units_;
  std::unordered_map<std::string, std::size_t> unit_by_name_;
  std::unordered_map<std::string, std::size_t> column_by_name_;
  std::unordered_map<std::string, std::size_t> row_by_launch_;
  std::size_t point_votes_ = 0;
  std::size_t comma_votes_ = 0;
};

}  // namespace

std::optional<CsvReading> read_profiler_csv(std::string_view text, const std::string& run) {
  Reader reader(run);
  for_each_line(text, [&](std::string_view line, std::size_t number) { reader.take(line, number); });
  return reader.finish();
}

bool describes_the_device(const std::string& column) {
  static const RE2 names("device__attribute_.*|c2clink__.*|numa__.*|nvlink__.*|profiler__.*");
  return RE2::FullMatch(column, names);
}

}  // namespace metric_bisect
