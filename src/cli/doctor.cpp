#include "triage/doctor.h"

#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>

#include "base/error.h"
#include "base/files.h"
#include "cli/job_options.h"
#include "cli/output.h"
#include "cli/terminal.h"
#include "model/cluster.h"
#include "process/interrupt.h"
#include "report/triage_text.h"
#include "store/triage_json.h"
#include "triage/bundle.h"
#include "triage/nodes.h"

namespace metric_bisect {
namespace {

// A node prints nothing while it runs its probes, of which about this many follow each other.
constexpr double kProbesInARow = 5;
constexpr double kUsualProbeSeconds = 30;
constexpr FileKind kBundleFile{"bundle", R"(\A\x1f\x8b(?s:.{8})metric-bisect-bundle)"};

// A node may start in another folder, so every path is absolute.
Strings command_for_nodes(const Options& options) {
  Strings words{std::filesystem::read_symlink("/proc/self/exe"), "doctor", "--as-node",
                options.has("bundle") ? "image" : "checks"};
  for (const char* name : {"cupti", "rules"}) {
    for (const auto& path : options.texts(name))
      append(words, {std::string("--") + name, std::filesystem::absolute(path)});
  }
  if (options.has("timeout")) append(words, {"--timeout", options.text("timeout")});
  if (options.has("passive")) words.emplace_back("--passive");
  return words;
}

// A node's check exits with 0 whatever it finds, since a launcher may end all the tasks when one fails.
int run_as_node(const Options& options, Arguments arguments) {
  // A tested fix repeats the command.
  const auto own = std::find(arguments.invocation.begin(), arguments.invocation.end(), "--as-node");
  if (std::distance(own, arguments.invocation.end()) > 1) arguments.invocation.erase(own, own + 2);
  answer_as_node([&] {
    return check_machine(job_from(options, arguments), *load_rules(options.texts("rules")),
                         {options.has("passive"), options.choice("as-node") == "image"});
  });
  return exit_code::kAnswered;
}

void check_bundle_options(const Options& options) {
  options.refuse_together("bundle", "passive");
  if (options.has("bundle") && is_standard_output(options.text("bundle")))
    throw UserError("--bundle needs a file. Give one such as bundle.tar.gz.");
  if (options.has("bundle") && same_file(options.text("bundle"), options.text("out")))
    throw UserError("--bundle and --out name the same file. Choose another name for one.");
  if (!options.has("bundle") && (!options.operands().empty() || options.has("no-redact")))
    throw UserError(
        "reports, logs and --no-redact are for a bundle. Add --bundle bundle.tar.gz, or leave them out.");
}

}  // namespace

int run_doctor(const Arguments& arguments) {
  Options options("doctor [--bundle FILE [REPORT | LOG]...]",
                  "Says whether this machine, or each node that --launcher reaches, can profile, with a fix "
                  "for each blocker. Exits 1 if there is one.",
                  {"doctor", "doctor --launcher 'srun -N200 --gpus-per-node=8'",
                   "doctor --bundle bundle.tar.gz report.json ncu.log"});
  options.allow_operands();
  add_device_options(options);
  options.add_flag("passive", "one line, with no CUDA context, for a health check beside a running job");
  options.add_value("bundle", "FILE",
                    "write a .tar.gz for support, with the checks and the reports and logs that you name");
  options.add_flag("no-redact", "keep paths and names in the bundle");
  options.add_choice("as-node", "PARTS",
                     "checks or image: answer to the doctor that ran --launcher, which gives this itself",
                     {"checks", "image"});
  add_out_option(options, "save the JSON here");
  if (!options.parse(arguments)) return exit_code::kAnswered;
  if (options.has("as-node")) return run_as_node(options, arguments);
  check_bundle_options(options);
  const OutputFile file(options, arguments, {"checkup", R"(\A\{\s*"format": *"metric-bisect/doctor")"});
  const OutputFile bundle_file(options, arguments, kBundleFile, "bundle");
  const Job job = job_from(options, arguments);
  const auto rules = load_rules(options.texts("rules"));
  Bundle bundle(*rules, !options.has("no-redact"));
  for (const auto& path : options.operands()) bundle.add_files(path);

  const bool has_nodes = options.has("launcher");
  if (has_nodes) catch_interrupts();
  std::vector<Checkup> answers =
      has_nodes ? ask_nodes(job.target.launcher, command_for_nodes(options),
                            kProbesInARow * job.timeout.value_or(kUsualProbeSeconds))
                : std::vector{check_machine(job, *rules, {options.has("passive"), options.has("bundle")})};
  if (options.has("bundle")) bundle.finish(answers, has_nodes);
  for (Checkup& answer : answers) answer.availability.clear();

  const bool prints_json = options.has("json") || is_standard_output(options.text("out"));
  write_stdout(prints_json ? checkups_to_json(answers, has_nodes)
                           : to_text(answers, screen_of(STDOUT_FILENO)));
  if (file.is_named()) file.write(checkups_to_json(answers, has_nodes));
  if (options.has("bundle")) {
    const std::string listing =
        fmt::format("{} holds:\n{}", printable(bundle_file.write(bundle.packed())), bundle.listing());
    prints_json ? tell(trim(listing)) : write_stdout("\n" + listing);
  }
  return worst_of(answers).verdict().is_ok() ? exit_code::kAnswered : exit_code::kFailed;
}

}  // namespace metric_bisect
