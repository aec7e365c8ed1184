#include "process/parallel.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <future>
#include <vector>

namespace metric_bisect {

void run_side_by_side(std::size_t count, std::size_t width,
                      const std::function<void(std::size_t, std::size_t)>& task) {
  std::atomic<std::size_t> next{0};
  const auto work = [&](std::size_t slot) {
    try {
      for (std::size_t index = next++; index < count; index = next++) task(index, slot);
    } catch (...) {
      next = count;
      throw;
    }
  };
  // A future's destructor waits for its thread.
  std::vector<std::future<void>> others;
  for (std::size_t slot = 1; slot < std::min(count, width); ++slot)
    others.push_back(std::async(std::launch::async, work, slot));
  work(0);
  for (auto& other : others) other.get();
}

}  // namespace metric_bisect
