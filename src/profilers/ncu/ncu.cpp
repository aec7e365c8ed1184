#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "base/installation.h"
#include "environment/toolkit.h"
#include "model/metric_name.h"
#include "profilers/backend.h"
#include "profilers/cupti/injection.h"
#include "profilers/cupti/worker.h"
#include "profilers/external.h"
#include "profilers/metric_spec.h"
#include "profilers/ncu/filters.h"
#include "profilers/ncu/hints.h"
#include "profilers/wrapper.h"
#include "tables/csv.h"
#include "tables/profiler_csv.h"

namespace metric_bisect {
namespace {

constexpr std::size_t kLongestListInArgument = 50'000;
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

std::optional<int> passes_in(const Table& table) {
  const std::optional<std::size_t> column = table.column_named(kPassesColumn);
  std::optional<int> most;
  for (const Row& row : table.rows) {
    if (const auto passes = column ? parse_integer(row.values[*column]) : std::nullopt)
      most = std::max(static_cast<int>(*passes), most.value_or(0));
  }
  return most;
}

// The rows of a listing that ncu prints as CSV.
std::vector<Strings> listed_rows(const std::string& listing) {
  std::vector<Strings> rows;
  for (const auto& line : split(listing, "\r\n")) {
    if (line.starts_with('"')) rows.push_back(split_record(line, ','));
  }
  return rows;
}

std::vector<CatalogEntry> parse_ncu_listing(const std::string& listing) {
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

Strings printed_options(const Items& items) {
  Strings words{"--clock-control", "none"};
  for (const TypedOption& option : ncu_options_for(items)) append(words, option.words);
  return words;
}

bool ncu_supports(Version version, int capability) {
  if (version >= Version{2025, 3}) return capability >= 75;
  return capability >= (version.first >= 2020 ? 70 : 61);
}

std::vector<NeededFolder> needed_folders(Version version) {
  std::filesystem::path temporary = "/tmp";
  for (const char* variable : {"TEMPDIR", "TEMP", "TMP", "TMPDIR"}) {
    if (!environment_variable(variable).empty()) temporary = environment_variable(variable);
  }
  // From 2025.3 it has a file for each device in this folder.
  std::filesystem::path lock =
      temporary / (version < Version{2025, 3} ? "nsight-compute-lock" : "nvidia/nsight_compute");
  // Or the folder in which it would be made.
  while (lock != (temporary / "any").parent_path() && access(lock.c_str(), F_OK) != 0)
    lock = lock.parent_path();
  const std::string home = environment_variable("HOME");
  return {{"ncu lock", lock, access(lock.c_str(), W_OK) == 0, say("Set TMPDIR to a folder of your own.")},
          {"ncu home", home, access(home.c_str(), R_OK | W_OK | X_OK) == 0,
           say("Set HOME to a folder that this user can write."), false}};
}

// ncu splits an argument file at white space and has no quoting. So only a list of metrics goes into one, and
// only once it is known to be a single word.
void move_long_lists_to_files(TypedCommand& command, const ScratchFolder& folder) {
  std::size_t files = 0;
  for (TypedOption& option : command.options) {
    if (option.name != "metrics" || option.value.size() <= kLongestListInArgument) continue;
    require_single_words({option.value});
    option.words = {"@" +
                    folder.write(std::to_string(++files) + ".args", "--metrics\n" + option.value + "\n")};
  }
}

bool has_config_file() {
  std::error_code ignored;
  return std::filesystem::exists("config.ncu-cfg", ignored) ||
         std::filesystem::exists(environment_variable("HOME") + "/.config/NVIDIA Corporation/config.ncu-cfg",
                                 ignored);
}

class Ncu : public ExternalProfiler {
 public:
  Ncu(Target& target, const Tools& tools)
      : ExternalProfiler(target, tools), options_(grammar_, parse_version(target.profiler_version)) {
    load_catalog(listing_options(), parse_ncu_listing);
    for (const auto& [option, listing] : {std::pair{"set", "--list-sets"}, {"section", "--list-sections"}}) {
      if (!typed_.has(option)) continue;
      grammar_.row_for(option).choices = identifiers_in(listing);
      grammar_.row_for(option).has_no_other_choice = true;
    }
    if (!target.typed_command.empty()) mend_typed_command();
  }

  Abilities abilities() const override {
    const bool has_core = !worker_program().empty();
    return {.runs_builtin = has_core,
            .traces = has_core && !find_cupti(target_.helper_cupti, tools_.command).empty(),
            .has_windows = true,
            .samples_kernels = options_.counts_each_kernel(typed_, target_.selection),
            .replays_application = true,
            .chooses_kernels = true};
  }

  TypedMetrics metrics_of(const TypedCommand& command) override {
    TypedMetrics typed;
    Strings sets = command.values_of("set");
    if (sets.empty() && !command.has("metrics") && !command.has("section")) sets.emplace_back();
    for (const auto& set : sets) append(typed.names, sections_of(set));
    for (const auto& section : command.values_of("section")) append(typed.names, sections_named(section));
    for (const auto& name : split(join(command.values_of("metrics"), ","), ",")) {
      // ncu's patterns choose among suffixes too, so a list of base metrics is not quite the same.
      const Item item = items_for(target_, {name}).front();
      const Strings matched = item.kind == ItemKind::pattern ? metrics_in(item) : Strings{};
      append(typed.names, matched.empty() ? Strings{name} : matched);
      typed.exact = typed.exact && matched.empty() && catalog_.resolve(name) == name;
    }
    return typed;
  }

  Strings metrics_in(const Item& item) override {
    if (item.kind == ItemKind::metric) return {};
    if (item.kind == ItemKind::pattern) return matching_names(catalog_.names(), item.name);
    Strings names;
    if (item.kind == ItemKind::section || item.kind == ItemKind::set) {
      Strings options{"--list-metrics"};
      append(options, ncu_options_for({item}).front().words);
      // The listing has every chip's metrics, and under each, the names that it stands for.
      for (const auto& line : split(ask_if_possible(with_section_folders(options)), "\r\n")) {
        const bool is_a_name = contains(line, "__") && line.find_first_of(" =") == std::string::npos;
        if (is_a_name && !line.starts_with('-') &&
            (catalog_.knows(line) || (is_only_ncus(line) && !contains(line, ":"))))
          names.push_back(line);
      }
    } else if (abilities().runs_builtin) {
      // ncu lists the members of a group or a breakdown only by collecting them.
      const Probe probe{{.stage = Stage::builtin, .items = {item}}, {.timeout = tools_.query_timeout}};
      for (const Column& column : run(probe).table.columns) names.push_back(column.name);
      std::erase_if(names, [&](const std::string& name) { return !catalog_.knows(name); });
    }
    return names;
  }

  std::vector<MetricDetails> describe(const Strings& names) override {
    std::map<std::string, Strings, std::less<>> rows;
    for (Strings& cells : listed_rows(ask_if_possible(listing_options()))) rows[cells[0]] = std::move(cells);
    std::vector<MetricDetails> metrics;
    for (const auto& name : names) {
      MetricDetails& metric = metrics.emplace_back(MetricDetails{name});
      const auto row = rows.find(base_of(name));
      if (row == rows.end() || row->second.size() < 4) continue;
      metric.description = row->second[3];
      // The listing has the unit of the plain count only.
      if (!contains(name, ".p")) metric.unit = row->second[2];
      if (contains(name, ".pct")) metric.unit = "%";
    }
    return metrics;
  }

  Messages notes_on(const TypedCommand& command, const ProgramFacts& facts) const override {
    Messages notes = notes_on_chosen_launch(command, facts);
    append(notes, notes_on_other_threads(options_, command, facts));
    return notes;
  }

  Messages notes_on_what_was_not_tested() const override {
    if (typed_.value_of("clock-control") == "none") return {};
    return {say("metric-bisect never locks clocks, so ncu's clock control was not tested. If the "
                "command still fails for you, as it does on a MIG instance, run:")
                .with_command(with_own_options(typed_).words())};
  }

  std::optional<LaunchSet> launches_chosen(const TypedCommand& command,
                                           const LaunchList& list) const override {
    // The file may have filters of its own.
    return reads_config_file(command) ? std::nullopt : launches_chosen_by_ncu(command, list);
  }

  bool keeps_meaning(const TypedOption& typed, const TypedOption* now) const override {
    const bool names_every_gpu =
        typed.name == "devices" && split(typed.value, ",") == visible_devices(typed_);
    return names_every_gpu || ExternalProfiler::keeps_meaning(typed, now);
  }

  TypedCommand with_own_options(TypedCommand command) const override {
    // The user's config file is a part of their own command, and of no other.
    if (target_.typed_command.empty() && has_config_file() && options_.accepts("config-file"))
      command = command.with("config-file", "off");
    // By default ncu also sets the boost state of the tensor cores, on the chips that have one.
    if (target_.capability >= 100 && grammar_.lists("pipeline-boost-state"))
      command = command.with("pipeline-boost-state", "dynamic");
    if (!command.has("clock-control"))
      command.options.insert(command.options.begin(), make_option("clock-control", "none"));
    return command.value_of("clock-control") == "none" ? command : command.with("clock-control", "none");
  }

  TypedCommand options_for(const Recipe& recipe) const override {
    return options_.options_for(recipe.command.value_or(typed_), target_, recipe);
  }

  Edits hints(const TypedCommand& command, const TypedOption& option, const Outcome& failure,
              const ProgramFacts& facts) const override {
    return hints_for_ncu_option(options_, command, option, failure, facts);
  }

  Edits edits_for_idle_filter(const TypedCommand& command, const TypedOption& option,
                              const ProgramFacts& facts) const override {
    return hints_for_idle_range(command, option, facts);
  }

  Edits edits_to_reach_more(const TypedCommand& command, const ProgramFacts& /*facts*/) const override {
    Edits all = more_kernels_for_ncu(options_, command);
    if (reads_config_file(command) && options_.accepts("config-file"))
      all.insert(all.begin(), edit_to(command.without({"config-file-path"}).with("config-file", "off"),
                                      say("Use `{}`.", "--config-file off"),
                                      {say("An option in ncu's config file, config.ncu-cfg, hides them.")},
                                      {say("It has none of the config file's options.")}));
    return all;
  }

  Edits edits_for_whole_graphs(const TypedCommand& command) const override {
    return whole_graphs_for_ncu(options_, command);
  }

  Edits edits_to_overlap(const TypedCommand& command, const ProgramFacts& facts) const override {
    return overlap_for_ncu(options_, command, facts);
  }

  std::optional<Selection> selection_of(const TypedCommand& command) const override {
    return selection_of_ncu_command(command);
  }

  Selection counts_of(const TypedCommand& command) const override {
    TypedCommand counts;
    for (const char* name : {"launch-skip", "launch-count", "kill"}) {
      if (command.has(name)) counts = counts.with(name, command.value_of(name));
    }
    return selection_of_ncu_command(counts).value_or(Selection{});
  }

  ProbeResult run(const Probe& probe) override {
    if (probe.recipe.stage == Stage::trace)
      return run_traced(target_, tools_, probe, find_cupti(target_.helper_cupti, tools_.command));
    return ExternalProfiler::run(probe);
  }

  ProbeResult run_command(const Probe& probe, const TypedCommand& spelt,
                          const ScratchFolder& folder) override {
    const Items asked = probe.recipe.stage == Stage::typed
                            ? items_for(target_, split(join(spelt.values_of("metrics"), ","), ","))
                            : probe.recipe.items;
    const bool has_sections =
        probe.recipe.stage == Stage::typed && (spelt.has("set") || spelt.has("section"));
    const auto was_asked = asked_for(has_sections ? Items{} : asked);
    ProbeResult result =
        profile(probe, with_own_output(spelt, probe, folder), folder, names_of_kind(asked, ItemKind::metric),
                [&](const std::string& name) { return name == kPassesColumn || was_asked(name); });
    if (result.outcome.succeeded()) result.outcome = check_values(result.table, {});
    if (result.outcome.succeeded()) result.outcome.replay_passes = passes_in(result.table);
    if (spelt.value_of("replay-mode").starts_with("app"))
      result.program_runs = result.outcome.replay_passes.value_or(1);
    keep_columns(result.table, [&](const Column& column) { return was_asked(column.name); });
    const Selection selection = selection_for(target_, probe.recipe);
    if (probe.recipe.stage != Stage::builtin && selection.per_kernel &&
        !options_.counts_each_kernel(probe.recipe.command.value_or(typed_), selection)) {
      keep_first_of_each_kernel(selection, result.table);
      result.notes.push_back(
          say("This ncu cannot count the launches of each kernel along with your other filters, so it "
              "profiled more launches, and --per-kernel was applied to its rows."));
    }
    return result;
  }

 private:
  Strings listing_options() const {
    Strings options{"--query-metrics", "--csv"};
    if (!target_.chip.empty()) append(options, {"--chips", lower(target_.chip)});
    return options;
  }

  static bool reads_config_file(const TypedCommand& command) {
    return command.has("config-file-path") ||
           (has_config_file() &&
            !contains(Strings{"off", "no", "0", "false"}, command.value_of("config-file")));
  }

  TypedCommand with_own_output(const TypedCommand& spelt, const Probe& probe,
                               const ScratchFolder& folder) const {
    TypedCommand command = spelt.without(grammar_.named(Role::formats));
    if (probe.settings.keep_table && target_.typed_command.empty() && probe.recipe.stage != Stage::builtin)
      command = command.with_flag("nvtx");
    if (probe.recipe.stage == Stage::builtin && has_config_file() && options_.accepts("config-file"))
      command = command.with("config-file", "off");
    command = command.with_flag("csv")
                  .with("page", "raw")
                  .with("print-units", "base")
                  .with("log-file", rank_file(folder, "ncu", ".log"));
    if (!probe.settings.native_path.empty()) {
      const std::string stem = probe.settings.native_path.substr(0, probe.settings.native_path.rfind('.'));
      const std::string rank = may_start_ranks(command.wrapper) ? std::string("-") + kRankMark : "";
      command = command.with("export", replace_all(stem, "%", "%%") + rank + ".ncu-rep");
    }
    move_long_lists_to_files(command, folder);
    return command;
  }

  Strings with_section_folders(Strings options) const {
    for (const TypedOption& option : typed_.options) {
      if (option.name.starts_with("section-folder") && !option.value.empty()) append(options, option.words);
    }
    return options;
  }

  // The default set's, for an empty name. A set that cannot be listed stays one item.
  Strings sections_of(const std::string& set) const {
    Strings names;
    for (const Strings& cells :
         listed_rows(ask_if_possible(with_section_folders({"--list-sets", "--csv"})))) {
      if (cells.size() < 3 || (set.empty() ? cells[2] != "yes" : cells[0] != set)) continue;
      for (const auto& section : split(cells[1], ", "))
        names.push_back(spelling_of({ItemKind::section, section}));
    }
    return names.empty() ? Strings{spelling_of({ItemKind::set, set.empty() ? "basic" : set})} : names;
  }

  Strings identifiers_in(const char* listing) const {
    Strings identifiers;
    for (const Strings& cells : listed_rows(ask_if_possible(with_section_folders({listing, "--csv"})))) {
      if (cells[0] != "Identifier") identifiers.push_back(cells[0]);
    }
    return identifiers;
  }

  // A pattern that matches no section stays one item.
  Strings sections_named(const std::string& name) const {
    Strings identifiers;
    if (name.starts_with("regex:"))
      identifiers = matching_names(grammar_.option("section").choices, name.substr(name.find(':') + 1));
    if (identifiers.empty()) identifiers = {name};
    for (auto& identifier : identifiers) identifier = spelling_of({ItemKind::section, identifier});
    return identifiers;
  }

  NcuOptions options_;
};

}  // namespace

const Backend& ncu_backend() {
  static const Backend backend{
      .kind = ProfilerKind::ncu,
      .name = "ncu",
      .title = "ncu",
      .item_kinds = {ItemKind::section, ItemKind::set, ItemKind::pattern, ItemKind::group,
                     ItemKind::breakdown, ItemKind::sampled_metric},
      .supports = ncu_supports,
      .command_line = CommandLine{.program_names = {"ncu", "nv-nsight-cu-cli"},
                                  .version_pattern = R"(Version (\d[\d.]*))",
                                  .grammar = ncu_grammar(),
                                  .options_for = printed_options,
                                  .csv_options = "--csv --page raw",
                                  .native_extension = ".ncu-rep",
                                  .native_viewers = "`ncu-ui FILE` or `ncu --import FILE`",
                                  .log_pattern = "==(?:PROF|WARNING|ERROR)==",
                                  .refusal_rule = "ncu-bad-option",
                                  .lists_any_chip = true,
                                  .needed_folders = needed_folders},
      .open = open_as<Ncu>};
  return backend;
}

}  // namespace metric_bisect
