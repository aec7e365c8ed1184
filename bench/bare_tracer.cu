// The least that a trace can cost: a library for CUDA_INJECTION64_PATH that takes CUPTI's kernel records and
// drops them. With BARE_CALLBACK set, it is also told of each launch call, as a tracer that counts them must
// be.
#include <cupti.h>

#include <cstdlib>

static void lend(uint8_t** buffer, size_t* size, size_t* most) {
  *buffer = static_cast<uint8_t*>(std::malloc(*size = 1 << 20));
  *most = 0;
}

extern "C" int InitializeInjection() {
  if (CUpti_SubscriberHandle subscriber; std::getenv("BARE_CALLBACK") != nullptr) {
    cuptiSubscribe(
        &subscriber, [](void*, CUpti_CallbackDomain, CUpti_CallbackId, const void*) {}, nullptr);
    cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel);
  }
  cuptiActivityRegisterCallbacks(
      lend, [](CUcontext, uint32_t, uint8_t* buffer, size_t, size_t) { std::free(buffer); });
  cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  std::atexit([] { cuptiActivityFlushAll(1); });
  return 1;
}
