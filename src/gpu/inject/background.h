// A thread of the injected library's own, for what must happen while the program makes no CUDA call.
#pragma once

#include <functional>

namespace metric_bisect::gpu {

// Calls `look_after` many times a second. When a signal is about to end the program, and the program has no
// handler for it, it calls `save` and gives that a moment.
void start_caretaker(std::function<void()> look_after, std::function<void()> save);

}  // namespace metric_bisect::gpu
