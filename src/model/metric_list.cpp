#include "model/metric_list.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <utility>

#include "base/error.h"
#include "base/limits.h"

namespace metric_bisect {
namespace {

constexpr std::string_view kSeparators = ",; \t\r\n\v\f";
constexpr std::string_view kQuotes = "\"'`";

void check_count(std::size_t count) {
  if (count > limits::kListNames) {
    throw UserError(fmt::format("the list has more than the limit of {} names. Split it.",
                                with_commas(limits::kListNames)));
  }
}

void add_name(std::string_view word, Strings& names) {
  while (word.size() >= 2 && kQuotes.find(word.front()) != std::string_view::npos &&
         word.back() == word.front()) {
    // Backticks are quotes only round a name pasted from Markdown.
    if (word.front() == '`' && !contains(word, "_")) break;
    word = word.substr(1, word.size() - 2);
  }
  // The quotes around a whole list end up on its first and last names.
  if (std::count(word.begin(), word.end(), '"') == 1 && (word.front() == '"' || word.back() == '"')) {
    word = word.substr(word.front() == '"' ? 1 : 0, word.size() - 1);
  }
  if (word.empty() || word == "\\" || word == "--metrics") return;
  if (word.size() > limits::kNameBytes) {
    throw UserError(
        fmt::format("the name '{}' is longer than the limit of {} bytes. Is this a list of metrics?",
                    printable(clip(word, 40)), with_commas(limits::kNameBytes)));
  }
  if (printable(word) != word) {
    throw UserError(fmt::format("the name '{}' is not text. Save the list as UTF-8 or UTF-16.",
                                printable(clip(word, 40))));
  }
  names.emplace_back(word);
  check_count(names.size());
}

// Calls `visit` for each piece without holding them all, so that a list past the limit is refused early.
template <class Visit>
void for_each_piece(std::string_view text, std::string_view separators, Visit visit) {
  for (std::size_t begin = 0; begin < text.size();) {
    const std::size_t end = std::min(text.find_first_of(separators, begin), text.size());
    if (const auto piece = trim(text.substr(begin, end - begin)); !piece.empty()) visit(piece);
    begin = end + 1;
  }
}

// Names for --run may be any text, so spaces and semicolons part only words that look like names.
void add_names(std::string_view text, Strings& names) {
  for_each_piece(text, ",\r\n", [&](std::string_view piece) {
    const bool is_odd =
        piece.find_first_of("$&|<>(){}*?!") != std::string_view::npos && !contains(piece, "regex:");
    for_each_piece(piece, is_odd ? "" : kSeparators, [&](std::string_view word) { add_name(word, names); });
  });
}

std::string_view first_word(std::string_view line) { return line.substr(0, line.find_first_of(kSeparators)); }

bool is_table_heading(std::string_view line) {
  const Strings words = split(lower(line.substr(0, 200)), std::string(kSeparators) + "\"|");
  if (words.size() < 2) return false;
  if (words[0] == "metric" && words[1] == "name") return true;
  return (words[0] == "name" || words[0] == "metric") &&
         (contains(words, "description") || contains(words, "type"));
}

bool is_noise(std::string_view line) {
  return line.starts_with('#') || line.starts_with("//") || line.starts_with("==") ||
         line.starts_with("sep=") || (line.starts_with("```") && !contains(line, "_")) ||
         line.find_first_not_of("-=|+ \t,;\"") == std::string_view::npos;
}

// ncu's names hold "__" and nvprof's end in a colon. Other lines are wrapped descriptions and device titles.
void add_table_row(std::string_view line, Strings& names) {
  line.remove_prefix(std::min(line.find_first_not_of("| "), line.size()));
  const std::string_view word = first_word(line);
  const bool nvprof_row = word.ends_with(':') && word.size() < line.size() && lower(word) == word;
  if (nvprof_row) add_name(word.substr(0, word.size() - 1), names);
  if (!nvprof_row && contains(word, "__")) add_name(word, names);
}

// Prose above the names: a heading, or words that are unlike the names below.
bool is_title(std::string_view line, bool names_have_underscores) {
  const std::string word = lower(join(split(line, std::string(kSeparators) + "\""), " "));
  if (contains(Strings{"metric", "metrics", "name", "metric_name"}, word) || line.ends_with(':')) return true;
  const Strings cells = split(line, ",;\t\"");
  if (cells.empty() || contains(line, "_") || !contains(cells[0], " ")) return false;
  const auto first = static_cast<unsigned char>(cells[0][0]);
  const bool is_a_sentence = std::isupper(first) != 0 && upper(cells[0]) != cells[0];
  return is_a_sentence || (names_have_underscores && std::isalpha(first) != 0 && cells.size() == 1);
}

}  // namespace

std::string without_invisibles(std::string_view text) {
  constexpr std::array kSpaces = {"\u00a0", "\u2002", "\u2003", "\u2007", "\u2009",
                                  "\u202f", "\u3000", "\u2028", "\u2029", "\uff0c"};
  constexpr std::array kNothing = {
      "\u00ad", "\u200b", "\u200c", "\u200d",       "\u200e",
      "\u200f", "\u2060", "\ufeff", "\xe2\x80\xaa", "\xe2\x80\xac"};  // NOLINT(misc-misleading-bidirectional)
  std::string clean(text);
  if (std::none_of(text.begin(), text.end(), [](char byte) { return (byte & 0x80) != 0; })) return clean;
  for (const char* space : kSpaces) clean = replace_all(std::move(clean), space, " ");
  for (const char* nothing : kNothing) clean = replace_all(std::move(clean), nothing, "");
  for (const char* quote : {"\u201c", "\u201d", "\u2018", "\u2019"})
    clean = replace_all(std::move(clean), quote, "\"");
  return clean;
}

Strings parse_pasted_names(std::string_view text) {
  Strings names;
  add_names(without_invisibles(text), names);
  return names;
}

Strings parse_list_file(std::string_view text) {
  const std::string clean = without_invisibles(text);
  const bool underscores = contains(clean, "_");
  Strings names;
  Strings first_column;  // for a table whose names are neither ncu's nor nvprof's
  bool in_table = false;
  for_each_piece(clean, "\r\n", [&](std::string_view line) {
    if (is_noise(line)) return;
    if (is_table_heading(line)) {
      if (!std::exchange(in_table, true)) names.clear();
    } else if (in_table) {
      add_table_row(line, names);
      if (names.empty() && !line.starts_with("Device ")) add_name(first_word(line), first_column);
    } else if (!names.empty() || !is_title(line, underscores)) {
      add_names(line.substr(0, line.find(" #")), names);
    }
  });
  return names.empty() ? first_column : names;
}

}  // namespace metric_bisect
