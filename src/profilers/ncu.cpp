#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "base/installation.h"
#include "model/metric_name.h"
#include "profilers/backend.h"
#include "profilers/external.h"
#include "profilers/injection.h"
#include "profilers/metric_spec.h"
#include "profilers/toolkit.h"
#include "profilers/worker.h"
#include "tables/csv.h"
#include "tables/profiler_csv.h"

namespace metric_bisect {
namespace {

constexpr std::size_t kLongestArgument = 100'000;
// ncu takes a count of 0 for no limit, so an empty window starts past every launch.
constexpr std::int64_t kPastEveryLaunch = 1'000'000'000;

constexpr const char* kPassesColumn = "profiler__replayer_passes";

// What a section holds is known only from its columns.
std::function<bool(const std::string&)> asked_for(const Items& items) {
  const Strings metrics = spellings_of(items);
  const bool only_metrics = !items.empty() && names_of_kind(items, ItemKind::metric).size() == items.size();
  return [only_metrics, asked = std::set<std::string, std::less<>>(metrics.begin(), metrics.end())](
             const std::string& name) {
    return asked.contains(name) || asked.contains(base_of(name)) ||
           (!only_metrics && !describes_the_device(name));
  };
}

void keep_first_of_each_kernel(const Selection& selection, Table& table) {
  std::map<Strings, std::int64_t> of_kernel;
  std::map<std::string, std::int64_t> of_process;
  std::erase_if(table.rows, [&](const Row& row) {
    if (++of_kernel[{row.process, row.device, row.kernel, row.grid, row.block}] > selection.per_kernel)
      return true;
    return selection.launch_count && ++of_process[row.process] > *selection.launch_count;
  });
}

std::string kernel_pattern(const Selection& selection) {
  if (selection.skip_kernel.empty()) return selection.kernel;
  return "^(?!.*(?:" + selection.skip_kernel + ")).*(?:" + selection.kernel + ")";
}

std::vector<CatalogEntry> parse_listing(const std::string& listing) {
  std::vector<CatalogEntry> entries;
  for (const auto& line : split(listing, "\r\n")) {
    const Strings words = split(line, "\", \t");
    if (words.size() < 2 || !contains(words[0], "__")) continue;
    if (words[1] == "Counter") entries.push_back({words[0], MetricKind::counter});
    if (words[1] == "Ratio") entries.push_back({words[0], MetricKind::ratio});
    if (words[1] == "Throughput") entries.push_back({words[0], MetricKind::throughput});
  }
  return entries;
}

Strings item_options(const Items& items) {
  Strings options;
  for (const auto& set : names_of_kind(items, ItemKind::set)) append(options, {"--set", set});
  for (const auto& section : names_of_kind(items, ItemKind::section)) append(options, {"--section", section});
  Strings metrics;
  for (const Item& item : items) {
    if (item.kind != ItemKind::set && item.kind != ItemKind::section) metrics.push_back(spelling_of(item));
  }
  if (!metrics.empty()) append(options, {"--metrics", join(metrics, ",")});
  return options;
}

// ncu adds up repeated --metrics, so a long list is split to fit in arguments.
Strings printed_options(const Items& items) {
  Strings words{"--clock-control", "none"};
  Items batch;
  std::size_t bytes = 0;
  for (const Item& item : items) {
    if (bytes + item.name.size() > kLongestArgument) {
      append(words, item_options(std::exchange(batch, {})));
      bytes = 0;
    }
    batch.push_back(item);
    bytes += item.name.size() + 1;
  }
  append(words, item_options(batch));
  return words;
}

bool supports(Version version, int capability) {
  if (version >= Version{2025, 3}) return capability >= 75;
  return capability >= (version.first >= 2020 ? 70 : 61);
}

std::vector<NeededFolder> needed_folders(Version version) {
  const std::filesystem::path temporary = scratch_parent(false);
  std::filesystem::path lock =
      temporary / (version < Version{2025, 3} ? "nsight-compute-lock" : "nvidia/nsight_compute/lock");
  // Or the folder in which it would be made.
  while (lock != (temporary / "any").parent_path() && access(lock.c_str(), F_OK) != 0)
    lock = lock.parent_path();
  const std::string home = environment_variable("HOME");
  return {{"ncu lock", lock, access(lock.c_str(), W_OK) == 0, say(Say::set_tmpdir)},
          {"ncu home", home, access(home.c_str(), R_OK | W_OK | X_OK) == 0, say(Say::set_home)}};
}

// ncu splits an argument file at white space and has no quoting. So only a list of metrics goes into one, and
// only once it is known to be a single word.
void move_long_lists_to_files(Strings& options, const ScratchFolder& folder) {
  for (std::size_t i = 1; i < options.size(); ++i) {
    if (options[i - 1] != "--metrics" || options[i].size() <= kLongestArgument) continue;
    require_single_words({options[i]});
    options[i - 1] =
        "@" + folder.write(std::to_string(i) + ".args", options[i - 1] + "\n" + options[i] + "\n");
    options.erase(options.begin() + static_cast<std::ptrdiff_t>(i));
  }
}

class Ncu : public ExternalProfiler {
 public:
  Ncu(Target& target, const Tools& tools) : ExternalProfiler(target, tools) {
    Strings options{"--query-metrics", "--csv"};
    if (!target.chip.empty()) append(options, {"--chips", lower(target.chip)});
    load_catalog(options, parse_listing);
  }

