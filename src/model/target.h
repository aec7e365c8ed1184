#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/strings.h"
#include "model/message.h"
#include "model/selection.h"

namespace metric_bisect {

// profilers/backend.h has all else that is known about each.
enum class ProfilerKind { cupti, ncu, nvprof, nsys, torch, jax, proton, command };

enum class Mode { range, pm_sampling };

constexpr auto kModeNames = enum_names<Mode>({{Mode::range, "range"}, {Mode::pm_sampling, "pm-sampling"}});

// What is probed: as the user asked for it, and then completed with what the profiler says of itself.
struct Target {
  ProfilerKind profiler = ProfilerKind::cupti;
  Mode mode = Mode::range;
  bool needs_gpu = true;  // false for --chip and --like
  std::string chip;
  std::string availability;  // the device's counter availability image
  std::vector<int> devices;  // empty if the user chose none
  std::string run;           // the text of --run
  std::string launcher;

  Strings program;
  Selection selection;
  std::string input_path;     // the program's stdin
  std::string input_name;     // as the user named it, since that path may be a copy's
  Strings typed_command;      // the profiler's command, if the user gave one
  Strings wrapper;            // the words of that command in front of the profiler
  Strings program_variables;  // each NAME=VALUE that the command's options set for the program

  std::string profiler_path;  // of ncu or nvprof; for CUPTI, its folder and then its library
  std::string helper_cupti;   // the CUPTI that traces the program, where another profiler is probed
  std::string profiler_version;
  std::string nvperf_path;
  std::string gpu;
  int capability = 0;  // 90 for 9.0
  Messages notes;      // on what was chosen for the user

  bool samples() const { return mode == Mode::pm_sampling; }
};

// All that the user gave after "--".
inline const Strings& users_command(const Target& target) {
  return target.typed_command.empty() ? target.program : target.typed_command;
}

}  // namespace metric_bisect
