#include "profilers/external.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <set>

#include "base/error.h"
#include "base/files.h"
#include "base/installation.h"
#include "command_line/option_values.h"
#include "environment/toolkit.h"
#include "model/chips.h"
#include "process/piped_input.h"
#include "profilers/cupti/devices.h"
#include "profilers/cupti/injection.h"
#include "profilers/profiler_log.h"
#include "profilers/wrapper.h"

namespace metric_bisect {
namespace {

// Runs between the wrapper and the profiler, where the rank is known.
std::string rank_script() {
  std::string rank;
  for (const RankVariables& names : kRankVariables) rank += fmt::format("${{{}:-", names.rank);
  rank.append(kRankVariables.size(), '}');
  return "rank=" + rank + R"(
for word; do
  shift
  case $word in *@rank@*) word=${word%%@rank@*}rank$rank-$$${word#*@rank@} ;; esac
  set -- "$@" "$word"
done
exec "$@"
)";
}

// The profiler's name may then mean another program.
bool changes_path(const Recipe& recipe) {
  return std::any_of(recipe.environment.begin(), recipe.environment.end(),
                     [](const std::string& word) { return word == "PATH" || word.starts_with("PATH="); });
}

// The log that the user named gets what the profiler wrote to ours.
void copy_logs(const ScratchFolder& folder, const std::string& place) {
  if (!place.starts_with(folder.path())) return;
  std::ofstream copy(std::filesystem::path(place).replace_filename(
      replace_all(std::filesystem::path(place).filename(), "%", "")));
  for (const auto& entry : std::filesystem::directory_iterator(folder.path())) {
    if (entry.path().extension() == ".log") copy << std::ifstream(entry.path()).rdbuf();
  }
}

}  // namespace