  Abilities abilities() const override {
    const bool has_core = !worker_program().empty();
    return {.runs_builtin = has_core,
            .traces = has_core && !find_cupti("").empty(),
            .has_windows = true,
            .samples_kernels = counts_each_kernel(target_.selection),
            .replays_application = true};
  }

  TypedMetrics typed_metrics() override {
    TypedMetrics typed;
    Strings sets = typed_.values_of("set");
    if (sets.empty() && !typed_.has("metrics") && !typed_.has("section")) sets.emplace_back();
    for (const auto& set : sets) append(typed.names, sections_of(set));
    for (const auto& section : typed_.values_of("section"))
      typed.names.push_back(spelling_of({ItemKind::section, section}));
    for (const auto& list : typed_.values_of("metrics")) {
      for (const auto& name : split(list, ",")) {
        // ncu's patterns choose among suffixes too, so a list of base metrics is not quite the same.
        const bool expands = name.starts_with("regex:") && !catalog_.empty();
        const Strings matched =
            expands ? matching_names(catalog_.names(), name.substr(name.find(':') + 1)) : Strings{};
        append(typed.names, matched.empty() ? Strings{name} : matched);
        typed.exact = typed.exact && matched.empty() && catalog_.resolve(name) == name;
      }
    }
    return typed;
  }

  Messages notes_on_typed_command() const override {
    const bool locks_clocks = typed_.values_of("clock-control") != Strings{"none"};
    return locks_clocks ? Messages{say(Say::clocks_not_locked)} : Messages{};
  }

  TrialResult run(const Trial& trial) override {
    if (trial.stage == Stage::alone) return run_alone(target_, tools_, trial);
    if (trial.stage == Stage::trace) return run_traced(target_, tools_, trial, find_cupti(""));
    const ScratchFolder folder(tools_.runner.scratch());
    Strings options = trial.stage == Stage::builtin ? Strings{} : program_options(trial);
    if (!contains(options, "--config-file-path")) append(options, {"--config-file", "off"});
    append(options, {"--clock-control", "none", "--csv", "--page", "raw", "--print-units", "base",
                     "--log-file", folder.path("ncu.log")});
    if (!trial.native_path.empty() || (typed_.has("export") && trial.stage != Stage::builtin)) {
      append(options, {"--export", trial.native_path.empty() ? folder.path("report")
                                                             : replace_all(trial.native_path, "%", "%%")});
    }
    Strings expected = names_of_kind(trial.items, ItemKind::metric);
    if (trial.stage == Stage::typed) {
      expected = names_of_kind(items_for(target_, split(join(typed_.values_of("metrics"), ","), ",")),
                               ItemKind::metric);
    } else {
      append(options, item_options(trial.items));
    }
    move_long_lists_to_files(options, folder);
    const auto was_asked = asked_for(trial.stage == Stage::typed ? Items{} : trial.items);
    TrialResult result = profile(trial, options, folder, expected, [&](const std::string& name) {
      return name == kPassesColumn || was_asked(name);
    });
    if (result.outcome.succeeded()) result.outcome = check_values(result.table, {});
    if (result.outcome.succeeded()) result.outcome.replay_passes = passes_in(result.table);
    keep_columns(result.table, [&](const Column& column) { return was_asked(column.name); });
    const Selection selection = selection_for(target_, trial);
    if (trial.stage != Stage::builtin && selection.per_kernel && !counts_each_kernel(selection)) {
      keep_first_of_each_kernel(selection, result.table);
      result.notes.push_back(say(Say::per_kernel_afterwards));
    }
    return result;
  }

 private:
  // The default set's, for an empty name. A set that cannot be listed stays one item.
  Strings sections_of(const std::string& set) const {
    std::string listing;
    try {
      Strings options{"--list-sets", "--csv"};
      for (const char* option : {"section-folder", "section-folder-recursive"}) {
        for (const auto& folder : typed_.values_of(option))
          append(options, {std::string("--") + option, folder});
      }
      listing = ask(options);
    } catch (const Blocked&) {
      listing.clear();
    }
    Strings names;
    for (const auto& line : split(listing, "\r\n")) {
      const Strings cells = split_record(line, ',');
      if (cells.size() < 3 || (set.empty() ? cells[2] != "yes" : cells[0] != set)) continue;
      for (const auto& section : split(cells[1], ", "))
        names.push_back(spelling_of({ItemKind::section, section}));
    }
    return names.empty() ? Strings{spelling_of({ItemKind::set, set.empty() ? "basic" : set})} : names;
  }

