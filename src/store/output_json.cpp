// The documents that are written and never read back.
#include "store/documents.h"
#include "store/json.h"
#include "tables/quantity.h"

namespace metric_bisect {
namespace {

Json value_to_json(const std::string& value) {
  if (value.empty()) return {};
  if (const auto integer = parse_integer(value)) return *integer;
  const auto number = to_number(value);
  return number ? Json(*number) : Json(value);
}

Json launch_to_json(const Merged& merged, std::size_t index) {
  const Row& row = merged.table.rows[index];
  // The names are distinct, so they need not be looked up as they are added.
  Json::object_t values;
  values.reserve(merged.table.columns.size());
  for (std::size_t column = 0; column < merged.table.columns.size(); ++column) {
    values.emplace_back(merged.table.columns[column].name, value_to_json(row.value(column)));
  }
  return {{"device", row.device},
          {"kernel", row.kernel},
          {"grid", row.grid},
          {"block", row.block},
          {"occurrence", merged.occurrences[index]},
          {"values", std::move(values)}};
}

}  // namespace

std::string explanation_to_json(const std::vector<LogExplanation>& logs) {
  Json json = new_document("explanation");
  json["logs"] = Json::array();
  for (const LogExplanation& log : logs) {
    Json item{{"path", log.path}, {"verdict", log.verdict}, {"findings", Json::array()}};
    for (const Finding& finding : log.findings) item["findings"].push_back(to_json(finding));
    put(item, "next_command", log.next_command);
    json["logs"].push_back(std::move(item));
  }
  for (const auto& [verdict, count] : count_verdicts(logs)) json["counts"][verdict] = count;
  return to_document(json);
}

std::string checkup_to_json(const Checkup& checkup) {
  Json json = new_document("doctor");
  json["verdict"] = checkup.verdict;
  json["machine"] = checkup.machine;
  json["checks"] = Json::array();
  for (const MachineCheck& check : checkup.checks) {
    Json item{{"name", check.name}, {"status", name_of(check.level)}, {"detail", check.detail}};
    if (check.category) item["category"] = name_of(*check.category);
    put(item, "fixes", check.fixes);
    json["checks"].push_back(std::move(item));
  }
  return to_document(json);
}

std::string table_to_json(const Merged& merged) {
  Json json = new_document("table");
  json["runs"] = merged.runs;
  json["problems"] = merged.problems;
  for (const char* key : {"columns", "launches", "unmatched", "clashes"}) json[key] = Json::array();
  const std::vector<Column>& columns = merged.table.columns;
  for (const Column& column : columns)
    json["columns"].push_back({{"name", column.name}, {"unit", column.unit}, {"run", column.run}});
  for (std::size_t row = 0; row < merged.table.rows.size(); ++row) {
    json["launches"].push_back(launch_to_json(merged, row));
    if (!merged.missing_from[row].empty())
      json["unmatched"].push_back({{"launch", row}, {"missing_from", merged.missing_from[row]}});
  }
  for (const Clash& clash : merged.clashes) {
    json["clashes"].push_back({{"launch", clash.row},
                               {"metric", columns[clash.first_column].name},
                               {"kept_in", columns[clash.other_column].name}});
  }
  return to_document(json);
}

std::string list_to_json(std::string_view what, const Strings& names) {
  Json json = new_document("list");
  json[std::string(what)] = names;
  return to_document(json);
}

}  // namespace metric_bisect
