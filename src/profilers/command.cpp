// --run: any command for /bin/sh, with the exit statuses of `git bisect run`.
#include <fmt/format.h>
#include <re2/re2.h>

#include "base/error.h"
#include "base/limits.h"
#include "profilers/devices.h"
#include "profilers/observation.h"
#include "profilers/printed_tables.h"

namespace metric_bisect {
namespace {

constexpr int kCannotTell = 125;
constexpr int kCannotExecute = 126;
constexpr int kNotFound = 127;
// Linux's limit on one argument, which the whole command is.
constexpr std::size_t kArgumentBytes = std::size_t{128} * 1024 - 1;
constexpr std::string_view kNames = "{metrics}";
constexpr std::string_view kFile = "{metrics_file}";

// Users put quotes of their own around a placeholder, and a name must stay text inside those too.
std::string fill_in(std::string_view text, const std::string& names, const std::string& file) {
  std::string filled;
  char quote = 0;
  while (!text.empty()) {
    std::size_t taken = text.starts_with('\\') && quote != '\'' ? 2 : 1;
    if (text.starts_with(kNames) || text.starts_with(kFile)) {
      taken = text.starts_with(kNames) ? kNames.size() : kFile.size();
      const std::string& value = text.starts_with(kNames) ? names : file;
      const std::string word = shell_quote(value);
      filled += quote == 0 || word == value ? word : fmt::format("{0}{1}{0}", quote, word);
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
  return filled;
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
    if (fill_in(target_.run, join(metrics, ","), std::string(256, 'x')).size() > kArgumentBytes) {
      throw UserError(
          fmt::format("{} do not fit into one argument (128 KiB). Use {} in --run in place of {}.",
                      count_of(metrics.size(), "metric"), kFile, kNames));
    }
  }

  TrialResult run(const Trial& trial) override {
    std::optional<ScratchFolder> folder;
    std::string file;
    if (contains(target_.run, kFile))
      file = folder.emplace(tools_.runner.scratch()).write("metrics.txt", join(trial.metrics, "\n") + "\n");
    Command command{{"/bin/sh", "-c", fill_in(target_.run, join(trial.metrics, ","), file)},
                    pin_device(target_, trial.slot)};
    command.input_path = target_.input_path;
    PrintedTables printed({});
    Observation observation =
        observe(tools_, command, trial, {.on_stream = trial.keep_table ? printed.sink() : nullptr});
    Ending& ending = observation.finished.ending;
    ending = seen_through_shell(ending);
    TrialResult result = result_of(observation, command);
    const int status = ending.kind == Ending::Kind::exited ? ending.code : -1;
    if (status == kCannotTell) result.outcome = {.status = Status::cannot_tell};
    if (status == kCannotExecute || status == kNotFound) {
      result.outcome =
          failure(Category::setup, {"cannot-start", std::to_string(status)}, result.outcome.message);
    }
    if (trial.keep_table) {
      CsvReading reading = printed.finish();
      result.table = std::move(reading.table);
      result.problems = std::move(reading.problems);
      if (result.outcome.passed()) result.outcome = check_values(result.table, trial.metrics);
    }
    if (result.outcome.passed()) result.outcome.passes = passes_in(observation.finished.tail);
    return result;
  }

 private:
  // As ncu prints it: "100% - 3 passes".
  static std::optional<int> passes_in(const std::string& output) {
    static const RE2 count(R"(\b(\d{1,6}) pass(?:es)?\b)", RE2::Latin1);
    re2::StringPiece rest(output);
    std::optional<int> most;
    for (int passes = 0; RE2::FindAndConsume(&rest, count, &passes);)
      most = std::max(passes, most.value_or(0));
    return most;
  }

  const Target& target_;
  Tools tools_;
  Catalog catalog_;
};

}  // namespace

std::unique_ptr<Profiler> open_command(const Target& target, const Tools& tools) {
  return std::make_unique<UserCommand>(target, tools);
}

}  // namespace metric_bisect
