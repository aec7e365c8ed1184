#include "model/list_syntax.h"

#include <re2/re2.h>

#include <algorithm>
#include <cctype>
#include <set>
#include <utility>

#include "model/metric_name.h"

namespace metric_bisect {
namespace {

// PAPI writes cuda:::sm__cycles_active.per_second:stat=avg:device=0.
std::string from_papi(const std::string& event) {
  const Strings parts = split(event.substr(event.find(":::")), ":");
  const auto named =
      std::find_if(parts.begin(), parts.end(), [](const auto& part) { return contains(part, "_"); });
  if (named == parts.end()) return parts.size() > 1 && parts[0] == "metric" ? parts[1] : "";
  std::string name = *named;
  for (const auto& part : parts) {
    if (part.starts_with("stat=")) {
      name.insert(base_of(name).size(), "." + part.substr(part.find('=') + 1));
    } else if (&part > &*named && !part.starts_with("device=")) {
      // PAPI refuses another qualifier, so the name is kept wrong.
      name += "." + part;
    }
  }
  return name;
}

// Kineto has two names of its own, which it works out from these.
Strings from_kineto(const std::string& name) {
  if (name == "kineto__tensor_core_insts") return {"sm__inst_executed_pipe_tensor.sum"};
  if (name != "kineto__cuda_core_flops") return {name};
  Strings names;
  for (const char* operation : {"dadd", "dfma", "dmul", "fadd", "ffma", "fmul", "hadd", "hfma", "hmul"})
    names.push_back(std::string("smsp__sass_thread_inst_executed_op_") + operation + "_pred_on.sum");
  return names;
}

// Blanks out /* comments */, and keeps their lines.
void blank_block_comments(std::string& text) {
  static const RE2 comment(R"((?s)(?:^|[\s,;])(/\*[\s*"].*?\*/))", RE2::Latin1);
  re2::StringPiece rest(text);
  for (re2::StringPiece found; RE2::FindAndConsume(&rest, comment, &found);) {
    const auto begin = text.begin() + (found.data() - text.data());
    std::replace_if(
        begin, begin + static_cast<std::ptrdiff_t>(found.size()),
        [](char letter) { return letter != '\n' && letter != '\r'; }, ' ');
  }
}

// Whether the # or // between these two parts of a line is text in a string, or in a cell before a name's.
bool is_sign_only_text(std::string_view before, std::string_view rest, bool is_named_as_csv) {
  // Prose has a space after its commas.
  static const RE2 name_in_later_cell(
      R"(^(?:_?[^_])*?(?:[,;]|[\t|] *)["`]?[\w.]+__[\w.]+["`]? *(?:[,;\t|]|$))", RE2::Latin1);
  static const RE2 name_in_any_later_cell(R"(^(?:_?[^_])*?[,;\t][ "]*[\w.]+__)", RE2::Latin1);
  for (const char quote : {'"', '\''}) {
    // An apostrophe or an opening quote has a letter behind it.
    const std::size_t end = rest.find(quote);
    const bool closes =
        end != std::string_view::npos &&
        (end + 1 == rest.size() || std::isalnum(static_cast<unsigned char>(rest[end + 1])) == 0);
    if (closes && std::count(before.begin(), before.end(), quote) % 2 == 1) return true;
  }
  return RE2::PartialMatch({rest.data(), rest.size()},
                           is_named_as_csv ? name_in_any_later_cell : name_in_later_cell);
}

// The end of a line from its # or //. It is empty if there is no comment.
std::string_view comment_in(std::string_view line, bool is_named_as_csv) {
  // Each sign costs a look at the whole line.
  constexpr int kMostSigns = 20;
  static const RE2 sign(R"((?:^|[\s,])(#|//))", RE2::Latin1);
  re2::StringPiece rest(line.data(), line.size());
  re2::StringPiece found;
  for (int i = 0; i < kMostSigns && RE2::FindAndConsume(&rest, sign, &found); ++i) {
    const auto start = static_cast<std::size_t>(found.data() - line.data());
    if (!is_sign_only_text(line.substr(0, start), line.substr(start), is_named_as_csv))
      return line.substr(start);
  }
  return {};
}

