#include "profilers/external.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/error.h"
#include "base/installation.h"
#include "model/chips.h"
#include "profilers/devices.h"
#include "profilers/printed_tables.h"
#include "profilers/profiler_log.h"
#include "profilers/toolkit.h"
#include "profilers/wrapper.h"

namespace metric_bisect {
namespace {

// Runs between the wrapper and the profiler, where the rank is known.
constexpr const char* kRankScript =
    R"(rank=${OMPI_COMM_WORLD_RANK:-${PMI_RANK:-${PMIX_RANK:-${RANK:-${SLURM_PROCID:-}}}}}
for word; do
  shift
  case $word in *@rank@*) word=${word%%@rank@*}rank$rank-$$${word#*@rank@} ;; esac
  set -- "$@" "$word"
done
exec "$@"
)";

}  // namespace

ExternalProfiler::ExternalProfiler(Target& target, const Tools& tools)
    : target_(target), tools_(tools), grammar_(command_line_of(backend_of(target)).grammar) {
  if (!target.typed_command.empty()) {
    typed_ = parse_command(grammar_, target.typed_command, target.wrapper.size());
    target.program = typed_.program;
  }
  find_program_to_run();
  // Whatever stops this stops the controls too, and they say more.
  target.profiler_version.clear();
  RE2::PartialMatch(ask_if_possible({"--version"}),
                    RE2(command_line_of(backend_of(target)).version_pattern, RE2::Latin1),
                    &target.profiler_version);
  Strings help = split(grammar_.subcommand, " ");
  help.emplace_back("--help");
  grammar_ = with_options_from_help(grammar_, ask_if_possible(help));
  read_command();
  if (target.needs_gpu) identify_devices_if_possible(target, tools);
  if (!target.needs_gpu) target.chip = chip_named(target.chip);
}

void ExternalProfiler::find_program_to_run() {
  const std::string name(backend_of(target_).name);
  const std::string chosen = target_.profiler_path;
  target_.profiler_path = find_profiler_program(name, chosen);
  // A wrapper may choose which profiler its name means, as a script that loads modules does. A launcher is
  // asked only where there is no other way, since it may queue.
  const bool is_behind_wrapper = !target_.wrapper.empty() && chosen == typed_.profiler[0];
  if (is_behind_wrapper && (target_.profiler_path.empty() || !is_launcher(target_.wrapper))) {
    asker_ = target_.wrapper;
    asker_.push_back(chosen);
    if (target_.profiler_path.empty()) target_.profiler_path = chosen;
    return;
  }
  if (target_.profiler_path.empty()) {
    throw Blocked(failure(Category::setup, {"no-profiler"},
                          fmt::format("cannot find {}", chosen.empty() ? name : chosen)),
                  {say(Say::put_on_path, name)});
  }
  asker_ = {target_.profiler_path};
}

void ExternalProfiler::read_command() {
  const std::string name(backend_of(target_).name);
  const std::string word = find_program(name) == target_.profiler_path ? name : target_.profiler_path;
  if (target_.typed_command.empty()) {
    typed_ = {.profiler = {word}, .program = target_.program};
    append(typed_.profiler, split(grammar_.subcommand, " "));
    return;
  }
  typed_ = parse_command(grammar_, target_.typed_command, target_.wrapper.size());
  if (!grammar_.subcommand.empty() && typed_.profiler.size() == 1)
    throw UserError(fmt::format("only `{0} {1}` can be diagnosed. Give it as: -- {0} {1} OPTIONS ./app", name,
                                grammar_.subcommand));
  for (const TypedOption& option : typed_.options) {
    if (!contains(grammar_.other_modes, option.name) || option.value == "none" ||
        option.value == "launch-and-attach")
      continue;
    throw UserError(
        fmt::format("with {}, {} does not start a program and profile it, so the command cannot be probed. "
                    "Leave that option out, or give the command's log to `metric-bisect explain`.",
                    printable(option.text()), name));
  }
  if (typed_.program.empty())
    throw UserError(fmt::format("the {0} command has no program. Give it whole: -- {0} OPTIONS ./app", name));
  // An argument file may have named it.
  for (const auto& each : typed_.program) refuse_sudo(each, "the command");
  target_.program = typed_.program;
  // This is another version than the one that was typed.
  if (asker_.size() == 1 && find_profiler_program(name, typed_.profiler[0]) != target_.profiler_path)
    typed_.profiler[0] = target_.profiler_path;
}

std::string ExternalProfiler::ask(const Strings& options) const {
  Command command{asker_, pin_device(target_, 0)};
  append(command.words, options);
  return query(tools_, command);
}

