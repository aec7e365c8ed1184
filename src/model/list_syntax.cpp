#include "model/list_syntax.h"

#include <re2/re2.h>

#include <set>

#include "model/metric_list.h"
#include "model/metric_name.h"

namespace metric_bisect {
namespace {

constexpr std::size_t kMostIgnored = 1000;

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

class NameFinder {
 public:
  explicit NameFinder(std::string_view text) : text_(without_invisibles(text)) {}

  FoundNames find() {
    static const RE2 section_file(R"((?m)^\s*Name:\s*")", RE2::Latin1);
    static const RE2 modern_name(R"([A-Za-z0-9]__[a-z])", RE2::Latin1);
    static const RE2 comments(R"((?m)(^|\s)(#|//).*$)", RE2::Latin1);
    RE2::GlobalReplace(&text_, comments, "");
    // A backslash may end a line in the middle of a list.
    RE2::GlobalReplace(&text_, R"(\\\r?\n)", "");
    is_section_file_ = RE2::PartialMatch(text_, section_file);
    is_likwid_ = contains(text_, "EVENTSET");
    has_modern_names_ = RE2::PartialMatch(text_, modern_name);
    for (const std::string_view line : split_views(text_, "\r\n")) take_line(std::string(line));
    return found_;
  }

 private:
  void take_line(const std::string& line) {
    static const RE2 section_name(R"re(\bName:\s*"([^"]+)")re", RE2::Latin1);
    static const RE2 likwid_event(R"((?:\w*GPU\d+|NVMON\d*)\s+(\w+))", RE2::Latin1);
    // A word, and what follows it if that makes it a variable or a key.
    static const RE2 word(
        R"re((regex:[^\s"']+|\w+:::[\w.:=]+|(?:group|breakdown|section|set|pmsampling|event):[\w.]+|[-$@/.\w]+))re"
        R"re((["']?\s*[+:?]?=|["']?:(?:\s|$|[\["{])|[({])?)re",
        RE2::Latin1);
    re2::StringPiece rest(line);
    std::string name;
    if (is_likwid_ && RE2::FullMatch(line, likwid_event, &name)) return add(name);
    if (is_section_file_ && RE2::PartialMatch(line, section_name, &name)) {
      do {
        RE2::FindAndConsume(&rest, section_name, &name);
        add(name);
      } while (RE2::PartialMatch(rest, section_name));
      return;
    }
    for (std::string after; RE2::FindAndConsume(&rest, word, &name, &after);) {
      if (!is_likwid_ && !is_section_file_ && is_a_name(name, after)) {
        add(name);
      } else if (found_.ignored.size() < kMostIgnored && name != "-" && seen_.insert(name).second) {
        found_.ignored.push_back(name);
      }
    }
  }

  bool is_a_name(const std::string& word, const std::string& after) const {
    static const RE2 modern(R"((\w+\.)*[A-Za-z][A-Za-z0-9]*(_[a-z0-9]+)*__[a-z0-9](\w|\.)*[A-Za-z0-9])");
    static const RE2 plain(R"([a-z][a-z0-9]*(_[a-z0-9]+)+|ipc)");
    if (contains(word, ":")) return true;
    // A metric may be a dictionary's key, but it is no variable and no template.
    if (RE2::FullMatch(word, modern)) return !after.ends_with('=') && !after.ends_with('{');
    if (!after.empty()) return false;
    return has_modern_names_ ? is_only_ncus(word) : RE2::FullMatch(word, plain);
  }

  void add(const std::string& word) {
    const std::string name = contains(word, ":::") ? from_papi(word) : word;
    if (!name.empty()) append(found_.names, from_kineto(name));
  }

  std::string text_;
  bool is_section_file_ = false;
  bool is_likwid_ = false;
  bool has_modern_names_ = false;
  FoundNames found_;
  std::set<std::string> seen_;
};

}  // namespace

bool has_syntax(std::string_view text) {
  static const RE2 syntax(
      R"((?m):::|kineto__|^\s*EVENTSET|^\s*- \S|^[^#\n]*\w --[a-z]|^\s*[\[{]|^\s*(export |readonly |local |declare -\w )?)"
      R"([\w.]+(: [\w\[\]]+)?\s*[+:?]?=|^\s*[A-Za-z]\w*:? *[\[{]|^\s*Name:\s*")",
      RE2::Latin1);
  // A table that was saved from --query-metrics has descriptions, which may hold anything.
  static const RE2 table(R"((?im)^\W*(metric name|available (metrics|events)))", RE2::Latin1);
  static const RE2 separator_line(R"((?m)^\W?sep=.*$)", RE2::Latin1);
  std::string rest(text);
  RE2::Replace(&rest, separator_line, "");
  return RE2::PartialMatch(rest, syntax) && !RE2::PartialMatch(rest, table);
}

FoundNames names_within_syntax(std::string_view text) { return NameFinder(text).find(); }

}  // namespace metric_bisect
