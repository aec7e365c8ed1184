#include "probing/identity.h"

#include <fmt/format.h>
#include <re2/re2.h>
#include <unistd.h>

#include <filesystem>

#include "base/files.h"
#include "base/installation.h"
#include "base/limits.h"
#include "profilers/backend.h"
#include "profilers/wrapper.h"

namespace metric_bisect {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kLargestHashedFile = 64 * limits::kMebibyte;

std::string fingerprint_of_file(const std::string& path) {
  std::error_code error;
  const auto size = fs::file_size(path, error);
  if (size <= kLargestHashedFile) return fingerprint(read_if_present(path, kLargestHashedFile));
  return fmt::format("{} {}", size, fs::last_write_time(path, error).time_since_epoch().count());
}

// Every stored journal has the first two filters. The others are there only where they are used.
std::string describe_selection(const Target& target) {
  const Selection& selection = target.selection;
  std::string text = fmt::format("{} {}", selection.kernel, selection.launch_count.value_or(-1));
  if (selection != Selection{.kernel = selection.kernel, .launch_count = selection.launch_count}) {
    text += fmt::format(" {} {} {} {} {} {}", shell_quote(selection.skip_kernel), selection.launch_skip,
                        selection.per_kernel.value_or(-1), shell_join(selection.nvtx_include),
                        selection.profile_from_start, selection.kill);
  }
  if (has_input(target.input_path)) text += " input " + fingerprint_of_file(target.input_path);
  return text;
}

// Other files may be the command's own output, which changes with every run.
bool is_code(const std::string& path, const std::string& word_before) {
  static const RE2 script_name(R"(\.(py|sh|bash|pl|rb|jl|js|lua|R|jar|so)$)");
  static const RE2 interpreter(R"((^|/)(\.|source|(ba|da|z|k)?sh|python[\d.]*|perl|ruby|node|julia)$)");
  std::error_code error;
  if (!fs::is_regular_file(path, error)) return false;
  return access(path.c_str(), X_OK) == 0 || RE2::PartialMatch(path, script_name) ||
         RE2::PartialMatch(word_before, interpreter);
}

}  // namespace

Journal::Identity identity_of(const Target& target) {
  const Backend& backend = backend_of(target);
  const std::string profiler =
      fmt::format("{} {} {} {}", backend.name, kModeNames.of(target.mode), target.chip, target.gpu);
  const bool image_matters = !target.needs_gpu && !target.availability.empty();
  return {
      {"target", backend.is_users_command ? "--run " + target.run : profiler},
      {"availability image", image_matters ? fingerprint(target.availability) : ""},
      {"program", shell_join(target.program)},
      {"profiler command", shell_join(target.typed_command)},
      {"kernel filter", describe_selection(target)},
      {"version of CUPTI or the profiler",
       fmt::format("{} {}", target.profiler_version, fs::path(target.profiler_path).filename().string())}};
}

Journal::Identity code_files_of(const Target& target) {
  // An argument may itself be shell text, as after `sh -c`.
  Strings words = unprofiled_command(target);
  append(words, split(join(words, " ") + " " + target.run, " \t\n;&|()<>'\"`="));
  for (const char* quote : {"'", "\""}) append(words, split(target.run, quote));

  Journal::Identity files;
  std::string word_before;
  for (const auto& word : words) {
    for (const std::string& path : {word, find_program(word)}) {
      if (!files.contains(word) && is_code(path, word_before)) files[word] = fingerprint_of_file(path);
    }
    if (!word.starts_with('-')) word_before = word;
  }
  return files;
}

}  // namespace metric_bisect
