#include "rules/advice.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "rules/classifier.h"
#include "rules/rule_base.h"

namespace metric_bisect {
namespace {

Messages cause_of(const RuleBase& rules, const Rule& rule, const std::string& code) {
  const ResultCode* known = rules.find_code(rule.codes, code);
  const std::string& text = known != nullptr && !known->cause.empty() ? known->cause : rule.cause;
  Messages cause;
  if (known != nullptr && !known->name.empty()) {
    cause.push_back(say("{}: {}", known->name, text));
  } else if (!text.empty()) {
    cause.push_back(say("{}", text));
  }
  // In "4277:5" the part that may be a result code is the last.
  const std::string last = code.substr(code.rfind(':') + 1);
  if (const ResultCode* guess = rules.find_code(rule.guess, last))
    cause.push_back(say("By inference, which NVIDIA has not confirmed, {} is {}.", last, guess->name));
  return cause;
}

// A message may end with advice such as "Use -f to overwrite." That comes first, unless a fix has its option.
void add_fix_from_message(Finding& finding) {
  static const RE2 advice(
      R"((?:[.!:;] |, )((?:[Pp]lease )?(?:[Uu]se|[Aa]dd|[Pp]ass|[Ss]et|[Tt]ry|[Ss]pecify|[Ii]ncrease|[Cc]onsider|[Rr]e-?run with) )"
      R"((?:[^.]*?[ `'"])?(--[a-z][\w-]+|-[a-zA-Z]\b|[A-Z]{2,}_[A-Z0-9_]+)(?:[^.]|\.\S)*))",
      RE2::Latin1);
  std::string sentence;
  std::string setting;
  if (!RE2::PartialMatch(finding.message, advice, &sentence, &setting) || contains(sentence, "help") ||
      contains(sentence, "detail") || contains(as_paragraph(finding.fixes), setting))
    return;
  finding.fixes.insert(finding.fixes.begin(), say("Do as the message says: {}.", private_text(sentence)));
}

bool shows(const RuleBase& rules, const Rule& rule, const std::string& example) {
  if (rule.harmless || rule.rank >= Rank::suspicious) {
    return std::any_of(rule.patterns.begin(), rule.patterns.end(), [&](const auto& pattern) {
      return RE2::PartialMatch(example, RE2(to_regex(pattern), pattern_options()));
    });
  }
  const auto matches = classify(rules, example);
  return std::any_of(matches.begin(), matches.end(), [&](const Match& match) { return match.rule == &rule; });
}

}  // namespace

Finding explain_outcome(const RuleBase& rules, const Outcome& outcome, const Setting& setting) {
  Finding finding{.category = outcome.category, .signature = outcome.signature, .message = outcome.message};
  const Rule* rule = rules.find(outcome.signature.rule);
  if (rule != nullptr) finding.cause = cause_of(rules, *rule, outcome.signature.code);
  const std::string_view meaning = meaning_of(outcome.category);
  if (finding.cause.empty()) finding.cause = {say("{}{}.", upper(meaning.substr(0, 1)), meaning.substr(1))};
  for (const auto& metric : outcome.suspects) {
    const std::string successor = rules.successor_of(metric).value_or("");
    if (!successor.empty())
      finding.fixes.push_back(say("{} is nvprof's name. ncu and CUPTI call it {}", metric, successor));
  }
  append(finding.fixes, rules.fixes_for(outcome.signature, outcome.category, setting));
  add_fix_from_message(finding);
  return finding;
}

Setting setting_from(const std::vector<Match>& clues, Setting known) {
  for (const Match& clue : clues) {
    if (known.tool.empty()) known.tool = clue.rule->shows.tool;
    if (known.likely_platform.empty()) known.likely_platform = clue.rule->shows.likely_platform;
  }
  return known;
}

void add_clues(const std::vector<Match>& clues, Finding& finding) {
  Messages fixes;
  for (const Match& clue : clues) {
    const Rule& rule = *clue.rule;
    const bool applies = contains(rule.clue_for, "any") || contains(rule.clue_for, finding.signature.rule) ||
                         contains(rule.clue_for, name_of(finding.category));
    if (!applies || !rule.shows.tool.empty() || !rule.shows.likely_platform.empty()) continue;
    if (!rule.cause.empty()) finding.cause.push_back(say("{}", replace_all(rule.cause, "{line}", clue.text)));
    for (const auto& fix : rule.fixes.contains("any") ? rule.fixes.at("any") : Strings{})
      fixes.push_back(say("{}", fix));
  }
  finding.fixes.insert(finding.fixes.begin(), fixes.begin(), fixes.end());
}

Strings check_examples(const RuleBase& rules) {
  Strings problems;
  for (const Rule& rule : rules.rules()) {
    const auto complain = [&](std::string_view problem, const std::string& example) {
      problems.push_back(
          printable(fmt::format("{}: rule {} {}: {}", rule.origin, rule.id, problem, example)));
    };
    for (const auto& example : rule.matches) {
      if (shows(rules, rule, example)) continue;
      const auto others = classify(rules, example);
      complain(others.empty() ? "does not match"
                              : fmt::format("does not match, or loses to {}, on", others[0].rule->id),
               example);
    }
    for (const auto& example : rule.non_matches) {
      if (shows(rules, rule, example)) complain("matches what it should not", example);
    }
  }
  return problems;
}

}  // namespace metric_bisect
