#include "profilers/external.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "base/files.h"
#include "base/limits.h"
#include "model/chips.h"
#include "profilers/devices.h"
#include "profilers/printed_tables.h"
#include "profilers/toolkit.h"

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

// A table that is past a limit took hours to make, so the profiler's own files are not thrown away with it.
[[noreturn]] void keep_logs_and_refuse(const Strings& logs, const UserError& error) {
  Strings kept;
  for (const auto& log : logs) {
    const std::string copy = fresh_path("metric-bisect-profiler-output", ".csv");
    std::error_code failed;
    if (std::filesystem::copy_file(log, copy, failed)) kept.push_back(copy);
  }
  if (kept.empty()) throw error;
  throw UserError(fmt::format("{} The profiler's own output is in {}.", error.what(), join(kept, ", ")));
}

// Nothing if the profiler wrote no log.
std::optional<CsvReading> read_logs(const Strings& logs, const CsvOptions& options) {
  ProfilerCsvReader reader(options);
  bool has_text = false;
  try {
    for (const auto& path : logs) {
      stream_file(path, "profiler's log", limits::kCsvBytes, [&](std::string_view bytes) {
        has_text = has_text || !trim(bytes).empty();
        reader.feed(bytes);
      });
      reader.end_line();
    }
    return has_text ? std::optional(reader.finish().value_or(CsvReading{})) : std::nullopt;
  } catch (const UserError& error) {
    keep_logs_and_refuse(logs, error);
  }
}

// The lines beside the table. The rows stay out, since their kernel names may look like anything.
class Remarks {
 public:
  void add(std::string_view line) {
    // Progress and warnings come for each launch, and the errors that matter come first or last.
    std::string& kept = start_.size() < kKeptBytes ? start_ : end_;
    if (line.starts_with('"') || line.starts_with(',')) return;
    kept.append(line).append(1, '\n');
    if (end_.size() > 2 * kKeptBytes) end_.erase(0, end_.find('\n', end_.size() - kKeptBytes));
  }

  std::string text() const { return start_ + end_; }

 private:
  static constexpr std::size_t kKeptBytes = 4 * limits::kMebibyte;
  std::string start_;
  std::string end_;
};

}  // namespace

ExternalProfiler::ExternalProfiler(Target& target, const Tools& tools) : target_(target), tools_(tools) {
  const Backend& backend = backend_of(target);
  const std::string name(backend.name);
  if (!target.typed_command.empty()) typed_ = TypedCommand(backend, target.typed_command);
  const std::string chosen = target.profiler_path;
  target.profiler_path = find_profiler_program(name, chosen);
  if (target.profiler_path.empty()) {
    throw Blocked(failure(Category::setup, {"no-profiler"},
                          fmt::format("cannot find {}", chosen.empty() ? name : chosen)),
                  {say(Say::put_on_path, name)});
  }
  try {
    RE2::PartialMatch(ask({"--version"}), RE2(command_line_of(backend).version_pattern, RE2::Latin1),
                      &target.profiler_version);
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
                                      const Strings& expected,
                                      const std::function<bool(const std::string&)>& wants_column) const {
  Command command{{target_.profiler_path}, pin_device(target_, trial.slot)};
  append(command.words, options);
  if (trial.stage == Stage::builtin) {
    append(command.words, {worker_program(), "--builtin-kernel"});
  } else if (trial.replay == Replay::application && !target_.input_path.empty()) {
    // The profiler starts the program once for each pass, and each must read its input from the start.
    append(command.words, {"/bin/sh", "-c", R"(exec "$@" <"$0")", target_.input_path});
    append(command.words, target_.program);
  } else {
    append(command.words, target_.program);
    command.input_path = target_.input_path;
  }

  Remarks printed_remarks;
  Remarks logged_remarks;
  PrintedTables printed(
      {.wants_column = wants_column, .on_other_line = [&](auto line) { printed_remarks.add(line); }});
  Observation observation = observe(tools_, command, trial, {.on_stream = printed.sink()});
  std::optional<CsvReading> log = read_logs(
      logs_in(folder.path()),
      {.wants_column = wants_column, .on_other_line = [&](auto line) { logged_remarks.add(line); }});
  // The program's own words matter only if the profiler had none.
  CsvReading reading = log ? std::move(*log) : printed.finish();
  const std::string messages = log ? logged_remarks.text() : printed_remarks.text();
  const std::vector<Match> logged = classify(tools_.rules, messages);
  observation.matches.insert(observation.matches.begin(), logged.begin(), logged.end());
  std::stable_sort(observation.matches.begin(), observation.matches.end(),
                   [](const Match& a, const Match& b) { return a.rank < b.rank; });

  TrialResult result = result_of(observation, command);
  result.table = std::move(reading.table);
  result.problems = std::move(reading.problems);
  if (trial.stage != Stage::trace) result.census = {.profiled = result.table.rows.size()};
  if (!RE2::PartialMatch(messages, R"re(Failed to profile (?:kernel )?"([^"\n]+)")re", &result.last_kernel) &&
      !result.table.rows.empty()) {
    result.last_kernel = result.table.rows.back().kernel.get();
  }
  if (!result.outcome.succeeded()) return result;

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