  Strings program_options(const Trial& trial) const {
    Strings dropped = split(
        "export force-overwrite log-file csv page print- details-all quiet open-in-ui clock-control "
        "config-file",
        " ");
    Strings added;
    const auto replace = [&](const std::string& name, const std::string& value) {
      dropped.push_back(name);
      append(added, {"--" + name, value});
    };
    if (trial.stage != Stage::typed) append(dropped, {"metrics", "section", "set", "rule"});
    if (target_.typed_command.empty()) replace("target-processes", "all");
    if (trial.replay) replace("replay-mode", std::string(kReplayNames.of(*trial.replay)));

    const Selection selection = selection_for(target_, trial);
    if (!kernel_pattern(selection).empty()) {
      replace("kernel-name-base", "demangled");
      replace("kernel-name", "regex:" + kernel_pattern(selection));
    }
    const bool wants_ranges =
        !selection.nvtx_include.empty() || (trial.keep_table && target_.typed_command.empty());
    if (wants_ranges && !typed_.has("nvtx")) added.emplace_back("--nvtx");
    for (const auto& range : selection.nvtx_include) {
      replace("nvtx-include", range);
      // A plain name is a range of either kind to us, and only a start/end range to ncu.
      if (range.find_first_of("/[],") == std::string::npos) replace("nvtx-include", range + "/");
    }
    if (!selection.profile_from_start) replace("profile-from-start", "off");

    const Strings skips = typed_.values_of("launch-skip");
    const std::int64_t typed_skip = skips.empty() ? 0 : parse_integer(skips.back()).value_or(0);
    const std::int64_t skip = selection.launch_skip + (target_.selection.launch_skip == 0 ? typed_skip : 0);
    if (trial.window || selection.launch_skip != 0)
      replace("launch-skip", std::to_string(selection.launch_count == 0 ? kPastEveryLaunch : skip));
    if (selection.per_kernel && counts_each_kernel(selection)) {
      replace("filter-mode", "per-launch-config");
      replace("launch-count", std::to_string(*selection.per_kernel));
    } else if (selection.launch_count && (!selection.per_kernel || selection.kill)) {
      replace("launch-count", std::to_string(std::max<std::int64_t>(*selection.launch_count, 1)));
    }
    if (selection.kill) replace("kill", "yes");

    Strings options = typed_.options_without(dropped);
    append(options, added);
    return options;
  }

  static std::optional<int> passes_in(const Table& table) {
    std::optional<int> most;
    for (std::size_t column = 0; column < table.columns.size(); ++column) {
      if (table.columns[column].name != kPassesColumn) continue;
      for (const Row& row : table.rows) {
        if (const auto passes = parse_integer(row.values[column]))
          most = std::max(static_cast<int>(*passes), most.value_or(0));
      }
    }
    return most;
  }

  // --filter-mode makes ncu count for each kernel and shape, but then it skips and stops for each too.
  bool counts_each_kernel(const Selection& selection) const {
    const bool counts_already = selection.launch_skip != 0 || selection.launch_count ||
                                typed_.has("launch-skip") || typed_.has("launch-count") ||
                                typed_.has("filter-mode");
    return !counts_already && parse_version(target_.profiler_version).first >= 2024;
  }
};

}  // namespace

const Backend& ncu_backend() {
  static const Grammar grammar{
      .flags = split(
          "help version forward-signals call-stack nvtx support-32bit null-stdin list-sets list-sections "
          "section-folder-restore list-rules list-metrics query-metrics list-chips "
          "disable-profiler-start-stop "
          "quiet verbose disable-extra-suffixes force-overwrite open-in-ui csv print-metric-attribution "
          "print-fp "
          "print-rule-details details-all lockstep-kernel-launch disable-pm-warp-sampling",
          " "),
      .handled = split("metrics section section-folder set export log-file clock-control page launch-count "
                       "launch-skip replay-mode",
                       " "),
      .short_names = {{'h', "help"},
                      {'v', "version"},
                      {'f', "force-overwrite"},
                      {'p', "port"},
                      {'k', "kernel-name"},
                      {'c', "launch-count"},
                      {'s', "launch-skip"},
                      {'o', "export"},
                      {'i', "import"}},
      .has_argument_files = true};
  static const Backend backend{
      .kind = ProfilerKind::ncu,
      .name = "ncu",
      .title = "ncu",
      .item_kinds = {ItemKind::section, ItemKind::set, ItemKind::pattern, ItemKind::group,
                     ItemKind::breakdown, ItemKind::sampled_metric},
      .supports = supports,
      .command_line = CommandLine{.program_names = {"ncu", "nv-nsight-cu-cli"},
                                  .version_pattern = R"(Version (\d[\d.]*))",
                                  .grammar = grammar,
                                  .options_for = printed_options,
                                  .csv_options = "--csv --page raw",
                                  .native_extension = ".ncu-rep",
                                  .native_viewers = "`ncu-ui FILE` or `ncu --import FILE`",
                                  .log_pattern = "==PROF==()",
                                  .lists_any_chip = true,
                                  .needed_folders = needed_folders},
      .open = open_as<Ncu>};
  return backend;
}

}  // namespace metric_bisect
