// Nsight Systems. It measures no metrics: its items are the kinds of --trace, and a run works if it leaves a
// report that has kernels.
#include <fmt/format.h>
#include <re2/re2.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <map>

#include "base/error.h"
#include "base/files.h"
#include "command_line/option_values.h"
#include "environment/toolkit.h"
#include "profilers/backend.h"
#include "profilers/cupti/injection.h"
#include "profilers/cupti/worker.h"
#include "profilers/external.h"
#include "profilers/nsys/other_commands.h"
#include "profilers/nsys/own_cuptis.h"
#include "profilers/observation.h"
#include "profilers/wrapper.h"
#include "tables/csv.h"

namespace metric_bisect {
namespace {

constexpr const char* kUsualTraces = "cuda,nvtx,osrt,opengl";
constexpr const char* kAwaitsChildren = "Waiting for termination of re-parented processes.";
constexpr const char* kNoKernelData = "nsys-no-kernel-data";
constexpr const char* kAnyNvtxName = "NSYS_NVTX_PROFILER_REGISTER_ONLY=0";

Strings nsys_options_for(const Items& items) {
  return {"profile", "--trace", join(names_of_kind(items, ItemKind::trace), ",")};
}

Strings trace_items(const std::string& kinds) {
  Strings names;
  for (const auto& kind : split(kinds, ",")) names.push_back(spelling_of({ItemKind::trace, kind}));
  return names;
}

bool traces_cuda(const TypedCommand& command) {
  const Strings kinds = split(command.has("trace") ? command.value_of("trace") : kUsualTraces, ",");
  // Later releases have cuda-hw and cuda-sw too.
  return std::any_of(kinds.begin(), kinds.end(),
                     [](const std::string& kind) { return kind.starts_with("cuda"); });
}

// nsys reads the list only up to the first piece that is no assignment.
Strings variables_set_by(const TypedCommand& command) {
  Strings settings;
  for (const auto& list : command.values_of("env-var")) {
    for (const auto& piece : split(list, ",")) {
      if (!RE2::PartialMatch(piece, "^[^=-][^=]*=")) break;
      settings.push_back(piece);
    }
  }
  return settings;
}

bool traces_graph_nodes(const TypedCommand& command) {
  return command.value_of("cuda-graph-trace").starts_with("node");
}

Strings files_in(const std::string& folder, const Strings& extensions) {
  Strings paths;
  std::error_code error;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder, error)) {
    if (contains(extensions, entry.path().extension().string())) paths.push_back(entry.path());
  }
  return paths;
}

// Adds the launches of each kernel in the output of `nsys stats`. False if that neither lists them nor says
// that there are none, as with a release that lacks this report.
bool count_kernels(const std::string& stats, std::map<std::string, std::uint64_t>& launches) {
  Strings headings;
  const auto place_of = [&](const char* heading) {
    return static_cast<std::size_t>(std::find(headings.begin(), headings.end(), heading) - headings.begin());
  };
  for (const auto& line : split(stats, "\r\n")) {
    const Strings cells = split_record(line, ',');
    if (contains(cells, "Instances") && contains(cells, "Name")) {
      headings = cells;
    } else if (cells.size() == headings.size()) {
      launches[cells[place_of("Name")]] +=
          static_cast<std::uint64_t>(parse_integer(cells[place_of("Instances")]).value_or(0));
    }
  }
  return !headings.empty() || contains(stats, "does not contain CUDA kernel data");
}