// A word with what stands beside it in its line.
struct WordInLine {
  std::string before;
  std::string text;
  std::string after;
  std::string ahead;  // as `after`, but it goes on into the next lines
  bool is_in_square_brackets = false;

  bool follows_one_of(std::string_view marks) const {
    return !before.empty() && marks.find(before.back()) != std::string_view::npos;
  }
  bool precedes_one_of(std::string_view marks) const {
    return !after.empty() && marks.find(after.front()) != std::string_view::npos;
  }
};

// unit__name, with or without a suffix.
bool has_cuptis_form(const WordInLine& word) {
  static const RE2 form(R"(([A-Z]\w*\.)*[A-Za-z][A-Za-z0-9]*(_[a-z0-9]+)*__[a-z0-9]([\w.]*[A-Za-z0-9])?)");
  static const RE2 file_name(R"(\.(csv|txt|log|json|out|py|sh|cu|cpp|h|md|yaml|toml|ncu|nsys|png)$)");
  static const RE2 option_with_a_name(R"((^|[\s"'])(-k|-o|--kernel[\w-]*|--export)[\s="',]*$)", RE2::Latin1);
  static const RE2 assignment(R"(^\s*[+:?]?=[^=])", RE2::Latin1);
  if (!RE2::FullMatch(word.text, form) || RE2::PartialMatch(word.text, file_name) ||
      word.follows_one_of("$") || word.precedes_one_of("("))
    return false;
  // With no suffix, a variable, a path or a kernel has the same form.
  return base_of(word.text) != word.text ||
         !(word.follows_one_of("/-") || word.precedes_one_of("/-") ||
           RE2::PartialMatch(word.after, assignment) || RE2::PartialMatch(word.before, option_with_a_name));
}

// dram_bytes.sum, sm__cycles-active.avg and DRAM__BYTES.sum are nearly right, so they are checked, and not
// passed over.
bool has_a_metrics_suffix(const WordInLine& word) {
  static const RE2 form(
      R"(([a-z][a-z0-9]*([_-]+[a-z0-9]+)+|[A-Z][A-Z0-9]*__\w+)\.(?i:sum|avg|min|max|pct|ratio)(\.\w+)*)");
  return !word.precedes_one_of("(") && RE2::FullMatch(word.text, form);
}

// Many variables have this form too, so it counts only in a file with none of CUPTI's names.
bool has_nvprofs_form(const WordInLine& word) {
  static const RE2 form(R"([a-z][a-z0-9]*(_[a-z0-9]+)+|ipc)");
  static const RE2 key_or_call(R"(^(["']?\s*[+:?]?=|["']?:|[({/-]))", RE2::Latin1);
  return RE2::FullMatch(word.text, form) && !word.follows_one_of("$/@-{") &&
         !RE2::PartialMatch(word.after, key_or_call);
}

enum class Piece { no, perhaps, surely };

