#include <algorithm>
#include <set>

#include "model/metric_name.h"
#include "model/profiler_options.h"
#include "profilers/external.h"
#include "profilers/injection.h"
#include "profilers/metric_spec.h"
#include "profilers/toolkit.h"
#include "tables/csv.h"
#include "tables/profiler_csv.h"

namespace metric_bisect {
namespace {

constexpr std::size_t kLongestArgument = 100'000;
// ncu takes a count of 0 for no limit, so an empty window starts past every launch.
constexpr std::int64_t kPastEveryLaunch = 1'000'000'000;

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

void move_long_values_to_files(Strings& options, const ScratchFolder& folder) {
  for (std::size_t i = 1; i < options.size(); ++i) {
    if (options[i].size() <= kLongestArgument) continue;
    options[i - 1] =
        "@" + folder.write(std::to_string(i) + ".args", options[i - 1] + "\n" + options[i] + "\n");
    options.erase(options.begin() + static_cast<std::ptrdiff_t>(i));
  }
}

class Ncu : public ExternalProfiler {
 public:
  Ncu(Target& target, const Tools& tools) : ExternalProfiler(target, tools, R"(Version (\d[\d.]*))") {
    Strings options{"--query-metrics", "--csv"};
    if (!target.chip.empty()) append(options, {"--chips", lower(target.chip)});
    load_catalog(options, parse_listing);
  }

  Abilities abilities() const override {
    const bool has_core = !worker_program().empty();
    return {.runs_builtin = has_core,
            .traces = has_core && !find_cupti("").empty(),
            .has_windows = true,
            .replays_application = true,
            .native_extension = ".ncu-rep"};
  }

  TypedMetrics typed_metrics() override {
    TypedMetrics typed;
    Strings sets = typed_.values_of("set");
    if (sets.empty() && !typed_.has("metrics") && !typed_.has("section")) sets.emplace_back();
    for (const auto& set : sets) append(typed.names, sections_of(set));
    for (const auto& section : typed_.values_of("section")) typed.names.push_back("section:" + section);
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

  TrialResult run(const Trial& trial) override {
    if (trial.stage == Stage::alone) return run_alone(target_, tools_, trial);
    if (trial.stage == Stage::trace)
      return run_injected(target_, tools_, trial, find_cupti(""), {.operation = Operation::trace});
    const ScratchFolder folder(tools_.runner.scratch());
    Strings options = trial.stage == Stage::builtin ? Strings{} : program_options(trial);
    if (!contains(options, "--config-file-path")) append(options, {"--config-file", "off"});
    append(options, {"--clock-control", "none", "--csv", "--page", "raw", "--print-units", "base",
                     "--log-file", folder.path("ncu.log")});
    if (!trial.native_path.empty() || (typed_.has("export") && trial.stage != Stage::builtin)) {
      append(options, {"--export", trial.native_path.empty() ? folder.path("report")
                                                             : replace_all(trial.native_path, "%", "%%")});
    }
    Strings expected = plain_names(trial.metrics);
    if (trial.stage == Stage::typed) {
      expected = plain_names(split(join(typed_.values_of("metrics"), ","), ","));
    } else {
      append(options, ncu_options(trial.metrics));
    }
    move_long_values_to_files(options, folder);
    TrialResult result = profile(trial, options, folder, expected);
    if (result.outcome.passed()) result.outcome = check_values(result.table, {});
    if (result.outcome.passed()) result.outcome.passes = passes_in(result.table);
    keep_what_was_asked(trial.metrics, result.table);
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
      for (const auto& section : split(cells[1], ", ")) names.push_back("section:" + section);
    }
    return names.empty() ? Strings{"set:" + (set.empty() ? "basic" : set)} : names;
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
    if (trial.application_replay) replace("replay-mode", "application");
    if (!target_.kernel.empty()) {
      replace("kernel-name-base", "demangled");
      replace("kernel-name", "regex:" + target_.kernel);
    }
    if (trial.window) {
      const Strings skips = typed_.values_of("launch-skip");
      const std::int64_t typed_skip = skips.empty() ? 0 : parse_integer(skips.back()).value_or(0);
      replace("launch-skip",
              std::to_string(trial.window->count == 0 ? kPastEveryLaunch : typed_skip + trial.window->skip));
      replace("launch-count", std::to_string(std::max<std::int64_t>(trial.window->count, 1)));
    } else if (target_.launch_count) {
      replace("launch-count", std::to_string(*target_.launch_count));
    }
    Strings options = typed_.options_without(dropped);
    append(options, added);
    return options;
  }

  static std::optional<int> passes_in(const Table& table) {
    std::optional<int> most;
    for (std::size_t column = 0; column < table.columns.size(); ++column) {
      if (table.columns[column].name != "profiler__replayer_passes") continue;
      for (const Row& row : table.rows) {
        if (const auto passes = parse_integer(row.value(column)))
          most = std::max(static_cast<int>(*passes), most.value_or(0));
      }
    }
    return most;
  }

  // What a section holds is known only from its columns.
  static void keep_what_was_asked(const Strings& metrics, Table& table) {
    const bool only_metrics = plain_names(metrics).size() == metrics.size();
    const std::set<std::string, std::less<>> asked(metrics.begin(), metrics.end());
    keep_columns(table, [&](const Column& column) {
      return asked.contains(column.name) || asked.contains(base_of(column.name)) ||
             (!only_metrics && !describes_the_device(column.name));
    });
  }
};

}  // namespace

std::unique_ptr<Profiler> open_ncu(Target& target, const Tools& tools) {
  return std::make_unique<Ncu>(target, tools);
}

}  // namespace metric_bisect
