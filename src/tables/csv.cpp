#include "tables/csv.h"

#include "model/metric_list.h"
#include "tables/quantity.h"
#include "tables/table.h"

namespace metric_bisect {

Strings split_record(std::string_view line, char separator) {
  Strings cells(1);
  bool quoted = false;
  for (std::size_t i = 0; i < line.size(); ++i) {
    if (line[i] == '"' && quoted && line.substr(i + 1).starts_with('"')) {
      cells.back() += line[i++];
    } else if (line[i] == '"' && (quoted || trim(cells.back()).empty())) {
      quoted = !quoted;
    } else if (line[i] == separator && !quoted) {
      cells.emplace_back();
      check_table_size(1, cells.size());
    } else {
      cells.back() += line[i];
    }
  }
  for (auto& cell : cells) cell = std::string(trim(without_invisibles(cell)));
  return cells;
}

std::string format_record(const Strings& cells) {
  std::string record;
  for (const auto& cell : cells) {
    if (&cell != cells.data()) record += ',';
    const std::string_view start = trim(cell).substr(0, 1);
    const bool formula = start.find_first_of("=+-@") == 0 && !to_number(cell);
    const std::string text = (formula ? "'" : "") + replace_all(printable(cell), "\n", " ");
    record +=
        text.find_first_of(",\";") == std::string::npos ? text : '"' + replace_all(text, "\"", "\"\"") + '"';
  }
  return record + '\n';
}

}  // namespace metric_bisect
