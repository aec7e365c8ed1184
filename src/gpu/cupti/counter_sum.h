// Joins ranges of counter data into one. A metric is a formula of counters, so this is how one is worked out
// from the passes of different runs, or from many samples. It needs no GPU.
#pragma once

#include <nvperf_host.h>

#include <memory>

#include "gpu/cupti/host.h"

namespace metric_bisect::gpu {

class CounterSum {
 public:
  // `model` is any counter data image of the same metrics.
  explicit CounterSum(const Bytes& model);

  // Each counter becomes the total of the ranges.
  void add(const Bytes& counter_data, std::size_t range);
  // Each counter becomes the mean of the ranges that hold it.
  void average_in(const Bytes& counter_data, std::size_t range);

  // An image whose only range is the result.
  const Bytes& counter_data() const { return image_; }

 private:
  struct Destroy {
    void operator()(NVPA_CounterDataCombiner* combiner) const;
  };

  Bytes image_;
  std::unique_ptr<NVPA_CounterDataCombiner, Destroy> combiner_;
};

}  // namespace metric_bisect::gpu
