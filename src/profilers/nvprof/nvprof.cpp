#include <re2/re2.h>

#include <algorithm>

#include "base/error.h"
#include "command_line/option_values.h"
#include "model/kernel_name.h"
#include "model/metric_list.h"
#include "profilers/backend.h"
#include "profilers/cupti/injection.h"
#include "profilers/cupti/worker.h"
#include "profilers/external.h"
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

// nvprof cannot count launches, so their order does not matter.
LaunchList launch_list_of(const std::vector<KernelSummary>& kernels, bool is_whole) {
  LaunchList list{.scopes = {{}}, .is_whole = is_whole};
  for (const KernelSummary& kernel : kernels) {
    list.launches.insert(list.launches.end(), kernel.calls,
                         {.work = static_cast<std::uint32_t>(list.works.size())});
    list.works.push_back({.name = kernel.name});
  }
  return list;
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
    return {.runs_builtin = !worker_program().empty(),
            .traces = true,
            .replays_application = true,
            .chooses_kernels = true};
  }

  TypedMetrics metrics_of(const TypedCommand& command) override {
    TypedMetrics typed{.exact = !command.has("analysis-metrics") && command.values_of("kernels").size() < 2};
    const auto add = [&](const char* option, ItemKind kind, const std::function<Strings()>& all) {
      for (const auto& name : split(join(command.values_of(option), ","), ",")) {
        const Strings listed = name == "all" ? all() : Strings{};
        for (const auto& each : listed.empty() ? Strings{name} : listed)
          typed.names.push_back(spelling_of({kind, each}));
      }
    };
    add("metrics", ItemKind::metric, [&] { return catalog_.names(); });
    add("events", ItemKind::event, [&] { return list_events(); });
    add("source-level-analysis", ItemKind::analysis, [] { return Strings{}; });
    // nvprof does not say which metrics this option takes, so all are suspects.
    if (command.has("analysis-metrics")) {
      append(typed.names, catalog_.names());
      append(typed.names, {"analysis:global_access", "analysis:shared_access", "analysis:branch",
                           "analysis:instruction_execution", "analysis:pc_sampling"});
    }
    if (typed.names.empty()) typed.names = {"trace:kernels", "trace:api", "trace:unified-memory"};
    return typed;
  }

  ProbeResult run_command(const Probe& probe, const TypedCommand& spelt,
                          const ScratchFolder& folder) override {
    const bool many_processes = spelt.has("profile-child-processes");
    const std::string process = many_processes ? "-%p" : "";
    TypedCommand command =
        spelt.without(grammar_.named(Role::formats)).with_flag("csv").with_flag("print-gpu-trace");
    command = command.with("log-file", rank_file(folder, "nvprof", process + ".log"));
    if (!probe.settings.native_path.empty()) {
      const std::string stem = probe.settings.native_path.substr(0, probe.settings.native_path.rfind('.'));
      command = command.with("export-profile", replace_all(stem, "%", "%%") + process + ".nvprof");
    } else if (!spelt.has("export-profile") && !spelt.has("output-profile") &&
               !names_of_kind(probe.recipe.items, ItemKind::analysis).empty()) {
      command = command.with("export-profile", rank_file(folder, "profile", process + ".nvprof"));
    }
    Strings expected = names_of_kind(probe.recipe.items, ItemKind::metric);
    append(expected, names_of_kind(probe.recipe.items, ItemKind::event));
    std::erase(expected, "all");
    if (probe.recipe.stage == Stage::typed) {
      expected =
          split(join(spelt.values_of("metrics"), ",") + "," + join(spelt.values_of("events"), ","), ",");
      std::erase(expected, "all");
      if (spelt.has("analysis-metrics")) expected.clear();
      if (!spelt.has("analysis-metrics") && contains(spelt.values_of("metrics"), "all"))
        append(expected, catalog_.names());
    }

    ProbeResult result = profile(probe, command, folder, expected);
    if (probe.recipe.stage != Stage::trace) return result;
    result.kernels = summarise(result.table);
    result.launches =
        std::make_shared<const LaunchList>(launch_list_of(result.kernels, result.program_ended_well));
    return result;
  }

  TypedCommand options_for(const Recipe& recipe) const override {
    TypedCommand command = recipe.command.value_or(typed_);
    if (recipe.stage == Stage::builtin) command.options.clear();
    if (recipe.stage != Stage::typed && recipe.stage != Stage::command_line) {
      command = command.without(grammar_.named(Role::measures));
      const Strings asked = nvprof_options_for(recipe.items);
      for (std::size_t i = 0; i < asked.size(); i += 2)
        command = command.with(asked[i].substr(2), asked[i + 1]);
    }
    if (recipe.stage == Stage::builtin) return command;

    // --kernels is a scope for the options after it.
    const std::string kernels = kernel_scope(recipe);
    if (!kernels.empty() || recipe.stage == Stage::trace) command = command.without({"kernels"});
    if (!kernels.empty()) command.options.insert(command.options.begin(), make_option("kernels", kernels));
    if (!target_.selection.profile_from_start) command = command.with("profile-from-start", "off");
    if (recipe.replay == Replay::application) {
      // nvprof refuses to follow child processes under application replay.
      return command.without({"profile-child-processes"}).with("replay-mode", "application");
    }
    if (recipe.replay) command = command.without({"replay-mode"});
    // The trace is to show all that the program launches.
    if (recipe.stage == Stage::trace) command = command.without(grammar_.named(Role::filters));
    const bool follows_children = target_.typed_command.empty() || recipe.stage == Stage::trace;
    return follows_children ? command.without({"replay-mode"}).with_flag("profile-child-processes") : command;
  }

  Edits hints(const TypedCommand& command, const TypedOption& option, const Outcome& failure,
              const ProgramFacts& facts) const override {
    if (option.name != "kernels" || contains(option.value, ":") || failure.category != Category::no_kernels)
      return {};
    const Strings functions = function_names(facts.kernels);
    const std::string meant = likely_meant(option.value, functions);
    if (meant.empty() || meant == option.value) return {};
    return {with_option_changed(command, option, meant,
                                {say("No kernel matches {}. The program launches {}.",
                                     private_text(option.value), listed_names(functions))})};
  }

  Edits edits_to_reach_more(const TypedCommand& command, const ProgramFacts& /*facts*/) const override {
    if (command.has("profile-child-processes")) return {};
    return {edit_to(command.with_flag("profile-child-processes"),
                    say("Use `{}`.", "--profile-child-processes"),
                    {say("The kernels run in a child process, which the command does not follow.")})};
  }

 private:
  Strings list_events() const { return parse_nvprof_listing(ask_if_possible({"--query-events"})); }

  std::string kernel_scope(const Recipe& recipe) const {
    if (recipe.stage == Stage::trace) return {};
    if (recipe.only_kernels.size() == 1) return recipe.only_kernels.front();
    if (!recipe.only_kernels.empty()) return "::" + any_of_pattern(recipe.only_kernels) + ":";
    // The colon separates the scope's parts, so the pattern has none of its own.
    if (!recipe.skipped_kernels.empty()) {
      std::string wanted = recipe.command.value_or(typed_).value_of("kernels");
      RE2::FullMatch(std::string(wanted), "[^:]*:[^:]*:([^:]*):[^:]*", &wanted);
      if (!target_.selection.kernel.empty()) wanted = target_.selection.kernel;
      return "::^(?!.*(" + any_of_pattern(recipe.skipped_kernels) + ")).*" +
             (wanted.empty() ? "" : "(" + wanted + ")") + ":";
    }
    return target_.selection.kernel.empty() ? "" : "::" + target_.selection.kernel + ":";
  }
};

}  // namespace

