#include "scripts/call.h"

#include <fmt/format.h>
#include <sys/utsname.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>

#include "base/error.h"
#include "base/files.h"
#include "base/installation.h"
#include "base/limits.h"
#include "profilers/named_files.h"
#include "profilers/wrapper.h"

namespace metric_bisect {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Ending, kind, code)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Relayed, ending, output, was_signalled, lost_its_reader, input_is_whole)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RecordedCall, words, folder, environment, place, input_path, has_ended,
                                   result, files_before, files_after)

std::optional<ProfilerCommand> profiler_command_in(const Strings& words) {
  const auto is_profiler = [](const std::string& word) { return backend_run_by(word) != nullptr; };
  const auto found = std::find_if(words.begin(), words.end(), is_profiler);
  if (found == words.end()) return std::nullopt;
  ProfilerCommand command{backend_run_by(*found),
                          {{words.begin(), found}, {*found}, {}, {found + 1, words.end()}}};
  const Grammar& grammar = command.command_line().grammar;
  try {
    Target target;
    take_program(words, words, target);
    if (target.typed_command.empty()) return std::nullopt;
    command.parts = parse_command(grammar, words, target.wrapper.size());
  } catch (const UserError&) {
    // The profiler will refuse it too, which is a failure to record.
    return command;
  }
  const TypedCommand& parts = command.parts;
  const bool only_asks = parts.has_any({"help", "version", "list-", "query-", "import", "import-profile"});
  const bool has_subcommand = grammar.subcommand.empty() || parts.profiler.size() > 1;
  if (only_asks || !has_subcommand || (parts.program.empty() && parts.options.empty())) return std::nullopt;
  return command;
}

std::string place_of_process() {
  utsname system{};
  uname(&system);
  std::error_code ignored;
  return fmt::format("{} {} {}", system.nodename,
                     std::filesystem::read_symlink("/proc/self/ns/mnt", ignored).string(),
                     environment_variable("SLURM_JOB_ID"));
}

Strings stamps_of_files(const ProfilerCommand& command) {
  Strings stamps;
  for (const TypedOption& option : command.parts.options) {
    const bool names_a_file = command.command_line().grammar.has_role(option.name, Role::names_a_file);
    const std::string path = names_a_file ? NamedFiles(command.command_line()).existing_file(option) : "";
    std::error_code ignored;
    stamps.push_back(
        !std::filesystem::is_regular_file(path, ignored) || is_stream(path)
            ? ""
            : fmt::format("{} {}", std::filesystem::file_size(path, ignored),
                          std::filesystem::last_write_time(path, ignored).time_since_epoch().count()));
  }
  return stamps;
}

// Arguments and output are any bytes, which CBOR keeps and JSON does not.
void save_call(const RecordedCall& call, const std::string& path) {
  std::string bytes;
  nlohmann::json::to_cbor(call, bytes);
  replace_file(path, bytes);
}

std::vector<RecordedCall> load_calls(const std::string& folder) {
  std::set<std::string> paths;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().extension() == kCallExtension) paths.insert(entry.path());
  }
  std::vector<RecordedCall> calls;
  for (const auto& path : paths)
    calls.push_back(nlohmann::json::from_cbor(read_bytes(path, "record of a call", limits::kListBytes)));
  return calls;
}

}  // namespace metric_bisect
