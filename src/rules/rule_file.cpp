#include "rules/rule_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/limits.h"
#include "rules/rule_base.h"
#include "rules/toml_text.h"

namespace metric_bisect {
namespace {

constexpr std::int64_t kRuleFormatVersion = 1;

// In the order of the enumeration.
const Strings& rank_names() {
  static const Strings names{"cause",     "symptom", "internal",  "unrecognised",
                             "exit",      "warning", "generic",   "nothing-profiled",
                             "follow-on", "stray",   "suspicious"};
  return names;
}

Rank default_rank(Category category) {
  if (category == Category::no_kernels) return Rank::nothing_profiled;
  return category == Category::internal ? Rank::internal : Rank::cause;
}

class FileReader {
 public:
  explicit FileReader(std::string path) : path_(std::move(path)) {}

  RuleSet read(const toml::table& file) const {
    allow_only(file, {"version", "rule", "codes", "fixes", "successors", "overview", "variables"});
    if (const auto* version = file.get("version");
        version != nullptr && version->value<std::int64_t>() != kRuleFormatVersion) {
      refuse(*version, "this version of the rule format is not known here. Upgrade metric-bisect");
    }
    RuleSet set;
    std::set<std::string> ids;
    for (const auto& node : array_at(file, "rule")) {
      set.rules.push_back(read_rule(table_of(node)));
      if (!ids.insert(set.rules.back().id).second)
        refuse(node, "a rule with this id is already in the file. Rename one");
    }
    for (const auto& [name, entries] : table_at(file, "codes")) {
      for (const auto& [number, entry] : table_of(entries)) {
        set.codes[std::string(name.str())].push_back(read_code(number.str(), table_of(entry)));
      }
    }
    for (const auto& [name, fixes] : table_at(file, "fixes"))
      set.fixes[category_named(name.str(), fixes)] = read_fixes(fixes);
    for (const auto& [name, successor] : table_at(file, "successors"))
      set.successors[std::string(name.str())] = text_of(successor);
    for (const auto& [role, metrics] : table_at(file, "overview"))
      set.overview[std::string(role.str())] = texts_of(&metrics);
    allow_only(table_at(file, "variables"), {"loader", "cuda", "profiler"});
    for (const auto& [owner, names] : table_at(file, "variables")) {
      for (const auto& name : texts_of(&names)) {
        if (!RE2(name, RE2::Quiet).ok()) refuse(names, "this is not a list of regular expressions. Mend it");
        set.variables.push_back(name);
      }
    }
    return set;
  }

 private:
  [[noreturn]] void refuse(const toml::node& node, std::string_view problem) const {
    throw UserError(fmt::format("{}:{}: {}.", path_, node.source().begin.line, printable(problem)));
  }

  void require_one_of(std::string_view word, const Strings& known, std::string_view what,
                      const toml::node& node) const {
    if (!contains(known, word))
      refuse(node, fmt::format("unknown {} '{}'. Use one of: {}", what, clip(word, 60), join(known, ", ")));
  }

  void allow_only(const toml::table& table, const Strings& keys) const {
    for (const auto& [key, value] : table) require_one_of(key.str(), keys, "key", value);
  }

  const toml::table& table_of(const toml::node& node) const {
    if (!node.is_table()) refuse(node, "a table must be here");
    return *node.as_table();
  }

  const toml::table& table_at(const toml::table& table, std::string_view key) const {
    static const toml::table none;
    return table.contains(key) ? table_of(*table.get(key)) : none;
  }

  const toml::array& array_at(const toml::table& table, std::string_view key) const {
    static const toml::array none;
    const toml::node* node = table.get(key);
    if (node != nullptr && !node->is_array()) refuse(*node, fmt::format("write each as [[{}]]", key));
    return node == nullptr ? none : *node->as_array();
  }

  std::string text_of(const toml::node& node) const {
    if (!node.is_string()) refuse(node, "text in quotes must be here");
    return node.as_string()->get();
  }

  std::string text_at(const toml::table& table, std::string_view key) const {
    return table.contains(key) ? text_of(*table.get(key)) : "";
  }

  bool flag_at(const toml::table& table, std::string_view key) const {
    const toml::node* node = table.get(key);
    if (node != nullptr && !node->is_boolean()) refuse(*node, "true or false must be here");
    return node != nullptr && node->as_boolean()->get();
  }

  Strings texts_of(const toml::node* node) const {
    if (node == nullptr) return {};
    if (!node->is_array()) return {text_of(*node)};
    Strings texts;
    for (const auto& item : *node->as_array()) texts.push_back(text_of(item));
    return texts;
  }

  Category category_named(std::string_view name, const toml::node& node) const {
    require_one_of(name, category_names(), "category", node);
    return parse_category(name).value_or(Category::unknown);
  }

