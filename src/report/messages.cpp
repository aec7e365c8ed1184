#include "report/messages.h"

#include <fmt/args.h>
#include <fmt/format.h>

#include "base/invariant.h"

namespace metric_bisect {
namespace {

const char* words_for(Say kind) {
  switch (kind) {
    case Say::verbatim:
      return "{}";

    case Say::own_cupti:
      return "The program brings its own CUPTI, which was used for its runs: {}";
    case Say::left_out_overlapping:
      return "Left out {} of NCCL or NVSHMEM kernels, which wait for their peers and would hang if profiled "
             "one at a time. They ran as usual.";
    case Say::left_out_waiting_for_peer:
      return "{} ran unprofiled, because an NCCL or NVSHMEM kernel on the same GPU was still waiting for its "
             "peer";
    case Say::left_out_during_capture:
      return "{} ran unprofiled, because another stream was being captured into a graph, and profiling would "
             "have broken the capture";
    case Say::left_out_other_chip:
      return "{} ran unprofiled on another kind of GPU than the plan is for. Collect again with --device for "
             "that GPU";
    case Say::left_out_graph:
      return "{} of whole graphs ran unprofiled, because kernel replay cannot repeat a graph. Use --replay "
             "application";
    case Say::left_out_not_recorded:
      return "CUPTI's records could not be matched to {}, so their values were dropped. --profiler ncu may "
             "get them";
    case Say::left_out_sampler_overflow:
      return "{} outlasted the sampling buffer. Use --mode range for them";
    case Say::left_out_process_ended:
      return "{} had been profiled but not yet read when their process ended";
    case Say::chose_one_pass:
      return "Replay: none is needed, since the metrics take one pass in each run.";
    case Say::chose_kernel_replay:
      return "Replay: picked kernel replay, at about {} against {} for application replay ({}, {}, {} to "
             "start).";
    case Say::chose_application_replay:
      return "Replay: picked application replay, at about {} against {} for kernel replay ({}, {}, {} to "
             "start).";
    case Say::chose_application_replay_for_graphs:
      return "Replay: picked application replay, because kernel replay cannot repeat this program's graphs.";
    case Say::chose_profilers_replay:
      return "Replay: picked the profiler's own choice, which is kernel replay unless your command names "
             "another.";
    case Say::fell_back_to_application_replay:
      return "Kernel replay broke the program ({}), so application replay is used instead.";
    case Say::suggest_rotation:
      return "--replay rotate would get every pass from one run, as a row for each kernel and shape.";
    case Say::long_job:
      return "This will take about {}, in {}. To shorten it, profile fewer launches with --per-kernel 1, "
             "--kernel or --launch-count N --kill, or use --replay rotate.";
    case Say::long_first_run:
      return "The first run of {} has profiled {} in {}, and goes on. To shorten the job, press Ctrl-C and "
             "add "
             "--per-kernel 1, --kernel or --launch-count N --kill.";
    case Say::partial_group:
      return "The last group has what the device can give of {}.";
    case Say::native_files:
      return "Each group's {} file is in {}. Open one with {}.";
    case Say::per_kernel_afterwards:
      return "This ncu cannot count the launches of each kernel along with your other filters, so it "
             "profiled more launches, and --per-kernel was applied to its rows.";
    case Say::plan_not_checked:
      return "the plan could not be checked on this device: {}";
    case Say::device_lacks_metrics:
      return "this device cannot collect {} of the plan: {}";
    case Say::group_failed:
      return "{}: {} ({}). {}";
    case Say::group_not_collected:
      return "{} was not collected";
    case Say::no_such_metric:
      return "There is no {}. Did you mean {}?";

    case Say::labelled:
      return "[{}] {}";
    case Say::control_typed:
      return "your command";
    case Say::control_alone:
      return "program alone";
    case Say::control_trace:
      return "program traced, no metrics";
    case Say::control_configured:
      return "one metric configured";
    case Say::control_one_metric:
      return "one metric";
    case Say::control_builtin:
      return "built-in kernel, one metric";
    case Say::control_program:
      return "program, one metric";
    case Say::control_on_device:
      return "one metric, device {}";
    case Say::control_repeated:
      return "repeated control";
    case Say::control_sample:
      return "program, a few launches of each kernel";
    case Say::control_other_metrics:
      return "program, other metrics";
    case Say::control_builtin_those_metrics:
      return "built-in kernel, those metrics";
    case Say::control_no_launch:
      return "program, no launch profiled";
    case Say::control_first_launches:
      return "program, first {}";
    case Say::control_one_launch:
      return "program, launch {} only";
    case Say::control_no_kernel:
      return "program, no kernel profiled";
    case Say::control_one_kernel:
      return "program, kernel {} only";
    case Say::control_application_replay:
      return "program, application replay";
    case Say::category_meaning:
      return "{}{}.";
    case Say::named_code:
      return "{}: {}";
    case Say::inferred_code:
      return "By inference, which NVIDIA has not confirmed, {} is {}.";
    case Say::each_works_alone:
      return "Each passes alone.";
    case Say::works_with_any_taken_out:
      return "They pass with any one taken out.";
    case Say::no_minimal_set:
      return "{} fail together. The probes could not prove a minimal set.";
    case Say::capacity_limit:
      return "This is a capacity limit: every set tried of {} passed, and every one of {} failed, whichever "
             "metrics it held.";
    case Say::slot_limit:
      return "They pass with any one taken out. Many other sets fail in this way too, as when metrics share "
             "a limited number of slots.";
    case Say::fails_alone:
      return "It fails with no other metric.";
    case Say::each_fails_alone:
      return "Each fails with no other metric.";
    case Say::never_told:
      return "The command could not tell about it, alone or beside metrics that pass. So it is left out, and "
             "not blamed.";
    case Say::program_fails_alone:
      return "The program fails with no profiler at all.";
    case Say::machine_fails_all:
      return "Unrelated single metrics all fail this way, so the cause is the machine and not the metrics.";
    case Say::machine_fails_all_likely:
      return "Unrelated single metrics all fail this way, so the cause is the machine. Most likely {}; no "
             "probe here can prove that.";
    case Say::breaks_when_profiled:
      return "The program runs alone, but fails when it is profiled.";
    case Say::breaks_with_no_kernel:
      return "It breaks even when no kernel is profiled, so the fault lies elsewhere, such as in a memset or "
             "a copy.";
    case Say::launch_breaks_alone:
      return "Profiling launch {} alone breaks it.";
    case Say::launch_breaks_after_others:
      return "Profiling launch {} along with earlier ones breaks it.";
    case Say::one_kernel_breaks:
      return "Profiling one kernel alone is enough to break it.";
    case Say::renamed_metric:
      return "{} is nvprof's name. ncu and CUPTI call it {}";
    case Say::run_diagnose:
      return "Run the same with `diagnose` in place of `check` to find the cause.";
    case Say::leave_device_out:
      return "Device {} fails where device {} passes. Leave it out of --device.";
    case Say::confirm_as_root:
      return "To confirm it, run the same as root:";
    case Say::fewer_metrics_fail:
      return "Fewer metrics do not help: one metric fails too.";
    case Say::one_pass_works:
      return "One metric works, so collect in groups of one pass: add --max-passes 1 to this command.";
    case Say::application_replay_works:
      return "Application replay works: add --replay-mode application to the profiler's command.";
    case Say::application_replay_fails:
      return "Application replay fails too.";
    case Say::try_application_replay:
      return "Try application replay: -- ncu --replay-mode application PROGRAM";
    case Say::profile_other_kernels:
      return "Profile the other kernels with --kernel, and check this one with compute-sanitizer.";
    case Say::check_a_chip:
      return "With no GPU, check a chip's configuration stage: metric-bisect diagnose --chip GH100";
    case Say::install_toolkit:
      return "Install the CUDA Toolkit, 12.6 Update 2 or later, or conda, mamba or micromamba, and build "
             "again. explain, merge, report, --run and --profiler ncu work without it.";
    case Say::put_on_path:
      return "Put {} on PATH, or give it with --profiler-path.";
    case Say::set_tmpdir:
      return "Set TMPDIR to a folder of your own.";
    case Say::set_home:
      return "Set HOME to a folder that this user can write.";
    case Say::use_newer_toolkit:
      return "Use ncu or a CUPTI from a CUDA Toolkit that is newer than this GPU.";
    case Say::use_nvprof:
      return "Use nvprof, from CUDA 12 or earlier: it collects metrics below compute capability 7.5.";
    case Say::use_jetpack:
      return "Use nvprof or ncu from the board's JetPack, as root.";
    case Say::use_cuda_12:
      return "Use nvprof or CUPTI from CUDA 12, or ncu 2025.2 or earlier.";
    case Say::use_ncu:
      return "Use ncu, or a CUPTI from a CUDA Toolkit that is newer than this GPU. nvprof has no metrics for "
             "it.";
    case Say::flaky:
      return "The failure is flaky: one set both passed and failed. A pass was believed only after {} in a "
             "row.";
    case Say::stray_failures:
      return "Sets that are known to be good failed in {} of {}. Such failures were not counted against any "
             "metric.";
    case Say::not_monotonic:
      return "Failure is not monotonic here: a set failed, and a larger one passed. Use the groups exactly "
             "as they stand.";
    case Say::passes_unknown:
      return "--max-passes could not be checked, because the profiler did not say how many passes it made.";
    case Say::typed_fails_otherwise:
      return "Your command fails, but the metrics listed here pass together. The plan avoids whatever else "
             "it asks for.";
    case Say::control_failed_again:
      return "A control that passed at the start failed when it was repeated, so no metric is blamed.";
    case Say::clocks_not_locked:
      return "Your command was run with --clock-control none, because metric-bisect never locks clocks. If "
             "it still fails for you, as it does on a MIG instance, add that option.";
    case Say::configuration_works:
      return "Configuration: {} can be configured, in {} and {}. Now trying your program.";
    case Say::configuration_fails_alone:
      return "Configuration fails for each of these alone: {}.";
    case Say::configuration_conflict:
      return "Configuration fails for these together: {}.";
    case Say::widened:
      return "The failure did not show on a few launches of each kernel, so the probes profiled every "
             "launch.";
  }
  broken_invariant("every kind of message has words", __FILE__, __LINE__);
}

const char* words_for(StopReason reason) {
  switch (reason) {
    case StopReason::interrupted:
      return "interrupted";
    case StopReason::probe_budget:
      return "--max-probes was reached";
    case StopReason::time_budget:
      return "--max-time was reached";
    case StopReason::command_could_not_tell:
      return "the command could not tell";
    case StopReason::proof_could_not_tell:
      return "probes that the proof needs could not tell";
    case StopReason::no_minimal_set:
      return "no minimal set could be proved";
    case StopReason::contradictions:
      return "the outcomes kept contradicting each other";
    case StopReason::stray_failure:
      return "a failure came once and never again";
    case StopReason::every_control_failed:
      return "every control failed ({} tried alone) and no rule names a cause, so the metrics cannot be told "
             "from the command or the machine";
    case StopReason::machine_changed:
      return "the machine or the command changed during the search";
    case StopReason::launcher_failed:
    case StopReason::file_error:
    case StopReason::stored:
      return "{}";
  }
  broken_invariant("every reason to stop has words", __FILE__, __LINE__);
}

}  // namespace

std::string to_text(const Stop& stop) {
  return fmt::format(fmt::runtime(words_for(stop.reason)), stop.detail.text);
}

std::string as_paragraph(const Messages& messages) { return join(to_text(messages), " "); }

Stop redacted(Stop stop) {
  stop.detail = {stop.detail.redacted.value_or(stop.detail.text)};
  return stop;
}

Messages redacted(Messages messages) {
  for (Message& message : messages) message = redacted(std::move(message));
  return messages;
}

std::string sentence_of(const Message& message) {
  fmt::dynamic_format_arg_store<fmt::format_context> arguments;
  for (const Argument& argument : message.arguments) arguments.push_back(argument.text);
  return fmt::vformat(words_for(message.kind), arguments);
}

std::string to_text(const Message& message) {
  return message.command.empty() ? sentence_of(message)
                                 : sentence_of(message) + " " + shell_join(message.command);
}

Strings to_text(const Messages& messages) {
  Strings texts;
  for (const Message& message : messages) texts.push_back(to_text(message));
  return texts;
}

Message redacted(Message message) {
  for (Argument& argument : message.arguments) argument = {argument.redacted.value_or(argument.text)};
  if (!message.command.empty()) message.command = {kRedacted};
  return message;
}

}  // namespace metric_bisect
