#include "store/triage_json.h"

#include <fmt/format.h>

#include <stdexcept>

#include "base/error.h"
#include "model/cluster.h"
#include "store/json.h"

namespace metric_bisect {
namespace {

Json summary_to_json(const std::vector<Checkup>& answers) {
  const ClusterSummary summary = summarise(answers);
  Json json{{"nodes", summary.nodes}, {"unblocked", summary.unblocked}, {"causes", Json::array()}};
  for (const NodeGroup& group : summary.groups) {
    json["causes"].push_back({{"status", kCheckLevelNames.of(group.check.level)},
                              {"category", name_of(group.check.category.value_or(Category::unknown))},
                              {"rule", group.check.rule},
                              {"cause", group.cause},
                              {"hosts", group.hosts}});
  }
  return json;
}

Json one_checkup_to_json(const Checkup& checkup) {
  Json json = new_document("doctor");
  json["verdict"] = name_of(checkup.verdict());
  put(json, "host", checkup.host);
  put(json, "time", checkup.time);
  put(json, "tool_version", checkup.tool_version);
  put(json, "passive", checkup.is_passive);
  json["machine"] = checkup.machine;
  json["checks"] = Json::array();
  for (const MachineCheck& check : checkup.checks) {
    Json item{{"name", check.name}, {"status", kCheckLevelNames.of(check.level)}, {"detail", check.detail}};
    if (check.category) item["category"] = name_of(*check.category);
    put(item, "rule", check.rule);
    put(item, "fixes", to_text(check.fixes));
    json["checks"].push_back(std::move(item));
  }
  put(json, "availability_image", to_hex(checkup.availability));
  return json;
}

Checkup checkup_from(const Json& json) {
  Checkup checkup;
  take(json, "host", checkup.host);
  take(json, "time", checkup.time);
  take(json, "tool_version", checkup.tool_version);
  take(json, "passive", checkup.is_passive);
  take(json, "machine", checkup.machine);
  checkup.availability = from_hex(json.value("availability_image", "")).value_or("");
  for (const Json& item : items_of(json, "checks")) {
    const auto level = kCheckLevelNames.parse(item.at("status").get<std::string>());
    if (!level) throw std::invalid_argument("a check has no known status");
    checkup.checks.push_back(
        {item.at("name").get<std::string>(), *level, item.at("detail").get<std::string>(),
         parse_category(item.value("category", "")), messages_at(item, "fixes"), item.value("rule", "")});
  }
  if (json.at("verdict").get<std::string>() != name_of(checkup.verdict()))
    throw std::invalid_argument("its verdict is not that of its checks");
  return checkup;
}

}  // namespace

std::string inbox_to_json(const Inbox& inbox) {
  Json json = new_document("explanation");
  Json logs = Json::array();
  for (const LogExplanation& log : inbox.logs) {
    Json findings = Json::array();
    for (const Finding& finding : log.findings) findings.push_back(to_json(finding));
    Json& item = logs.emplace_back();
    item["path"] = log.path;
    put(item, "host", log.host);
    item["verdict"] = name_of(log.verdict);
    item["findings"] = std::move(findings);
    put(item, "next_command", log.next_command);
  }
  json["logs"] = std::move(logs);
  for (const SkippedFile& file : inbox.skipped)
    json["skipped"].push_back({{"path", file.path}, {"reason", file.reason}});
  for (const auto& [verdict, count] : count_verdicts(inbox.logs))
    json["counts"][std::string(name_of(verdict))] = count;
  if (!inbox.nodes.empty()) json["summary"] = summary_to_json(inbox.nodes);
  return to_document(std::move(json));
}

std::string checkups_to_json(const std::vector<Checkup>& answers, bool lists_nodes) {
  Json json = one_checkup_to_json(worst_of(answers));
  if (lists_nodes) {
    json["summary"] = summary_to_json(answers);
    for (const Checkup& answer : answers) json["nodes"].push_back(one_checkup_to_json(answer));
  }
  return to_document(std::move(json));
}

std::vector<Checkup> parse_checkups(std::string_view text, const std::string& path) {
  const std::string what = "doctor's answer " + path;
  std::vector<Checkup> answers;
  try {
    while (!trim(text).empty()) {
      // Inside a document, no line starts with a brace that opens.
      const std::size_t next = std::min(text.find("\n{", text.find('{')), text.size());
      const Json json = parse_json(text.substr(0, next), what);
      text.remove_prefix(next);
      require_format(json, "doctor", what);
      if (items_of(json, "nodes").empty()) answers.push_back(checkup_from(json));
      for (const Json& node : items_of(json, "nodes")) answers.push_back(checkup_from(node));
    }
  } catch (const Json::exception&) {
    throw UserError(what + " is damaged: a field is missing, or of the wrong kind. Ask for the file again.");
  } catch (const std::invalid_argument& error) {
    throw UserError(fmt::format("{} is damaged: {}. Ask for the file again.", what, error.what()));
  }
  return answers;
}

}  // namespace metric_bisect
