#include "tables/profiler_csv.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <map>

#include "tables/bound_by.h"

namespace metric_bisect {
namespace {

constexpr std::size_t kMostProblems = 20;
// Follows a stored value whose unit is not its column's, as where ncu scales each launch's by itself.
constexpr char kUnitMark = '\n';

// A spreadsheet may write 1000 as 1,000 or 1000.0. Other text stays as it is.
std::string as_whole_number(std::string_view text) {
  if (text.empty() || parse_integer(text)) return std::string(text);
  return to_base_units(text, "", decimal_mark_of(text) == ',' ? ',' : '.').value;
}

std::string shape_from(const std::string& text) {
  Strings sizes = split(text, "(), ;x");
  if (sizes.empty()) return {};
  sizes.resize(std::max<std::size_t>(sizes.size(), 3), "1");
  return "(" + join(sizes, ", ") + ")";
}

// ncu prints `THREAD "DOMAIN:NAME:none:none:none:none:none:none"` for each range.
void add_range_names(std::string_view cell, Strings& names) {
  static const RE2 range(R"re("([^":]*):(.*?)(?::[^":]*){6}")re", RE2::Latin1);
  re2::StringPiece rest(cell.data(), cell.size());
  for (std::string domain, name; RE2::FindAndConsume(&rest, range, &domain, &name);)
    names.push_back(domain == "<default domain>" ? name : domain + '@' + name);
}

// A spreadsheet may have sorted the rows by another column. IDs run through a whole report, or else through a
// process.
void sort_by_id(Table& table) {
  const auto id = [](const Row& row) { return parse_integer(row.launch).value_or(-1); };
  const auto place = [&](const Row& row) {
    return std::pair(parse_integer(row.process).value_or(0), id(row));
  };
  const auto sort_if_distinct = [&](const auto& key) {
    std::vector<decltype(key(Row{}))> keys;
    for (const Row& row : table.rows) keys.push_back(key(row));
    const bool is_sorted = std::is_sorted(keys.begin(), keys.end());
    std::sort(keys.begin(), keys.end());
    if (std::adjacent_find(keys.begin(), keys.end()) != keys.end()) return false;
    if (!is_sorted)
      std::sort(table.rows.begin(), table.rows.end(),
                [&](const Row& a, const Row& b) { return key(a) < key(b); });
    return true;
  };
  if (!sort_if_distinct(id)) sort_if_distinct(place);
}

bool processes_overlap(const Table& table) {
  const auto number = [](const Row& row) { return parse_integer(row.process).value_or(0); };
  return !std::is_sorted(table.rows.begin(), table.rows.end(),
                         [&](const Row& a, const Row& b) { return number(a) < number(b); });
}

void convert_values(Table& table, char decimal_mark) {
  std::vector<UnitConverter> converters;
  for (Column& column : table.columns) {
    // That column is named for its unit.
    const bool keeps_unit = column.name == kBandwidthColumn;
    converters.emplace_back(keeps_unit ? "" : column.unit, decimal_mark);
    if (!keeps_unit) column.unit = converters.back().base_unit();
  }
  std::map<std::string, UnitConverter, std::less<>> others;
  Cells converted;
  std::string value;
  for (Row& row : table.rows) {
    converted.clear();
    for (std::size_t column = 0; column < row.values.size(); ++column) {
      const std::string_view stored = row.values[column];
      const std::size_t mark = stored.find(kUnitMark);
      const UnitConverter* converter = &converters[column];
      if (mark != std::string_view::npos) {
        const std::string unit(stored.substr(mark + 1));
        converter = &others.try_emplace(unit, unit, decimal_mark).first->second;
      }
      std::string& unit = table.columns[column].unit;
      converter->convert(stored.substr(0, mark), value, unit.empty() ? &unit : nullptr);
      converted.push_back(value);
    }
    row.values = Cells(converted);
  }
}

}  // namespace

void ProfilerCsvReader::feed(std::string_view text) {
  while (!text.empty()) {
    if (std::exchange(after_return_, false) && text.front() == '\n') text.remove_prefix(1);
    const std::size_t newline = text.find('\n');
    const std::size_t end = std::min(newline, text.substr(0, newline).find('\r'));
    if (end == std::string_view::npos) break;
    if (line_.empty()) {
      take_line(text.substr(0, end));
    } else {
      line_ += text.substr(0, end);
      end_line();
    }
    after_return_ = text[end] == '\r';
    text.remove_prefix(end + 1);
  }
  line_ += text;
  check_line_length(line_.size());
}

void ProfilerCsvReader::end_line() {
  if (!line_.empty()) take_line(std::exchange(line_, {}));
}

void ProfilerCsvReader::take_line(std::string_view line) {
  ++line_number_;
  const bool is_message = line.starts_with("==") || line.starts_with("\"==");
  static const RE2 nvprof_message(R"(^"?==(\d+)==)", RE2::Latin1);
  if (is_message) RE2::PartialMatch({line.data(), line.size()}, nvprof_message, &process_);
  const Record* record = layout_ && !is_message ? &splitter_.split(line, layout_->separator()) : nullptr;
  // Looking for a header is slow, and a line that has a launch's or a device's number is none.
  const bool is_numbered = record != nullptr && parse_integer(layout_->cell(
                                                    *record, layout_->is_ours() ? Field::device : Field::id));
  auto header = is_message || is_numbered ? std::nullopt : CsvLayout::from_header(line);
  // The program may print a table of its own, before or after the profiler's.
  if (header && layout_ && header->is_doubtful() && !layout_->is_doubtful()) {
    header.reset();
    in_side_table_ = true;
  }
  if (header) {
    if (layout_ && layout_->is_doubtful() && !header->is_doubtful()) {
      reading_ = {};
      votes_ = {};
      column_by_name_.clear();
    }
    layout_ = std::move(header);
    units_ = layout_->units();
    kept_cells_.reset();
    // nvprof's summary goes on with its metrics after its events. Any other header starts another run.
    if (layout_->has(Field::id)) row_by_launch_.clear();
    return;
  }
  if ((record == nullptr || !take_record(*record)) && options_.on_other_line) options_.on_other_line(line);
}

// False if it is no part of the table.
bool ProfilerCsvReader::take_record(const Record& record) {
  const CsvLayout& layout = layout_.value();
  const bool has_id =
      !layout.has(Field::id) || parse_integer(as_whole_number(layout.cell(record, Field::id)));
  const bool has_kernel = !layout.cell(record, Field::kernel).empty();
  const bool is_whole = record.size() >= layout.cells_needed() && !splitter_.ended_in_quotes();
  if (has_id && has_kernel && is_whole) {
    in_side_table_ = false;
    if (layout.has_row_per_metric()) {
      add_metric_row(record);
    } else {
      add_values(record);
    }
    return true;
  }
  // Some of ncu's sections hold a small table of their own, with a header.
  if (record.size() > 1 && record.front().ends_with(" ID")) in_side_table_ = true;
  // A line of the program's that has no separator is no row either.
  if (has_id && has_kernel && !in_side_table_ && record.size() > 1) {
    complain(fmt::format("{}:{}: this row is cut short, and was not read", options_.run, line_number_));
    return true;
  }
  const bool has_text =
      std::any_of(record.begin(), record.end(), [](std::string_view cell) { return !cell.empty(); });
  const bool gives_units = !has_kernel && units_.empty() && is_whole && has_text &&
                           (record.front().empty() || layout.has(Field::start));
  if (gives_units) units_.assign(record.begin(), record.end());
  return gives_units;
}

void ProfilerCsvReader::complain(const std::string& problem) {
  if (reading_.problems.size() < kMostProblems) {
    reading_.problems.push_back(problem);
  } else {
    ++untold_problems_;
  }
}

Row ProfilerCsvReader::describe_launch(const Record& record) const {
  const CsvLayout& layout = layout_.value();
  const auto cell = [&](Field field) { return layout.cell(record, field); };
  const auto shape = [&](Field whole, Field x, Field y, Field z) {
    return shape_from(fmt::format("{} {} {} {}", cell(whole), cell(x), cell(y), cell(z)));
  };
  std::string kernel(cell(Field::kernel));
  static const RE2 correlation(R"( \[\d+\]$)", RE2::Latin1);
  if (kernel.ends_with(']')) RE2::Replace(&kernel, correlation, "");
  Strings ranges;
  add_range_names(cell(Field::started_ranges), ranges);
  add_range_names(cell(Field::pushed_ranges), ranges);
  static const RE2 summary_range(R"re("(.*?)(?::[^":]*){6}")re", RE2::Latin1);
  re2::StringPiece rest(cell(Field::summary_range).data(), cell(Field::summary_range).size());
  for (std::string name; !rest.empty() && RE2::FindAndConsume(&rest, summary_range, &name);)
    ranges.push_back(name);

  Row row{.device = as_whole_number(cell(Field::device)),
          .kernel = SharedText(kernel),
          .grid = shape(Field::grid, Field::grid_x, Field::grid_y, Field::grid_z),
          .block = shape(Field::block, Field::block_x, Field::block_y, Field::block_z),
          .launch = as_whole_number(cell(layout.has(Field::id) ? Field::id : Field::correlation)),
          .process = layout.has(Field::process) ? as_whole_number(cell(Field::process)) : process_,
          .rank = rank_,
          .stream = as_whole_number(cell(Field::stream)),
          .nvtx_range = SharedText(join(ranges, "/")),
          .registers = SharedText(as_whole_number(cell(Field::registers))),
          .launches = static_cast<std::uint64_t>(std::max<std::int64_t>(
              parse_integer(as_whole_number(cell(Field::invocations))).value_or(1), 1))};

  // Only in plain bytes: a scaled figure is rounded, and may be scaled otherwise in another run.
  const auto bytes_in = [&](Field field) -> std::optional<std::int64_t> {
    const std::size_t place = layout.place_of(field).value_or(units_.size());
    if (place >= units_.size() || (units_[place] != "byte/block" && units_[place] != "B"))
      return std::nullopt;
    std::string digits(cell(field));
    std::erase_if(digits, [](char character) { return character == ',' || character == '.'; });
    return parse_integer(digits);
  };
  const auto fixed = bytes_in(Field::static_shared_memory);
  const auto dynamic = bytes_in(Field::dynamic_shared_memory);
  if (fixed && dynamic) row.shared_memory = std::to_string(*fixed + *dynamic);
  return row;
}

std::optional<std::size_t> ProfilerCsvReader::column_for(const std::string& name, std::string_view unit) {
  const auto [entry, is_new] = column_by_name_.try_emplace(name);
  if (is_new && (!options_.wants_column || options_.wants_column(name))) {
    entry->second = reading_.table.columns.size();
    reading_.table.columns.push_back({.name = name, .unit = std::string(unit), .run = options_.run});
  }
  return entry->second;
}

void ProfilerCsvReader::put_value(Cells& cells, std::size_t column, std::string_view unit,
                                  std::string_view value) {
  // Nsight Compute's window adds the number of a value's instances, as in "27770 {929}".
  if (value.ends_with('}')) value = trim(value.substr(0, value.rfind('{')));
  if (value.empty()) return;
  const Column& known = reading_.table.columns[column];
  // A mean of counts may have a fraction.
  const bool may_be_mean = layout_.value().is_ours() || layout_.value().has(Field::average);
  votes_.add(value, known.name, may_be_mean ? "" : unit, line_number_);
  if (unit == known.unit) return cells.set(column, value);
  cells.set(column, fmt::format("{}{}{}", value, kUnitMark, unit));
}

void ProfilerCsvReader::add_values(const Record& record) {
  const CsvLayout& layout = layout_.value();
  if (layout.is_ours() && !kept_cells_) {
    units_.assign(record.size(), "");
    for (const std::size_t cell : layout.value_cells()) {
      if (const auto unit = layout.unit_cell_of(cell)) units_[cell] = record[*unit];
    }
  }
  const auto unit_of_cell = [&](std::size_t cell) {
    return cell < units_.size() ? std::string_view(units_[cell]) : "";
  };
  if (!kept_cells_) {
    kept_cells_.emplace();
    for (const std::size_t cell : layout.value_cells()) {
      if (const auto column = column_for(layout.headings()[cell], unit_of_cell(cell)))
        kept_cells_->emplace_back(cell, *column);
    }
  }
  draft_.clear();
  for (const auto& [cell, column] : *kept_cells_) put_value(draft_, column, unit_of_cell(cell), record[cell]);
  reading_.table.rows.push_back(describe_launch(record));
  reading_.table.rows.back().values = Cells(draft_);
  if (layout.is_ours()) take_own_fields(record, reading_.table.rows.back());
  check_table_size(reading_.table.rows.size(), reading_.table.columns.size());
}

void ProfilerCsvReader::take_own_fields(const Record& record, Row& row) {
  const CsvLayout& layout = layout_.value();
  // An apostrophe keeps a spreadsheet from running text as a formula.
  const auto text = [&](Field field) {
    return std::string(
        layout.cell(record, field).substr(layout.cell(record, field).starts_with('\'') ? 1 : 0));
  };
  row.kernel = text(Field::kernel);
  row.nvtx_range = text(Field::range_path);
  row.shared_memory = as_whole_number(text(Field::shared_memory));
  row.rank = text(text(Field::ranks).empty() ? Field::rank : Field::ranks);
  // A flag that is not known is an older release's warning that the row may mix two launches.
  for (const auto& name : split(text(Field::flags), " "))
    row.flags.add(kRowFlagNames.parse(name).value_or(RowFlag::runs_differ));
  row.unsampled = static_cast<std::uint64_t>(
      std::max<std::int64_t>(parse_integer(as_whole_number(text(Field::unsampled))).value_or(0), 0));
  row.has_exact_duration = !text(Field::total_duration).empty();
  reading_.is_table_of_kernels = layout.has(Field::invocations);
  const std::string gap =
      fmt::format("{} says that it is incomplete, so totals may be too small", options_.run);
  if (!text(Field::incomplete).empty() && !contains(reading_.problems, gap)) complain(gap);
  if (layout.has(Field::incomplete)) return;
  // Without that column, a row that a run lacks is the only sign that the run may have failed.
  const std::string lack = fmt::format("{} has rows that some of its runs lacked", options_.run);
  if (!text(Field::missing_from).empty() && !contains(reading_.problems, lack)) complain(lack);
}

// Only in plain bytes: a scaled figure is rounded, and may be scaled otherwise in another run.
void ProfilerCsvReader::take_launch_statistic(std::size_t row, const Record& record) {
  const auto cell = [&](Field field) { return layout_.value().cell(record, field); };
  const std::string_view name = cell(Field::metric_name);
  if (name == "Registers Per Thread")
    reading_.table.rows[row].registers = as_whole_number(cell(Field::metric_value));
  if ((name != "Static Shared Memory Per Block" && name != "Dynamic Shared Memory Per Block") ||
      cell(Field::metric_unit) != "byte/block")
    return;
  std::string digits(cell(Field::metric_value));
  std::erase_if(digits, [](char character) { return character == ',' || character == '.'; });
  const std::optional<std::int64_t> bytes = parse_integer(digits);
  const auto [earlier_row, earlier] = std::exchange(half_of_shared_memory_, {row, bytes});
  if (earlier_row == row && earlier && bytes)
    reading_.table.rows[row].shared_memory = std::to_string(*earlier + *bytes);
}

void ProfilerCsvReader::add_metric_row(const Record& record) {
  const CsvLayout& layout = layout_.value();
  const auto cell = [&](Field field) { return layout.cell(record, field); };
  std::vector<Row>& rows = reading_.table.rows;
  // A summary has no number for a launch, and there all of these tell its rows apart.
  std::string launch;
  for (const Field field : {Field::id, Field::process, Field::device})
    launch.append(cell(field)).append(1, '\n');
  if (!layout.has(Field::id)) {
    for (const Field field :
         {Field::grid, Field::block, Field::pushed_ranges, Field::started_ranges, Field::summary_range})
      launch.append(cell(field)).append(1, '\n');
    // A metric that comes again begins another row, since it may not replace the first.
    const std::string metric =
        fmt::format("{}{}\n{}\n{}\n{}\n{}\n{}", launch, cell(Field::kernel), cell(Field::section),
                    cell(Field::item_label), cell(Field::metric_name), cell(Field::metric_unit), process_);
    launch += fmt::format("{}\n{}\n", process_, cell(Field::metric_name).empty() ? 0 : times_seen_[metric]++);
  }
  launch += std::to_string(std::hash<std::string_view>{}(cell(Field::kernel)));
  const auto [entry, is_new] = row_by_launch_.try_emplace(std::move(launch), rows.size());
  if (is_new && !rows.empty()) rows.back().values.shrink_to_fit();
  if (is_new) rows.push_back(describe_launch(record));
  check_table_size(rows.size(), reading_.table.columns.size());

  Cells& values = rows[entry->second].values;
  std::string name(cell(Field::metric_name));
  if (name.empty()) return;
  take_launch_statistic(entry->second, record);
  // Labels such as "Memory Throughput" mean different things in different sections and charts.
  if (!contains(name, "__")) {
    if (!cell(Field::item_label).empty()) name = fmt::format("{}: {}", cell(Field::item_label), name);
    const std::string_view section = cell(Field::section);
    if (!section.empty() && lower(section) != "command line profiler metrics")
      name = fmt::format("{}: {}", section, name);
  }
  const auto put = [&](const std::string& column_name, std::string_view unit, Field field) {
    if (cell(field).empty() && field != Field::metric_value) return;
    if (const auto column = column_for(column_name, unit)) put_value(values, *column, unit, cell(field));
  };
  const std::string_view unit = cell(Field::metric_unit);
  if (layout.has(Field::metric_value)) return put(name, unit, Field::metric_value);
  put(name, unit, Field::average);
  put(name + " (min)", unit, Field::minimum);
  put(name + " (max)", unit, Field::maximum);
  put(name + " (total)", unit, Field::total);
  put("invocations", "", Field::invocations);
}

std::optional<CsvReading> ProfilerCsvReader::finish() {
  end_line();
  if (!layout_) return std::nullopt;
  const std::optional<char> mark = votes_.mark();
  // We write a decimal point, and a spreadsheet that changes it changes the separator too.
  if (!layout_->is_ours() || layout_->separator() != ',') reading_.ambiguous_cell = votes_.ambiguous_cell();
  if (untold_problems_ > 0)
    reading_.problems.push_back(fmt::format("{}: and {} more", options_.run, with_commas(untold_problems_)));
  row_by_launch_ = {};
  convert_values(reading_.table, mark.value_or('.'));
  sort_by_id(reading_.table);
  // A table of ours may hold ncu's IDs, which start at 0, or nvprof's, whose rows have no grid.
  reading_.table.has_own_numbers =
      layout_->is_ours() && !reading_.is_table_of_kernels &&
      std::all_of(reading_.table.rows.begin(), reading_.table.rows.end(), [](const Row& row) {
        return row.is_transfer() || (parse_integer(row.launch) > 0 && !row.grid.empty());
      });
  reading_.table.processes_overlap = processes_overlap(reading_.table);
  return std::move(reading_);
}

std::optional<CsvReading> read_profiler_csv(std::string_view text, const std::string& run) {
  ProfilerCsvReader reader({.run = run});
  reader.feed(text);
  return reader.finish();
}

bool describes_the_device(const std::string& column) {
  static const RE2 names("device__attribute_.*|c2clink__.*|numa__.*|nvlink__.*|profiler__.*");
  return RE2::FullMatch(column, names);
}

}  // namespace metric_bisect
