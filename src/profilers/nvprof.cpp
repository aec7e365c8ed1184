#include <algorithm>

#include "base/error.h"
#include "model/metric_list.h"
#include "profilers/backend.h"
#include "profilers/external.h"
#include "profilers/injection.h"
#include "profilers/worker.h"
#include "tables/quantity.h"

namespace metric_bisect {
namespace {

// Without its heading, the text is a message and no list.
Strings parse_nvprof_listing(const std::string& listing) {
  const std::size_t heading = listing.find("Available ");
  Strings names = heading == std::string::npos ? Strings{} : parse_list_file(listing.substr(heading));
  std::erase_if(names, [](const std::string& name) { return lower(name) != name; });
  return names;
}

std::vector<KernelSummary> summarise(const Table& trace) {
  const auto duration = std::find_if(trace.columns.begin(), trace.columns.end(),
                                     [](const Column& column) { return column.name == "Duration"; });
  std::vector<KernelSummary> kernels;
  for (const Row& row : trace.rows) {
    if (row.kernel.get().starts_with('[')) continue;  // [CUDA memcpy HtoD]
    auto known = std::find_if(kernels.begin(), kernels.end(),
                              [&](const auto& kernel) { return kernel.name == row.kernel.get(); });
    if (known == kernels.end()) known = kernels.insert(known, {.name = row.kernel});
    ++known->calls;
    known->seconds +=
        to_number(row.values[static_cast<std::size_t>(duration - trace.columns.begin())]).value_or(0) / 1e9;
  }
  return kernels;
}

// "scale" for "void ns::scale<float>(float*)": what --kernels matches.
std::string function_name(const std::string& kernel) {
  const Strings words =
      split(replace_all(kernel, "(anonymous namespace)", "").substr(0, kernel.find_first_of("<(", 1)), " :");
  return words.empty() ? kernel : words.back().substr(0, words.back().find_first_of("<("));
}

Strings nvprof_options_for(const Items& items) {
  Strings options;
  const auto add = [&](const char* option, ItemKind kind) {
    const Strings names = names_of_kind(items, kind);
    if (!names.empty()) append(options, {option, join(names, ",")});
  };
  add("--metrics", ItemKind::metric);
  add("--events", ItemKind::event);
  add("--source-level-analysis", ItemKind::analysis);
  // Kernels are always traced. The rest is on unless it is turned off.
  const Strings traces = names_of_kind(items, ItemKind::trace);
  if (!traces.empty() && !contains(traces, "api")) append(options, {"--profile-api-trace", "none"});
  if (!traces.empty() && !contains(traces, "unified-memory"))
    append(options, {"--unified-memory-profiling", "off"});
  return options;
}

bool nvprof_supports(Version /*version*/, int capability) { return capability < 75; }

class Nvprof : public ExternalProfiler {
 public:
  Nvprof(Target& target, const Tools& tools) : ExternalProfiler(target, tools) {
    const Selection& chosen = target.selection;
    if (chosen != Selection{.profile_from_start = chosen.profile_from_start, .kernel = chosen.kernel}) {
      throw UserError(
          "nvprof chooses launches only with --kernel and --profile-from-start. Use one of those in place of "
          "--launch-count and the other filters.");
    }
    load_catalog({"--query-metrics"}, [](const std::string& listing) {
      std::vector<CatalogEntry> entries;
      for (auto& name : parse_nvprof_listing(listing)) entries.push_back({std::move(name)});
      return entries;
    });
  }

  Abilities abilities() const override {
    return {.runs_builtin = !worker_program().empty(), .traces = true, .replays_application = true};
  }

  TypedMetrics typed_metrics() override {
    TypedMetrics typed{.exact = !typed_.has("analysis-metrics") && typed_.values_of("kernels").size() < 2};
    const auto add = [&](const char* option, ItemKind kind, const std::function<Strings()>& all) {
      for (const auto& name : split(join(typed_.values_of(option), ","), ",")) {
        const Strings listed = name == "all" ? all() : Strings{};
        for (const auto& each : listed.empty() ? Strings{name} : listed)
          typed.names.push_back(spelling_of({kind, each}));
      }
    };
    add("metrics", ItemKind::metric, [&] { return catalog_.names(); });
    add("events", ItemKind::event, [&] { return list_events(); });
    add("source-level-analysis", ItemKind::analysis, [] { return Strings{}; });
    // nvprof does not say which metrics this option takes, so all are suspects.
    if (typed_.has("analysis-metrics")) {
      append(typed.names, catalog_.names());
      append(typed.names, {"analysis:global_access", "analysis:shared_access", "analysis:branch",
                           "analysis:instruction_execution", "analysis:pc_sampling"});
    }
    if (typed.names.empty()) typed.names = {"trace:kernels", "trace:api", "trace:unified-memory"};
    return typed;
  }

