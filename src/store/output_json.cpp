// The documents that are written and never read back.
#include <fmt/format.h>

#include "model/kernel_name.h"
#include "model/secrets.h"
#include "store/documents.h"
#include "store/json.h"
#include "tables/quantity.h"

namespace metric_bisect {
namespace {

Json value_to_json(std::string_view value) {
  if (value.empty()) return {};
  if (const auto integer = parse_integer(value)) return *integer;
  const auto number = to_number(value);
  return number ? Json(*number) : Json(value);
}

Json launch_to_json(const Merged& merged, TableKind kind, const Row& row, std::size_t occurrence,
                    MaskedNames& range_names) {
  // The names are distinct, so they need not be looked up as they are added.
  Json::object_t values;
  values.reserve(merged.table.columns.size());
  for (std::size_t column = 0; column < merged.table.columns.size(); ++column) {
    values.emplace_back(merged.table.columns[column].name, value_to_json(row.values[column]));
  }
  Json json{{"device", row.device},
            {"kernel", row.kernel.get()},
            {"grid", row.grid},
            {"block", row.block},
            {"occurrence", occurrence}};
  if (kind == TableKind::kernels)
    json.update({{"launches", row.launches}, {"short_name", short_name(row.kernel.get())}});
  for (const auto& [key, text] : {std::pair{"launch", &row.launch},
                                  {"process", &row.process},
                                  {"stream", &row.stream},
                                  {"registers", &row.registers.get()},
                                  {"shared_memory", &row.shared_memory.get()}}) {
    if (!text->empty()) json[key] = value_to_json(*text);
  }
  put(json, "nvtx_range", range_names.of(row.nvtx_range.get()));
  put(json, "flags", flag_names(row.flags));
  if (row.has_several_ranks()) {
    json["ranks"] = row.ranks();
  } else {
    put(json, "rank", row.rank.get());
  }
  if (row.unsampled > 0) json["unsampled"] = row.unsampled;
  json["values"] = std::move(values);
  return json;
}

using AddItem = std::function<void(const Json&)>;

// Writes `, "key": [...]` with an item on each line.
void write_array(std::string_view key, const ByteSink& sink,
                 const std::function<void(const AddItem&)>& add_items) {
  sink(fmt::format(",\n \"{}\": [", key));
  const char* before = "\n  ";
  add_items([&](const Json& item) {
    sink(std::exchange(before, ",\n  "));
    sink(trim(to_line(item)));
  });
  sink("\n ]");
}

}  // namespace

void write_json(const Merged& merged, TableKind kind, const ByteSink& sink) {
  Json head = new_document("table");
  head["table"] = kTableKindNames.of(kind);
  head["runs"] = merged.runs;
  head["problems"] = merged.problems;
  if (merged.is_incomplete) head["incomplete"] = true;
  const std::string opening = to_document(head);
  sink(std::string_view(opening).substr(0, opening.rfind("\n}")));

  const std::vector<Column>& columns = merged.table.columns;
  write_array("columns", sink, [&](const AddItem& add) {
    for (const Column& column : columns)
      add({{"name", column.name}, {"unit", column.unit}, {"run", column.run}});
  });
  std::vector<std::pair<std::size_t, Strings>> unmatched;
  write_array("launches", sink, [&](const AddItem& add) {
    std::size_t place = 0;
    MaskedNames range_names;
    merged.for_each_row([&](const Row& row, std::size_t occurrence, const Strings& missing_from) {
      add(launch_to_json(merged, kind, row, occurrence, range_names));
      if (!missing_from.empty()) unmatched.emplace_back(place, missing_from);
      ++place;
    });
  });
  write_array("unmatched", sink, [&](const AddItem& add) {
    for (const auto& [place, runs] : unmatched) add({{"launch", place}, {"missing_from", runs}});
  });
  write_array("clashes", sink, [&](const AddItem& add) {
    for (const Clash& clash : merged.clashes)
      add({{"launch", clash.row},
           {"metric", columns[clash.first_column].name},
           {"kept_in", columns[clash.other_column].name}});
  });
  sink("\n}\n");
}

std::string list_to_json(std::string_view what, const Strings& names,
                         const std::vector<MetricDetails>& details) {
  Json json = new_document("list");
  json[std::string(what)] = names;
  for (const MetricDetails& metric : details) {
    json["details"].push_back({{"name", metric.name},
                               {"unit", metric.unit},
                               {"passes", metric.replay_passes ? Json(*metric.replay_passes) : Json()},
                               {"description", metric.description}});
  }
  return to_document(json);
}

std::string port_to_json(const PortedList& list) {
  Json json = new_document("port");
  put(json, "from", list.old_chip);
  json["to"] = list.new_chip;
  json["metrics"] = Json::array();
  for (const PortedMetric& metric : list.metrics) {
    Json item{{"name", metric.name}, {"fate", kFateNames.of(metric.fate)}, {"new_names", metric.new_names}};
    put(item, "successor", metric.successor);
    json["metrics"].push_back(std::move(item));
  }
  return to_document(json);
}

}  // namespace metric_bisect
