#include "rules/rule_base.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <numeric>
#include <set>

#include "base/error.h"
#include "base/files.h"
#include "base/installation.h"
#include "base/limits.h"
#include "rules/rule_file.h"

namespace metric_bisect {

std::string to_regex(std::string_view pattern) {
  std::string regex = "(?m)";
  bool in_class = false;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    const char next = pattern[i];
    if (next == '\\') {
      regex += pattern.substr(i++, 2);
    } else if (next == ' ' && !in_class) {
      regex += R"((?:\s+))";
    } else {
      in_class = next == '[' || (in_class && next != ']');
      regex += next;
    }
  }
  return regex;
}

RE2::Options pattern_options() {
  constexpr std::int64_t kAutomatonBytes = std::int64_t{24} << 20;
  RE2::Options options;
  // Logs hold any bytes.
  options.set_encoding(RE2::Options::EncodingLatin1);
  options.set_log_errors(false);
  options.set_max_mem(kAutomatonBytes);
  return options;
}

std::string problem_with_pattern(std::string_view pattern) {
  const RE2 regex(to_regex(pattern), pattern_options());
  if (!regex.ok()) return "a pattern is not valid RE2 syntax: " + regex.error();
  return RE2::PartialMatch("", regex) ? "a pattern matches empty text, and so every log. Make it stricter"
                                      : "";
}

namespace {

namespace fs = std::filesystem;

// The states of one automaton for many patterns can grow with the power of their number: 500 of a user's took
// 30 times as long as 250. The stock patterns are known not to, and share one.
constexpr int kPatternsInAShard = 16;

void lay_over(RuleSet& all, const RuleSet& file) {
  std::set<std::string> replaced;
  for (const Rule& rule : file.rules) replaced.insert(rule.id);
  std::erase_if(all.rules, [&](const Rule& old) { return replaced.contains(old.id); });
  all.rules.insert(all.rules.begin(), file.rules.begin(), file.rules.end());
  for (const auto& [name, codes] : file.codes)
    all.codes[name].insert(all.codes[name].begin(), codes.begin(), codes.end());
  for (const auto& [category, fixes] : file.fixes) all.fixes[category] = fixes;
  for (const auto& [name, successor] : file.successors) all.successors[name] = successor;
  for (const auto& [role, metrics] : file.overview) all.overview[role] = metrics;
  append(all.variables, file.variables);
}

Strings files_in(const std::string& folder) {
  Strings files;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    if (lower(entry->path().extension().string()) == ".toml") files.push_back(entry->path());
  }
  std::sort(files.begin(), files.end());
  return files;
}

std::string user_rules_folder() {
  const std::string chosen = environment_variable("XDG_CONFIG_HOME");
  return (chosen.empty() ? environment_variable("HOME") + "/.config" : chosen) + "/metric-bisect/rules";
}

}  // namespace

RuleBase::RuleBase(const std::vector<RuleSet>& files, std::size_t stock_files) {
  std::set<std::string> users_rules;
  for (std::size_t i = 0; i < files.size(); ++i) {
    lay_over(all_, files[i]);
    for (const Rule& rule : files[i].rules) {
      if (i >= stock_files) users_rules.insert(rule.id);
    }
  }
  bool in_stock_shard = false;
  for (const Rule& rule : all_.rules) {
    for (const auto& table : {rule.codes, rule.guess}) {
      if (!table.empty() && !all_.codes.contains(table)) {
        throw UserError(fmt::format("{}: there is no table [codes.{}]. Add it, or mend the name.",
                                    rule.origin, printable(table)));
      }
    }
    for (const auto& pattern : rule.patterns) {
      patterns_.push_back({&rule, to_regex(pattern)});
      const bool is_stock = !users_rules.contains(rule.id);
      const bool needs_shard =
          is_stock ? !in_stock_shard : shards_.empty() || shards_.back().count == kPatternsInAShard;
      if (needs_shard) {
        shards_.push_back({static_cast<int>(patterns_.size()) - 1, 0,
                           std::make_unique<RE2::Set>(pattern_options(), RE2::UNANCHORED)});
      }
      in_stock_shard = is_stock;
      shards_.back().set->Add(patterns_.back().regex, nullptr);
      ++shards_.back().count;
    }
  }
  if (!std::all_of(shards_.begin(), shards_.end(), [](const Shard& shard) { return shard.set->Compile(); }))
    throw UserError("the rules' patterns are too large to compile together. Shorten or remove some.");
  compiled_.resize(patterns_.size());
}

const Rule* RuleBase::find(std::string_view id) const {
  const auto found =
      std::find_if(rules().begin(), rules().end(), [&](const Rule& rule) { return rule.id == id; });
  return found == rules().end() ? nullptr : &*found;
}

