// Reads a table that was saved as JSON.
#include <fmt/format.h>

#include <string>
#include <string_view>

#include "base/error.h"
#include "store/documents.h"
#include "store/json.h"
#include "tables/csv.h"

namespace metric_bisect {
namespace {

std::string cell_from(const Json& json) {
  if (json.is_array()) return join(json.get<Strings>(), " ");
  if (json.is_string()) return json.get<std::string>();
  return json.is_null() ? "" : json.dump();
}

}  // namespace

Strings table_json_to_csv(std::string_view text, const std::string& path, const ByteSink& sink) {
  const Json json = parse_json(text, "the table " + path);
  require_format(json, "table", "the file " + path);
  try {
    const Strings fields{"device",
                         "kernel",
                         "grid",
                         "block",
                         json.value("table", "") == "kernels" ? "launches" : "occurrence",
                         "launch",
                         "process",
                         "stream",
                         "nvtx_range",
                         "registers",
                         "shared_memory",
                         "flags",
                         "rank",
                         "ranks",
                         "unsampled"};
    Strings header = fields;
    header.emplace_back("incomplete");
    for (const Json& column : items_of(json, "columns"))
      append(header, {cell_from(column.at("name")), "unit:" + cell_from(column.at("name"))});
    sink(format_record(header));
    for (const Json& launch : items_of(json, "launches")) {
      Strings cells;
      for (const auto& field : fields) cells.push_back(cell_from(launch.value(field, Json())));
      cells.emplace_back(json.value("incomplete", false) ? "yes" : "");
      for (const Json& column : items_of(json, "columns"))
        append(cells, {cell_from(launch.at("values").value(cell_from(column.at("name")), Json())),
                       column.value("unit", "")});
      sink(format_record(cells));
    }
    return json.value("problems", Strings{});
  } catch (const Json::exception&) {
    throw UserError(
        fmt::format("the table {} is damaged. Use the file just as metric-bisect wrote it.", path));
  }
}

}  // namespace metric_bisect
