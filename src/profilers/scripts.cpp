#include "profilers/scripts.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/files.h"
#include "base/installation.h"
#include "profilers/backend.h"

namespace metric_bisect {
namespace {

// A job script often calls another, which calls the profiler.
constexpr int kDeepestScript = 3;

class ScriptReader {
 public:
  void read_command(const Strings& words) {
    for (std::size_t place = 0; place < words.size(); ++place) {
      if (place > 0 && RE2::FullMatch(words[place - 1], R"(-\w*c|--wrap)"))
        read_text(words[place], "the command", false, 0);
      read_file(place == 0 ? find_program(words[0]) : words[place],
                place == 0 || contains(words[place - 1], "sh"), 0);
    }
  }

  bool has_found_call() const { return has_found_call_; }

 private:
  void read_file(const std::string& path, bool may_be_shell, int depth) {
    std::error_code ignored;
    if (depth >= kDeepestScript || !std::filesystem::is_regular_file(path, ignored) ||
        !seen_.insert(path).second)
      return;
    const std::string text = read_if_present(path);
    const bool is_python = path.ends_with(".py") || RE2::PartialMatch(text, R"(\A#![^\n]*python)");
    const bool is_shell = may_be_shell || path.ends_with(".sh") || text.starts_with("#!");
    if ((is_python || is_shell) && text.find('\0') == std::string::npos)
      read_text(text, path, is_python, depth + 1);
  }

  void read_text(const std::string& text, const std::string& where, bool is_python, int depth) {
    static const std::string names = join(profiler_program_names(), "|");
    static const RE2 in_shell(
        R"re((?:^|[\s;&|(`"'=]|:-)([^\s;&|(`"'=]*/)?()re" + names + R"re()(?:[\s"'})]|$))re", RE2::Latin1);
    static const RE2 in_python(R"re((?:[\[(=] *f?)["']([^\s"']*/)?()re" + names + R"re()[\s"'])re",
                               RE2::Latin1);
    static const RE2 only_mentions(R"(#.*|(?:echo|printf|module|mkdir|cd|rm|ls|export PATH)\b[^;&|]*)",
                                   RE2::Latin1);
    for (const auto& line : split(text, "\r\n")) {
      if (RE2::FullMatch(line, only_mentions)) continue;
      std::string folder;
      std::string name;
      const bool has_call = RE2::PartialMatch(line, is_python ? in_python : in_shell, &folder, &name);
      // Any other path that ends so is more likely a folder for reports.
      const bool is_program = folder.ends_with("bin/") || !find_program(folder + name).empty() ||
                              contains(lower(folder), "nsight");
      if (has_call && !folder.empty() && is_program) refuse_full_path(folder + name, name, where);
      has_found_call_ = has_found_call_ || (has_call && folder.empty());
      for (const auto& word : is_python ? Strings{} : split(line, " \t;&|()'\""))
        read_file(word, false, depth);
    }
  }

  [[noreturn]] static void refuse_full_path(const std::string& path, const std::string& name,
                                            const std::string& where) {
    throw UserError(fmt::format(
        "{0} names {1} by its full path, {2}, so its options cannot be changed from outside. Write only "
        "`{1}` there "
        "and put its folder on PATH, or put `metric-bisect diagnose --` in front of it on that line.",
        printable(where), name, printable(path)));
  }

  std::set<std::string> seen_;
  bool has_found_call_ = false;
};

// For each place in the two lists, how many words the longest common subsequence of what follows has.
std::vector<std::vector<std::size_t>> common_lengths(const Strings& a, const Strings& b) {
  std::vector<std::vector<std::size_t>> lengths(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
  for (std::size_t i = a.size(); i-- > 0;) {
    for (std::size_t j = b.size(); j-- > 0;)
      lengths[i][j] =
          a[i] == b[j] ? lengths[i + 1][j + 1] + 1 : std::max(lengths[i + 1][j], lengths[i][j + 1]);
  }
  return lengths;
}

}  // namespace

Strings profiler_program_names() {
  Strings names;
  for (const Backend* backend : all_backends()) {
    if (backend->command_line) append(names, backend->command_line->program_names);
  }
  return names;
}

bool calls_a_profiler(const Strings& command) {
  ScriptReader reader;
  reader.read_command(command);
  if (reader.has_found_call() && RE2::FullMatch(command[0], "(.*/)?(sbatch|qsub|bsub)"))
    throw UserError(
        fmt::format("{} only queues the script, so its profiler cannot be seen. Put `metric-bisect diagnose "
                    "--` in front of the "
                    "profiler in the script, or diagnose the script itself in an allocation.",
                    printable(command[0])));
  return reader.has_found_call();
}

Strings words_to_change(const Strings& typed, const Strings& mended) {
  const auto lengths = common_lengths(typed, mended);
  Strings steps;
  for (std::size_t i = 0, j = 0; i < typed.size() || j < mended.size(); ++i, ++j) {
    Strings old_words;
    Strings new_words;
    const std::string before = i > 0 ? typed[i - 1] : "";
    while ((i < typed.size() || j < mended.size()) &&
           (i == typed.size() || j == mended.size() || typed[i] != mended[j])) {
      if (j == mended.size() || (i < typed.size() && lengths[i + 1][j] >= lengths[i][j + 1])) {
        old_words.push_back(typed[i++]);
      } else {
        new_words.push_back(mended[j++]);
      }
    }
    // A value means little without its option.
    const std::string option =
        before.starts_with('-') && !old_words.empty() && !old_words[0].starts_with('-') ? before + " " : "";
    if (!old_words.empty() && (!new_words.empty() || !option.empty())) {
      steps.push_back(fmt::format("change `{}` to `{}`", option + shell_join(old_words),
                                  trim(option + shell_join(new_words))));
    } else if (!old_words.empty()) {
      steps.push_back(fmt::format("take out `{}`", shell_join(old_words)));
    } else if (!new_words.empty()) {
      steps.push_back(fmt::format("add `{}` {}", shell_join(new_words),
                                  before.empty() ? "in front" : "after `" + before + "`"));
    }
  }
  return steps;
}

}  // namespace metric_bisect
