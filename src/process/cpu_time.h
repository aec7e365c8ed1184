#pragma once

#include <sys/types.h>

namespace metric_bisect {

// The processor time that a process and its living descendants have used, with that of the children which
// they have waited for.
double cpu_seconds_under(pid_t root);

}  // namespace metric_bisect