// As pcie__ in f"pcie__{op}_bytes.sum", or a name whose string goes on in the next one.
Piece as_start_of_a_name(const WordInLine& word) {
  static const RE2 start(R"((?:[A-Z]\w*\.)*([a-z][a-z0-9]*)__[\w.]*)");
  static const RE2 usual_unit(
      "sm|smsp|l1tex|lts|ltc|lrc|dram|dramc|fbpa?|gpu|gpc|tpc|gcc|gr|fe|idc|sys|pcie|nvl[rt]x|ctc|launch|"
      "device");
  static const RE2 goes_on(R"(^(\.?(\{|\$[{(\w]|%[sd(])|["'][\s\\+]*[fr]?["'][._]\w))", RE2::Latin1);
  static const RE2 is_added_to(R"(^["']\s*\+\s*\w+[^\w"'])", RE2::Latin1);
  static const RE2 open_end_goes_on(R"(^\.?(["'][\s\\]*(\+|\$|[fr]?["'][\w{$])|\\[\r\n]))", RE2::Latin1);
  static const RE2 pattern(R"(^\.?\*($|[^*\w (]))", RE2::Latin1);
  std::string unit;
  if (!RE2::FullMatch(word.text, start, &unit) || word.follows_one_of("$")) return Piece::no;
  // A sentence may end in a name too, but then a space stands before the name.
  const bool ends_in_dot =
      word.after.starts_with(".\"") || word.after.starts_with(".'") || word.after == ".\\";
  const bool is_open = word.text.ends_with('_') || (ends_in_dot && word.follows_one_of("\"',="));
  const bool has_suffix = base_of(word.text) != word.text;
  // Python joins two strings that have no comma between them.
  static const RE2 lacks_comma(R"(^["']\s*["']\w)", RE2::Latin1);
  if (RE2::PartialMatch(word.ahead, goes_on) ||
      (word.is_in_square_brackets && RE2::PartialMatch(word.ahead, lacks_comma)) ||
      (!has_suffix && RE2::PartialMatch(word.ahead, is_added_to)) ||
      ((is_open || ends_in_dot) && RE2::PartialMatch(word.ahead, open_end_goes_on)))
    return RE2::FullMatch(unit, usual_unit) ? Piece::surely : Piece::perhaps;
  return is_open || RE2::PartialMatch(word.after, pattern) ? Piece::perhaps : Piece::no;
}

