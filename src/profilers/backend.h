// All that the rest of the program knows about a profiler without running it. Each back end's file has its
// entry, and backends.cpp lists them.
#pragma once

#include <memory>
#include <span>

#include "command_line/grammar.h"
#include "model/item.h"
#include "model/message.h"
#include "model/target.h"

namespace metric_bisect {

class Profiler;
struct Tools;

// A place that the profiler has to write to. doctor checks it.
struct NeededFolder {
  std::string name;
  std::string path;
  bool is_usable = false;
  Message fix;
  bool is_required = true;  // or else the profiler only warns
};

Version parse_version(std::string_view text);

// What a profiler that is a program has.
struct CommandLine {
  Strings program_names;
  const char* version_pattern = "";  // captures the version in the output of --version
  Grammar grammar;
  // The options that collect these items, in a command that is printed for the user.
  Strings (*options_for)(const Items& items) = nullptr;
  std::string_view csv_options;  // those that make its output fit for `merge`
  std::string_view native_extension;
  std::string_view native_viewers;
  // Finds its mark in a log, and captures the profiled command if the log gives that.
  const char* log_pattern = "";
  std::string_view refusal_rule;  // the rule for an option that it does not accept
  bool adds_extension = true;     // to the name of its report
  bool has_table = true;          // a run gives values for each launch
  bool lists_any_chip = false;    // with no GPU
  std::vector<NeededFolder> (*needed_folders)(Version version) = nullptr;
};

struct Backend {
  ProfilerKind kind;
  std::string_view name;             // in options and reports
  std::string_view title;            // in sentences
  std::vector<ItemKind> item_kinds;  // besides metrics
  // Whether it collects metrics at a compute capability such as 90. Null if that is not known.
  bool (*supports)(Version version, int capability) = nullptr;
  std::optional<CommandLine> command_line;
  // The profiler is loaded by our own worker: --cupti chooses it, and it has PM sampling and a stage that
  // needs no GPU.
  bool is_library = false;
  // The profiler is the text of --run, which is a program and a profiler in one.
  bool is_users_command = false;
  // The profiler is part of a framework, and the user's script turns it on.
  bool is_framework = false;
  const char* framework_mark = nullptr;  // a pattern that finds it in a line about its failure
  // Completes the target as it learns more, also where it then throws Blocked. The target must outlive it.
  std::unique_ptr<Profiler> (*open)(Target& target, const Tools& tools) = nullptr;
};

std::span<const Backend* const> all_backends();
const Backend& backend_of(ProfilerKind kind);
inline const Backend& backend_of(const Target& target) { return backend_of(target.profiler); }
// Null if there is none of that name.
const Backend* backend_named(std::string_view name);
// The framework whose own profiler has printed this line of failure, or null.
const Backend* framework_that_printed(const std::string& line);
// The back end whose commands are printed for the target: its own, or the usual one if it has no command
// line.
const Backend& printed_backend(const Target& target);
const CommandLine& command_line_of(const Backend& backend);

// nsys and the frameworks' own profilers show when things ran, and measure no metric.
inline bool makes_timelines(const Backend& backend) {
  return backend.is_framework || (backend.command_line && !backend.command_line->has_table);
}

inline Items items_for(const Target& target, const Strings& spellings) {
  return parse_items(spellings, backend_of(target).item_kinds);
}

// Throws a UserError for a name that a profiler could take for an option, a file or a second argument.
void require_single_words(const Strings& spellings);

}  // namespace metric_bisect
