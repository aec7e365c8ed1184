#include "tables/csv.h"

#include <algorithm>

#include "model/metric_list.h"
#include "tables/quantity.h"
#include "tables/table.h"

namespace metric_bisect {
namespace {

bool is_visible_ascii(char byte) { return byte > ' ' && byte < '\x7f'; }

}  // namespace

std::vector<std::string_view>& RecordSplitter::split(std::string_view line, char separator) {
  cells_.clear();
  rewritten_.clear();
  ended_in_quotes_ = false;
  for (std::size_t begin = 0, end = 0; begin <= line.size(); begin = end + 1) {
    // The usual cell is ASCII, and either has no quote or is wholly inside one pair.
    const bool quoted = begin < line.size() && line[begin] == '"';
    const std::size_t first = quoted ? begin + 1 : begin;
    const char closing = quoted ? '"' : separator;
    std::size_t last = first;
    while (last < line.size() && line[last] != closing && line[last] != '"' && (line[last] & 0x80) == 0)
      ++last;
    const bool closed = last < line.size() ? line[last] == closing : !quoted;
    end = quoted ? last + 1 : last;
    if (closed && (end == line.size() || line[end] == separator)) {
      const std::string_view cell = line.substr(first, last - first);
      const bool is_trim = cell.empty() || (is_visible_ascii(cell.front()) && is_visible_ascii(cell.back()));
      cells_.push_back(is_trim ? cell : trim(cell));
    } else {
      end = begin + add_any_cell(line.substr(begin), separator);
    }
    if (cells_.size() % 4096 == 0) check_table_size(1, cells_.size());
  }
  return cells_;
}

// Returns the length that the cell had in the line.
std::size_t RecordSplitter::add_any_cell(std::string_view rest, char separator) {
  std::string cell;
  bool quoted = false;
  bool blank = true;
  std::size_t at = 0;
  for (; at < rest.size() && (quoted || rest[at] != separator); ++at) {
    if (rest[at] == '"' && quoted && rest.substr(at + 1).starts_with('"')) {
      cell += rest[at++];
    } else if (rest[at] == '"' && (quoted || blank)) {
      quoted = !quoted;
    } else {
      cell += rest[at];
    }
    blank = blank && (cell.empty() || cell.back() == ' ' || cell.back() == '\t');
  }
  ended_in_quotes_ = quoted;
  cells_.emplace_back(rewritten_.emplace_back(trim(without_invisibles(cell))));
  return at;
}

Strings split_record(std::string_view line, char separator) {
  RecordSplitter splitter;
  const auto& cells = splitter.split(line, separator);
  return {cells.begin(), cells.end()};
}

void append_cell(std::string_view cell, std::string& record) {
  const auto is_harmless = [](char byte) {
    return is_visible_ascii(byte) && byte != ',' && byte != '"' && byte != ';';
  };
  const std::string_view start = cell.empty() || is_visible_ascii(cell.front()) ? cell : trim(cell);
  const bool starts_as_formula =
      !start.empty() && (start[0] == '=' || start[0] == '+' || start[0] == '-' || start[0] == '@');
  if (!starts_as_formula && std::all_of(cell.begin(), cell.end(), is_harmless)) {
    record += cell;
    return;
  }
  const bool is_formula = starts_as_formula && !to_number(cell);
  const std::string text = (is_formula ? "'" : "") + replace_all(printable(cell), "\n", " ");
  record +=
      text.find_first_of(",\";") == std::string::npos ? text : '"' + replace_all(text, "\"", "\"\"") + '"';
}

std::string format_record(const Strings& cells) {
  std::string record;
  for (const auto& cell : cells) {
    if (&cell != cells.data()) record += ',';
    append_cell(cell, record);
  }
  return record + '\n';
}

}  // namespace metric_bisect
