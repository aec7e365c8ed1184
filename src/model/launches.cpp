#include "model/launches.h"

#include "model/message.h"

namespace metric_bisect {

Message describe_left_out(LeftOut reason, std::uint64_t launches) {
  const std::string count = count_of(launches, "launch");
  switch (reason) {
    case LeftOut::must_overlap:
      return say(
          "Left out {} of NCCL or NVSHMEM kernels, which wait for their peers and would hang if profiled one "
          "at a time. They ran as usual.",
          count);
    case LeftOut::waiting_for_peer:
      return say(
          "{} ran unprofiled, because work that is not profiled was still running on the same GPU, and may "
          "have been waiting for them",
          count);
    case LeftOut::during_capture:
      return say(
          "{} ran unprofiled, because another stream was being captured into a graph, and profiling would "
          "have broken the capture",
          count);
    case LeftOut::other_chip:
      return say(
          "{} ran unprofiled on another kind of GPU than the plan is for. Collect again with --device for "
          "that GPU",
          count);
    case LeftOut::graph_not_replayed:
      return say(
          "{} of whole graphs ran unprofiled, because kernel replay cannot repeat a graph. Use --replay "
          "application",
          count);
    case LeftOut::not_recorded:
      return say(
          "CUPTI's records could not be matched to {}, so their values were dropped. --profiler ncu may get "
          "them",
          count);
    case LeftOut::sampler_overflow:
      return say("{} outlasted the sampling buffer. Use --mode range for them", count);
    case LeftOut::process_ended:
      return say("{} had been profiled but not yet read when collecting ended", count);
    case LeftOut::collecting_off:
      return say("{} ran unprofiled after collecting had ended", count);
    case LeftOut::still_waiting:
      return say(
          "{} of whole graphs got no values, because the graph may have been waiting for the program to go "
          "on",
          count);
    case LeftOut::several_contexts:
      return say("{} ran unprofiled, because their kernels are in several contexts or devices", count);
    case LeftOut::graph_not_split:
      return say("{} in graphs ran unprofiled, because the driver would not run those nodes by themselves",
                 count);
    case LeftOut::graph_must_overlap:
      return say(
          "{} of whole graphs ran unprofiled, because an NCCL or NVSHMEM kernel has to run beside their "
          "other kernels",
          count);
  }
  broken_invariant("every reason to leave a launch out has words", __FILE__, __LINE__);
}

}  // namespace metric_bisect