  TrialResult run(const Trial& trial) override {
    if (trial.stage == Stage::alone) return run_alone(target_, tools_, trial);
    const ScratchFolder folder(tools_.runner.scratch());
    Strings options = trial.stage == Stage::builtin ? Strings{} : program_options(trial);
    const bool many_processes =
        contains(options, "--profile-child-processes") || contains(options, "--profile-all-processes");
    const std::string process = many_processes ? "-%p" : "";
    append(options, {"--csv", "--print-gpu-trace", "--log-file", folder.path("nvprof" + process + ".log")});
    const bool exported =
        trial.stage == Stage::typed && (typed_.has("export-profile") || typed_.has("output-profile"));
    if (!trial.native_path.empty()) {
      const std::string stem = trial.native_path.substr(0, trial.native_path.rfind('.'));
      append(options, {"--export-profile", replace_all(stem, "%", "%%") + process + ".nvprof"});
    } else if (exported || !names_of_kind(trial.items, ItemKind::analysis).empty()) {
      append(options, {"--export-profile", folder.path("profile" + process + ".nvprof")});
    }
    Strings expected = names_of_kind(trial.items, ItemKind::metric);
    append(expected, names_of_kind(trial.items, ItemKind::event));
    std::erase(expected, "all");
    if (trial.stage == Stage::typed && typed_.has("analysis-metrics")) expected.clear();
    if (trial.stage != Stage::typed) append(options, nvprof_options_for(trial.items));

    TrialResult result = profile(trial, options, folder, expected);
    if (trial.stage == Stage::trace) result.kernels = summarise(result.table);
    return result;
  }

 private:
  Strings list_events() const {
    try {
      return parse_nvprof_listing(ask({"--query-events"}));
    } catch (const Blocked&) {
      return {};
    }
  }

  Strings program_options(const Trial& trial) const {
    Strings dropped = split("export-profile output-profile force-overwrite log-file csv print- quiet", " ");
    if (trial.stage != Stage::typed)
      append(dropped, {"metrics", "events", "source-level-analysis", "analysis-metrics"});
    if (trial.replay) dropped.emplace_back("replay-mode");
    const Strings asked = trial.stage == Stage::typed ? Strings{} : nvprof_options_for(trial.items);
    for (const auto& word : asked) {
      if (word.starts_with("--")) dropped.push_back(word.substr(2));
    }
    // --kernels is a scope for the options after it.
    Strings options;
    if (!trial.only_kernel.empty() || (!target_.selection.kernel.empty() && trial.stage != Stage::trace)) {
      dropped.emplace_back("kernels");
      options = {"--kernels", trial.only_kernel.empty() ? "::" + target_.selection.kernel + ":"
                                                        : function_name(trial.only_kernel)};
    }
    append(options, typed_.options_without(dropped));
    if (!target_.selection.profile_from_start && !typed_.has("profile-from-start"))
      append(options, {"--profile-from-start", "off"});
    if (trial.replay == Replay::application) {
      // nvprof refuses to follow child processes under application replay.
      std::erase(options, "--profile-child-processes");
      append(options, {"--replay-mode", "application"});
    } else if (target_.typed_command.empty()) {
      options.emplace_back("--profile-child-processes");
    }
    return options;
  }
};

}  // namespace

const Backend& nvprof_backend() {
  static const Grammar grammar{
      .flags = split(
          "help version analysis-metrics dependency-analysis profile-all-processes profile-child-processes "
          "query-events query-metrics csv quiet force-overwrite print-api-summary print-api-trace "
          "print-dependency-analysis-trace print-gpu-summary print-gpu-trace print-openacc-constructs "
          "print-openacc-summary print-openacc-trace print-openmp-summary print-summary "
          "print-summary-per-gpu "
          "print-nvlink-topology print-pci-topology",
          " "),
      .handled = split(
          "metrics events source-level-analysis export-profile output-profile log-file replay-mode kernels",
          " "),
      .short_names = {{'h', "help"},
                      {'V', "version"},
                      {'f', "force-overwrite"},
                      {'s', "print-summary"},
                      {'e', "events"},
                      {'m', "metrics"},
                      {'a', "source-level-analysis"},
                      {'t', "timeout"},
                      {'u', "normalized-time-unit"},
                      {'o', "export-profile"},
                      {'i', "import-profile"}}};
  static const Backend backend{
      .kind = ProfilerKind::nvprof,
      .name = "nvprof",
      .title = "nvprof",
      .item_kinds = {ItemKind::event, ItemKind::analysis, ItemKind::trace},
      .supports = nvprof_supports,
      .command_line =
          CommandLine{.program_names = {"nvprof"},
                      .version_pattern = R"(Release version (\d[\d.]*))",
                      .grammar = grammar,
                      .options_for = nvprof_options_for,
                      .csv_options = "--csv --print-gpu-trace",
                      .native_extension = ".nvprof",
                      .native_viewers = "`nvvp FILE` or `nvprof --import-profile FILE`",
                      .log_pattern = R"(NVPROF is profiling process \d+, command: ([^\r\n\x1b]{1,200}))"},
      .open = open_as<Nvprof>};
  return backend;
}

}  // namespace metric_bisect
