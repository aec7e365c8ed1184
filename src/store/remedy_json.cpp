#include "store/remedy_json.h"

namespace metric_bisect {
namespace {

// One command that makes all the runs.
Strings as_one_command(const std::vector<Strings>& commands) {
  if (commands.size() <= 1) return commands.empty() ? Strings{} : commands.front();
  Strings lines;
  for (const Strings& command : commands) lines.push_back(shell_join(command));
  return {"sh", "-c", join(lines, " && ")};
}

}  // namespace

Json to_json(const std::vector<Remedy>& remedies) {
  Json array = Json::array();
  for (const Remedy& remedy : remedies) {
    Json json{{"command", as_one_command(remedy.commands)},
              {"verified", remedy.verified},
              {"evidence", remedy.evidence},
              {"missing", {{"metrics", remedy.losses.metrics}, {"kernels", remedy.losses.kernels}}}};
    if (remedy.commands.size() > 1) json["runs"] = remedy.commands;
    put_messages(json, "changes", remedy.changes);
    put_messages(json, "losses", remedy.losses.others);
    put(json["missing"], "options", remedy.losses.options);
    put(json["missing"], "launches", remedy.losses.launches);
    put_messages(json, "unchecked", remedy.losses.unchecked);
    put_messages(json, "additions", remedy.additions);
    if (!remedy.outcome.succeeded()) json.update(to_json(remedy.outcome));
    put(json, "refused", remedy.refused);
    array.push_back(std::move(json));
  }
  return array;
}

std::vector<Remedy> remedies_from(const Json& array) {
  std::vector<Remedy> remedies;
  for (const Json& json : array) {
    Remedy remedy{
        .changes = messages_at(json, "changes"),
        .losses = {.others = messages_at(json, "losses"), .unchecked = messages_at(json, "unchecked")},
        .additions = messages_at(json, "additions")};
    Strings command;
    take(json, "command", command);
    if (!command.empty()) remedy.commands = {command};
    take(json, "runs", remedy.commands);
    take(json, "verified", remedy.verified);
    take(json, "evidence", remedy.evidence);
    if (json.contains("missing")) {
      take(json.at("missing"), "options", remedy.losses.options);
      take(json.at("missing"), "launches", remedy.losses.launches);
      take(json.at("missing"), "metrics", remedy.losses.metrics);
      take(json.at("missing"), "kernels", remedy.losses.kernels);
    }
    if (json.contains("outcome")) remedy.outcome = outcome_from(json);
    take(json, "refused", remedy.refused);
    remedies.push_back(std::move(remedy));
  }
  return remedies;
}

}  // namespace metric_bisect