// As __cycles_active.avg in f"{unit}__cycles_active.avg", or a suffix by itself.
Piece as_end_of_a_name(const WordInLine& word) {
  static const RE2 with_suffix(R"(\w*_\w+\.(sum|avg|min|max|pct|ratio)(\.\w+)*)");
  static const RE2 suffix(R"((sum|avg|min|max|pct|ratio|per_\w+|pct_of_\w+|peak_\w+)(\.\w+)*)");
  static const RE2 only_cuptis(R"((\w+\.)?(per_second|per_cycle_\w+|(pct_of_)?peak_(sustained|burst)\w*))");
  static const RE2 hole_or_quote(R"((\}|%s|\$\w+|[\s+(,\[]["'])\.$)", RE2::Latin1);
  static const RE2 key(R"(:\s+\.$)", RE2::Latin1);
  if (word.precedes_one_of("(")) return Piece::no;
  const bool follows_a_hole =
      word.follows_one_of("}") || (word.follows_one_of("%") && word.text.starts_with("s_"));
  if ((follows_a_hole || word.text.starts_with('_')) && RE2::FullMatch(word.text, with_suffix))
    return follows_a_hole || word.follows_one_of("\"')") ? Piece::surely : Piece::no;
  if (RE2::FullMatch(word.text, only_cuptis) && RE2::PartialMatch(word.before, hole_or_quote))
    return Piece::surely;
  const bool may_be_one =
      (follows_a_hole && contains(word.text, "__") && !word.text.ends_with('_')) ||
      (RE2::FullMatch(word.text, suffix) &&
       (RE2::PartialMatch(word.before, hole_or_quote) || RE2::PartialMatch(word.before, key)));
  return may_be_one ? Piece::perhaps : Piece::no;
}

// The word with the template round it, as the user will know it.
std::string as_written(const WordInLine& word) {
  constexpr const char* kEnds = " \t\"'`=[]";
  const std::string lead = word.before.substr(word.before.find_last_of(std::string(kEnds) + ",") + 1);
  std::string tail = word.after.substr(0, word.after.find_first_of(kEnds));
  tail.resize(std::min(tail.size(), tail.find(',', contains(tail, "}") ? tail.find('}') : 0)));
  return printable(clip(lead + word.text + tail, 120));
}

class NameFinder {
 public:
  NameFinder(std::string_view text, bool is_named_as_csv, bool takes_nvprofs)
      : text_(without_invisibles(text)), is_named_as_csv_(is_named_as_csv), takes_nvprofs_(takes_nvprofs) {}

  FoundNames find() {
    static const RE2 section_file(R"((?m)^\s*Identifier:\s*")", RE2::Latin1);
    static const RE2 escaped_space(R"(\\[nrt])", RE2::Latin1);
    blank_block_comments(text_);
    RE2::GlobalReplace(&text_, R"(#( *define\b))", R"(\1)");
    RE2::GlobalReplace(&text_, escaped_space, " ");
    // Markdown and LaTeX escape an underscore, and Markdown's _italics_ are no part of a name.
    static const RE2 italics(R"(\b_([a-z][a-z0-9]*__[\w.]*[a-z0-9])_\b)", RE2::Latin1);
    text_ = replace_all(std::move(text_), R"(\_)", "_");
    RE2::GlobalReplace(&text_, italics, R"(\1)");
    for_each_numbered_line(text_, [&](std::string_view line, std::size_t number) {
      blank_comment(comment_in(line, is_named_as_csv_), number);
      return true;
    });
    is_section_file_ = RE2::PartialMatch(text_, section_file);
    is_likwid_ = contains(text_, "EVENTSET");
    for_each_numbered_line(text_, [&](std::string_view line, std::size_t number) {
      take_line(line, number);
      return true;
    });
    return found_;
  }

 private:
  // A name that begins a comment is switched off. Behind other words, the sign may have been only text.
  void blank_comment(std::string_view comment, std::size_t number) {
    static const RE2 switched_off(R"(^\W*[\w.:]+__)", RE2::Latin1);
    static const RE2 name(R"((\w[\w.]*__\w+\.(?:sum|avg|min|max|pct|ratio)(?:\.\w+)*))", RE2::Latin1);
    if (comment.empty()) return;
    re2::StringPiece rest(comment.data(), comment.size());
    if (!RE2::PartialMatch(rest, switched_off)) {
      for (std::string word; RE2::FindAndConsume(&rest, name, &word);) doubt(word, number, Doubt::in_comment);
    }
    std::fill_n(text_.begin() + (comment.data() - text_.data()), comment.size(), ' ');
  }

  void doubt(const std::string& word, std::size_t line, Doubt why) {
    constexpr std::size_t kMostDoubts = 5000;
    if (doubted_.size() < kMostDoubts && doubted_.insert(word).second)
      found_.doubtful.push_back({clip(word, 200), line, why});
  }

  // Returns whether the word is a metric.
  bool take_word(const WordInLine& word, std::size_t line) {
    const bool may_be_one = !is_likwid_ && (!is_section_file_ || previous_ == "Name");
    const Piece piece = may_be_one ? std::max(as_start_of_a_name(word), as_end_of_a_name(word)) : Piece::no;
    if (piece == Piece::surely) {
      if (found_.pieces.empty() || found_.pieces.back().line != line)
        found_.pieces.push_back({as_written(word), line});
    } else if (piece == Piece::perhaps) {
      doubt(as_written(word), line, Doubt::may_be_a_piece);
      return false;
    } else if (may_be_one && is_a_metric(word)) {
      add(word.text, line);
      return true;
    } else if (may_be_one && has_nvprofs_form(word)) {
      doubt(word.text, line, Doubt::may_be_nvprofs);
    }
    found_.ignore(word.text);
    return false;
  }

  void take_line(std::string_view line, std::size_t number) {
    constexpr std::size_t kContext = 40;
    static const RE2 likwid_event(R"((?:\w*GPU\d+|NVMON\d*)\s+(\w+))", RE2::Latin1);
    // The description that follows may mention other metrics.
    static const RE2 listed_metric(R"(^\W*([\w.]+__[\w.]+)\W+(?:Counter|Ratio|Throughput)\b)", RE2::Latin1);
    static const RE2 any_word(
        R"re((regex:(?:\{\d*,\d*\}|[^\s"',])+|\w+:::[\w.:=]+|)re"
        R"re(\w+__\w+(?:-[a-z0-9]+(?:_[a-z0-9]+)*)+\.(?:sum|avg|min|max|pct|ratio)\b(?:\.\w+)*|)re"
        R"re((?:group|breakdown|section|set|pmsampling|event):[A-Za-z][\w.]*|\w(?:[\w.]*\w)?))re",
        RE2::Latin1);
    re2::StringPiece rest(line.data(), line.size());
    std::string name;
    if ((is_likwid_ && RE2::FullMatch(rest, likwid_event, &name)) ||
        RE2::PartialMatch(rest, listed_metric, &name))
      return found_.add(name, number);
    for (re2::StringPiece match; RE2::FindAndConsume(&rest, any_word, &match);) {
      const auto start = static_cast<std::size_t>(match.data() - line.data());
      const std::size_t lead = std::min(start, kContext);
      const auto end = static_cast<std::size_t>(match.data() - text_.data()) + match.size();
      for (; scanned_ < end; ++scanned_) {
        if (contains("[](){}", {&text_[scanned_], 1})) last_bracket_ = text_[scanned_];
      }
      const WordInLine word{std::string(line.substr(start - lead, lead)), std::string(match),
                            std::string(line.substr(start + match.size(), kContext)),
                            text_.substr(end, 5 * kContext), last_bracket_ == '['};
      const bool is_metric = take_word(word, number);
      is_in_list_ = is_metric || contains(lower(word.text), "metric");
      previous_ = word.text;
    }
  }

  bool is_a_metric(const WordInLine& word) const {
    // Kernels are chosen with regex: too.
    if (word.text.starts_with("regex:"))
      return is_in_list_ && contains(word.text, "__") && !contains(word.text, "${");
    if (contains(word.text, ":")) return true;
    if (!contains(word.text, "_") && word.text != "ipc") return false;
    if (has_cuptis_form(word) || has_a_metrics_suffix(word)) return true;
    return has_nvprofs_form(word) && (takes_nvprofs_ || is_only_ncus(word.text));
  }

  void add(const std::string& word, std::size_t line) {
    const bool is_papis = contains(word, ":::");
    const std::string name = is_papis ? from_papi(word) : word;
    if (name.empty() || (is_papis && !word.starts_with("cuda:::"))) return found_.ignore(word);
    for (const auto& each : from_kineto(name)) found_.add(each, line);
  }

  std::string text_;
  bool is_named_as_csv_;
  bool takes_nvprofs_;
  bool is_section_file_ = false;
  bool is_likwid_ = false;
  std::set<std::string> doubted_;
  std::string previous_;
  std::size_t scanned_ = 0;  // for brackets
  char last_bracket_ = 0;
  bool is_in_list_ = false;  // the word before was a metric, or named a list of them
  FoundNames found_;
};

}  // namespace

FoundNames names_within_syntax(std::string_view text, bool is_named_as_csv) {
  FoundNames found = NameFinder(text, is_named_as_csv, false).find();
  const bool has_cuptis = std::any_of(found.names.begin(), found.names.end(),
                                      [](const ListedName& listed) { return contains(listed.name, "__"); });
  return has_cuptis ? std::move(found) : NameFinder(text, is_named_as_csv, true).find();
}

FoundNames read_any_list(std::string_view text, bool is_named_as_csv) {
  bool is_plain = is_plain_list(text);
  for_each_numbered_line(text, [&](std::string_view line, std::size_t /*number*/) {
    const std::size_t sign = std::min(line.find('#'), line.find("//"));
    if (sign != std::string_view::npos && is_sign_only_text("", line.substr(sign), is_named_as_csv))
      is_plain = false;
    return is_plain;
  });
  return is_plain ? read_plain_list(text) : names_within_syntax(text, is_named_as_csv);
}

}  // namespace metric_bisect
