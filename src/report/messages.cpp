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
      return "The first of {} has profiled {} in {}, and goes on. To shorten the job, press Ctrl-C and add "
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

}  // namespace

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