Target& refusing_other_commands(Target& target) {
  const std::optional<Strings> matching = matching_profile_command(target);
  if (!matching) return target;
  throw UserError(
      fmt::format("only `nsys profile` can be diagnosed. This command records the same as `nsys {}`:\n  "
                  "metric-bisect diagnose -- {}",
                  target.typed_command[target.wrapper.size() + 1], printable(shell_join(*matching))));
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
    // NAME@* takes the range in any domain.
    const bool is_there = std::any_of(ranges.begin(), ranges.end(), [&](const std::string& range) {
      return range == typed || range.substr(0, range.rfind('@')) + "@*" == typed;
    });
    if (!meant.empty() && !is_there) {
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
  Nsys(Target& target, const Tools& tools)
      : ExternalProfiler(refusing_other_commands(target), tools), own_cuptis_(target.profiler_path) {
    if (target.selection != Selection{})
      throw UserError("nsys records every launch. Leave --kernel and the other filters out.");
    target.program_variables = variables_set_by(typed_);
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

  Edits edits_to_reach_more(const TypedCommand& command, const ProgramFacts& facts) const override {
    if (facts.launch_counts.value_or(LaunchCounts{}).graph_launches == 0 || traces_graph_nodes(command))
      return {};
    return {edit_to(command.with("cuda-graph-trace", "node"), say("Add `--cuda-graph-trace node`."),
                    {say("By default nsys records a CUDA graph as one piece, and none of its kernels.")})};
  }

  Messages notes_on(const TypedCommand& command, const ProgramFacts& facts) const override {
    if (!traces_cuda(command)) return {say("The report has no kernels, since --trace does not have cuda.")};
    if (edits_to_reach_more(command, facts).empty()) return {};
    return {say(
        "The report shows each CUDA graph as one piece. For its kernels, add `--cuda-graph-trace node`.")};
  }

  // A capture range is a stretch of time, which a list of launches cannot judge.
  std::optional<LaunchSet> launches_chosen(const TypedCommand& command,
                                           const LaunchList& list) const override {
    std::optional<LaunchSet> chosen = ExternalProfiler::launches_chosen(command, list);
    if (chosen && !traces_graph_nodes(command))
      std::erase_if(*chosen, [&](std::uint32_t place) { return list.launches[place].is_in_graph; });
    return chosen;
  }

  std::optional<Selection> selection_near(const TypedCommand& command) const override {
    if (command.has("delay") || command.has("duration")) return std::nullopt;
    const std::string capture = command.value_of("capture-range");
    if (capture == "cudaProfilerApi") return Selection{.profile_from_start = false};
    // Other characters have meanings of their own in --nvtx-include.
    std::string name;
    std::string domain;
    if (capture != "nvtx" ||
        !RE2::FullMatch(command.value_of("nvtx-capture"), R"(([\w .:-]+)(?:@([\w .-]+))?)", &name, &domain))
      return std::nullopt;
    return Selection{.nvtx_include = {domain.empty() ? name : domain + '@' + name}};
  }

  Strings folders_of_own_cuptis() const override { return own_cuptis_.folders(); }

  // nsys names its report if the command does not, and writes one whose name is taken to its temporary
  // folder.
  TypedCommand with_place_for_report(TypedCommand command) const override {
    const bool may_replace = command.value_of("force-overwrite") == "true";
    const auto is_taken = [&](const std::string& name) {
      return !files_.existing_file(make_option("output", name)).empty();
    };
    if (command.has("output")) {
      const TypedOption typed = make_option("output", command.value_of("output"));
      return may_replace || !is_taken(typed.value)
                 ? command
                 : command.with("output", files_.with_fresh_name(typed).value);
    }
    int number = 1;
    while (is_taken(fmt::format("report{}", number))) ++number;
    const bool has_ranks = may_start_ranks(typed_.wrapper);
    return ::access(".", W_OK) != 0
               ? command
               : command.with("output", fmt::format("report{}{}{}", number, has_ranks ? "." : "",
                                                    has_ranks ? kRankMark : ""));
  }

  ProbeResult run_command(const Probe& probe, const TypedCommand& spelt,
                          const ScratchFolder& folder) override {
    const TypedCommand typed =
        spelt.has("output") ? spelt : spelt.with("output", rank_file(folder, "report", ""));
    const Command command = command_to_run(probe, typed, folder);
    bool awaits_children = false;
    const Observation observation = observe(tools_, command, probe,
                                            {.on_lines =
                                                 [&](std::string_view lines) {
                                                   awaits_children =
                                                       awaits_children || contains(lines, kAwaitsChildren);
                                                 },
                                             .has_only_workers = [&] { return awaits_children; }});
    ProbeResult result = result_of(observation, command);
    if (awaits_children && observation.finished.ending.kind == Ending::Kind::stalled)
      result.outcome = failure_of_text(tools_.rules, kAwaitsChildren);
    const bool has_recorded = !files_in(folder.path(), {".nsys-rep", ".qdrep", ".qdstrm"}).empty();
    if (has_recorded && was_ended_by_nsys(typed, observation.finished.ending)) result.outcome = {};
    if (result.outcome.succeeded())
      result.outcome = judge_reports(typed, observation.matches, folder, result.kernels);
    if (!result.outcome.succeeded()) result.fault_in_output.reset();
    if (result.outcome.succeeded()) own_cuptis_.keep_those_in(probe.recipe.environment);
    return result;
  }

  bool has_left_empty_report(const std::string& output) const override {
    static const RE2 generated(R"(Generated:\s+([^\n]*\.nsys-rep))", RE2::Latin1);
    std::string report;
    if (!traces_cuda(typed_) || !RE2::PartialMatch(output, generated, &report)) return false;
    const ScratchFolder folder(tools_.runner.scratch());
    std::map<std::string, std::uint64_t> launches;
    return count_kernels(kernels_of(report, folder.path("kernels.sqlite")), launches) && launches.empty();
  }

 private:
  std::string kernels_of(const std::string& report, const std::string& database) const {
    return ask_if_possible(
        {"stats", "--report", "cuda_gpu_kern_sum:base", "--format", "csv", "--sqlite", database, report});
  }

  // nsys exits with 0 after most of its own failures.
  Outcome judge_reports(const TypedCommand& command, const std::vector<Match>& matches,
                        const ScratchFolder& folder, std::vector<KernelSummary>& kernels) const {
    const Strings reports = files_in(folder.path(), {".nsys-rep", ".qdrep"});
    bool is_said_to_be_empty = false;
    for (const Match& match : matches) {
      // The program's errors are its own affair.
      if (!is_rule_of(match.rule->id, "nsys") || match.rule->only_warns) continue;
      if (match.rule->id != kNoKernelData || reports.empty()) return outcome_of(match);
      is_said_to_be_empty = true;
    }
    if (reports.empty() && !files_in(folder.path(), {".qdstrm"}).empty())
      return failure(Category::setup, {"nsys-importer-missing"}, "nsys left a .qdstrm file, and no report");
    if (reports.empty()) return failure(Category::no_kernels, {kNoKernelData}, "nsys left no report");
    if (!traces_cuda(command)) return {};

    std::map<std::string, std::uint64_t> launches;
    bool is_all_known = true;
    for (std::size_t i = 0; i < reports.size() && is_all_known; ++i) {
      is_all_known =
          count_kernels(kernels_of(reports[i], folder.path(fmt::format("kernels-{}.sqlite", i))), launches);
    }
    if (is_all_known) {
      for (const auto& [name, calls] : launches) kernels.push_back({.name = name, .calls = calls});
    }
    const bool is_empty = launches.empty() && (is_all_known || is_said_to_be_empty);
    return is_empty ? failure(Category::no_kernels, {kEmptyReport}, "nsys made a report that has no kernel")
                    : Outcome{};
  }

  mutable OwnCuptiFolders own_cuptis_;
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
      {"env-var", value, {acts, sets_variables}, 'e'},
      {"inherit-environment", value, {acts, sets_variables}, 'n'},
      {"wait", value, {enables}},
      {"cuda-graph-trace", value, {records_more}},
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
