#include "cli/job_options.h"

#include <fmt/format.h>

#include <algorithm>
#include <memory>

#include "base/error.h"
#include "base/files.h"
#include "base/limits.h"
#include "cli/output_file.h"
#include "cli/selection_options.h"
#include "cli/terminal.h"
#include "environment/toolkit.h"
#include "profilers/containers.h"
#include "profilers/wrapper.h"
#include "report/consumers.h"
#include "triage/likeness.h"

namespace metric_bisect {
namespace {

constexpr std::int64_t kMostJobs = 256;
constexpr std::int64_t kMostOfAnything = 1'000'000'000;

std::vector<int> devices_from(const Options& options) {
  std::vector<int> devices;
  for (const auto& word : split(options.text("device"), ", ")) {
    const std::int64_t number = parse_integer(word).value_or(-1);
    if (number < 0 || number >= kMostJobs || std::count(devices.begin(), devices.end(), number) > 0) {
      throw UserError(fmt::format("--device takes different device numbers, such as 0 or 0,1,2,3, not '{}'.",
                                  options.text("device")));
    }
    devices.push_back(static_cast<int>(number));
  }
  return devices;
}

void refuse_mixed_targets(const Options& options, const Arguments& arguments) {
  for (const auto& [first, second] : {std::pair{"chip", "like"},
                                      {"chip", "run"},
                                      {"like", "run"},
                                      {"chip", "device"},
                                      {"like", "device"},
                                      {"like", "availability"},
                                      {"run", "profiler"},
                                      {"run", "cupti"},
                                      {"run", "profiler-path"},
                                      {"launcher", "device"}}) {
    options.refuse_together(first, second);
  }
  for (const char* name : {"chip", "like", "run"}) {
    if (options.has(name) && !arguments.program.empty())
      throw UserError(fmt::format("--{} runs no program of yours after --. Leave one of them out.", name));
  }
  if (options.has("availability") && !options.has("chip"))
    throw UserError("--availability needs --chip. A device's own image is read from it.");
}

void take_chip(const Options& options, Job& job) {
  Target& target = job.target;
  const Strings chips = chips_from(options);
  target.chip = chips.empty() ? "" : chips.front();
  const bool are_several = chips.size() > 1 || lower(target.chip) == "all";
  if (are_several && job.task == Task::diagnose)
    throw UserError("only check and group take several chips. Give --chip one.");
  if (options.has("availability")) {
    target.availability = read_bytes(options.text("availability"), "availability image", limits::kImageBytes);
    if (target.availability.empty())
      throw UserError("the availability image is empty. Use one that was saved from a device.");
  }
  if (options.has("like")) {
    job.like = std::make_shared<const Report>(load_their_report(options.text("like")));
    const Report& other = *job.like;
    target.chip = other.target.chip;
    target.availability = other.target.availability;
    target.mode = other.target.mode;
    job.max_passes = other.max_passes;
    if (const Strings names = metrics_to_repeat(other); !names.empty()) {
      job.metrics = spec_of_names(names);
    } else if (!options.has("metrics")) {
      tell("It names no metric of CUPTI's, so all of the chip's metrics are searched.");
    }
  }
  target.needs_gpu = target.chip.empty() && !options.has("plan");
}

Strings profiler_names() {
  Strings names;
  for (const Backend* backend : all_backends()) {
    if (!backend->is_users_command) names.emplace_back(backend->name);
  }
  return names;
}

void take_profiler(const Options& options, const Arguments& arguments, Job& job) {
  Target& target = job.target;
  if (options.has("profiler")) target.profiler = backend_named(options.choice("profiler"))->kind;
  const Backend& chosen = backend_of(target);
  take_program(arguments.program, arguments.invocation, target);
  if (enters_a_container(target.wrapper) && !shares_files_and_variables(target.wrapper))
    refuse_container(target.typed_command, target.wrapper.size(), arguments.invocation);
  if (chosen.is_framework) {
    if (arguments.command != "diagnose" || options.has("metrics"))
      throw UserError(
          fmt::format("{} records what the script tells it to, so --profiler {} is only for `diagnose`, with "
                      "no --metrics. For kernel times, run: metric-bisect collect -- python3 SCRIPT",
                      chosen.title, chosen.name));
    if (chosen.kind != target.profiler)
      throw UserError(fmt::format(
          "{0} is a CUPTI client, and a process can have only one, so {1} sees no kernel under it. Run the "
          "script without {0}, or turn {1} off in it.",
          backend_of(target).name, chosen.title));
  }
  if (options.has("profiler") && chosen.kind != target.profiler) {
    throw UserError(fmt::format("--profiler is {}, but the command after -- runs {}. Leave --profiler out.",
                                chosen.name, backend_of(target).name));
  }
  target.run = options.text("run");
  if (!target.run.empty()) target.profiler = ProfilerKind::command;

  const Backend& backend = backend_of(target);
  if (backend.is_library && options.has("profiler-path"))
    throw UserError("--profiler-path is for --profiler ncu, nvprof or nsys. For CUPTI, use --cupti.");
  if (!backend.is_library && options.has("cupti"))
    target.helper_cupti = find_cupti(options.texts("cupti").front());
  Strings paths = options.texts(backend.is_library ? "cupti" : "profiler-path");
  for (const auto& path : paths) {
    const std::string found =
        backend.is_library ? find_cupti(path) : find_profiler_program(std::string(backend.name), path);
    if (found.empty())
      throw UserError(fmt::format("there is no {} at {}. Check --profiler-path.", backend.name, path));
  }
  // The typed command is tried with its own binary first.
  if (!target.typed_command.empty()) paths.insert(paths.begin(), target.typed_command[target.wrapper.size()]);
  if (!paths.empty()) target.profiler_path = paths.front();
  if (!paths.empty()) job.other_versions.assign(paths.begin() + 1, paths.end());
  // With no kinds of trace to search, what is diagnosed is nsys's plainest command.
  if (backend.command_line && makes_timelines(backend) && arguments.command == "diagnose" &&
      !options.has("metrics") && target.typed_command.empty() && !target.program.empty()) {
    const std::string name(backend.name);
    target.profiler_path = paths.empty() ? name : find_profiler_program(name, paths.front());
    target.typed_command = {target.profiler_path, backend.command_line->grammar.subcommand};
    append(target.typed_command, target.program);
  }
  const bool only_lists =
      arguments.command == "list" && backend.command_line && backend.command_line->lists_any_chip;
  if (!target.needs_gpu && !backend.is_library && !only_lists) {
    throw UserError(
        "--chip and --like use CUPTI's configuration stage. Leave --profiler out, or use --device.");
  }
}

// A tool that takes the groups decides how they are collected.
void take_consumer(const Consumer& consumer, const Options& options, Job& job) {
  Target& target = job.target;
  if (!backend_of(target).is_library)
    throw UserError(
        fmt::format("--format {} needs groups that CUPTI has checked. Use --chip, and no other profiler.",
                    consumer.format));
  if (job.max_passes.value_or(1) != 1)
    throw UserError(fmt::format("{} collects one pass only. Leave --max-passes out.", consumer.title));
  if (options.has("mode") && target.mode != consumer.mode)
    throw UserError(
        fmt::format("{} has the mode {}. Leave --mode out.", consumer.title, kModeNames.of(consumer.mode)));
  // PM sampling is reported to lock the clocks, so it never runs unasked.
  if (consumer.mode != target.mode && target.needs_gpu)
    throw UserError(fmt::format("--format {} is checked without a GPU. Add --chip with your GPU's name.",
                                consumer.format));
  target.mode = consumer.mode;
  job.max_passes = 1;
}

}  // namespace

Strings chips_from(const Options& options) {
  Strings chips = split(join(options.texts("chip"), ","), ",");
  if (options.has("chip") && chips.empty())
    throw UserError("--chip is empty. Give it a value, or leave it out.");
  return chips;
}

void add_device_options(Options& options) {
  options.add_value("device", "N[,N...]", "the GPU (default 0), or several identical ones");
  options.add_repeatable("cupti", "DIR", "another CUPTI; give more to try the findings on each");
  options.add_value("launcher", "CMD", "run probes through a scheduler, such as 'srun -n1 --gpus=1'");
  options.add_value("timeout", "SECONDS", "for each probe (default: from the controls)");
  options.add_repeatable("rules", "PATH", "a rule file or folder, on top of the stock rules");
  options.add_flag("json", "print one JSON document");
}

void add_profiler_options(Options& options) {
  add_device_options(options);
  options.allow_program();
  options.add_choice("profiler", "NAME",
                     "cupti (default), ncu, nvprof or nsys; for diagnose also torch, jax or proton",
                     profiler_names());
  options.add_repeatable("profiler-path", "PATH",
                         "that ncu, nvprof or nsys; give more to try the findings on each");
  options.add_value("run", "CMD", "probe with a shell command that has {metrics} or {metrics_file}");
  options.add_choice("mode", "MODE", "range (default), or pm-sampling, which implies --max-passes 1",
                     kModeNames.all());
  add_selection_options(options);
  options.add_value("jobs", "N", "probes at once, where they share no GPU (default 1)");
  options.add_value("journal", "FILE", "record each probe, and resume from the file if it exists");
}

void add_metrics_option(Options& options) {
  options.add_repeatable("metrics", "SPEC",
                         "overview, all, all-suffixes, a,b,c, regex:PATTERN or @FILE, in any mix");
}

void add_target_options(Options& options) {
  add_profiler_options(options);
  add_metrics_option(options);
  options.add_repeatable("chip", "NAME",
                         "with no GPU, ask CUPTI whether it accepts the metrics on a chip such as H100; "
                         "check and group take A,B,C or all");
  options.add_value("availability", "FILE", "with --chip: a file that says which counters one device has");
  options.add_value("like", "REPORT",
                    "with no GPU, repeat someone's report or bundle on its chip and metrics");
}

void add_search_options(Options& options) {
  add_target_options(options);
  options.add_value("max-passes", "N", "a set that needs more passes fails");
  options.add_repeatable("keep-together", "A,B", "metrics that must share a group");
  options.add_flag("first", "stop at one minimal set, with no plan");
  options.add_value("repeat", "N", "a set of metrics must work N times to count as good (default 1)");
  options.add_value("max-probes", "N", "stop after N probes, with a partial answer");
  options.add_value("max-time", "SECONDS", "stop after this long, with a partial answer");
  add_out_option(options, "save the report here: as JSON, or as a page for a name in .html");
  options.add_flag("verbose", "print each probe, with the step of the search that asked for it");
  options.add_flag("redact", "leave out user, host, path, argument and kernel names");
}

Job job_from(const Options& options, const Arguments& arguments, Target usual) {
  refuse_mixed_targets(options, arguments);
  Job job{.task = kTaskNames.parse(arguments.command).value_or(Task::diagnose),
          .invocation = arguments.invocation,
          .target = std::move(usual),
          .on_progress = show_progress,
          .on_collect_progress = show_collect_progress,
          .on_notice = [](const Message& message) { tell(to_text(message)); }};
  Target& target = job.target;
  take_chip(options, job);
  take_profiler(options, arguments, job);
  target.devices = devices_from(options);
  target.launcher = options.text("launcher");
  refuse_sudo(target.launcher, "--launcher");
  refuse_sudo(target.run, "--run");
  if (options.has("mode")) target.mode = options.choice_of("mode", kModeNames);
  if (target.samples() && !backend_of(target).is_library)
    throw UserError("--mode pm-sampling is CUPTI's. Use --profiler cupti, or --max-passes 1.");
  take_selection(options, job);

  if (options.has("metrics")) job.metrics = parse_spec(options.texts("metrics"), !target.run.empty());
  if (!job.metrics.ignored.empty())
    tell("These words in the list were taken for syntax, and ignored: " + abbreviate(job.metrics.ignored, 8) +
         ".");
  if (!target.run.empty() && job.metrics.items.empty() && arguments.command != "collect")
    throw UserError("--run needs --metrics: give the names as a,b,c or @file.");
  for (const auto& together : options.texts("keep-together"))
    job.keep_together.push_back(parse_spec({together}, !target.run.empty()));
  if (const auto passes = options.count("max-passes", kMostOfAnything))
    job.max_passes = static_cast<int>(*passes);
  if (target.samples() && job.max_passes.value_or(1) != 1)
    throw UserError("PM sampling allows one pass only. Leave --max-passes out.");
  if (target.samples()) job.max_passes = 1;
  if (const Consumer* consumer = job.task == Task::group ? consumer_of(options.choice("format")) : nullptr)
    take_consumer(*consumer, options, job);
  if (options.has("verbose")) job.on_probe = tell_of_probe;
  job.collects = options.has("collect");
  job.wants_timeline = options.has("timeline");
  job.first_only = options.has("first");
  job.repeat = static_cast<int>(options.count("repeat", 1000).value_or(1));
  job.jobs = static_cast<std::size_t>(options.count("jobs", kMostJobs).value_or(1));
  job.timeout = options.seconds("timeout");
  job.max_seconds = options.seconds("max-time");
  job.max_probes = options.count("max-probes", kMostOfAnything);
  job.journal = options.text("journal");
  return job;
}

}  // namespace metric_bisect
