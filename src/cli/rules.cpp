#include <fmt/format.h>

#include "base/error.h"
#include "base/files.h"
#include "cli/options.h"
#include "report/text.h"
#include "rules/advice.h"
#include "store/json.h"

namespace metric_bisect {
namespace {

std::string category_of(const Rule& rule) {
  return rule.harmless || rule.rank == Rank::clue ? "harmless" : std::string(name_of(rule.category));
}

std::string list_as_text(const RuleBase& rules) {
  std::vector<Strings> rows;
  for (const Rule& rule : rules.rules())
    rows.push_back({rule.id, rule.codes.empty() ? category_of(rule) : "by code", rule.cause});
  return format_rows(rows, "");
}

std::string list_as_json(const RuleBase& rules, const Strings& problems) {
  Json json = new_document("rules");
  json["problems"] = problems;
  for (const Rule& rule : rules.rules()) {
    json["rules"].push_back({{"id", rule.id},
                             {"category", category_of(rule)},
                             {"patterns", rule.patterns},
                             {"cause", rule.cause},
                             {"fixes", to_text(rules.fixes_for({rule.id}, rule.category, {}))},
                             {"source", rule.source},
                             {"origin", rule.origin}});
  }
  return to_document(json);
}

}  // namespace

int run_rules(const Arguments& arguments) {
  Options options(
      "rules list|check [PATH...]",
      "Shows the rules, or tests each against its own examples. check exits 1 if an example does not hold.",
      {"rules list", "rules check my-rules.toml"});
  options.allow_operands();
  options.add_repeatable("rules", "PATH", "a rule file or folder, on top of the stock rules");
  options.add_flag("json", "print one JSON document");
  if (!options.parse(arguments)) return exit_code::kAnswered;
  const Strings& words = options.operands();
  if (words.empty() || (words[0] != "list" && words[0] != "check"))
    throw UserError("say `rules list` or `rules check`.");
  Strings paths = options.texts("rules");
  paths.insert(paths.end(), words.begin() + 1, words.end());
  const auto rules = load_rules(paths);

  const Strings problems = words[0] == "check" ? check_examples(*rules) : Strings{};
  if (options.has("json")) {
    write_stdout(list_as_json(*rules, problems));
  } else if (words[0] == "list") {
    write_stdout(list_as_text(*rules));
  } else {
    for (const auto& problem : problems) write_stdout(problem + "\n");
    write_stdout(fmt::format("{}, {}.\n", count_of(rules->rules().size(), "rule"),
                             count_of(problems.size(), "problem")));
  }
  return problems.empty() ? exit_code::kAnswered : exit_code::kFailed;
}

}  // namespace metric_bisect
