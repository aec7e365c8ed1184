// Nsight Systems. It measures no metrics: its items are the kinds of --trace, and a run works if it leaves a
// report.
#include <algorithm>
#include <csignal>
#include <filesystem>

#include "base/error.h"
#include "command_line/option_values.h"
#include "environment/toolkit.h"
#include "profilers/backend.h"
#include "profilers/cupti/injection.h"
#include "profilers/cupti/worker.h"
#include "profilers/external.h"

namespace metric_bisect {
namespace {

constexpr const char* kUsualTraces = "cuda,nvtx,osrt,opengl";
constexpr const char* kAnyNvtxName = "NSYS_NVTX_PROFILER_REGISTER_ONLY=0";

Strings nsys_options_for(const Items& items) {
  return {"profile", "--trace", join(names_of_kind(items, ItemKind::trace), ",")};
}

Strings trace_items(const std::string& kinds) {
  Strings names;
  for (const auto& kind : split(kinds, ",")) names.push_back(spelling_of({ItemKind::trace, kind}));
  return names;
}

bool holds_a_report(const std::string& folder) {
  const Strings extensions{".nsys-rep", ".qdstrm", ".qdrep"};
  std::error_code error;
  const std::filesystem::recursive_directory_iterator entries(folder, error);
  return std::any_of(begin(entries), end(entries), [&](const auto& entry) {
    return contains(extensions, entry.path().extension().string());
  });
}

// At the end of a capture range or a duration nsys ends the program, and passes on how it ended.
bool was_ended_by_nsys(const TypedCommand& command, Ending ending) {
  ending = seen_through_shell(ending);
  const std::optional<std::int64_t> chosen = parse_integer(command.value_of("kill"));
  return (command.has("capture-range") || command.has("duration")) &&
         ending.kind == Ending::Kind::signalled &&
         (ending.code == SIGTERM || ending.code == SIGKILL || ending.code == chosen);
}

// As nsys spells it: NAME, or NAME@DOMAIN.
std::string as_capture_range(std::string range) {
  if (range.ends_with('/')) range.pop_back();
  const std::size_t at = range.find('@');
  return at == std::string::npos ? range : range.substr(at + 1) + '@' + range.substr(0, at);
}

Edits hints_for_nvtx_capture(TypedCommand command, const ProgramFacts& facts) {
  const std::string typed = command.value_of("nvtx-capture");
  Messages cause;
  Strings changes;
  if (facts.launch_counts) {
    Strings ranges;
    for (const auto& range : facts.launch_counts->nvtx_ranges) ranges.push_back(as_capture_range(range));
    const auto in_a_domain = std::find_if(ranges.begin(), ranges.end(), [&](const std::string& range) {
      return range.starts_with(typed + '@');
    });
    const std::string meant = in_a_domain != ranges.end() ? *in_a_domain : likely_meant(typed, ranges);
    if (!meant.empty() && !contains(ranges, typed)) {
      cause.push_back(say("No NVTX range that holds a launch is named {}. The program has {}.",
                          private_text(typed), listed_names(ranges)));
      command = command.with("nvtx-capture", meant);
      changes.push_back("--nvtx-capture " + meant);
    }
  }
  if (command.has("trace") && !contains(split(command.value_of("trace"), ","), "nvtx")) {
    cause.push_back(say("nsys sees an NVTX range only if --trace has nvtx."));
    command = command.with("trace", command.value_of("trace") + ",nvtx");
    changes.push_back("--trace " + command.value_of("trace"));
  }

  Edits all;
  if (!changes.empty())
    all.push_back(edit_to(command, say("Use `{}`.", private_text(join(changes, " "))), cause));
  const std::string variables = command.value_of("env-var");
  cause.push_back(
      say("By default nsys starts a capture only for a range whose name the program has registered with "
          "NVTX, and this name is a plain string."));
  changes.push_back(std::string("--env-var ") + kAnyNvtxName);
  all.push_back(
      edit_to(command.with("env-var", variables.empty() ? kAnyNvtxName : variables + "," + kAnyNvtxName),
              say("Use `{}`.", private_text(join(changes, " "))), cause));
  return all;
}

class Nsys : public ExternalProfiler {
 public:
  Nsys(Target& target, const Tools& tools) : ExternalProfiler(target, tools) {
    if (target.selection != Selection{})
      throw UserError("nsys records every launch. Leave --kernel and the other filters out.");
  }

  Abilities abilities() const override {
    const bool has_core = !worker_program().empty();
    return {.runs_builtin = has_core,
            .traces = has_core && !find_cupti(target_.helper_cupti, tools_.command).empty()};
  }

  Strings all_names(bool /*every_suffix*/) override { return trace_items(kUsualTraces); }

  void check_list(const Strings& metrics) const override {
    ExternalProfiler::check_list(metrics);
    if (names_of_kind(items_for(target_, metrics), ItemKind::trace).size() < metrics.size())
      throw UserError("nsys has no metrics. Give --metrics kinds of trace, such as trace:cuda,trace:nvtx.");
  }

  TypedMetrics metrics_of(const TypedCommand& command) override {
    return {trace_items(command.has("trace") ? command.value_of("trace") : kUsualTraces)};
  }

