#pragma once

#include "profilers/cupti/worker.h"

namespace metric_bisect {

// Makes the slot's device the only one that a child sees. It is empty if the user chose no device.
Environment pin_device(const Target& target, std::size_t slot);

// Throws a UserError if there is no device of that number.
void require_device(int number, const std::vector<DeviceFacts>& devices);

enum class CuptiJob { trace, counters };
// Changes the workers to the first installed CUPTI that can do the job here, with a note if that is not the
// first of all. Where none can, the first stays, and says what is wrong when it is used.
void choose_cupti(CuptiJob job, Target& target, Workers& workers);

// Fills in the chip of the target's devices, and returns why CUPTI will not profile them, if it will not.
// Throws Blocked where there is no driver, and a UserError for a device that is not there or a mix of chips.
// With `reads_image`, it also fills in the availability image, where the counters are open and free.
std::string identify_devices(Target& target, Workers& workers, bool reads_image);
// The same for a profiler that needs no CUPTI of ours, and whose own messages say what blocks it.
void identify_devices_if_possible(Target& target, const Tools& tools);

}  // namespace metric_bisect
