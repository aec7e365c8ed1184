#include "profilers/external.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <filesystem>

#include "base/files.h"
#include "base/limits.h"
#include "model/chips.h"
#include "profilers/devices.h"
#include "profilers/toolkit.h"
#include "tables/profiler_csv.h"

namespace metric_bisect {
namespace {

Strings logs_in(const std::string& folder) {
  Strings paths;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().extension() == ".log") paths.push_back(entry.path());
  }
  // By process id, which is the order in which they began.
  std::sort(paths.begin(), paths.end(),
            [](const auto& a, const auto& b) { return std::pair(a.size(), a) < std::pair(b.size(), b); });
  return paths;
}

// Without the rows of data, whose kernel names may look like anything.
std::string messages_in(const std::string& log) {
  static const RE2 row(R"((?m)^[",].*\n?)", RE2::Latin1);
  std::string messages = log;
  RE2::GlobalReplace(&messages, row, "");
  return messages;
}

}  // namespace

ExternalProfiler::ExternalProfiler(Target& target, const Tools& tools, const char* version_pattern)
    : target_(target), tools_(tools) {
  if (!target.typed_command.empty()) typed_ = TypedCommand(target.profiler, target.typed_command);
  const std::string chosen = target.profiler_path;
  target.profiler_path = find_profiler_program(target.profiler, chosen);
  if (target.profiler_path.empty()) {
    throw Blocked(failure(Category::setup, {"no-profiler"},
                          fmt::format("cannot find {}", chosen.empty() ? target.profiler : chosen)),
                  {fmt::format("Put {} on PATH, or give it with --profiler-path.", target.profiler)});
  }
  try {
    RE2::PartialMatch(ask({"--version"}), RE2(version_pattern, RE2::Latin1), &target.profiler_version);
  } catch (const Blocked&) {
    // Whatever stops this stops the controls too, and they say more.
    target.profiler_version.clear();
  }
  if (target.needs_gpu) identify_devices_if_possible(target, tools);
  if (!target.needs_gpu) target.chip = chip_named(target.chip);
}

std::string ExternalProfiler::ask(const Strings& options) const {
  Command command{{target_.profiler_path}, pin_device(target_, 0)};
  append(command.words, options);
  return query(tools_, command);
}

void ExternalProfiler::load_catalog(
    const Strings& options, const std::function<std::vector<CatalogEntry>(const std::string&)>& parse) {
  try {
    const std::string listing = ask(options);
    catalog_ = Catalog(parse(listing));
    if (catalog_.empty()) listing_failure_ = failure_of_text(tools_.rules, listing);
  } catch (const Blocked& blocked) {
    listing_failure_ = blocked.outcome;
  }
}

Strings ExternalProfiler::all_names(bool /*every_suffix*/) {
  if (listing_failure_) throw Blocked(*listing_failure_);
  return catalog_.names();
}

TrialResult ExternalProfiler::profile(const Trial& trial, const Strings& options, const ScratchFolder& folder,
                                      const Strings& expected) const {
  Command command{{target_.profiler_path}, pin_device(target_, trial.slot)};
  append(command.words, options);
  append(command.words,
         trial.stage == Stage::builtin ? Strings{worker_program(), "--builtin-kernel"} : target_.program);
  Observation observation = observe(tools_, command, trial.timeout, 16 * limits::kMebibyte);

  std::string log;
  for (const auto& path : logs_in(folder.path()))
    log += read_bytes(path, "profiler's log", limits::kCsvBytes) + "\n";
  // The program's own words matter only if something failed.
  const std::string messages = messages_in(trim(log).empty() ? observation.output : log);
  const std::vector<Match> logged = classify(tools_.rules, messages);
  observation.matches.insert(observation.matches.begin(), logged.begin(), logged.end());
  std::stable_sort(observation.matches.begin(), observation.matches.end(),
                   [](const Match& a, const Match& b) { return a.rank < b.rank; });

  TrialResult result = result_of(observation, command);
  result.table =
      read_profiler_csv(trim(log).empty() ? observation.output : log, "").value_or(CsvReading{}).table;
  if (!RE2::PartialMatch(messages, R"re(Failed to profile (?:kernel )?"([^"\n]+)")re", &result.last_kernel) &&
      !result.table.rows.empty()) {
    result.last_kernel = result.table.rows.back().kernel;
  }
  if (!result.outcome.passed()) return result;

  static const RE2 complaint(
      R"(==ERROR==|== Error:|Unable to access the following|No (?:kernels|ranges|events/metrics) were profiled|No CUDA application)",
      RE2::Latin1);
  const Outcome values = expected.empty() ? Outcome{} : check_values(result.table, expected);
  const bool explained = !logged.empty() && (RE2::PartialMatch(messages, complaint) ||
                                             (result.table.rows.empty() && logged[0].rank == Rank::cause));
  result.outcome = explained ? outcome_of(logged[0]) : values;
  if (explained) append(result.outcome.suspects, values.suspects);
  return result;
}

}  // namespace metric_bisect