ExternalProfiler::ExternalProfiler(Target& target, const Tools& tools)
    : target_(target),
      tools_(tools),
      grammar_(command_line_of(backend_of(target)).grammar),
      files_(command_line_of(backend_of(target))) {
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
  // sudo, or a module that is not loaded, has left it off PATH.
  if (target_.profiler_path.empty() && !target_.typed_command.empty() && chosen == name) {
    target_.profiler_path = find_profiler_program(name, "");
    const Argument path = private_text(target_.profiler_path);
    slips_.push_back(edit_for_slip(name, say("Use `{}`.", path),
                                   say("{} is not on PATH. It is installed as {}.", name, path)));
  }
  if (target_.profiler_path.empty()) {
    throw Blocked(failure(Category::setup, {"no-profiler"},
                          fmt::format("cannot find {}", chosen.empty() ? name : chosen)),
                  {say("Put {} on PATH, or give it with --profiler-path.", name)});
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
  mend_typed_command();
  for (const TypedOption& option : typed_.options) {
    if (!grammar_.has_role(option.name, Role::changes_mode) || option.value == "none" ||
        option.value == "launch-and-attach")
      continue;
    throw UserError(
        fmt::format("with {}, {} does not start a program and profile it, so the command cannot be probed. "
                    "Leave that option out, or give the command's log to `metric-bisect explain`.",
                    printable(option.text()), name));
  }
  if (!typed_.unclear_option.empty())
    throw UserError(
        fmt::format("{} is no option of {} that is known here, so `{}` may be its value or your program. "
                    "Nothing was run. Correct "
                    "the option, join it to its value with an equals sign, or leave it out.",
                    printable(typed_.unclear_option), name, printable(typed_.program.front())));
  if (typed_.program.empty())
    throw UserError(fmt::format("the {0} command has no program. Give it whole: -- {0} OPTIONS ./app", name));
  // An argument file may have named it.
  for (const auto& each : typed_.program) refuse_sudo(each, "the command");
  target_.program = typed_.program;
  // The profiler is another version than the one that was typed.
  if (asker_.size() == 1 && find_profiler_program(name, typed_.profiler[0]) != target_.profiler_path)
    typed_.profiler[0] = target_.profiler_path;
}

void ExternalProfiler::mend_typed_command() {
  const TypedCommand before = typed_;
  const auto is_refused = [&](const TypedCommand& command) {
    return check_options({}, command).outcome.failed();
  };
  for (Edit& slip : mend_slips(grammar_, typed_, is_refused)) {
    slips_.push_back(std::move(slip));
    if (!with_slips_) with_slips_ = before;
  }
  if (with_slips_ && with_slips_->program != typed_.program) with_slips_.reset();
  target_.program = typed_.program;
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
  return grammar_.lists(option.name) &&
         !(has_equals_sign && (grammar_.is_strict || grammar_.is_flag(option.name)));
}

std::optional<TypedCommand> ExternalProfiler::with_metrics_replaced(TypedCommand command,
                                                                    const Strings& metrics,
                                                                    Strings substitutes) const {
  std::set<std::string> found;
  for (TypedOption& option : command.options) {
    if (option.name != "metrics") continue;
    Strings names = split(option.value, ",");
    std::erase_if(names, [&](const std::string& name) {
      const std::string resolved = catalog_.resolve(name);
      if (contains(metrics, resolved)) found.insert(resolved);
      return contains(metrics, resolved);
    });
    append(names, std::exchange(substitutes, {}));
    option = with_value(option, join(names, ","));
  }
  std::erase_if(command.options,
                [](const TypedOption& option) { return option.name == "metrics" && option.value.empty(); });
  return found.size() == metrics.size() ? std::optional(command) : std::nullopt;
}

std::optional<LaunchSet> ExternalProfiler::launches_chosen(const TypedCommand& command,
                                                           const LaunchList& list) const {
  return command.has_any(grammar_.named(Role::filters)) ? std::nullopt
                                                        : select_launches(list, LaunchFilter{});
}

bool ExternalProfiler::keeps_meaning(const TypedOption& typed, const TypedOption* now) const {
  if (now == nullptr) return false;
  const OptionSpec& row = grammar_.option(now->name);
  // The option's value is one of the profiler's own words, and no name of the user's.
  if (contains(row.choices, now->value)) return true;
  for (const OtherName& other : row.other_names) {
    if (other.name == typed.name && now->value == other.value_prefix + typed.value) return true;
  }
  // A slash says what kind of range has that name, and an @ gives its domain.
  const auto bare = [](const std::string& name) { return name.substr(0, name.find_last_not_of('/') + 1); };
  return bare(now->value) == bare(typed.value) || contains(split(bare(now->value), "@"), bare(typed.value));
}

TypedCommand ExternalProfiler::command_of(const Recipe& recipe) const {
  return files_.repeatable(with_own_options(options_for(recipe)));
}

std::vector<Recipe> ExternalProfiler::runs_of(const Recipe& recipe) const {
  std::vector<Recipe> runs = one_for_each_group(recipe, backend_of(target_).item_kinds);
  for (std::size_t i = 0; i < runs.size() && runs.size() > 1; ++i)
    runs[i].command = files_.numbered(recipe.command.value_or(typed_), i + 1);
  return runs;
}

std::vector<Strings> ExternalProfiler::commands_for(const Recipe& recipe) const {
  std::vector<Strings> commands;
  if (target_.program.empty()) return commands;
  for (const Recipe& run : runs_of(recipe))
    commands.push_back(in_environment(run.environment, command_of(run).words()));
  return commands;
}

Messages ExternalProfiler::additions_to(const Recipe& recipe) const {
  const Recipe first = runs_of(recipe).front();
  const TypedCommand plain = options_for(first);
  Messages additions;
  for (const TypedOption& option : command_of(first).options) {
    if (plain.has_as_typed(option)) continue;
    if (option.name == "clock-control" || option.name == "pipeline-boost-state") {
      additions.push_back(say("`{}` was added: metric-bisect never locks clocks.", option.text()));
    } else if (option.name == "force-overwrite") {
      additions.push_back(
          say("`{}` was added, so that it can be run again over its own report.", option.text()));
    } else {
      additions.push_back(say("`{}` was added.", option.text()));
    }
  }
  return additions;
}

bool ExternalProfiler::writes_files(const Recipe& recipe) const {
  const TypedCommand command = recipe.command.value_or(typed_);
  return !command_line_of(backend_of(target_)).has_table ||
         command.has_any(grammar_.named(Role::names_a_file));
}

Edits ExternalProfiler::edits_for_option(const TypedCommand& command, const TypedOption& option,
                                         const Outcome& failure, const ProgramFacts& facts) const {
  Edits all = accepts_as_typed(option) ? Edits{} : respellings(grammar_, command, option);
  if (auto edit =
          failure.category == Category::setup ? with_meant_value(grammar_, command, option) : std::nullopt)
    all.push_back(std::move(*edit));
  for (Edit& hint : hints(command, option, failure, facts)) all.push_back(std::move(hint));
  if (!grammar_.has_role(option.name, Role::names_a_file)) return all;

  if (const std::string taken = files_.existing_file(option); !taken.empty())
    all.push_back(with_option_changed(
        command, option, files_.with_fresh_name(option).value,
        {say("The report file {} exists already, and ncu does not overwrite it.", private_text(taken))}));
  const std::filesystem::path path = option.value;
  std::error_code ignored;
  if (path.has_parent_path() && !std::filesystem::is_directory(path.parent_path(), ignored)) {
    const TypedOption here = with_value(option, path.filename());
    all.push_back(with_option_changed(
        command, option, files_.existing_file(here).empty() ? here.value : files_.with_fresh_name(here).value,
        {say("There is no folder {}.", private_text(path.parent_path()))}));
  }
  return all;
}

// This probe fails only if the profiler refuses the options.
ProbeResult ExternalProfiler::check_options(const Probe& probe, TypedCommand command) const {
  const ScratchFolder folder(tools_.runner.scratch());
  command = files_.redirected(with_place_for_report(std::move(command)), folder);
  command.program = {"true"};
  Strings words = command.words();
  words.erase(words.begin(), words.begin() + static_cast<std::ptrdiff_t>(command.wrapper.size()) + 1);
  const bool has_other_path = asker_.size() == 1 && changes_path(probe.recipe);
  const Strings asker = has_other_path ? Strings{typed_.profiler[0]} : asker_;
  words.insert(words.begin(), asker.begin(), asker.end());
  const Command dry{in_environment(probe.recipe.environment, words), pin_device(target_, 0)};
  Observation observation = observe(tools_, dry, {.settings = {.timeout = tools_.query_timeout}});
  std::error_code error;
  for (const auto& log : std::filesystem::directory_iterator(folder.path("log-file"), error)) {
    const std::vector<Match> logged = classify(tools_.rules, read_if_present(log.path()));
    observation.matches.insert(observation.matches.begin(), logged.begin(), logged.end());
  }
  ProbeResult result = result_of(observation, dry);
  const Category category = result.outcome.category;
  if (category != Category::setup && category != Category::unknown) result.outcome = {};
  result.program_runs = 0;
  result.program_ended_well = false;
  return result;
}

ProbeResult ExternalProfiler::run(const Probe& probe) {
  const Stage stage = probe.recipe.stage;
  if (stage == Stage::alone) return run_alone(target_, tools_, probe);
  const TypedCommand command = with_place_for_report(command_of(probe.recipe));
  if (stage == Stage::command_line) return check_options(probe, command);
  // The options about the form of the output give way to ours, so the profiler is first shown them by
  // themselves.
  if (stage == Stage::typed && probe.settings.is_whole && command.has_any(grammar_.named(Role::formats))) {
    if (ProbeResult checked = check_options(probe, command); checked.outcome.failed()) return checked;
  }
  const auto folder = std::make_shared<ScratchFolder>(tools_.runner.scratch());
  // A probe of metrics is not about the user's files.
  const bool has_files = stage == Stage::typed || probe.settings.keep_files;
  const TypedCommand redirected =
      has_files ? files_.redirected(command, *folder) : command.without(grammar_.named(Role::names_a_file));
  ProbeResult result = run_command(probe, redirected, *folder);
  if (result.outcome.failed() &&
      result.outcome.signature.rule == command_line_of(backend_of(target_)).refusal_rule)
    result.program_runs = 0;
  if (!probe.settings.keep_files || (!result.outcome.succeeded() && !result.outcome.shows({kEmptyReport})))
    return result;
  copy_logs(*folder, redirected.value_of("log-file"));
  result.files = files_.written(command, folder);
  if (command.has("log-file") && !command.has("csv"))
    result.notes.push_back(
        say("The log file has the values as CSV, which is the form in which metric-bisect reads them."));
  return result;
}

std::string ExternalProfiler::rank_file(const ScratchFolder& folder, const std::string& stem,
                                        const std::string& ending) const {
  return folder.path(may_start_ranks(typed_.wrapper) ? fmt::format("{}.{}{}", stem, kRankMark, ending)
                                                     : stem + ending);
}

Command ExternalProfiler::command_to_run(const Probe& probe, const TypedCommand& command,
                                         const ScratchFolder& folder) const {
  TypedCommand run = command;

  const bool is_found_anew = !run.wrapper.empty() || changes_path(probe.recipe);
  run.profiler[0] = is_found_anew ? typed_.profiler[0] : target_.profiler_path;
  if (may_start_ranks(run.wrapper)) append(run.wrapper, {"/bin/sh", folder.write("rank.sh", rank_script())});
  std::string input_path = target_.input_path;
  if (probe.recipe.stage == Stage::builtin) {
    run.program = {worker_program(), "--builtin-kernel"};
    input_path.clear();
  } else if (command.value_of("replay-mode").starts_with("app") && has_input(input_path)) {
    read_piped_input_ahead(input_path);
    // The profiler starts the program once for each pass, and each must read its input from the start.
    run.program.insert(run.program.begin(),
                       {"/bin/sh", "-c", R"(exec "$@" <"$0")", std::exchange(input_path, {})});
  }
  return {in_environment(probe.recipe.environment, run.words()), pin_device(target_, probe.settings.slot),
          input_path};
}

ProbeResult ExternalProfiler::profile(const Probe& probe, const TypedCommand& typed,
                                      const ScratchFolder& folder, const Strings& expected,
                                      const std::function<bool(const std::string&)>& wants_column) const {
  const Command command = command_to_run(probe, typed, folder);
  Remarks printed_remarks;
  Remarks logged_remarks;
  PrintedTables printed(
      {.wants_column = wants_column, .on_other_line = [&](auto line) { printed_remarks.add(line); }});
  // The program may print anything, such as raw frames. The table is there only if the profiler ignores its
  // log.
  StreamSink read_table = printed.sink();
  const auto take_output = [&](Stream stream, std::string_view bytes) {
    try {
      if (read_table) read_table(stream, bytes);
    } catch (const UserError&) {
      read_table = nullptr;
    }
  };
  Observation observation =
      observe(tools_, command, probe,
              {.on_stream = take_output, .progress = [&] { return bytes_in_folder(folder.path()); }});
  std::optional<CsvReading> log = read_logs_in(
      folder.path(),
      {.wants_column = wants_column, .on_other_line = [&](auto line) { logged_remarks.add(line); }});
  // The program's own words matter only if the profiler had none.
  const bool has_log = log.has_value();
  CsvReading reading = has_log || !read_table ? std::move(log).value_or(CsvReading{}) : printed.finish();
  const std::string messages = has_log ? logged_remarks.text() : printed_remarks.text();
  const std::vector<Match> logged = classify(tools_.rules, messages);
  const std::optional<Outcome> fault = has_log ? fault_in(observation.matches) : std::nullopt;
  observation.matches.insert(observation.matches.begin(), logged.begin(), logged.end());
  std::stable_sort(observation.matches.begin(), observation.matches.end(),
                   [](const Match& a, const Match& b) { return a.rank < b.rank; });

  ProbeResult result = result_of(observation, command);
  result.fault_in_output = fault;
  result.table = std::move(reading.table);
  result.problems = std::move(reading.problems);
  if (probe.recipe.stage != Stage::trace) result.launch_counts = {.profiled = result.table.rows.size()};
  if (probe.recipe.stage == Stage::typed || probe.settings.is_whole)
    result.kernels = kernels_seen(result.table, messages);
  if (!RE2::PartialMatch(messages, R"re(Failed to profile (?:kernel )?"([^"\n]+)")re", &result.last_kernel) &&
      !result.table.rows.empty()) {
    result.last_kernel = result.table.rows.back().kernel.get();
  }
  if (!result.outcome.succeeded()) return result;

  for (const Match& match : logged) {
    if (match.rank == Rank::warning && concerns_metrics(match.category) && !match.metrics.empty())
      result.notes.push_back(say("The profiler warns that this device lacks {}, and collects the rest.",
                                 abbreviate(match.metrics, 2)));
  }
  static const RE2 complaint(
      R"(==ERROR==|== Error:|No (?:kernels|ranges|events/metrics) were profiled|No CUDA application)",
      RE2::Latin1);
  const Outcome values = expected.empty() ? Outcome{} : check_values(result.table, expected);
  // A filter may well choose no launch of one rank, and some of another's.
  const bool has_rows = !result.table.rows.empty();
  const bool explained =
      !logged.empty() && (!has_rows || logged[0].category != Category::no_kernels) &&
      (RE2::PartialMatch(messages, complaint) || (!has_rows && logged[0].rank == Rank::cause));
  result.outcome = explained ? outcome_of(logged[0]) : values;
  if (explained) append(result.outcome.suspects, values.suspects);
  return result;
}

}  // namespace metric_bisect