const Backend& nvprof_backend() {
  using enum Takes;
  using enum Role;
  static const std::vector<OptionSpec> options{
      {"metrics", value, {measures}, 'm'},
      {"events", value, {measures}, 'e'},
      {"source-level-analysis", value, {measures}, 'a'},
      {"analysis-metrics", nothing, {measures}},
      {"dependency-analysis", nothing},
      {"profile-api-trace", value},
      {"unified-memory-profiling", value},
      {"kernels", value, {filters}},
      {"devices", value, {filters}},
      {"profile-from-start", value, {filters}},
      {"profile-child-processes", nothing},
      {"replay-mode", value},
      {"timeout", value, {acts}, 't'},
      {"export-profile", value, {names_a_file}, 'o'},
      {"output-profile", value, {names_a_file}},
      {"log-file", value, {names_a_file, formats}},
      {"force-overwrite", nothing, {enables, acts}, 'f'},
      {"csv", nothing, {formats}},
      {"quiet", nothing, {formats}},
      {"normalized-time-unit", value, {}, 'u'},
      {"print-", unknown, {formats}},
      {"print-summary", nothing, {}, 's'},
      {"print-api-summary", nothing},
      {"print-api-trace", nothing},
      {"print-dependency-analysis-trace", nothing},
      {"print-gpu-summary", nothing},
      {"print-gpu-trace", nothing},
      {"print-openacc-constructs", nothing},
      {"print-openacc-summary", nothing},
      {"print-openacc-trace", nothing},
      {"print-openmp-summary", nothing},
      {"print-summary-per-gpu", nothing},
      {"print-nvlink-topology", nothing},
      {"print-pci-topology", nothing},
      {"import-profile", value, {changes_mode}, 'i'},
      {"profile-all-processes", nothing, {changes_mode}},
      {"help", nothing, {acts}, 'h'},
      {"version", nothing, {acts}, 'V'},
      {"query-events", nothing, {acts}},
      {"query-metrics", nothing, {acts}},
  };
  static const Grammar grammar{.options = options, .is_strict = true};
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
                      .log_pattern = R"(NVPROF is profiling process \d+, command: ([^\r\n\x1b]{1,200}))",
                      .refusal_rule = "nvprof-bad-option",
                      .adds_extension = false},
      .open = open_as<Nvprof>};
  return backend;
}

}  // namespace metric_bisect
