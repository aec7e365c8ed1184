#include "profilers/named_files.h"

#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>

#include "base/error.h"
#include "base/saving.h"
#include "profilers/wrapper.h"

namespace metric_bisect {
namespace {

namespace fs = std::filesystem;

constexpr const char* kForce = "force-overwrite";
constexpr const char* kLogFile = "log-file";

bool is_in_writable_folder(const fs::path& path) {
  const fs::path folder = path.has_parent_path() ? path.parent_path() : ".";
  std::error_code ignored;
  return path.has_filename() && fs::is_directory(folder, ignored) &&
         ::access(folder.c_str(), W_OK | X_OK) == 0;
}

}  // namespace

bool NamedFiles::names_a_file(const TypedOption& option) const {
  return profiler_.grammar.has_role(option.name, Role::names_a_file) && !option.value.empty() &&
         !contains(Strings{"stdout", "stderr", "%1", "%2"}, option.value) && !is_stream(option.value);
}

std::string NamedFiles::existing_file(const TypedOption& option) const {
  // A name with the profiler's extension, or with a longer form of it, is taken as it is.
  const bool is_whole = option.name == kLogFile || !profiler_.adds_extension ||
                        fs::path(option.value).extension().string().starts_with(profiler_.native_extension);
  const std::string path = is_whole ? option.value : option.value + std::string(profiler_.native_extension);
  std::error_code ignored;
  return fs::exists(path, ignored) ? path : "";
}

bool NamedFiles::may_replace(const TypedCommand& command, const TypedOption& option) const {
  return option.name == kLogFile || (command.has(kForce) && command.value_of(kForce) != "false");
}

TypedOption NamedFiles::with_fresh_name(const TypedOption& option, std::size_t run) const {
  std::size_t free_names = 0;
  for (std::size_t number = run == 0 ? 2 : 1;; ++number) {
    fs::path path = option.value;
    path.replace_filename(fmt::format("{}-{}{}", path.stem().string(), number, path.extension().string()));
    TypedOption renamed = with_value(option, path);
    if (existing_file(renamed).empty() && ++free_names >= run) return renamed;
  }
}

TypedCommand NamedFiles::numbered(TypedCommand command, std::size_t run) const {
  for (TypedOption& option : command.options) {
    if (names_a_file(option)) option = with_fresh_name(option, run);
  }
  return command;
}

TypedCommand NamedFiles::repeatable(const TypedCommand& command) const {
  // Ranks that share a name would replace each other's reports, and a macro hides which file is meant.
  if (!profiler_.grammar.is_flag(kForce) || may_start_ranks(command.wrapper)) return command;
  bool has_report = false;
  for (const TypedOption& option : command.options) {
    if (!names_a_file(option) || option.name == kLogFile) continue;
    if (contains(option.value, "%") || !existing_file(option).empty()) return command;
    has_report = true;
  }
  return has_report && !command.has(kForce) ? command.with_added({kForce, "", {"-f"}}) : command;
}

TypedCommand NamedFiles::redirected(TypedCommand command, const ScratchFolder& folder) const {
  for (TypedOption& option : command.options) {
    const bool is_taken = !existing_file(option).empty() && !may_replace(command, option);
    if (!names_a_file(option) || !is_in_writable_folder(option.value) || is_taken) continue;
    make_folders(folder.path(option.name), "TMPDIR");
    option = with_value(option, fs::path(folder.path(option.name)) / fs::path(option.value).filename());
  }
  return command;
}

std::vector<KeptFile> NamedFiles::written(const TypedCommand& command,
                                          const std::shared_ptr<ScratchFolder>& folder) const {
  std::vector<KeptFile> files;
  for (const TypedOption& option : command.options) {
    std::error_code error;
    if (!names_a_file(option)) continue;
    for (const auto& entry : fs::directory_iterator(folder->path(option.name), error)) {
      files.push_back({entry.path(), fs::path(option.value).replace_filename(entry.path().filename()),
                       may_replace(command, option), folder});
    }
  }
  return files;
}

Strings deliver(const std::vector<KeptFile>& files) {
  Strings paths;
  for (const KeptFile& file : files) {
    const Producer copy = [&](const ByteSink& sink) {
      stream_file(file.path, "profiler's file", SIZE_MAX, sink);
    };
    const bool replaces =
        file.may_replace && !is_write_protected(file.place) && is_in_writable_folder(file.place);
    if (replaces) replace_or_rescue(file.place, copy, file.place);
    paths.push_back(replaces ? file.place : save_anywhere(file.place, copy));
    if (paths.back().empty())
      throw UserError(fmt::format("no folder can take {}. Free some space.", file.place));
  }
  return paths;
}

}  // namespace metric_bisect