  // Fills the fields that a rule and a result code share.
  template <class Entry>
  void read_meaning(const toml::table& table, Entry& entry) const {
    if (const auto* category = table.get("category"))
      entry.category = category_named(text_of(*category), *category);
    entry.rank = default_rank(entry.category);
    if (const auto* rank = table.get("rank")) {
      const Strings& names = rank_names();
      require_one_of(text_of(*rank), names, "rank", *rank);
      entry.rank = static_cast<Rank>(std::find(names.begin(), names.end(), text_of(*rank)) - names.begin());
    }
    entry.harmless = flag_at(table, "harmless");
    entry.cause = text_at(table, "cause");
    if (const auto* fixes = table.get("fixes")) entry.fixes = read_fixes(*fixes);
    if (const auto* next = table.get("next")) {
      require_one_of(text_of(*next), kNextStepNames.all(), "next step", *next);
      entry.next = kNextStepNames.parse(text_of(*next));
    }
  }

  Fixes read_fixes(const toml::node& node) const {
    if (!node.is_table()) return {{"any", texts_of(&node)}};
    Strings platforms = platform_names();
    platforms.emplace_back("any");
    append(platforms, tool_names());
    Fixes fixes;
    for (const auto& [platform, texts] : *node.as_table()) {
      require_one_of(platform.str(), platforms, "platform", texts);
      fixes[std::string(platform.str())] = texts_of(&texts);
    }
    return fixes;
  }

  ResultCode read_code(std::string_view number, const toml::table& table) const {
    allow_only(table, {"name", "category", "rank", "cause", "fixes", "next", "harmless"});
    ResultCode code{.number = std::string(number), .name = text_at(table, "name")};
    read_meaning(table, code);
    return code;
  }

  void read_clue(const toml::table& table, Rule& rule) const {
    rule.clue_for = texts_of(table.get("clue_for"));
    if (!rule.clue_for.empty()) rule.rank = Rank::clue;
    rule.shows = {.tool = text_at(table, "tool"), .likely_platform = text_at(table, "platform")};
    if (const auto* tool = table.get("tool")) require_one_of(rule.shows.tool, tool_names(), "tool", *tool);
    if (const auto* platform = table.get("platform"))
      require_one_of(rule.shows.likely_platform, platform_names(), "platform", *platform);
  }

  Rule read_rule(const toml::table& table) const {
    allow_only(table, {"id",
                       "category",
                       "rank",
                       "patterns",
                       "cause",
                       "fixes",
                       "source",
                       "matches",
                       "non_matches",
                       "harmless",
                       "codes",
                       "guess",
                       "when_all_fail",
                       "next",
                       "only_warns",
                       "shows_success",
                       "try_options",
                       "try_variables",
                       "ends_run",
                       "clue_for",
                       "platform",
                       "tool"});
    Rule rule{.id = text_at(table, "id"),
              .patterns = texts_of(table.get("patterns")),
              .source = text_at(table, "source"),
              .matches = texts_of(table.get("matches")),
              .non_matches = texts_of(table.get("non_matches")),
              .codes = text_at(table, "codes"),
              .guess = text_at(table, "guess"),
              .origin = fmt::format("{}:{}", path_, table.source().begin.line)};
    read_meaning(table, rule);
    if (rule.id.empty()) refuse(table, "this rule has no id. Add one");
    if (rule.patterns.empty()) refuse(table, "this rule has no patterns. Add one");
    read_clue(table, rule);
    if (!rule.harmless && rule.clue_for.empty() && !table.contains("category"))
      refuse(table, "this rule has no category. Add one");
    for (const auto& pattern : rule.patterns) {
      if (const auto problem = problem_with_pattern(pattern); !problem.empty())
        refuse(*table.get("patterns"), problem);
    }
    rule.try_options = texts_of(table.get("try_options"));
    rule.try_variables = texts_of(table.get("try_variables"));
    for (const auto& text : rule.try_variables) {
      if (!RE2::FullMatch(text, R"((?:[A-Za-z_]\w*=\S*(?: +|$))+)"))
        refuse(*table.get("try_variables"), "this is not a list of NAME=VALUE. Write it so");
    }
    rule.only_warns = flag_at(table, "only_warns");
    rule.shows_success = flag_at(table, "shows_success");
    rule.ends_run = flag_at(table, "ends_run");
    for (const auto& [code, category] : table_at(table, "when_all_fail")) {
      rule.when_all_fail[std::string(code.str())] = category_named(text_of(category), category);
    }
    return rule;
  }

  std::string path_;
};

}  // namespace

const Strings& platform_names() {
  static const Strings names{"bare-metal", "container", "rented", "jetson", "wsl"};
  return names;
}

RuleSet parse_rule_file(std::string_view text, const std::string& path) {
  return FileReader(path).read(parse_toml(text, path));
}

}  // namespace metric_bisect
