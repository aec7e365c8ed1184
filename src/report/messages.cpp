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
      return "{} ran unprofiled, because work that is not profiled was still running on the same GPU, and "
             "may have been waiting for them";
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
      return "{} had been profiled but not yet read when collecting ended";
    case Say::left_out_collecting_off:
      return "{} ran unprofiled after collecting had ended";
    case Say::left_out_still_waiting:
      return "{} of whole graphs got no values, because the graph may have been waiting for the program to "
             "go on";
    case Say::left_out_several_contexts:
      return "{} ran unprofiled, because their kernels are in several contexts or devices";
    case Say::left_out_graph_not_split:
      return "{} in graphs ran unprofiled, because the driver would not run those nodes by themselves";
    case Say::left_out_graph_must_overlap:
      return "{} of whole graphs ran unprofiled, because an NCCL or NVSHMEM kernel has to run beside their "
             "other kernels";
    case Say::two_cuptis:
      return "The program has loaded another version of CUPTI beside ours. If either fails, give that one "
             "with --cupti: {}";
    case Say::cupti_fitted:
      return "CUPTI {} is too new for this driver, which supports CUDA {}, so this one is used: {}";
    case Say::ran_again_to_read:
      return "The program was run a second time, to read the launches that the first run had lost.";
    case Say::ran_again_with_whole_graphs:
      return "The program failed when the branches of its graphs ran one after another, so it was run again "
             "with those graphs measured whole.";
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
    case Say::native_files_merged:
      return "ncu's own tool has joined them into {}.";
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

    case Say::labelled:
      return "[{}] {}";
    case Say::control_typed:
      return "your command";
    case Say::control_typed_again:
      return "your command, with more time";
    case Say::control_no_options:
      return "without its options";
    case Say::control_some_options:
      return "with only {}";
    case Say::control_corrected:
      return "corrected command";
    case Say::control_named_metric:
      return "the metric that the error names";
    case Say::control_input:
      return "program alone, given input";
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
    case Say::control_no_kernel:
      return "program, no kernel profiled";
    case Say::control_application_replay:
      return "program, application replay";
    case Say::control_only_kernels:
      return "program, only {}";
    case Say::control_other_kernels:
      return "program, all but {}";
    case Say::control_few_launches:
      return "program, only the launches where it failed";
    case Say::control_one_pass:
      return "program, one pass in each run";
    case Say::control_own_collector:
      return "metric-bisect's own collector";
    case Say::control_other_version:
      return "another version";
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
    case Say::kernel_not_replayable:
      return "The kernel {} works when it is profiled in one pass, and breaks when it is replayed for more. "
             "Kernels that talk to the host or to another GPU behave this way.";
    case Say::kernel_must_overlap:
      return "The profiler runs one kernel at a time, and the program fails when {} is profiled, even in one "
             "pass. Kernels that wait for each other, such as NCCL's, behave this way.";
    case Say::overruns_deadline:
      return "It fails when many launches of {} are profiled, and works when only the launches at which it "
             "failed are. Programs with a deadline or a watchdog behave this way, because profiling slows "
             "each launch.";
    case Say::kernel_breaks:
      return "Profiling only {} is enough to break it.";
    case Say::lacks_memory_for_replay:
      return "It runs out of memory then. To replay a kernel, the profiler keeps a copy of the program's GPU "
             "memory.";
    case Say::kernels_missed:
      return "The command ends cleanly, but it profiled only {} of the program's {}, and none of {}.";
    case Say::graph_nodes_skipped:
      return "The kernels run inside a CUDA graph whose nodes ncu cannot profile one by one, such as a graph "
             "with a loop or a condition.";
    case Say::kernels_in_child:
      return "The kernels run in a child process, which the command does not follow.";
    case Say::option_at_fault:
      return "The command fails this way with `{}`, and not without it.";
    case Say::options_at_fault:
      return "The command fails this way with `{}` together, and not with any one taken out.";
    case Say::no_such_option:
      return "This profiler has no option {}.";
    case Say::no_equals_sign:
      return "This profiler takes an option's value after a space, and not after an equals sign.";
    case Say::no_such_kernel:
      return "No kernel matches {}. The program launches {}.";
    case Say::filter_is_exact:
      return "{} is only a part of a kernel's name, and the filter needs `regex:` to match a part.";
    case Say::filter_needs_whole_name:
      return "The filter {} has more than a function's name in it, and by default ncu compares only that "
             "name.";
    case Say::filter_needs_function_name:
      return "The filter {} fits a function's name, and not the form that --kernel-name-base chooses.";
    case Say::skips_every_launch:
      return "`{}` skips them all: the program makes only {}.";
    case Say::skips_every_match:
      return "`{}` skips them all: the kernel filter lets only {} through.";
    case Say::ranges_need_nvtx:
      return "ncu heeds NVTX ranges only with --nvtx.";
    case Say::range_needs_slash:
      return "The program opens the range {} with a push and a pop, and ncu needs a slash after the name of "
             "such a range.";
    case Say::no_such_range:
      return "No NVTX range that holds a launch is named {}. The program has {}.";
    case Say::no_ranges_at_all:
      return "The program launches no kernel inside an NVTX range.";
    case Say::never_starts_profiler:
      return "The profiler waits for the program to call cudaProfilerStart, which it never does.";
    case Say::no_range_to_replay:
      return "Range replay profiles only a range that the program marks with cudaProfilerStart, or that "
             "--nvtx-include names. There is neither.";
    case Say::report_file_exists:
      return "The report file {} exists already, and ncu does not overwrite it.";
    case Say::capture_needs_nvtx_trace:
      return "nsys sees an NVTX range only if --trace has nvtx.";
    case Say::capture_needs_registered_name:
      return "By default nsys starts a capture only for a range whose name the program has registered with "
             "NVTX, and this name is a plain string.";
    case Say::still_running:
      return "The program had not ended by itself after {}, and was waiting rather than working, as a server "
             "does. If it is only slow, give --timeout.";
    case Say::still_launching:
      return "The program had not ended after {} launches.";
    case Say::prints_only_at_the_end:
      return "The profiler gives its results only when the program ends.";
    case Say::may_wait_for_something:
      return "It may be waiting for a client or for a file.";
    case Say::reads_input:
      return "The program reads its standard input, and metric-bisect gives it none unless you name a file.";
    case Say::profiler_inside_program:
      return "The program starts {} itself, so its options cannot be changed from outside.";
    case Say::renamed_metric:
      return "{} is nvprof's name. ncu and CUPTI call it {}";
    case Say::filter_matched_nothing:
      return "The kernel filter matched none of the program's kernels.";
    case Say::use_available_kernel:
      return "Give -k one of the names that ncu lists: {}. It matches a function's name exactly, with no "
             "template arguments, unless you write `regex:` in front and add --kernel-name-base demangled.";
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
    case Say::profile_other_kernels:
      return "Profile the other kernels with --kernel, and check this one with compute-sanitizer.";
    case Say::give_input:
      return "Put the program's input in a file, and run:";
    case Say::give_profiler_command:
      return "Give the command that the script runs: metric-bisect diagnose -- {} OPTIONS ./app";
    case Say::let_it_end:
      return "Give a command that makes the program do some work and then end, or add --timeout SECONDS if "
             "it is only slow.";
    case Say::use_option:
      return "Use `{}`.";
    case Say::drop_option:
      return "Leave out `{}`.";
    case Say::drop_metrics:
      return "Leave out what fails by itself.";
    case Say::split_metrics:
      return "Split the metrics into {}.";
    case Say::end_the_program:
      return "End the program once the launches are profiled.";
    case Say::use_application_replay:
      return "Use application replay, which runs the whole program once for each pass.";
    case Say::use_one_pass_groups:
      return "Collect in {} of one pass each, so that no kernel is replayed.";
    case Say::use_whole_graphs:
      return "Profile each CUDA graph as a whole.";
    case Say::leave_kernels_out:
      return "Leave out {}.";
    case Say::use_fewer_launches:
      return "Profile fewer launches.";
    case Say::use_communicator:
      return "Let ncu replay the ranks' kernels together.";
    case Say::use_own_collector:
      return "Use metric-bisect's own collector, which never replays a kernel and takes about 1 ms for a "
             "launch.";
    case Say::use_other_version:
      return "Use {} {}, which is installed too.";
    case Say::loses_unmatched_launches:
      return "It drops the launches that are not in every run.";
    case Say::loses_graph_nodes:
      return "A graph has one row, with the totals of its kernels.";
    case Say::loses_wanted_kernels:
      return "The launch count now applies to all kernels, so it may miss those that you wanted.";
    case Say::loses_missed_launches:
      return "Their launches are in no total either.";
    case Say::loses_later_launches:
      return "It profiles only the first {}.";
    case Say::loses_repeated_launches:
      return "It profiles only the first {} of each kernel and shape.";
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
    case Say::stop_mps:
      return "Profile on a GPU that MPS does not serve, or ask the administrator to stop MPS: echo quit | "
             "nvidia-cuda-mps-control";
    case Say::pause_dcgm:
      return "If profiling finds the counters busy, pause it with `dcgmi profile --pause`, and resume it "
             "afterwards.";
    case Say::start_fabric_manager:
      return "Ask the administrator to start nvidia-fabricmanager, in the same version as the driver.";
    case Say::open_counters:
      return "Profile as root, or ask the administrator to set NVreg_RestrictProfilingToAdminUsers=0 for the "
             "nvidia module.";
    case Say::use_other_cupti:
      return "CUPTI 13.2 is known to crash where there is no driver. Give another with --cupti DIR, or use a "
             "machine that has a "
             "driver.";
    case Say::use_newer_toolkit:
      return "Use ncu or a CUPTI from a CUDA Toolkit that is newer than this GPU.";
    case Say::use_nvprof:
      return "Use nvprof, from CUDA 12 or earlier: it collects metrics below compute capability 7.5.";
    case Say::use_cuda_11:
      return "Use nvprof from CUDA 11 or earlier. CUDA 12 has dropped Kepler GPUs.";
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
    case Say::names_only_for_ncu:
      return "These names are ncu's own, so CUPTI could not try them: {}. The plan keeps them for ncu, in "
             "its first group.";
    case Say::typed_fails_otherwise:
      return "Your command fails, but the metrics listed here pass together. The plan avoids whatever else "
             "it asks for.";
    case Say::control_failed_again:
      return "A control that passed at the start failed when it was repeated, so no metric is blamed.";
    case Say::clocks_not_locked:
      return "metric-bisect never locks clocks, so ncu's clock control was not tested. If the command still "
             "fails for you, as it does on a MIG instance, run:";
    case Say::config_file_ignored:
      return "The probes ran with --config-file off, so your config.ncu-cfg was not tested. If the command "
             "still fails for you, add that option.";
    case Say::config_file_not_bisected:
      return "Every probe also had the options in the file that --config-file-path names. Those were not "
             "bisected.";
    case Say::output_redirected:
      return "The probes wrote to a temporary folder, and left the files that your command names alone.";
    case Say::recording_not_imported:
      return "This nsys records a .qdstrm file, and cannot convert it to a report. Open that file with a "
             "whole Nsight Systems of the same version.";
    case Say::metrics_skipped:
      return "The profiler warns that this device lacks {}, and collects the rest.";
    case Say::item_opened:
      return "{} fails as a whole, so it was opened into its {}.";
    case Say::runs_on_after_its_launches:
      return "Your command had not ended after {}. The profiler had its launches by then, but gives its "
             "results only when the program ends.";
    case Say::input_taken:
      return "The program reads its standard input, so every run was given what metric-bisect's own input "
             "held.";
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