bool RuleBase::only_warns(const Signature& signature) const {
  const Rule* rule = find(signature.rule);
  return rule != nullptr && rule->rank == Rank::warning;
}

const ResultCode* RuleBase::find_code(const std::string& table, std::string_view code) const {
  const auto codes = all_.codes.find(table);
  if (codes == all_.codes.end() || code.empty()) return nullptr;
  for (const ResultCode& entry : codes->second) {
    if (entry.number == code || entry.name == code) return &entry;
  }
  return nullptr;
}

const Strings& tool_names() {
  static const Strings names{"ncu", "nvprof", "nsys", "torch", "jax", "proton"};
  return names;
}

std::optional<std::string> RuleBase::successor_of(const std::string& metric) const {
  const auto found = all_.successors.find(metric);
  return found == all_.successors.end() ? std::nullopt : std::optional(found->second);
}

bool RuleBase::lists_variable(const std::string& name) const {
  return std::any_of(all_.variables.begin(), all_.variables.end(),
                     [&](const std::string& pattern) { return RE2::FullMatch(name, pattern); });
}

Messages RuleBase::fixes_for(const Signature& signature, Category category, const Setting& setting) const {
  const Rule* rule = find(signature.rule);
  const ResultCode* code = rule == nullptr ? nullptr : find_code(rule->codes, signature.code);
  const Fixes none;
  const Fixes* most_specific = all_.fixes.contains(category) ? &all_.fixes.at(category) : &none;
  if (rule != nullptr && !rule->fixes.empty() && rule->category == category) most_specific = &rule->fixes;
  if (code != nullptr && !code->fixes.empty() && code->category == category) most_specific = &code->fixes;
  const Fixes& fixes = *most_specific;
  const std::string& platform = setting.platform;

  Messages chosen;
  for (const std::string& key : {setting.tool, std::string("any")}) {
    for (const auto& fix : fixes.contains(key) ? fixes.at(key) : Strings{}) chosen.push_back(say("{}", fix));
  }
  Strings platforms = platform_names();
  std::stable_partition(platforms.begin(), platforms.end(),
                        [&](const auto& name) { return name == setting.likely_platform; });
  for (const auto& name : platforms) {
    if (!fixes.contains(name) || (!platform.empty() && platform != name)) continue;
    for (const auto& fix : fixes.at(name))
      chosen.push_back(platform.empty() ? say("[{}] {}", name, fix) : say("{}", fix));
  }
  // Whichever rule has found that the counters are closed, and whoever wrote it.
  if (category == Category::permission)
    chosen.push_back(say("Kernel times need no counters and no root: metric-bisect collect -- ./app"));
  return chosen;
}

std::vector<int> RuleBase::matching(std::string_view text) const {
  std::vector<int> found;
  std::vector<int> in_shard;
  for (const Shard& shard : shards_) {
    RE2::Set::ErrorInfo error{};
    in_shard.clear();
    if (!shard.set->Match({text.data(), text.size()}, &in_shard, &error) &&
        error.kind != RE2::Set::kNoError) {
      // The automaton ran out of room, so any of its patterns may match.
      in_shard.resize(static_cast<std::size_t>(shard.count));
      std::iota(in_shard.begin(), in_shard.end(), 0);
    }
    for (const int place : in_shard) found.push_back(shard.first_pattern + place);
  }
  std::sort(found.begin(), found.end());
  return found;
}

const RE2& RuleBase::compiled(int pattern) const {
  const std::scoped_lock lock(compiling_);
  const auto index = static_cast<std::size_t>(pattern);
  if (!compiled_[index]) compiled_[index] = std::make_unique<RE2>(patterns_[index].regex, pattern_options());
  return *compiled_[index];
}

std::unique_ptr<RuleBase> load_rules(const Strings& paths) {
  Strings files = files_in(stock_rules_folder());
  if (files.empty()) throw UserError("the stock rules are missing. Install metric-bisect again.");
  const std::size_t stock_files = files.size();
  append(files, files_in(user_rules_folder()));
  for (const auto& path : paths) {
    std::error_code ignored;
    const Strings found = fs::is_directory(path, ignored) ? files_in(path) : Strings{path};
    if (found.empty())
      throw UserError(
          fmt::format("the folder {} has no .toml file. Give a rule file, or a folder of them.", path));
    append(files, found);
  }
  std::vector<RuleSet> sets;
  for (const auto& file : files)
    sets.push_back(parse_rule_file(read_text(file, "rule file", limits::kRuleFileBytes), file));
  return std::make_unique<RuleBase>(sets, stock_files);
}

}  // namespace metric_bisect
