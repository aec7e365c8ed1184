#include <doctest/doctest.h>

#include <memory>
#include <string>

#include "gpu/inject/call_table.h"
#include "gpu/inject/graphs/rules.h"

namespace metric_bisect::gpu {
namespace {

NodeDescription kernel_node(const std::string& name) {
  return {.type = CU_GRAPH_NODE_TYPE_KERNEL, .name = name, .settings = {1000, -1}};
}

CUlaunchAttribute attribute_with(int id, int value) {
  CUlaunchAttribute attribute{.id = static_cast<CUlaunchAttributeID>(id)};
  attribute.value.priority = value;
  return attribute;
}

std::string order_of_steps(const GraphDescription& graph, unsigned long long flags = 0) {
  const auto plan = plan_nodes(graph, flags);
  std::string names = plan ? "" : "whole";
  for (const NodeDescription& step : plan.value_or(NodePlan{}).steps) names += step.name;
  return names;
}

LaunchConditions usual_conditions() {
  return {.settings_of =
              [](CUfunction /*function*/) {
                return FunctionSettings{1000, -1};
              },
          .may_wait_for_another = [](const std::string& name) { return name == "nccl"; }};
}

TEST_CASE("nodes run in an order that the edges allow, without those that are disabled") {
  GraphDescription graph{{kernel_node("a"), kernel_node("b"), kernel_node("c"), {}},
                         {{2, 0}, {0, 3}, {3, 1}}};
  CHECK(order_of_steps(graph) == "cab");
  CHECK(!plan_nodes(graph, 0).value_or(NodePlan{.has_branches = true}).has_branches);
  graph.nodes[0].is_enabled = false;
  graph.nodes[3] = {
      .type = CU_GRAPH_NODE_TYPE_GRAPH,
      .child = std::make_shared<GraphDescription>(GraphDescription{{kernel_node("x"), kernel_node("y")}})};
  CHECK(order_of_steps(graph) == "cxyb");
  CHECK(plan_nodes(graph, 0).value_or(NodePlan{}).has_branches);
}

TEST_CASE("whatever is not known to be safe is launched whole") {
  const auto with = [](NodeDescription node) {
    return order_of_steps({{kernel_node("a"), std::move(node)}, {{0, 1}}});
  };
  for (const int type : {3, 6, 7, 8, 9, 10, 11, 12, 13, 14})
    CHECK(with({.type = static_cast<CUgraphNodeType>(type)}) == "whole");
  CHECK(with({.type = CU_GRAPH_NODE_TYPE_MEMCPY}) == "a");
  CHECK(with({.type = CU_GRAPH_NODE_TYPE_MEMCPY, .uses_pageable_memory = true}) == "whole");
  CHECK(with({.type = CU_GRAPH_NODE_TYPE_MEMSET, .largest_pitch = std::size_t{3} << 30}) == "whole");
  for (const int id : {int{CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE}, 25}) {
    CHECK(with({.type = CU_GRAPH_NODE_TYPE_KERNEL, .attributes = {attribute_with(id, 0)}}) == "a");
    CHECK(with({.type = CU_GRAPH_NODE_TYPE_KERNEL, .attributes = {attribute_with(id, 1)}}) == "whole");
  }
  CHECK(order_of_steps({{kernel_node("a")}}, CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH) == "whole");
  CHECK(order_of_steps({{kernel_node("a"), kernel_node("b")}, {{0, 1, 9}}}) == "whole");
  CHECK(order_of_steps({.nodes = {kernel_node("a")}, .is_complete = false}) == "whole");
}

TEST_CASE("a node is launched with its attributes, or not by itself") {
  constexpr int kCarveOut = CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT;
  GraphDescription graph{{kernel_node("a")}};
  graph.nodes[0].attributes = {attribute_with(kCarveOut, 100),
                               attribute_with(CU_LAUNCH_ATTRIBUTE_PRIORITY, -2)};
  const auto count = [&](unsigned long long flags) {
    return plan_nodes(graph, flags).value_or(NodePlan{}).steps.at(0).attributes.size();
  };
  CHECK(count(0) == 1);
  CHECK(count(CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY) == 2);
  CHECK(may_not_read_back(attribute_with(kCarveOut, 0)));
  graph.nodes[0].unsure_attributes = {kCarveOut};
  CHECK(order_of_steps(graph) == "a");
  graph.nodes[0].attributes = {attribute_with(kCarveOut, 0)};
  CHECK(order_of_steps(graph) == "whole");
}

TEST_CASE("each launch is judged by its stream, its functions' settings and its kernels that wait") {
  NodePlan plan{{kernel_node("a"), kernel_node("nccl")}};
  CHECK(may_run_by_node(plan, usual_conditions()));
  SUBCASE("branches") { plan.has_branches = true; }
  SUBCASE("a lower limit") { plan.steps[0].kernel.dynamic_shared_memory = 1001; }
  SUBCASE("another carve-out") { plan.steps[0].settings.carve_out = 50; }
  SUBCASE("another context") { plan.steps[0].context = reinterpret_cast<CUcontext>(&plan); }
  CHECK(!may_run_by_node(plan, usual_conditions()));
}

TEST_CASE("a call is watched in each of its forms, and one of unknown parameters is never read") {
  for (const char* name :
       {"cuMemcpyDtoH_v2_ptds", "cuStreamBeginCaptureToCig", "cuLaunchKernelEx_ptsz", "cuGraphExecNewChange"})
    CHECK(watched_call(name));
  CHECK(watched_call("cuGraphLaunch_ptsz").value_or(WatchedCall{}).uses_thread_stream);
  CHECK(!watched_call("cuLaunchKernel_v9"));
  CHECK(!watched_call("cuGraphExecGetFlags"));
}

}  // namespace

}  // namespace metric_bisect::gpu
