#include "gpu/worker/builtin_kernel.h"

#include <array>

#include "gpu/cupti/libraries.h"

namespace metric_bisect::gpu {
namespace {

constexpr const char* kName = "metric_bisect_builtin";
constexpr unsigned kBlocks = 1024;
constexpr unsigned kThreads = 256;
constexpr std::size_t kElements = std::size_t{kBlocks} * kThreads;

// data[i] = data[i] * 2 + 1
constexpr const char* kPtx = R"(
.version 6.0
.target sm_50
.address_size 64
.visible .entry metric_bisect_builtin(.param .u64 data) {
  .reg .u32 %block, %width, %thread, %index;
  .reg .u64 %base, %offset, %address;
  .reg .f32 %value;
  ld.param.u64 %base, [data];
  cvta.to.global.u64 %base, %base;
  mov.u32 %block, %ctaid.x;
  mov.u32 %width, %ntid.x;
  mov.u32 %thread, %tid.x;
  mad.lo.u32 %index, %block, %width, %thread;
  mul.wide.u32 %offset, %index, 4;
  add.u64 %address, %base, %offset;
  ld.global.f32 %value, [%address];
  fma.rn.f32 %value, %value, 0f40000000, 0f3F800000;
  st.global.f32 [%address], %value;
  ret;
}
)";

}  // namespace

BuiltinKernel::BuiltinKernel() {
  CUmodule module = nullptr;
  CUDA_CALL(cuModuleLoadData, &module, kPtx);
  module_.reset(module);
  CUDA_CALL(cuModuleGetFunction, &function_, module, kName);
  CUDA_CALL(cuMemAlloc, &data_, kElements * sizeof(float));
}

BuiltinKernel::~BuiltinKernel() { CUDA_TRY(cuMemFree, data_); }

void BuiltinKernel::Unload::operator()(CUmodule module) const { CUDA_TRY(cuModuleUnload, module); }

LaunchRecord BuiltinKernel::launch() {
  std::array<void*, 1> arguments = {&data_};
  CUDA_CALL(cuLaunchKernel, function_, kBlocks, 1, 1, kThreads, 1, 1, 0, nullptr, arguments.data(), nullptr);
  CUDA_CALL(cuCtxSynchronize);
  return {.kernel = kName,
          .grid = '(' + std::to_string(kBlocks) + ", 1, 1)",
          .block = '(' + std::to_string(kThreads) + ", 1, 1)",
          .number = 1};
}

}  // namespace metric_bisect::gpu