  TypedCommand options_for(const Recipe& recipe) const override {
    TypedCommand command = recipe.command.value_or(typed_);
    if (recipe.stage == Stage::builtin) command.options.clear();
    if (recipe.stage == Stage::typed || recipe.stage == Stage::command_line) return command;
    Strings kinds = names_of_kind(recipe.items, ItemKind::trace);
    // A capture range is seen only by the trace of its own kind.
    const std::string capture = command.value_of("capture-range");
    const std::string needed = capture == "nvtx" ? "nvtx" : "cuda";
    if (!capture.empty() && capture != "none" && !contains(kinds, needed)) kinds.push_back(needed);
    return command.with("trace", join(kinds, ","));
  }

  Edits hints(const TypedCommand& command, const TypedOption& option, const Outcome& failure,
              const ProgramFacts& facts) const override {
    if (option.name != "capture-range" || failure.category != Category::no_kernels) return {};
    if (option.value == "nvtx") return hints_for_nvtx_capture(command, facts);
    if (option.value != "cudaProfilerApi" || !facts.launch_counts || facts.launch_counts->profiler_starts > 0)
      return {};
    return {edit_to(
        command.without({"capture-range", "capture-range-end"}), say("Leave out `{}`.", option.text()),
        {say("The profiler waits for the program to call cudaProfilerStart, which it never does.")})};
  }

  ProbeResult run(const Probe& probe) override {
    if (probe.recipe.stage == Stage::trace)
      return run_traced(target_, tools_, probe, find_cupti(target_.helper_cupti, tools_.command));
    return ExternalProfiler::run(probe);
  }

  ProbeResult run_command(const Probe& probe, const TypedCommand& spelt,
                          const ScratchFolder& folder) override {
    const TypedCommand typed =
        spelt.has("output") ? spelt : spelt.with("output", rank_file(folder, "report", ""));
    const Command command = command_to_run(probe, typed, folder);
    const Observation observation = observe(tools_, command, probe);
    ProbeResult result = result_of(observation, command);
    const bool has_report = holds_a_report(folder.path());
    if (has_report && was_ended_by_nsys(typed, observation.finished.ending)) result.outcome = {};
    if (!result.outcome.succeeded()) return result;

    // nsys exits with 0 after most of its own failures.
    for (const Match& match : observation.matches) {
      // The program's errors are its own affair.
      if (!is_rule_of(match.rule->id, "nsys") || match.rule->only_warns) continue;
      if (match.rule->id == "nsys-importer-missing" && has_report) {
        result.fault_in_output.reset();
        result.notes.push_back(
            say("This nsys records a .qdstrm file, and cannot convert it to a report. Open that file with a "
                "whole Nsight Systems of the same version."));
        continue;
      }
      result.outcome = outcome_of(match);
      return result;
    }
    if (!has_report)
      result.outcome = failure(Category::no_kernels, {"nsys-no-kernel-data"}, "nsys left no report");
    return result;
  }
};

}  // namespace

const Backend& nsys_backend() {
  using enum Takes;
  using enum Role;
  static const std::vector<OptionSpec> options{
      {"trace", value, {measures}, 't'},
      {"sample", value, {records_more}, 's'},
      {"backtrace", value, {}, 'b'},
      {"gpu-metrics-", unknown, {records_more}},
      {"nic-metrics", unknown, {records_more}},
      {"cuda-", unknown, {records_more}},
      {"cpu-core-", unknown, {records_more}},
      {"os-events", unknown, {records_more}},
      {"python-sampling", unknown, {records_more}},
      {"cpuctxsw", unknown, {records_more}},
      {"gpuctxsw", unknown, {records_more}},
      {.name = "gpu-metrics-devices", .takes = unknown, .other_names = {{"gpu-metrics-device"}}},
      {.name = "gpu-metrics-set", .takes = unknown, .needs = "gpu-metrics-devices"},
      {.name = "gpu-metrics-frequency", .takes = unknown, .needs = "gpu-metrics-devices"},
      {"capture-range", value, {filters}, 'c'},
      {.name = "capture-range-end", .takes = value, .needs = "capture-range"},
      {.name = "nvtx-capture", .takes = value, .roles = {filters}, .letter = 'p', .needs = "capture-range"},
      {"delay", value, {filters}, 'y'},
      {"duration", value, {filters}, 'd'},
      {"output", value, {names_a_file}, 'o'},
      {"force-overwrite", value, {acts}, 'f'},
      {"export", value, {acts}},
      {"stats", value, {acts}},
      {"show-output", value, {}, 'w'},
      {"env-var", value, {acts}, 'e'},
      {"inherit-environment", value, {acts}, 'n'},
      {"stop-on-exit", value, {}, 'x'},
  };
  static const Grammar grammar{.options = options, .subcommand = "profile", .has_no_flags = true};
  static const Backend backend{
      .kind = ProfilerKind::nsys,
      .name = "nsys",
      .title = "nsys",
      .item_kinds = {ItemKind::trace},
      .command_line = CommandLine{.program_names = {"nsys"},
                                  .version_pattern = R"(version (\d[\d.]*))",
                                  .grammar = grammar,
                                  .options_for = nsys_options_for,
                                  .native_extension = ".nsys-rep",
                                  .native_viewers = "`nsys-ui FILE`",
                                  .log_pattern = R"(nsys-report-|\.nsys-rep|\.qdstrm|--gpu-metrics-device)",
                                  .refusal_rule = "nsys-bad-option",
                                  .has_table = false},
      .open = open_as<Nsys>};
  return backend;
}

}  // namespace metric_bisect
