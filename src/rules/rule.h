// The nouns of the rule base. docs/rules.md describes the files.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/enum_names.h"
#include "base/strings.h"
#include "model/category.h"

namespace metric_bisect {

// How close a line is to the root cause. A log's findings are sorted by this, and then by line.
enum class Rank {
  cause,
  symptom,       // names a cause, but often comes of another
  internal,      // a code that names no cause
  unrecognised,  // a profiler's error that no other rule knows
  exit,          // the program's own failure
  warning,
  generic,  // an error of a profiler's or of CUDA's, of which nothing more is known
  nothing_profiled,
  follow_on,
  stray,       // it looks like an error, and may be anybody's
  suspicious,  // it has a word such as "failed". It only keeps a log from being called ok.
  clue,        // it is no failure, and says which fix suits one
};

// The line looks like an error, and no rule knows what it means.
inline bool only_looks_wrong(Rank rank) { return rank == Rank::generic || rank == Rank::stray; }

// By where they apply: "any", one of platform_names(), or one of tool_names().
using Fixes = std::map<std::string, Strings>;
const Strings& platform_names();
const Strings& tool_names();

// Where a failure happened. Each is empty if it is not known.
struct Setting {
  std::string platform;
  std::string tool;             // the profiler that printed the line
  std::string likely_platform;  // with no platform, this one's fixes come first
};

// The command of ours that can help after a log has been explained.
enum class NextStep { none, doctor, diagnose };

constexpr auto kNextStepNames = enum_names<NextStep>(
    {{NextStep::none, "none"}, {NextStep::doctor, "doctor"}, {NextStep::diagnose, "diagnose"}});

// A stock rule's id starts with the name of the profiler that it is for.
inline bool is_rule_of(std::string_view id, std::string_view tool) {
  return id.starts_with(std::string(tool) + '-');
}

// One entry of a library's result codes.
struct ResultCode {
  std::string number;
  std::string name;
  Category category = Category::internal;
  Rank rank = Rank::internal;
  std::string cause;
  Fixes fixes;
  std::optional<NextStep> next;
  bool harmless = false;
};

// In Rule::try_variables, a folder with one of the other CUPTI libraries that the profiler brings.
constexpr const char* kOwnCuptiMark = "{own_cupti}";

struct Rule {
  std::string id;
  Category category = Category::unknown;
  Rank rank = Rank::cause;
  Strings patterns;
  std::string cause;
  Fixes fixes;
  std::optional<NextStep> next;  // with none, it goes by the category
  bool only_warns = false;       // the run gets past it, so a log with nothing else is ok
  std::string source;
  Strings matches;
  Strings non_matches;
  bool harmless = false;  // hides its text from every other rule
  // A harmless line that a run prints when it ends well, or a warning that it gets past.
  bool shows_success = false;
  bool ends_run = false;  // such a line that also clears the errors before it which no rule knows
  // A clue's cause and fixes are added to a finding of these rules or categories, or of "any".
  Strings clue_for;
  Setting shows;  // what a clue says of where the log is from. Such a clue adds no words.
  // What diagnose tries for this failure. Each text is one probe.
  Strings try_options;    // to add to the profiler's command
  Strings try_variables;  // NAME=VALUE. {cupti} is the folder of each installed CUPTI, and {here} the working
                          // folder.
  std::string codes;      // the table that gives the category of each code
  std::string guess;      // a table whose name for the code is only an inference
  // By code: the likely cause when it shows for every program and metric.
  std::map<std::string, Category> when_all_fail;
  std::string origin;  // file:line
};

// The contents of one file, or of all of them.
struct RuleSet {
  std::vector<Rule> rules;
  std::map<std::string, std::vector<ResultCode>> codes;
  std::map<Category, Fixes> fixes;  // for rules that have none of their own
  std::map<std::string, std::string> successors;
  std::map<std::string, Strings> overview;  // by role
  Strings variables;  // patterns for the names of those that may change for the user's program
};

}  // namespace metric_bisect
