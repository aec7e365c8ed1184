// Small questions to the driver, and the objects that the collector makes in the program's contexts.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "gpu/inject/launch.h"

namespace metric_bisect::gpu {

// Nothing if the stream is not valid, in which case the program's own call is about to fail. `current` is the
// thread's context, which only the default streams belong to.
std::optional<Place> place_of(CUstream stream, CUcontext current);
CUdevice device_of(CUcontext context);
// Null if the device has none at present.
CUcontext primary_context_of(CUdevice device);
bool is_being_captured(CUstream stream);
std::optional<std::uint64_t> id_of(CUstream stream);
std::optional<int> attribute_of(CUfunction function, CUfunction_attribute which, CUdevice device);
// Whether an argument points into page-locked host memory, through which a running kernel can talk to the
// host.
bool is_given_host_memory(CUfunction function, void** arguments);
std::string demangle(const char* symbol);

// While it lives, this thread's calls cannot spoil a capture by being of a kind that captures forbid.
class RelaxedCaptureMode {
 public:
  RelaxedCaptureMode();
  RelaxedCaptureMode(const RelaxedCaptureMode&) = delete;
  RelaxedCaptureMode& operator=(const RelaxedCaptureMode&) = delete;
  ~RelaxedCaptureMode();

 private:
  CUstreamCaptureMode other_mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

// Marks the end of all that is in a stream when it is made.
class Marker {
 public:
  explicit Marker(const Place& place);

  // Also true once the context has failed, since nothing runs in it then.
  bool has_passed() const;
  // Makes the stream's later work wait for it.
  void hold_back(CUstream stream) const;
  CUcontext context() const { return context_; }

 private:
  struct Destroy {
    void operator()(CUevent event) const;
  };

  CUcontext context_;
  std::unique_ptr<CUevent_st, Destroy> event_;
};

}  // namespace metric_bisect::gpu
