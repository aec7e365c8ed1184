#pragma once

#include <optional>
#include <string>
#include <vector>

#include "command_line/typed_command.h"
#include "environment/variables.h"
#include "process/relay.h"
#include "profilers/backend.h"

namespace metric_bisect {

// A profiler's command, taken apart as far as that can be done without asking the profiler.
struct ProfilerCommand {
  const Backend* backend = nullptr;
  TypedCommand parts;

  const CommandLine& command_line() const { return command_line_of(*backend); }
};

// Nothing if the words name no profiler, or if it only prints its version, lists metrics or reads a report.
std::optional<ProfilerCommand> profiler_command_in(const Strings& words);

// One call of a profiler that a script has made.
struct RecordedCall {
  Strings words;
  std::string folder;
  Environment environment;
  std::string place;  // as place_of_process gives it. Empty if the call passed by the shim.
  std::string input_path;
  bool has_ended = false;
  Relayed result;  // its output includes any log file
  // As stamps_of_files gives them.
  Strings files_before;
  Strings files_after;
  bool is_of_later_run = false;  // than the one that was recorded
};

// The machine, the container and the scheduler's job that this process is in.
std::string place_of_process();
// For each option, a text that changes when the file that it names does. It is empty where there is no such
// file.
Strings stamps_of_files(const ProfilerCommand& command);

// The file's name must end in kCallExtension. Saving it again replaces it.
constexpr const char* kCallExtension = ".call";
void save_call(const RecordedCall& call, const std::string& path);
// In the order of their files' names.
std::vector<RecordedCall> load_calls(const std::string& folder);

}  // namespace metric_bisect
