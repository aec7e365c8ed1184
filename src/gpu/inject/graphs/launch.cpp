#include "gpu/inject/graphs/launch.h"

#include <algorithm>
#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "gpu/cupti/libraries.h"
#include "gpu/inject/replies.h"
#include "gpu/inject/trace.h"

namespace metric_bisect::gpu {
namespace {

// The program may have changed the node's arguments since it was described.
KernelLaunch with_arguments(const NodeDescription& node) {
  KernelLaunch launch = node.kernel;
  CUDA_KERNEL_NODE_PARAMS now{};
  if (CUDA_TRY(cuGraphKernelNodeGetParams, node.node, &now) == CUDA_SUCCESS &&
      function_of(now) == launch.function)
    launch.arguments = now.kernelParams;
  return launch;
}

// One launch of a graph, from the entry of the call to its exit. It keeps the graph locked meanwhile.
class GraphLaunch {
 public:
  GraphLaunch(ProcessCollector& collector, CUgraphExec& parameter, const Place& place, std::uint32_t call)
      : collector_(collector),
        call_(call),
        undecided_(collector, place),
        parameter_(parameter),
        programs_graph_(parameter),
        place_(place),
        shared_(collector.graphs().find(parameter)),
        graph_(shared_->lock()) {}

  void enter() {
    if (graph_->last_launch) graph_->last_launch->hold_back(place_.stream);
    ++collector_.tally().lock()->launch_counts().graph_launches;
    const NodePlan* plan = collector_.graphs().plan_for(*graph_);
    Launch whole =
        plan != nullptr && may_run_by_node(*plan, conditions()) ? decide_by_node(*plan) : decide_whole();
    const auto is_chosen = [](const Step& step) { return step.launch.choice == Choice::profile; };
    if (std::any_of(steps_.begin(), steps_.end(), is_chosen))
      collector_.shield([&] { prepare_substitute(); });
    // An empty graph does not disturb a batch, but any other spoils one that measures single kernels.
    if (substitute_ == nullptr || trial_) ticket_ = collector_.begin(std::move(whole));
    if (substitute_ != nullptr) parameter_ = substitute_;
  }

  void exit(CUresult& result) {
    parameter_ = programs_graph_;
    const bool launched = result == CUDA_SUCCESS;
    collector_.end(std::move(ticket_), launched);
    if (launched) {
      const bool is_replaced = substitute_ != nullptr && substitute_ran();
      if (is_replaced && collector_.traces()) forget_traced_graph(call_);
      for (Step& step : steps_) {
        if (is_replaced && result == CUDA_SUCCESS) {
          result = run(step);
        } else if (step.launch.choice == Choice::profile &&
                   collector_.request().operation != Operation::trace) {
          collector_.tally().lock()->leave_out(is_held_up_ ? LeftOut::waiting_for_peer
                                                           : LeftOut::graph_not_split);
        }
      }
      mark_end(is_replaced);
    }
    graph_ = {};
    undecided_.settle();
  }

 private:
  struct Step {
    const NodeDescription* node;  // in the graph's plan, which cannot change while the graph is locked
    Launch launch;
  };

  LaunchConditions conditions() const {
    LaunchConditions now{
        .may_order_branches = !collector_.request().keeps_branches_whole,
        .settings_of = [this](CUfunction function) { return settings_of(function, place_.device); },
        .may_wait_for_another =
            [this](const std::string& kernel) { return collector_.tally().lock()->may_wait(kernel); }};
    // With no context, no plan that has a kernel fits.
    if (!collector_.graphs().proof().is_disproved() && !collector_.is_capturing())
      CUDA_TRY(cuStreamGetCtx, place_.stream, &now.stream_context);
    return now;
  }

  // Returns what the graph is, if it is launched untouched after all.
  Launch decide_by_node(const NodePlan& plan) {
    Launch whole{.place = place_, .choice = Choice::indifferent};
    bool has_chosen_node = false;
    for (const NodeDescription& node : plan.steps) {
      Launch& launch = steps_.emplace_back(Step{&node}).launch;
      if (node.type != CU_GRAPH_NODE_TYPE_KERNEL) continue;
      launch = collector_.decide(place_, node.name, with_arguments(node));
      launch.record.flags.add(RowFlag::graph_node);
      has_chosen_node = has_chosen_node || launch.choice == Choice::profile;
      whole.choice = std::max(whole.choice, launch.choice);
    }
    whole.choice = std::max(whole.choice, Choice::leave_alone);
    if (has_chosen_node && plan.has_branches) ++collector_.tally().lock()->launch_counts().ordered_graphs;
    return whole;
  }

