// --run: any command for /bin/sh, with the exit statuses of `git bisect run`.
#include <fmt/format.h>
#include <re2/re2.h>

#include "base/error.h"
#include "base/limits.h"
#include "profilers/cupti/devices.h"
#include "profilers/observation.h"
#include "profilers/profiler_log.h"

namespace metric_bisect {
namespace {

constexpr int kCannotTellStatus = 125;
constexpr int kCannotExecute = 126;
constexpr int kNotFound = 127;
// Linux's limit on one argument, which the whole command is.
constexpr std::size_t kArgumentBytes = std::size_t{128} * 1024 - 1;
constexpr std::string_view kNames = "{metrics}";
constexpr std::string_view kFile = "{metrics_file}";

// No shell gives any of these characters a meaning, however often it reads them.
bool is_inert(const std::string& value) { return shell_quote(value) == value; }

// Other text never goes into the command. The placeholder becomes a reference to a variable, whose value a
// shell does not run. The quotes round the placeholder are followed only so that the reference makes one
// word.
Command shell_command_for(std::string_view text, const std::string& names, const std::string& file) {
  Command command;
  std::string filled;
  char quote = 0;
  while (!text.empty()) {
    std::size_t taken = text.starts_with('\\') && quote != '\'' ? 2 : 1;
    if (text.starts_with(kNames) || text.starts_with(kFile)) {
      const bool is_names = text.starts_with(kNames);
      taken = is_names ? kNames.size() : kFile.size();
      const std::string& value = is_names ? names : file;
      const char* variable = is_names ? "METRIC_BISECT_METRICS" : "METRIC_BISECT_METRICS_FILE";
      if (is_inert(value)) {
        filled += value;
      } else {
        command.environment[variable] = value;
        const std::string_view around = quote == '"' ? "" : "\"";
        const std::string_view leave = quote == '\'' ? "'" : "";
        filled += fmt::format("{0}{1}${{{2}}}{1}{0}", leave, around, variable);
      }
    } else {
      if (text[0] == quote) {
        quote = 0;
      } else if (quote == 0 && (text[0] == '"' || text[0] == '\'')) {
        quote = text[0];
      }
      filled += text.substr(0, taken);
    }
    text.remove_prefix(std::min(taken, text.size()));
  }
  command.words = {"/bin/sh", "-c", filled};
  return command;
}

class UserCommand : public Profiler {
 public:
  UserCommand(const Target& target, const Tools& tools) : target_(target), tools_(tools) {}

  Abilities abilities() const override { return {}; }
  const Catalog& catalog() const override { return catalog_; }

  Strings all_names(bool /*every_suffix*/) override {
    throw UserError(
        "--run has no list of metrics for `all` or `regex:` to choose from. Name them: --metrics a,b,c or "
        "--metrics @file");
  }

  void check_list(const Strings& metrics) const override {
    if (!contains(target_.run, kNames)) return;
    const std::string names = join(metrics, ",");
    // eval, sh -c and ssh read their arguments as code, and no quoting here can reach that second reading.
    static const RE2 reads_again(R"((?:^|[^\w.-])(?:eval|ssh|su|xargs|watch|\w*sh(?:\s+-\w+)*\s+-\w*c)\s)",
                                 RE2::Latin1);
    if (!is_inert(names) && RE2::PartialMatch(target_.run, reads_again)) {
      throw UserError(
          fmt::format("some names have characters that a shell acts on, and --run hands them to a second "
                      "shell. Use {} in place of {}.",
                      kFile, kNames));
    }
    if (std::max(names.size(),
                 shell_command_for(target_.run, names, std::string(256, 'x')).words.back().size()) >
        kArgumentBytes) {
      throw UserError(
          fmt::format("{} do not fit into one argument (128 KiB). Use {} in --run in place of {}.",
                      count_of(metrics.size(), "metric"), kFile, kNames));
    }
  }

  ProbeResult run(const Probe& probe) override {
    const Strings names = spellings_of(probe.recipe.items);
    std::optional<ScratchFolder> folder;
    std::string file;
    if (contains(target_.run, kFile))
      file = folder.emplace(tools_.runner.scratch()).write("metrics.txt", join(names, "\n") + "\n");
    Command command = shell_command_for(target_.run, join(names, ","), file);
    command.environment.merge(pin_device(target_, probe.settings.slot));
    command.input_path = target_.input_path;
    PrintedTables printed({});
    Observation observation =
        observe(tools_, command, probe, {.on_stream = probe.settings.keep_table ? printed.sink() : nullptr});
    Ending& ending = observation.finished.ending;
    ending = seen_through_shell(ending);
    ProbeResult result = result_of(observation, command);
    const int status = ending.kind == Ending::Kind::exited ? ending.code : -1;
    if (status == kCannotTellStatus) result.outcome = {.status = Status::cannot_tell};
    if (status == kCannotExecute || status == kNotFound) {
      result.outcome =
          failure(Category::setup, {"cannot-start", std::to_string(status)}, result.outcome.message);
    }
    if (probe.settings.keep_table) {
      CsvReading reading = printed.finish();
      result.table = std::move(reading.table);
      result.problems = std::move(reading.problems);
      if (result.outcome.succeeded()) result.outcome = check_values(result.table, names);
    }
    if (result.outcome.succeeded()) result.outcome.replay_passes = passes_in(observation.finished.tail);
    return result;
  }

 private:
  // As ncu prints it: "100% - 3 passes".
  static std::optional<int> passes_in(const std::string& output) {
    static const RE2 count(R"(\b(\d{1,3}(?:[,.']\d{3})|\d{1,6}) pass(?:es)?\b)", RE2::Latin1);
    re2::StringPiece rest(output);
    std::optional<int> most;
    for (std::string digits; RE2::FindAndConsume(&rest, count, &digits);) {
      std::erase_if(digits, [](char character) { return character < '0'; });
      most = std::max(std::stoi(digits), most.value_or(0));
    }
    return most;
  }

  const Target& target_;
  Tools tools_;
  Catalog catalog_;
};

}  // namespace

const Backend& command_backend() {
  static const Backend backend{.kind = ProfilerKind::command,
                               .name = "command",
                               .title = "Your command",
                               .is_users_command = true,
                               .open = open_as<UserCommand>};
  return backend;
}

}  // namespace metric_bisect
