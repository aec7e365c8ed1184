#include "gpu/inject/call_table.h"

#include "gpu/cupti/libraries.h"

namespace metric_bisect::gpu {
namespace {

template <class Work>
AtExit on_success(Work work) {
  return AtExit::run([work](CUresult result) {
    if (result == CUDA_SUCCESS) work();
  });
}

// Kernels.

template <class Sizes>
KernelLaunch kernel_launch_of(const DriverCall& call, CUfunction function, const Sizes& sizes,
                              void** arguments) {
  return {function,
          {sizes.gridDimX, sizes.gridDimY, sizes.gridDimZ, sizes.blockDimX, sizes.blockDimY, sizes.blockDimZ},
          sizes.sharedMemBytes,
          call.stream(sizes.hStream),
          arguments};
}

AtExit launch_kernel(const DriverCall& call, const KernelLaunch& kernel) {
  return call.collector.launch_kernel(kernel, call.data);
}

template <class Parameters>
AtExit launch_plainly(const DriverCall& call) {
  const auto& given = call.parameters<Parameters>();
  return launch_kernel(call, kernel_launch_of(call, given.f, given, given.kernelParams));
}

AtExit launch_with_attributes(const DriverCall& call) {
  const auto& given = call.parameters<cuLaunchKernelEx_params>();
  if (given.config == nullptr) return {};
  if (call.collector.is_capturing() && given.config->attrs != nullptr)
    call.collector.graphs().note_attributes(given.f, {given.config->attrs, given.config->numAttrs});
  return launch_kernel(call, kernel_launch_of(call, given.f, *given.config, given.kernelParams));
}

AtExit launch_on_several_devices(const DriverCall& call) {
  const auto* first = call.parameters<cuLaunchCooperativeKernelMultiDevice_params>().launchParamsList;
  if (first == nullptr) return {};
  return call.collector.launch_on_several_devices(
      kernel_launch_of(call, first->function, *first, first->kernelParams), call.data.symbolName,
      call.data.context);
}

// The oldest calls keep the block's shape in the function, where it cannot be read back.
template <class Parameters>
AtExit launch_grid(const DriverCall& call) {
  const auto& given = call.parameters<Parameters>();
  KernelLaunch kernel{given.f, {1, 1, 1}};
  if constexpr (requires { given.grid_width; })
    kernel.shape = {static_cast<unsigned>(given.grid_width), static_cast<unsigned>(given.grid_height), 1};
  if constexpr (requires { given.hStream; }) kernel.stream = given.hStream;
  return launch_kernel(call, kernel);
}

// Other work in a stream.

CUstream first_parameter_as_stream(const DriverCall& call) {
  return call.stream(call.parameters<CUstream>());
}

AtExit wait_for_host(const DriverCall& call) {
  return call.collector.wait_for_host(first_parameter_as_stream(call), call.data.context);
}

AtExit wait_for_semaphores(const DriverCall& call) {
  return call.collector.wait_for_host(
      call.stream(call.parameters<cuWaitExternalSemaphoresAsync_params>().stream), call.data.context);
}

// These calls are too many to read each one's stream. It is nearly always of the thread's context. A question
// about the default stream would spoil the capture of any blocking stream.
AtExit transfer(const DriverCall& call) {
  if (!call.collector.is_recording() || call.data.context == nullptr) return {};
  return call.collector.transfer({call.data.context, device_of(call.data.context)});
}

AtExit synchronize(const DriverCall& call) {
  return on_success([&collector = call.collector] { collector.program_has_waited(); });
}

AtExit destroy_stream(const DriverCall& call) {
  call.collector.stream_ends(call.parameters<CUstream>());
  return {};
}

AtExit fetch_results(const DriverCall& call) { return AtExit::in_turn(transfer(call), synchronize(call)); }

// Graphs.

AtExit begin_capture(const DriverCall& call) {
  AtExit at_exit = AtExit::run([&collector = call.collector](CUresult result) {
    if (result != CUDA_SUCCESS) collector.capture_ended();
  });
  call.collector.capture_begins();
  return at_exit;
}

// A capture that went wrong ends with an error, and one that another thread began does not end.
AtExit end_capture(const DriverCall& call) {
  CUstream stream = first_parameter_as_stream(call);
  if (!is_being_captured(stream)) return {};
  return AtExit::run([stream, &collector = call.collector](CUresult /*result*/) {
    if (!is_being_captured(stream)) collector.capture_ended();
  });
}

AtExit launch_graph(const DriverCall& call) {
  auto& given = call.parameters<cuGraphLaunch_params>();
  return call.collector.launch_graph(given.hGraph, call.stream(given.hStream), call.data);
}

template <class Parameters>
AtExit instantiate(const DriverCall& call) {
  return on_success([given = call.parameters<Parameters>(), &graphs = call.collector.graphs()] {
    unsigned long long flags = 0;
    if constexpr (requires { given.flags; }) flags = given.flags;
    if constexpr (requires { given.instantiateParams; }) flags = given.instantiateParams->flags;
    graphs.add(*given.phGraphExec, given.hGraph, flags);
  });
}

// Before the call, since another thread may be given the same handle as soon as it is free.
AtExit destroy_executable(const DriverCall& call) {
  call.collector.graphs().remove(call.parameters<cuGraphExecDestroy_params>().hGraphExec);
  return {};
}

AtExit update_executable(const DriverCall& call) {
  return on_success([given = call.parameters<cuGraphExecUpdate_v2_params>(),
                     &graphs = call.collector.graphs()] { graphs.update(given.hGraphExec, given.hGraph); });
}

AtExit set_node_attribute(const DriverCall& call) {
  return on_success(
      [given = call.parameters<cuGraphKernelNodeSetAttribute_params>(), &graphs = call.collector.graphs()] {
        CUDA_KERNEL_NODE_PARAMS kernel{};
        const CUlaunchAttribute attribute{.id = given.attr, .value = *given.value};
        if (CUDA_TRY(cuGraphKernelNodeGetParams, given.hNode, &kernel) == CUDA_SUCCESS)
          graphs.note_attributes(function_of(kernel), {&attribute, 1});
      });
}

// Each of these makes the program's change to its executable graph in our copy too.

bool change_node(GraphCopy& copy, const cuGraphExecKernelNodeSetParams_v2_params& given) {
  return CUDA_TRY(cuGraphKernelNodeSetParams, copy.node_for(given.hNode), given.nodeParams) == CUDA_SUCCESS;
}

bool change_node(GraphCopy& copy, const cuGraphExecKernelNodeSetParams_params& given) {
  const CUDA_KERNEL_NODE_PARAMS_v1& old = *given.nodeParams;
  const CUDA_KERNEL_NODE_PARAMS kernel{old.func,         old.gridDimX,  old.gridDimY,  old.gridDimZ,
                                       old.blockDimX,    old.blockDimY, old.blockDimZ, old.sharedMemBytes,
                                       old.kernelParams, old.extra};
  return change_node(copy, cuGraphExecKernelNodeSetParams_v2_params{given.hGraphExec, given.hNode, &kernel});
}

bool change_node(GraphCopy& copy, const cuGraphExecMemcpyNodeSetParams_params& given) {
  return CUDA_TRY(cuGraphMemcpyNodeSetParams, copy.node_for(given.hNode), given.copyParams) == CUDA_SUCCESS;
}

bool change_node(GraphCopy& copy, const cuGraphExecMemsetNodeSetParams_params& given) {
  return CUDA_TRY(cuGraphMemsetNodeSetParams, copy.node_for(given.hNode), given.memsetParams) == CUDA_SUCCESS;
}

bool change_node(GraphCopy& copy, const cuGraphExecChildGraphNodeSetParams_params& given) {
  copy.replace_child(given.hNode, given.childGraph);
  return true;
}

bool change_node(GraphCopy& copy, const cuGraphExecNodeSetParams_params& given) {
  if (given.nodeParams->type != CU_GRAPH_NODE_TYPE_GRAPH)
    return CUDA_TRY(cuGraphNodeSetParams, copy.node_for(given.hNode), given.nodeParams) == CUDA_SUCCESS;
  copy.replace_child(given.hNode, given.nodeParams->graph.graph);
  return true;
}

AtExit set_node_enabled(const DriverCall& call) {
  return on_success(
      [given = call.parameters<cuGraphNodeSetEnabled_params>(), &graphs = call.collector.graphs()] {
        graphs.set_enabled(given.hGraphExec, given.hNode, given.isEnabled != 0);
      });
}

template <class Parameters>
AtExit follow_change(const DriverCall& call) {
  return on_success([given = call.parameters<Parameters>(), &graphs = call.collector.graphs()] {
    graphs.change(given.hGraphExec, [&](GraphCopy& copy) { return change_node(copy, given); });
  });
}

// Every call that changes an executable graph has it first.
AtExit give_up_on_change(const DriverCall& call) {
  return on_success([executable = call.parameters<CUgraphExec>(), &graphs = call.collector.graphs()] {
    graphs.change(executable, [](GraphCopy& /*copy*/) { return false; });
  });
}

// Contexts.

AtExit retain_primary_context(const DriverCall& call) {
  return on_success([device = call.parameters<cuDevicePrimaryCtxRetain_params>().dev,
                     &collector = call.collector] { collector.primary_context_retained(device); });
}

AtExit release_primary_context(const DriverCall& call) {
  call.collector.primary_context_is_released(call.parameters<CUdevice>());
  return {};
}

AtExit reset_primary_context(const DriverCall& call) {
  call.collector.context_ends(primary_context_of(call.parameters<CUdevice>()));
  return {};
}

AtExit destroy_context(const DriverCall& call) {
  call.collector.context_ends(call.parameters<CUcontext>());
  return {};
}

// The driver refuses to make a green context while a session is open.
AtExit close_sessions(const DriverCall& call) {
  call.collector.close_sessions();
  return {};
}

AtExit destroy_green_context(const DriverCall& call) {
  if (CUcontext context = nullptr;
      call.collector.is_recording() &&
      CUDA_TRY(cuCtxFromGreenCtx, &context, call.parameters<CUgreenCtx>()) == CUDA_SUCCESS)
    call.collector.context_ends(context);
  return close_sessions(call);
}

template <bool Started>
AtExit set_started(const DriverCall& call) {
  call.collector.set_started(Started);
  return {};
}

struct Row {
  std::string_view name;  // without _ptsz or _ptds. A star stands for any ending.
  AtExit (*handler)(const DriverCall& call);
};

// The first row that fits counts. A row with a star reads no parameter but the first.
constexpr auto kCalls = std::to_array<Row>({
    {"cuLaunchKernel", launch_plainly<cuLaunchKernel_params>},
    {"cuLaunchKernelEx", launch_with_attributes},
    {"cuLaunchCooperativeKernel", launch_plainly<cuLaunchCooperativeKernel_params>},
    {"cuLaunchCooperativeKernelMultiDevice", launch_on_several_devices},
    {"cuLaunch", launch_grid<cuLaunch_params>},
    {"cuLaunchGrid", launch_grid<cuLaunchGrid_params>},
    {"cuLaunchGridAsync", launch_grid<cuLaunchGridAsync_params>},

    {"cuLaunchHostFunc*", wait_for_host},
    {"cuStreamAddCallback", wait_for_host},
    {"cuStreamWaitValue*", wait_for_host},
    {"cuStreamBatchMemOp*", wait_for_host},
    {"cuWaitExternalSemaphoresAsync", wait_for_semaphores},

    {"cuMemcpy", fetch_results},
    {"cuMemcpyDtoH_v2", fetch_results},
    {"cuMemcpy*", transfer},
    {"cuMemset*", transfer},
    {"cuMemPrefetch*", transfer},
    {"cuMemDiscardAndPrefetch*", transfer},
    {"cuMemBatchDecompress*", transfer},
    {"cuCtxSynchronize*", synchronize},
    {"cuStreamSynchronize", synchronize},
    {"cuEventSynchronize", synchronize},
    {"cuStreamDestroy*", destroy_stream},

    {"cuStreamBeginCapture*", begin_capture},
    {"cuStreamBeginRecapture*", begin_capture},
    {"cuStreamEndCapture*", end_capture},
    {"cuGraphLaunch", launch_graph},
    {"cuGraphInstantiate", instantiate<cuGraphInstantiate_params>},
    {"cuGraphInstantiate_v2", instantiate<cuGraphInstantiate_v2_params>},
    {"cuGraphInstantiateWithFlags", instantiate<cuGraphInstantiateWithFlags_params>},
    {"cuGraphInstantiateWithParams", instantiate<cuGraphInstantiateWithParams_params>},
    {"cuGraphKernelNodeSetAttribute", set_node_attribute},
    {"cuGraphNodeSetEnabled", set_node_enabled},
    {"cuGraphExecDestroy", destroy_executable},
    {"cuGraphExecUpdate", update_executable},
    {"cuGraphExecUpdate_v2", update_executable},
    {"cuGraphExecKernelNodeSetParams", follow_change<cuGraphExecKernelNodeSetParams_params>},
    {"cuGraphExecKernelNodeSetParams_v2", follow_change<cuGraphExecKernelNodeSetParams_v2_params>},
    {"cuGraphExecMemcpyNodeSetParams", follow_change<cuGraphExecMemcpyNodeSetParams_params>},
    {"cuGraphExecMemsetNodeSetParams", follow_change<cuGraphExecMemsetNodeSetParams_params>},
    {"cuGraphExecChildGraphNodeSetParams", follow_change<cuGraphExecChildGraphNodeSetParams_params>},
    {"cuGraphExecNodeSetParams", follow_change<cuGraphExecNodeSetParams_params>},
    {"cuGraphExecGet*", nullptr},
    {"cuGraphExec*", give_up_on_change},

    {"cuDevicePrimaryCtxRetain", retain_primary_context},
    {"cuDevicePrimaryCtxRelease*", release_primary_context},
    {"cuDevicePrimaryCtxReset*", reset_primary_context},
    {"cuCtxDestroy*", destroy_context},
    {"cuGreenCtxCreate*", close_sessions},
    {"cuGreenCtxDestroy", destroy_green_context},
    {"cuProfilerStart", set_started<true>},
    {"cuProfilerStop", set_started<false>},
});

}  // namespace

std::optional<WatchedCall> watched_call(std::string_view name) {
  const bool uses_thread_stream = name.ends_with("_ptsz") || name.ends_with("_ptds");
  if (uses_thread_stream) name = name.substr(0, name.rfind('_'));
  for (const Row& row : kCalls) {
    const bool fits = row.name.ends_with('*') ? name.starts_with(row.name.substr(0, row.name.size() - 1))
                                              : name == row.name;
    if (fits)
      return row.handler == nullptr ? std::nullopt
                                    : std::optional(WatchedCall{row.handler, uses_thread_stream});
  }
  return std::nullopt;
}

}  // namespace metric_bisect::gpu