  Launch decide_whole() {
    const GraphSummary& summary = graph_->summary;
    Launch whole = collector_.decide(place_, summary.name, {.stream = place_.stream}, &summary.kernels);
    whole.record.flags.add(RowFlag::whole_graph);
    whole.may_wait_for_host =
        summary.may_wait_for_host ||
        std::any_of(summary.kernels.begin(), summary.kernels.end(), conditions().may_wait_for_another);
    if (whole.choice == Choice::indifferent) whole.choice = Choice::leave_alone;
    if (whole.choice != Choice::profile) return whole;
    ++collector_.tally().lock()->launch_counts().whole_graphs;
    // Its kernels run in their own contexts, whatever the stream's is, and a session counts for one context.
    CUcontext streams = nullptr;
    CUDA_TRY(cuStreamGetCtx, place_.stream, &streams);
    const auto is_elsewhere = [&](CUcontext context) {
      return context != streams && context != place_.context;
    };
    if (std::none_of(summary.contexts.begin(), summary.contexts.end(), is_elsewhere)) return whole;
    if (summary.contexts.size() == 1 && device_of(*summary.contexts.begin()) == place_.device) {
      whole.counted_in = *summary.contexts.begin();
      // The session's own waits do not cover a stream of another context.
      whole.may_wait_for_host = true;
    } else {
      collector_.tally().lock()->leave_out(LeftOut::several_contexts);
      whole.choice = Choice::leave_alone;
    }
    return whole;
  }

  void prepare_substitute() {
    if (!collector_.is_recording()) return;
    trial_ = collector_.graphs().proof().trial_graph(place_.context, trial_ran_);
    // The trial is waited for, which is safe only in a stream that waits for nothing.
    is_held_up_ = trial_ && !collector_.wait_for_other_work(place_);
    if (!is_held_up_) substitute_ = trial_ ? trial_.get() : graph_->substitute.graph_in(place_.context);
  }

  bool substitute_ran() {
    if (!trial_) return true;
    // If this fails, the context has, and nothing more runs in it.
    if (CUDA_TRY(cuStreamSynchronize, place_.stream) == CUDA_SUCCESS)
      collector_.graphs().proof().record(trial_ran_);
    return trial_ran_;
  }

  // The program takes its graph to have run. So a node runs whatever becomes of collecting, and if the driver
  // takes it in no form, the program's call gets the error.
  CUresult run(Step& step) {
    const bool is_kernel = step.node->type == CU_GRAPH_NODE_TYPE_KERNEL;
    const bool is_chosen = step.launch.choice == Choice::profile;
    AtExit transfer;
    if (!is_kernel) collector_.shield([&] { transfer = collector_.transfer(place_); });
    auto ticket = is_kernel ? collector_.begin(std::move(step.launch)) : std::nullopt;
    CUresult result = launch_step(*step.node, place_.stream);
    collector_.end(std::move(ticket), result == CUDA_SUCCESS);
    transfer = {};
    if (result == CUDA_SUCCESS) return result;

    if (is_chosen) {
      // The refusal has taken it off that count.
      add_to(live_counts().launches_due, 1);
      collector_.tally().lock()->leave_out(LeftOut::graph_not_split);
    }
    ticket = collector_.begin({.place = place_});
    try {
      result = launch_step_as_graph(*step.node, place_.stream);
    } catch (const CallFailed&) {
      // The stream's refusal stands.
    }
    collector_.end(std::move(ticket), result == CUDA_SUCCESS);
    return result;
  }

  void mark_end(bool is_replaced) {
    // Where no later launch can be replaced, the driver keeps the order by itself.
    graph_->last_launch.reset();
    if (!graph_->copy || (!is_replaced && !collector_.is_recording())) return;
    try {
      graph_->last_launch = std::make_shared<Marker>(place_);
      if (is_replaced) collector_.graphs().keep_until(graph_->last_launch, *graph_->copy);
    } catch (const std::exception&) {
      CUDA_TRY(cuStreamSynchronize, place_.stream);
      throw;
    }
  }

  ProcessCollector& collector_;
  std::uint32_t call_;
  ProcessCollector::Undecided undecided_;
  CUgraphExec& parameter_;
  CUgraphExec programs_graph_;
  Place place_;
  SharedGraph shared_;
  Guarded<ExecutableGraph>::Access graph_;
  std::vector<Step> steps_;  // none for a graph that is measured whole
  CUgraphExec substitute_ = nullptr;
  std::shared_ptr<CUgraphExec_st> trial_;
  std::atomic<bool> trial_ran_{false};
  bool is_held_up_ = false;
  std::optional<Device::Ticket> ticket_;
};

}  // namespace

AtExit enter_graph_launch(ProcessCollector& collector, CUgraphExec& executable, CUstream stream,
                          const CUpti_CallbackData& call) {
  const std::optional<Place> place = collector.place_for(stream, call.context);
  if (!place) return {};
  auto owned = std::make_unique<GraphLaunch>(collector, executable, *place, call.correlationId);
  GraphLaunch& launch = *owned;
  // Made first, so that nothing can fail once the call has been changed.
  AtExit at_exit = AtExit::run([owned = std::move(owned)](CUresult& result) { owned->exit(result); });
  launch.enter();
  return at_exit;
}

}  // namespace metric_bisect::gpu
