#include "model/metric_list.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/limits.h"

namespace metric_bisect {
namespace {

constexpr std::string_view kSeparators = ",; \t\r\n\v\f";
constexpr std::string_view kQuotes = "\"'`";

constexpr std::size_t kMostIgnoredWords = 1000;

std::string_view without_quotes(std::string_view word) {
  // A backslash continues a shell's line.
  if (word.ends_with('\\')) word.remove_suffix(1);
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
  return word;
}

void add_name(std::string_view word, std::size_t line, FoundNames& found) {
  word = without_quotes(word);
  if (!word.empty() && word != "--metrics") found.add(word, line);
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
void add_names(std::string_view text, std::size_t line, FoundNames& found) {
  for_each_piece(text, ",\r\n", [&](std::string_view piece) {
    const bool is_odd =
        piece.find_first_of("$&|<>(){}*?!") != std::string_view::npos && !contains(piece, "regex:");
    for_each_piece(piece, is_odd ? "" : kSeparators,
                   [&](std::string_view word) { add_name(word, line, found); });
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
void add_table_row(std::string_view line, std::size_t number, FoundNames& found) {
  line.remove_prefix(std::min(line.find_first_not_of("| "), line.size()));
  const std::string_view word = first_word(line);
  const bool nvprof_row = word.ends_with(':') && word.size() < line.size() && lower(word) == word;
  if (nvprof_row) add_name(word.substr(0, word.size() - 1), number, found);
  if (!nvprof_row && contains(word, "__")) add_name(word, number, found);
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

std::string_view without_remark(std::string_view line) { return line.substr(0, line.find(" #")); }

bool could_be_one_name(std::string_view word) {
  if (word.empty() || word.starts_with("regex:")) return true;
  const auto is_of_a_name = [](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 || contains("_.:-", {&letter, 1});
  };
  return std::all_of(word.begin(), word.end(), is_of_a_name) && !word.starts_with('-') &&
         !word.ends_with(':') && !contains(word, ":::") && !word.starts_with("kineto__");
}

// Empty for a row with one cell. A separator inside quotes parts nothing that is read here.
Strings cells_of_row(std::string_view line) {
  const std::size_t end = line.find_first_of(",;\t");
  return end == std::string_view::npos ? Strings{} : split(line, line.substr(end, 1));
}

}  // namespace

void FoundNames::add(std::string_view name, std::size_t line) {
  if (name.size() > limits::kNameBytes) {
    throw UserError(
        fmt::format("the name '{}' is longer than the limit of {} bytes. Is this a list of metrics?",
                    printable(clip(name, 40)), with_commas(limits::kNameBytes)));
  }
  if (printable(name) != name) {
    throw UserError(fmt::format("the name '{}' is not text. Save the list as UTF-8 or UTF-16.",
                                printable(clip(name, 40))));
  }
  if (names.size() == limits::kListNames) {
    throw UserError(fmt::format("the list has more than the limit of {} names. Split it.",
                                with_commas(limits::kListNames)));
  }
  names.push_back({std::string(name), line});
}

void FoundNames::ignore(std::string_view word) {
  if (ignored.size() == kMostIgnoredWords) return;
  if (std::string shown = clip(word, 100); !contains(ignored, shown)) ignored.push_back(std::move(shown));
}

Strings FoundNames::without_lines() const {
  Strings plain;
  for (const ListedName& listed : names) plain.push_back(listed.name);
  return plain;
}

void for_each_numbered_line(std::string_view text,
                            const std::function<bool(std::string_view, std::size_t)>& visit) {
  std::size_t number = 1;
  for (std::size_t begin = 0; begin < text.size(); ++number) {
    const std::size_t end = std::min(text.find_first_of("\r\n", begin), text.size());
    if (const auto line = trim(text.substr(begin, end - begin)); !line.empty() && !visit(line, number))
      return;
    begin = end + (text.substr(end).starts_with("\r\n") ? 2 : 1);
  }
}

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
  FoundNames found;
  add_names(without_invisibles(text), 0, found);
  return found.without_lines();
}

bool is_plain_list(std::string_view text) {
  const std::string clean = without_invisibles(text);
  // Reading a file that is not text as a list gives the error that says so.
  if (clean.find('\0') != std::string::npos) return true;
  const bool has_units = contains(clean, "__");
  const bool underscores = contains(clean, "_");
  std::size_t lines = 0;
  bool is_plain = true;
  bool has_columns = false;  // a line has other words beside a name
  for_each_numbered_line(clean, [&](std::string_view line, std::size_t /*number*/) {
    if (is_noise(line)) return true;
    if (is_table_heading(line)) {
      is_plain = !has_units || contains(lower(line), "metric type");
      has_columns = false;
      return false;
    }
    if (lines == 0 && is_title(line, underscores)) return true;
    line = without_remark(line);
    std::size_t words = 0;
    bool has_other_word = false;
    for_each_piece(line, kSeparators, [&](std::string_view word) {
      word = without_quotes(word);
      if (word.empty()) return;
      ++words;
      is_plain = is_plain && could_be_one_name(word) && word != "EVENTSET";
      has_other_word = has_other_word || (!contains(word, "__") && !contains(word, ":"));
    });
    has_columns = has_columns || (has_units && words > 1 && has_other_word);
    // One line with only commas in it is a list as --metrics takes it, and a word in it is a misspelt name.
    if (has_columns && (lines > 0 || line.find_first_of(" \t") != std::string_view::npos)) is_plain = false;
    // The rest need not be looked at to refuse a list that is too long.
    return ++lines <= limits::kListNames && is_plain;
  });
  return is_plain;
}

FoundNames read_plain_list(std::string_view text) {
  const std::string clean = without_invisibles(text);
  const bool underscores = contains(clean, "_");
  FoundNames found;
  FoundNames first_column;  // for a table whose names are neither ncu's nor nvprof's
  bool in_table = false;
  for_each_numbered_line(clean, [&](std::string_view line, std::size_t number) {
    if (is_noise(line)) return true;
    if (is_table_heading(line)) {
      if (!std::exchange(in_table, true)) found.names.clear();
    } else if (in_table) {
      add_table_row(line, number, found);
      if (found.names.empty() && !line.starts_with("Device "))
        add_name(first_word(line), number, first_column);
    } else if (!found.names.empty() || !is_title(line, underscores)) {
      add_names(without_remark(line), number, found);
    }
    return true;
  });
  return found.names.empty() ? first_column : found;
}

std::optional<FoundNames> read_first_column(std::string_view text, bool is_named_as_csv) {
  static const Strings headings{"name",  "metric", "metrics", "metric name",
                                "field", "event",  "counter", "id"};
  FoundNames found;
  std::set<std::string> second_cells;
  bool has_rows_only = true;
  bool has_remarks = false;  // a heading, a sentence or a repeated type, which no list of names has
  for_each_numbered_line(without_invisibles(text), [&](std::string_view line, std::size_t number) {
    if (is_noise(line)) return true;
    const Strings cells = cells_of_row(without_remark(line));
    const std::string_view first = without_quotes(cells.empty() ? trim(without_remark(line)) : cells[0]);
    if (found.names.empty() &&
        (contains(headings, lower(first)) || (cells.size() < 2 && is_title(line, true)))) {
      has_remarks = has_remarks || cells.size() > 1;
      return true;
    }
    has_rows_only = is_named_as_csv || (cells.size() > 1 && !contains(first, " "));
    if (!has_rows_only) return false;
    add_name(first, number, found);
    for (std::size_t i = 1; i < cells.size(); ++i) {
      for (const std::string_view word : split_views(cells[i], " \"")) found.ignore(word);
      has_remarks =
          has_remarks || contains(cells[i], " ") || (i == 1 && !second_cells.insert(cells[i]).second);
    }
    return true;
  });
  const bool is_table = has_remarks || (is_named_as_csv && found.names.size() > 1);
  return has_rows_only && is_table ? std::optional(found) : std::nullopt;
}

}  // namespace metric_bisect
