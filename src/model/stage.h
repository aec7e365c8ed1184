#pragma once

#include "base/enum_names.h"

namespace metric_bisect {

// What a probe runs.
enum class Stage {
  typed,          // the user's own profiler command
  command_line,   // that command's options, with a program that does nothing
  alone,          // the program with no profiler
  trace,          // the program traced, with no metrics
  configuration,  // metrics configured, with no GPU
  builtin,        // metrics collected on the built-in kernel
  program,        // metrics collected on the program, or the text of --run
  version,        // in a report's log only: any of those, with another version of the profiler
};

constexpr auto kStageNames = enum_names<Stage>({{Stage::typed, "typed"},
                                                {Stage::command_line, "command-line"},
                                                {Stage::alone, "alone"},
                                                {Stage::trace, "trace"},
                                                {Stage::configuration, "configuration"},
                                                {Stage::builtin, "builtin"},
                                                {Stage::program, "program"},
                                                {Stage::version, "version"}});

inline bool runs_the_program(Stage stage) {
  return stage == Stage::typed || stage == Stage::alone || stage == Stage::trace || stage == Stage::program;
}

// The step that asked for a probe. --verbose shows it.
enum class Step {
  control,
  whole_list,
  representatives,
  sweep,
  halving,
  narrowing,
  proof,
  capacity,
  slots,
  packing,
  compaction,
  isolation,
  confirmation,
  version,
};

constexpr auto kStepNames = enum_names<Step>({{Step::control, "control"},
                                              {Step::whole_list, "whole list"},
                                              {Step::representatives, "representatives"},
                                              {Step::sweep, "sweep"},
                                              {Step::halving, "halving"},
                                              {Step::narrowing, "narrowing"},
                                              {Step::proof, "proof"},
                                              {Step::capacity, "capacity"},
                                              {Step::slots, "slots"},
                                              {Step::packing, "packing"},
                                              {Step::compaction, "compaction"},
                                              {Step::isolation, "isolation"},
                                              {Step::confirmation, "confirmation"},
                                              {Step::version, "version"}});

}  // namespace metric_bisect
