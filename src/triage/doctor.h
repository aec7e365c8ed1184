#pragma once

#include <string>

#include "model/triage.h"
#include "probing/job.h"

namespace metric_bisect {

struct CheckupOptions {
  bool is_passive = false;  // it makes no CUDA context, and takes under a second
  bool reads_image = false;
};

// Checks the job's devices on this machine, or every visible one. It changes nothing.
Checkup check_machine(const Job& job, const RuleBase& rules, CheckupOptions options);

// As the scheduler knows this machine, or else as it knows itself.
std::string this_host();

}  // namespace metric_bisect
