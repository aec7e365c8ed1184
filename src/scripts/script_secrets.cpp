#include "scripts/script_secrets.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <filesystem>
#include <optional>

#include "base/files.h"
#include "model/secrets.h"
#include "process/descendants.h"
#include "profilers/wrapper.h"

namespace metric_bisect {
namespace {

// A script's variables need not be exported, and still reach a command line or a message.
void remember_secrets_of_script(const std::string& path, std::set<std::string>& read) {
  static const RE2 included(R"((?m)(?:^|[\s;])(?:\.|source|include) +([^\s;]+))", RE2::Latin1);
  std::error_code ignored;
  if (path.starts_with("/dev/") || path.starts_with("/proc/") ||
      !std::filesystem::is_regular_file(path, ignored) || !read.insert(path).second)
    return;
  const std::string text = read_if_present(path);
  if (text.find('\0') != std::string::npos) return;
  remember_secrets({text});
  re2::StringPiece rest(text);
  for (std::string other; RE2::FindAndConsume(&rest, included, &other);)
    remember_secrets_of_script(other, read);
}

}  // namespace

void ScriptSecrets::see_process(pid_t process, const Strings& words) {
  const std::filesystem::path folder = fmt::format("/proc/{}", process);
  for (const auto& assignment : split_at_zeros(read_if_present(folder / "environ")))
    assignments_.insert(assignment);
  std::error_code gone;
  if (words.size() > 1 && is_interpreter(words[0]))
    scripts_.insert(std::filesystem::read_symlink(folder / "cwd", gone) / words[1]);
}

void ScriptSecrets::remember(const Strings& command) const {
  remember_secrets({assignments_.begin(), assignments_.end()});
  Strings files = command;
  files.insert(files.end(), scripts_.begin(), scripts_.end());
  files.push_back(first_program_in(command));
  if (contains(command, "make")) files.emplace_back("Makefile");
  std::set<std::string> read;
  for (const auto& file : files) remember_secrets_of_script(file, read);
}

bool is_interpreter(const std::string& word) {
  static const RE2 names(R"((?:.*/)?(?:\w*sh|python[\d.]*))");
  return RE2::FullMatch(word, names);
}

void with_secrets_remembered(const Target& target, const std::function<void()>& work) {
  ScriptSecrets secrets;
  {
    std::optional<DescendantWatcher> watcher;
    if (may_start_ranks(target.wrapper))
      watcher.emplace([&](pid_t process, const Strings& words) { secrets.see_process(process, words); });
    work();
  }
  secrets.remember(target.typed_command.empty() ? target.program : target.typed_command);
}

}  // namespace metric_bisect
