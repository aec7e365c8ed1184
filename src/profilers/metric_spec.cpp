#include "profilers/metric_spec.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <unordered_set>

#include "base/error.h"
#include "base/files.h"
#include "base/limits.h"
#include "model/list_syntax.h"
#include "model/metric_list.h"
#include "model/metric_name.h"

namespace metric_bisect {
namespace {

using Kind = MetricSpec::Kind;
constexpr std::string_view kPatternPrefix = "regex:";

// At commas, except those in a pattern's brackets, as in x{1,2}.
Strings split_items(const std::string& argument) {
  Strings items(1);
  int depth = 0;
  for (const char character : argument) {
    if (is_pattern(trim(items.back()))) {
      if (character == '{' || character == '[' || character == '(') ++depth;
      if (character == '}' || character == ']' || character == ')') --depth;
    }
    if (character == ',' && depth <= 0) {
      items.emplace_back();
    } else {
      items.back() += character;
    }
  }
  return items;
}

bool takes_one_pass(Strings metrics, Profiler& profiler) {
  std::sort(metrics.begin(), metrics.end());
  return profiler.abilities().configures &&
         profiler.run({{.items = metric_items(metrics)}, {.timeout = Tools::kQuerySeconds}})
                 .outcome.replay_passes == 1;
}

Strings overview_of(Profiler& profiler, const RuleBase& rules) {
  Strings names;
  Strings more;
  for (auto [role, candidates] : rules.overview()) {
    std::erase_if(candidates, [&](const std::string& name) { return !profiler.catalog().knows(name); });
    if (role.starts_with("more_")) {
      append(more, candidates);
    } else if (!candidates.empty()) {
      names.push_back(candidates.front());
    }
  }
  if (names.empty())
    throw UserError("this profiler lists none of the metrics of `overview`. Use --profiler cupti or ncu.");
  for (const auto& name : more) {
    names.push_back(name);
    if (!takes_one_pass(names, profiler)) names.pop_back();
  }
  return names;
}

void add_word(const std::string& word, const Place& place, MetricSpec& spec) {
  if (is_pattern(word)) {
    spec.items.push_back({Kind::pattern, word.substr(kPatternPrefix.size()), place});
    check_pattern(spec.items.back().text, "--metrics");
  } else if (lower(word) == "all" || lower(word) == "all-suffixes") {
    spec.items.push_back({lower(word) == "all" ? Kind::all : Kind::all_suffixed, word});
  } else if (lower(word) == "overview") {
    spec.items.push_back({Kind::overview, word});
  } else {
    spec.items.push_back({Kind::name, word, place});
  }
}

// An answer for the other names would pass for an answer for the list.
void refuse_pieces(const FoundNames& found, const std::string& path) {
  constexpr std::size_t kMostShown = 10;
  if (found.pieces.empty()) return;
  std::string lines;
  for (std::size_t i = 0; i < std::min(found.pieces.size(), kMostShown); ++i)
    lines += fmt::format("  {}:{}: {}\n", path.empty() ? "--metrics" : path, found.pieces[i].line,
                         found.pieces[i].name);
  throw UserError(
      fmt::format("the list builds names from parts on {}, so it cannot be read whole:\n{}Write each name "
                  "out, or have your program "
                  "print its list into a file, and give that.",
                  count_of(found.pieces.size(), "line"), lines));
}

void add_found(const FoundNames& found, const std::string& path, MetricSpec& spec) {
  refuse_pieces(found, path);
  for (const DoubtfulWord& word : found.doubtful) {
    spec.doubtful.emplace_back(path, word);
    // Only the first few words are shown.
    if (word.doubt != Doubt::may_be_nvprofs) spec.ignored.push_back(word.text);
  }
  append(spec.ignored, found.ignored);
  for (const ListedName& listed : found.names)
    add_word(listed.name, path.empty() ? Place{} : Place{path, listed.line}, spec);
}

FoundNames names_in_file(const std::string& path, bool names_are_opaque) {
  const std::string text = read_text(path, "metric list", limits::kListBytes);
  const bool is_named_as_csv = lower(path).ends_with(".csv") || lower(path).ends_with(".tsv");
  if (!names_are_opaque) return read_any_list(text, is_named_as_csv);
  const std::optional<FoundNames> column = read_first_column(text, is_named_as_csv);
  return column ? *column : read_plain_list(text);
}

void add_file(const std::string& path, bool names_are_opaque, MetricSpec& spec) {
  const FoundNames found = names_in_file(path, names_are_opaque);
  if (found.names.empty() && found.pieces.empty())
    throw UserError(fmt::format("the metric list {} has no names. Put one on each line.", path));
  add_found(found, path, spec);
}

// Such as a Python list, a shell variable or PAPI's events. Any other argument is names, however odd.
bool is_pasted_code(const std::string& argument) {
  static const RE2 code(R"(:::|kineto__|\w --[a-z]|^\s*[\[{]|^\s*(export )?\w+\s*=)", RE2::Latin1);
  return !contains(argument, "@") && !is_pattern(argument) && RE2::PartialMatch(argument, code);
}

}  // namespace

MetricSpec parse_spec(const Strings& arguments, bool names_are_opaque) {
  MetricSpec spec;
  for (const auto& argument : arguments) {
    if (!names_are_opaque && is_pasted_code(argument)) {
      add_found(names_within_syntax(argument), "", spec);
      continue;
    }
    for (const auto& piece : split_items(argument)) {
      const std::string item(trim(piece));
      if (item.starts_with('@')) {
        add_file(item.substr(1), names_are_opaque, spec);
      } else {
        for (const auto& word : is_pattern(item) ? Strings{item} : parse_pasted_names(item))
          add_word(word, {}, spec);
      }
    }
  }
  if (!arguments.empty() && spec.items.empty())
    throw UserError("--metrics has no names. Give all, a,b,c, regex:PATTERN or @file.");
  if (spec.items.size() > limits::kListNames) {
    throw UserError(fmt::format("--metrics has more than the limit of {} names. Split the list.",
                                with_commas(limits::kListNames)));
  }
  return spec;
}

MetricSpec spec_of_names(const Strings& names) {
  MetricSpec spec;
  for (const auto& name : names) spec.items.push_back({Kind::name, name});
  return spec;
}

Strings resolve_names(const Strings& names, const Catalog& catalog) {
  Strings resolved;
  for (const auto& name : names) {
    if (std::string whole = catalog.resolve(name); !contains(resolved, whole))
      resolved.push_back(std::move(whole));
  }
  return resolved;
}

Strings resolve_spec(const MetricSpec& spec, Profiler& profiler, const RuleBase& rules) {
  Strings names;
  for (const auto& item : spec.items) {
    if (item.kind == Kind::name) {
      names.push_back(profiler.catalog().resolve(item.text));
    } else if (item.kind == Kind::overview) {
      append(names, overview_of(profiler, rules));
    } else if (item.kind != Kind::pattern) {
      append(names, profiler.all_names(item.kind == Kind::all_suffixed));
    } else {
      Strings matched = matching_names(profiler.all_names(false), item.text);
      if (matched.empty()) matched = matching_names(profiler.all_names(true), item.text);
      if (matched.empty() && spec.keeps_unmatched_patterns)
        matched = {std::string(kPatternPrefix) + item.text};
      if (matched.empty())
        throw UserError(fmt::format("no metric matches regex:{}. `metric-bisect list` shows the names.",
                                    printable(item.text)));
      append(names, matched);
    }
  }
  std::unordered_set<std::string> seen;
  std::erase_if(names, [&](const std::string& name) { return !seen.insert(name).second; });
  return names;
}

void check_pattern(const std::string& pattern, std::string_view option) {
  const RE2 regex(pattern, RE2::Quiet);
  if (!regex.ok())
    throw UserError(
        fmt::format("the pattern of {} is not valid: {}. Use RE2 syntax.", option, printable(regex.error())));
}

Strings matching_names(const Strings& names, const std::string& pattern) {
  const RE2 regex(pattern, RE2::Quiet);
  Strings matched;
  for (const auto& name : names) {
    if (RE2::PartialMatch(name, regex) || RE2::PartialMatch(std::string(base_of(name)), regex))
      matched.push_back(name);
  }
  return matched;
}

}  // namespace metric_bisect