std::string ExternalProfiler::ask_if_possible(const Strings& options) const {
  try {
    return ask(options);
  } catch (const Blocked&) {
    return {};
  }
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

bool ExternalProfiler::accepts_as_typed(const TypedOption& option) const {
  const bool has_equals_sign = option.words.size() == 1 && contains(option.words[0], "=");
  return grammar_.lists(option.name) && !(grammar_.is_strict && has_equals_sign);
}

std::optional<TypedCommand> ExternalProfiler::without_metrics(TypedCommand command,
                                                              const Strings& metrics) const {
  std::set<std::string> found;
  for (TypedOption& option : command.options) {
    if (option.name != "metrics") continue;
    Strings names = split(option.value, ",");
    std::erase_if(names, [&](const std::string& name) {
      const std::string resolved = catalog_.resolve(name);
      if (contains(metrics, resolved)) found.insert(resolved);
      return contains(metrics, resolved);
    });
    option = with_value(option, join(names, ","));
  }
  std::erase_if(command.options,
                [](const TypedOption& option) { return option.name == "metrics" && option.value.empty(); });
  return found.size() == metrics.size() ? std::optional(command) : std::nullopt;
}

TypedCommand ExternalProfiler::with_numbered_files(TypedCommand command, std::size_t run) const {
  for (TypedOption& option : command.options) {
    const bool is_a_stream = option.value == "stdout" || option.value == "stderr";
    if (!contains(grammar_.file_names, option.name) || is_a_stream) continue;
    std::filesystem::path path = option.value;
    path.replace_filename(fmt::format("{}-{}{}", path.stem().string(), run, path.extension().string()));
    option = with_value(option, path);
  }
  return command;
}

std::string ExternalProfiler::rank_file(const ScratchFolder& folder, const std::string& stem,
                                        const std::string& ending) const {
  return folder.path(may_start_ranks(typed_.wrapper) ? fmt::format("{}.{}{}", stem, kRankMark, ending)
                                                     : stem + ending);
}

Command ExternalProfiler::command_to_run(const Trial& trial, const TypedCommand& command,
                                         const ScratchFolder& folder) const {
  TypedCommand run = command;
  run.profiler[0] = run.wrapper.empty() ? target_.profiler_path : typed_.profiler[0];
  if (may_start_ranks(run.wrapper)) append(run.wrapper, {"/bin/sh", folder.write("rank.sh", kRankScript)});
  std::string input_path = target_.input_path;
  if (trial.stage == Stage::builtin) {
    run.program = {worker_program(), "--builtin-kernel"};
    input_path.clear();
  } else if (command.value_of("replay-mode").starts_with("app") && !input_path.empty()) {
    // The profiler starts the program once for each pass, and each must read its input from the start.
    run.program.insert(run.program.begin(),
                       {"/bin/sh", "-c", R"(exec "$@" <"$0")", std::exchange(input_path, {})});
  }
  return {run.words(), pin_device(target_, trial.slot), input_path};
}

TrialResult ExternalProfiler::profile(const Trial& trial, const TypedCommand& typed,
                                      const ScratchFolder& folder, const Strings& expected,
                                      const std::function<bool(const std::string&)>& wants_column) const {
  const Command command = command_to_run(trial, typed, folder);
  Remarks printed_remarks;
  Remarks logged_remarks;
  PrintedTables printed(
      {.wants_column = wants_column, .on_other_line = [&](auto line) { printed_remarks.add(line); }});
  Observation observation =
      observe(tools_, command, trial,
              {.on_stream = printed.sink(), .progress = [&] { return bytes_in_folder(folder.path()); }});
  std::optional<CsvReading> log = read_logs_in(
      folder.path(),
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
  if (trial.stage == Stage::typed) result.kernels = kernels_seen(result.table, messages);
  if (!RE2::PartialMatch(messages, R"re(Failed to profile (?:kernel )?"([^"\n]+)")re", &result.last_kernel) &&
      !result.table.rows.empty()) {
    result.last_kernel = result.table.rows.back().kernel.get();
  }
  if (!result.outcome.succeeded()) return result;

  for (const Match& match : logged) {
    if (match.rank == Rank::warning && concerns_metrics(match.category) && !match.metrics.empty())
      result.notes.push_back(say(Say::metrics_skipped, abbreviate(match.metrics, 2)));
  }
  static const RE2 complaint(
      R"(==ERROR==|== Error:|No (?:kernels|ranges|events/metrics) were profiled|No CUDA application)",
      RE2::Latin1);
  const Outcome values = expected.empty() ? Outcome{} : check_values(result.table, expected);
  const bool explained = !logged.empty() && (RE2::PartialMatch(messages, complaint) ||
                                             (result.table.rows.empty() && logged[0].rank == Rank::cause));
  result.outcome = explained ? outcome_of(logged[0]) : values;
  if (explained) append(result.outcome.suspects, values.suspects);
  return result;
}

}  // namespace metric_bisect
