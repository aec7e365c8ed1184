#pragma once

#include <cstddef>
#include <functional>

namespace metric_bisect {

// Calls `task(index, slot)` for each index below `count`, at most `width` at once. No two running tasks have
// one slot. After a task throws, no more start, and the exception is thrown here once the rest have ended.
void run_side_by_side(std::size_t count, std::size_t width,
                      const std::function<void(std::size_t, std::size_t)>& task);

}  // namespace metric_bisect
