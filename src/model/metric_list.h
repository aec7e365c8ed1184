// Metric lists that are lists and nothing else. list_syntax.h reads all other files.
#pragma once

#include <functional>

#include "base/strings.h"

namespace metric_bisect {

struct ListedName {
  std::string name;
  std::size_t line = 0;
};

// Why a word that may be a metric is not in the list.
enum class Doubt { in_comment, may_be_a_piece, may_be_nvprofs };

struct DoubtfulWord {
  std::string text;
  std::size_t line = 0;
  Doubt doubt = Doubt::in_comment;
};

struct FoundNames {
  std::vector<ListedName> names;  // in order
  Strings ignored;                // the words round them, each once
  std::vector<DoubtfulWord> doubtful;
  std::vector<ListedName> pieces;  // of names that a program puts together, so `names` lacks some

  // Throws a UserError for a name that is not text, and past a limit.
  void add(std::string_view name, std::size_t line);
  void ignore(std::string_view word);
  Strings without_lines() const;
};

// The names in typed or pasted text, in order, split at commas, semicolons and white space.
Strings parse_pasted_names(std::string_view text);

// Whether a file holds only names of metrics, with # comments and perhaps a title, or is a table that was
// saved from --query-metrics.
bool is_plain_list(std::string_view text);

// The names in such a file. They may be any text.
FoundNames read_plain_list(std::string_view text);
inline Strings parse_list_file(std::string_view text) { return read_plain_list(text).without_lines(); }

// The first column of a CSV file. Nothing if its rows may as well be names with commas between them.
std::optional<FoundNames> read_first_column(std::string_view text, bool is_named_as_csv);

// Turns no-break spaces and curly quotes into plain ones, and drops characters that have no width.
std::string without_invisibles(std::string_view text);

// Gives each line that is not blank, trimmed, with its number, until `visit` returns false.
void for_each_numbered_line(std::string_view text,
                            const std::function<bool(std::string_view, std::size_t)>& visit);

}  // namespace metric_bisect
