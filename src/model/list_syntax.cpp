#include "model/list_syntax.h"

#include <re2/re2.h>

#include <algorithm>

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
    if (part.starts_with("stat=")) name.insert(base_of(name).size(), "." + part.substr(part.find('=') + 1));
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

// A word with what stands beside it in its line.
struct WordInLine {
  std::string before;
  std::string text;
  std::string after;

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
  // The piece of a template or of a pattern is no name.
  if (!RE2::FullMatch(word.text, form) || RE2::PartialMatch(word.text, file_name) ||
      word.follows_one_of("$}") || word.precedes_one_of("{$*(") || word.after.starts_with(".{") ||
      word.after.starts_with(".$") || word.after.starts_with(".*"))
    return false;
  // With no suffix, a variable, a path or a kernel has the same form.
  return base_of(word.text) != word.text ||
         !(word.follows_one_of("/-") || word.precedes_one_of("/-") ||
           RE2::PartialMatch(word.after, assignment) || RE2::PartialMatch(word.before, option_with_a_name));
}

// dram_bytes.sum lacks only an underscore, so it is checked, and not passed over.
bool has_a_metrics_suffix(const WordInLine& word) {
  static const RE2 form(R"([a-z][a-z0-9]*(_[a-z0-9]+)+\.(sum|avg|min|max|pct|ratio)(\.\w+)*)");
  return !word.precedes_one_of("(") && RE2::FullMatch(word.text, form);
}

// Many variables have this form too, so it counts only in a file with none of CUPTI's names.
bool has_nvprofs_form(const WordInLine& word) {
  static const RE2 form(R"([a-z][a-z0-9]*(_[a-z0-9]+)+|ipc)");
  static const RE2 key_or_call(R"(^(["']?\s*[+:?]?=|["']?:|[({/-]))", RE2::Latin1);
  return RE2::FullMatch(word.text, form) && !word.follows_one_of("$/@-{") &&
         !RE2::PartialMatch(word.after, key_or_call);
}

class NameFinder {
 public:
  explicit NameFinder(std::string_view text) : text_(without_invisibles(text)) {}

  FoundNames find() {
    static const RE2 section_file(R"((?m)^\s*Identifier:\s*")", RE2::Latin1);
    static const RE2 name_with_unit(R"([A-Za-z0-9]__[a-z])", RE2::Latin1);
    static const RE2 comments(R"((?m)(^|[\s,])(#|//)[^\r\n]*)", RE2::Latin1);
    blank_block_comments(text_);
    RE2::GlobalReplace(&text_, R"(#( *define\b))", R"(\1)");
    RE2::GlobalReplace(&text_, comments, R"(\1)");
    is_section_file_ = RE2::PartialMatch(text_, section_file);
    is_likwid_ = contains(text_, "EVENTSET");
    has_units_ = RE2::PartialMatch(text_, name_with_unit);
    for_each_numbered_line(text_, [&](std::string_view line, std::size_t number) {
      take_line(line, number);
      return true;
    });
    return found_;
  }

 private:
  void take_line(std::string_view line, std::size_t number) {
    constexpr std::size_t kContext = 40;
    static const RE2 likwid_event(R"((?:\w*GPU\d+|NVMON\d*)\s+(\w+))", RE2::Latin1);
    // The description that follows may mention other metrics.
    static const RE2 listed_metric(R"(^\W*([\w.]+__[\w.]+)\W+(?:Counter|Ratio|Throughput)\b)", RE2::Latin1);
    static const RE2 any_word(
        R"re((regex:(?:\{\d*,\d*\}|[^\s"',])+|\w+:::[\w.:=]+|)re"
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
      const WordInLine word{std::string(line.substr(start - lead, lead)), std::string(match),
                            std::string(line.substr(start + match.size(), kContext))};
      const bool is_metric = is_a_metric(word);
      if (is_metric) {
        add(word.text, number);
      } else {
        found_.ignore(word.text);
      }
      is_in_list_ = is_metric || contains(lower(word.text), "metric");
      previous_ = word.text;
    }
  }

  bool is_a_metric(const WordInLine& word) const {
    if (is_likwid_ || (is_section_file_ && previous_ != "Name")) return false;
    // Kernels are chosen with regex: too.
    if (word.text.starts_with("regex:"))
      return is_in_list_ && contains(word.text, "__") && !contains(word.text, "${");
    if (contains(word.text, ":")) return true;
    if (!contains(word.text, "_") && word.text != "ipc") return false;
    if (has_cuptis_form(word) || has_a_metrics_suffix(word)) return true;
    return has_nvprofs_form(word) && (!has_units_ || is_only_ncus(word.text));
  }

  void add(const std::string& word, std::size_t line) {
    const bool is_papis = contains(word, ":::");
    const std::string name = is_papis ? from_papi(word) : word;
    if (name.empty() || (is_papis && !word.starts_with("cuda:::"))) return found_.ignore(word);
    for (const auto& each : from_kineto(name)) found_.add(each, line);
  }

  std::string text_;
  bool is_section_file_ = false;
  bool is_likwid_ = false;
  bool has_units_ = false;
  std::string previous_;
  bool is_in_list_ = false;  // the word before was a metric, or named a list of them
  FoundNames found_;
};

}  // namespace

FoundNames names_within_syntax(std::string_view text) { return NameFinder(text).find(); }

}  // namespace metric_bisect
