// SPEC: `all`, `overview`, names, `regex:...` and `@file`, in any mix.
#pragma once

#include <string>
#include <utility>

#include "model/metric_list.h"
#include "model/review.h"
#include "profilers/profiler.h"

namespace metric_bisect {

// Files are read once, before any profiler starts, so that bad input is refused first.
struct MetricSpec {
  enum class Kind { name, all, all_suffixed, overview, pattern };
  struct Item {
    Kind kind = Kind::name;
    std::string text;
    Place place;  // of a name from a file
  };
  std::vector<Item> items;
  Strings ignored;                                             // the syntax that stood round the names
  std::vector<std::pair<std::string, DoubtfulWord>> doubtful;  // each with its file
  // Where other chips may have matches, a pattern with none stays in the list, as a name that this chip
  // lacks.
  bool keeps_unmatched_patterns = false;

  bool has_overview() const {
    return std::any_of(items.begin(), items.end(),
                       [](const Item& item) { return item.kind == Kind::overview; });
  }
};

inline bool is_pattern(std::string_view word) { return word.starts_with("regex:"); }

// Opaque names may be any text, so none of them is taken for syntax.
MetricSpec parse_spec(const Strings& arguments, bool names_are_opaque);
MetricSpec spec_of_names(const Strings& names);
// The names with their suffixes, in the order given, each once.
Strings resolve_spec(const MetricSpec& spec, Profiler& profiler, const RuleBase& rules);
Strings resolve_names(const Strings& names, const Catalog& catalog);

// Throws a UserError if the pattern is not valid.
void check_pattern(const std::string& pattern, std::string_view option);
// The names in which the pattern matches, with or without their suffix. None, if it is not valid.
Strings matching_names(const Strings& names, const std::string& pattern);

}  // namespace metric_bisect
