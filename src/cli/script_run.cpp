#include "cli/script_run.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <filesystem>
#include <string>

#include "base/error.h"
#include "base/files.h"
#include "base/installation.h"
#include "cli/script_shim.h"
#include "cli/terminal.h"
#include "environment/variables.h"
#include "process/interrupt.h"
#include "process/runner.h"
#include "profilers/scripts.h"
#include "profilers/wrapper.h"
#include "store/documents.h"

namespace metric_bisect {
namespace {

constexpr double kLongestScriptSeconds = 7 * 24 * 3600;

// The shim's links must outlive a script that sets PATH anew, as `module load` and a login shell do.
constexpr const char* kStartUpScript = R"sh(if [ -n "${{{variable}:-}}" ]; then
  set -o functrace
  trap 'case $PATH in {links}:*) ;; *) PATH={links}:$PATH ;; esac' DEBUG
fi
)sh";

// The script may change its folder, and the report is this process's to save and print.
std::string options_for_shim(const Arguments& arguments) {
  const Strings own{"--out", "--json", "--redact", "--stdin", "--launcher"};
  const Strings paths{"--collect", "--journal", "--rules", "--profiler-path", "--cupti"};
  std::string text;
  for (auto word = arguments.options.begin(); word != arguments.options.end(); ++word) {
    const std::size_t equals = word->find('=');
    const std::string name = word->substr(0, equals);
    const bool has_next =
        equals == std::string::npos && word + 1 != arguments.options.end() && !word[1].starts_with("--");
    std::string value = has_next ? *++word : word->substr(std::min(name.size() + 1, word->size()));
    if (contains(own, name)) continue;
    if (contains(paths, name)) value = std::filesystem::absolute(value);
    if (value.starts_with('@')) value = "@" + std::filesystem::absolute(value.substr(1)).string();
    text += (value.empty() ? name : name + "=" + value) + '\0';
  }
  return text;
}

Command script_with_shim(const Job& job, const Arguments& arguments, const ScratchFolder& folder) {
  const std::string links = folder.path(shim_file::kLinks);
  make_folders(links, "TMPDIR");
  for (const auto& name : shim_names()) {
    // A script may ask whether a launcher is installed.
    if (contains(profiler_program_names(), name) || !find_program(name).empty())
      std::filesystem::create_symlink(std::filesystem::read_symlink("/proc/self/exe"), links + "/" + name);
  }
  folder.write(shim_file::kOptions, options_for_shim(arguments));
  Environment environment = environment_of(job.target.program);
  std::string start_up =
      environment["BASH_ENV"].empty() ? "" : ". " + shell_quote(environment["BASH_ENV"]) + "\n";
  start_up += fmt::format(kStartUpScript, fmt::arg("variable", kShimVariable),
                          fmt::arg("links", fmt::format("\"${}\"/{}", kShimVariable, shim_file::kLinks)));
  const Strings change{"BASH_ENV=" + folder.write(shim_file::kStartUp, start_up),
                       "PATH=" + links + ":" + environment["PATH"],
                       fmt::format("{}={}", kShimVariable, folder.path())};
  return {.words = in_environment(change, job.target.program), .input_path = job.target.input_path};
}

Report as_seen_from_outside(Report report, const Arguments& arguments, const std::string& folder,
                            double seconds) {
  report.invocation = arguments.invocation;
  report.seconds = seconds;
  std::error_code ignored;
  const bool is_here = std::filesystem::equivalent(folder, ".", ignored);
  for (auto& file : report.files) {
    if (!is_here) file = (std::filesystem::path(folder) / file).lexically_normal();
  }
  const Argument typed = private_text(shell_join(report.target.typed_command));
  const Argument place = private_text(is_here ? "this folder" : folder);
  if (report.verdict.is_ok()) {
    report.notes.push_back(say("Each of the script's profiler commands works. The last was `{}`.", typed));
    return report;
  }
  report.notes.push_back(
      say("The script runs `{}`. That was diagnosed in its place, in {} and with the script's variables, and "
          "the script "
          "was ended there.",
          typed, place));
  for (Remedy& remedy : report.remedies) {
    if (remedy.commands.size() != 1 ||
        !contains(remedy.commands[0], report.target.typed_command[report.target.wrapper.size()]))
      continue;
    const Strings steps = words_to_change(report.target.typed_command, remedy.commands[0]);
    if (!steps.empty())
      remedy.changes.push_back(say("In the script, {}.", private_text(join(steps, ", and "))));
  }
  return report;
}

}  // namespace

std::optional<ScriptDiagnosis> diagnose_in_script(const Job& job, const Arguments& arguments) {
  Runner runner(job.target.launcher, runs_elsewhere(job.target));
  const ScratchFolder folder(runner.scratch());
  const auto has = [&](const char* name) { return std::filesystem::exists(folder.path(name)); };
  tell(
      "The command calls a profiler from a script, so the script is run, and the profiler is diagnosed in "
      "its place.");
  const Finished finished = runner.run(script_with_shim(job, arguments, folder), kLongestScriptSeconds,
                                       {.should_stop = [&] { return has(shim_file::kDone); }});
  if (!has(shim_file::kStatus)) {
    if (RE2::PartialMatch(finished.tail, R"(==(?:PROF|WARNING|ERROR)==|NVPROF is profiling|\.nsys-rep)"))
      throw UserError(
          "the script ran the real profiler, by a full path or a PATH of its own, so its options cannot be "
          "changed from "
          "outside. Put `metric-bisect diagnose --` in front of the profiler in the script.");
    return std::nullopt;
  }
  if (const std::string errors = read_if_present(folder.path(shim_file::kErrors)); !errors.empty())
    tell(trim(errors));
  ScriptDiagnosis diagnosis{.status = static_cast<int>(
                                parse_integer(read_if_present(folder.path(shim_file::kStatus))).value_or(1))};
  if (!has(shim_file::kReport)) return diagnosis;
  diagnosis.report = as_seen_from_outside(load_report(folder.path(shim_file::kReport)), arguments,
                                          read_if_present(folder.path(shim_file::kFolder)), finished.seconds);
  if (diagnosis.report->verdict.is_ok() && !finished.ending.succeeded()) {
    const Strings lines = split(finished.tail, "\r\n");
    diagnosis.report->notes.push_back(say("The script then failed by itself: {}",
                                          private_text(lines.empty() ? "" : printable(lines.back()))));
  }
  return diagnosis;
}

}  // namespace metric_bisect
