// Notes, fixes and reasons, as data. report/messages.cpp has the words for each kind.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "base/strings.h"

namespace metric_bisect {

enum class Say {
  // Text from a rule file or a stored report, as it stands.
  verbatim,
  labelled,

  // Collecting.
  own_cupti,
  left_out_overlapping,
  left_out_waiting_for_peer,
  left_out_during_capture,
  left_out_other_chip,
  left_out_graph,
  left_out_not_recorded,
  left_out_sampler_overflow,
  left_out_process_ended,
  left_out_collecting_off,
  left_out_still_waiting,
  left_out_several_contexts,
  left_out_graph_not_split,
  left_out_graph_must_overlap,
  two_cuptis,
  cupti_fitted,
  ran_again_to_read,
  ran_again_with_whole_graphs,
  chose_one_pass,
  chose_kernel_replay,
  chose_application_replay,
  chose_application_replay_for_graphs,
  chose_profilers_replay,
  fell_back_to_application_replay,
  suggest_rotation,
  long_job,
  long_first_run,
  partial_group,
  native_files,
  native_files_merged,
  per_kernel_afterwards,
  plan_not_checked,
  device_lacks_metrics,
  group_failed,
  group_not_collected,

  // The names of controls.
  control_typed,
  control_typed_again,
  control_no_options,
  control_some_options,
  control_corrected,
  control_named_metric,
  control_input,
  control_alone,
  control_trace,
  control_configured,
  control_one_metric,
  control_builtin,
  control_program,
  control_on_device,
  control_repeated,
  control_sample,
  control_other_metrics,
  control_builtin_those_metrics,
  control_no_kernel,
  control_application_replay,
  control_only_kernels,
  control_other_kernels,
  control_few_launches,
  control_one_pass,
  control_own_collector,
  control_other_version,

  // Causes.
  category_meaning,
  named_code,
  inferred_code,
  each_works_alone,
  works_with_any_taken_out,
  no_minimal_set,
  capacity_limit,
  slot_limit,
  fails_alone,
  each_fails_alone,
  never_told,
  program_fails_alone,
  machine_fails_all,
  machine_fails_all_likely,
  breaks_when_profiled,
  breaks_with_no_kernel,
  kernel_not_replayable,
  kernel_must_overlap,
  overruns_deadline,
  kernel_breaks,
  lacks_memory_for_replay,
  kernels_missed,
  graph_nodes_skipped,
  kernels_in_child,
  option_at_fault,
  options_at_fault,
  no_such_option,
  no_equals_sign,
  no_such_kernel,
  filter_is_exact,
  filter_needs_whole_name,
  filter_needs_function_name,
  skips_every_launch,
  skips_every_match,
  ranges_need_nvtx,
  range_needs_slash,
  no_such_range,
  no_ranges_at_all,
  never_starts_profiler,
  no_range_to_replay,
  report_file_exists,
  capture_needs_nvtx_trace,
  capture_needs_registered_name,
  still_running,
  still_launching,
  prints_only_at_the_end,
  may_wait_for_something,
  reads_input,
  profiler_inside_program,

  // Fixes.
  renamed_metric,
  filter_matched_nothing,
  use_available_kernel,
  run_diagnose,
  leave_device_out,
  confirm_as_root,
  fewer_metrics_fail,
  one_pass_works,
  application_replay_works,
  application_replay_fails,
  profile_other_kernels,
  give_input,
  give_profiler_command,
  let_it_end,

  // What a remedy changes, and what it loses.
  use_option,
  drop_option,
  drop_metrics,
  split_metrics,
  end_the_program,
  use_application_replay,
  use_one_pass_groups,
  use_whole_graphs,
  leave_kernels_out,
  use_fewer_launches,
  use_communicator,
  use_own_collector,
  use_other_version,
  loses_unmatched_launches,
  loses_graph_nodes,
  loses_wanted_kernels,
  loses_missed_launches,
  loses_later_launches,
  loses_repeated_launches,

  // Fixes for the machine.
  check_a_chip,
  install_toolkit,
  put_on_path,
  set_tmpdir,
  set_home,
  stop_mps,
  pause_dcgm,
  start_fabric_manager,
  open_counters,
  use_other_cupti,
  use_newer_toolkit,
  use_nvprof,
  use_cuda_11,
  use_jetpack,
  use_cuda_12,
  use_ncu,

  // Notes.
  configuration_works,
  configuration_fails_alone,
  configuration_conflict,
  widened,
  flaky,
  stray_failures,
  not_monotonic,
  passes_unknown,
  names_only_for_ncu,
  typed_fails_otherwise,
  control_failed_again,
  clocks_not_locked,
  config_file_ignored,
  config_file_not_bisected,
  output_redirected,
  recording_not_imported,
  metrics_skipped,
  item_opened,
  runs_on_after_its_launches,
  input_taken,
};

struct Argument {
  std::string text;
  // What --redact puts in its place. Nothing for a public argument.
  std::optional<std::string> redacted;

  bool operator==(const Argument&) const = default;
};

constexpr const char* kRedacted = "REDACTED";

// For a path, a kernel's name, or anything else of the user's.
inline Argument private_text(std::string text) { return {std::move(text), kRedacted}; }

struct Message {
  Say kind = Say::verbatim;
  std::vector<Argument> arguments;
  Strings command;  // for the user to run. It is private.

  bool operator==(const Message&) const = default;
};

using Messages = std::vector<Message>;

inline Argument to_argument(Argument argument) { return argument; }
inline Argument to_argument(std::string_view text) { return {std::string(text)}; }

template <class... Arguments>
Message say(Say kind, const Arguments&... arguments) {
  return {kind, {to_argument(arguments)...}};
}

inline void append(Messages& messages, const Messages& more) {
  messages.insert(messages.end(), more.begin(), more.end());
}

inline void add_once(Messages& messages, const Message& message) {
  if (std::find(messages.begin(), messages.end(), message) == messages.end()) messages.push_back(message);
}

}  // namespace metric_bisect
