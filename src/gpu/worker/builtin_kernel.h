#pragma once

#include <cuda.h>

#include <memory>

#include "gpu/protocol.h"

namespace metric_bisect::gpu {

// A small known-good kernel in the current context. It is PTX, so the driver compiles it for any GPU.
class BuiltinKernel {
 public:
  BuiltinKernel();
  BuiltinKernel(const BuiltinKernel&) = delete;
  BuiltinKernel& operator=(const BuiltinKernel&) = delete;
  ~BuiltinKernel();

  // Returns when the kernel has ended.
  LaunchRecord launch();

 private:
  struct Unload {
    void operator()(CUmodule module) const;
  };

  std::unique_ptr<CUmod_st, Unload> module_;
  CUfunction function_ = nullptr;
  CUdeviceptr data_ = 0;
};

}  // namespace metric_bisect::gpu
