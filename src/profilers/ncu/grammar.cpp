// One row for each of ncu's options that matters here. Its own help adds the rest.
#include "command_line/grammar.h"

#include "profilers/ncu/options.h"

namespace metric_bisect {

const Grammar& ncu_grammar() {
  using enum Takes;
  using enum Role;
  static const std::vector<OptionSpec> options{
      // What to measure.
      {.name = "metrics", .takes = value, .roles = {measures}, .other_names = {{"m"}}},
      {.name = "section", .takes = value, .roles = {measures}, .takes_one_value = true},
      {.name = "set", .takes = value, .roles = {measures}, .other_names = {{"analysis-metrics", "full"}}},
      {"rule", value, {measures}},
      {"section-folder", value, {enables}},
      {"section-folder-recursive", value, {enables}},
      {"disable-extra-suffixes", nothing},
      // Which launches.
      {.name = "kernel-name",
       .takes = value,
       .roles = {filters},
       .letter = 'k',
       .other_names = {{"kernel-regex", "regex:"}, {"kernels", "regex:"}}},
      {"kernel-regex", unknown, {filters}},
      {.name = "kernel-name-base",
       .takes = value,
       .roles = {enables},
       .other_names = {{"kernel-regex-base"}}},
      {"kernel-id", value, {filters}},
      {"launch-count", value, {filters}, 'c'},
      {"launch-skip", value, {filters}, 's'},
      {"launch-skip-before-match", value, {filters}},
      {.name = "filter-mode", .takes = value, .roles = {filters}, .since = {2022, 4}},
      {"nvtx", nothing, {enables}},
      {"nvtx-include", value, {filters}},
      {"nvtx-exclude", value, {filters}},
      {"nvtx-push-pop-scope", value},
      {"range-filter", value, {filters}},
      {"native-", unknown, {filters}},
      {"python-", unknown, {filters}},
      {"devices", value, {filters}},
      {"profile-from-start", value, {filters}},
      {"disable-profiler-start-stop", nothing},
      {.name = "target-processes", .takes = value, .other_names = {{"profile-child-processes", "all"}}},
      {"target-processes-filter", value, {filters}},
      {.name = "kill", .takes = value, .roles = {acts}, .needs = "launch-count"},
      // How they are measured.
      {"replay-mode", value},
      {.name = "app-replay-mode", .takes = value, .needs = "replay-mode", .since = {2022, 3}},
      {.name = "app-replay-match", .takes = value, .needs = "replay-mode"},
      {.name = "app-replay-buffer", .takes = value, .needs = "replay-mode"},
      {.name = "range-replay-options", .takes = value, .needs = "replay-mode"},
      {.name = "graph-profiling", .takes = value, .since = {2022, 4}},
      {"cache-control", value},
      {"clock-control", value, {enables}},
      {.name = "communicator", .takes = value, .since = {2025, 4}},
      {.name = "communicator-shmem-num-peers", .takes = value, .since = {2026, 1}},
      {"lockstep-kernel-launch", nothing},
      {.name = "warp-sampling-interval", .takes = value, .other_names = {{"sampling-interval"}}},
      {.name = "warp-sampling-max-passes", .takes = value, .other_names = {{"sampling-max-passes"}}},
      {.name = "warp-sampling-buffer-size", .takes = value, .other_names = {{"sampling-buffer-size"}}},
      {"disable-pm-warp-sampling", nothing},
      {"call-stack", nothing},
      {"import-source", value},
      {.name = "source-folders", .takes = value, .needs = "import-source"},
      {.name = "config-file", .takes = value, .since = {2023, 1}},
      {"forward-signals", nothing},
      {"support-32bit", nothing},
      {"null-stdin", nothing},
      {"port", value, {}, 'p'},
      // Where the results go.
      {.name = "export",
       .takes = value,
       .roles = {names_a_file},
       .letter = 'o',
       .other_names = {{"output"}, {"export-profile"}}},
      {"force-overwrite", nothing, {enables, acts}, 'f'},
      {"log-file", value, {names_a_file, formats}},
      {"csv", nothing, {formats}},
      {"page", value, {formats}},
      {"print-", unknown, {formats}},
      {"print-metric-attribution", nothing},
      {"print-fp", nothing},
      {"print-rule-details", nothing},
      {"units", unknown, {formats}},
      {"details-all", nothing, {formats}},
      {"quiet", nothing, {formats}},
      {"verbose", nothing},
      {"open-in-ui", nothing, {formats, acts}},
      // Other work than profiling.
      {"import", value, {changes_mode}, 'i'},
      {"mode", value, {changes_mode}},
      {"mps", value, {changes_mode}},
      {"help", nothing, {acts}, 'h'},
      {"version", nothing, {acts}, 'v'},
      {"section-folder-restore", nothing, {acts}},
      {"list-sets", nothing, {acts}},
      {"list-sections", nothing, {acts}},
      {"list-rules", nothing, {acts}},
      {"list-metrics", nothing, {acts}},
      {"list-chips", nothing, {acts}},
      {"query-metrics", nothing, {acts}},
  };
  static const Grammar grammar{.options = options, .has_argument_files = true, .keeps_equals_sign = true};
  return grammar;
}

}  // namespace metric_bisect
