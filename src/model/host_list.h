// Slurm's way to write many hosts: gpu[001-003,007],login1
#pragma once

#include <string>
#include <string_view>

#include "base/strings.h"

namespace metric_bisect {

// Empty if the text is no such list, or names more hosts than any cluster has.
Strings expand_hosts(std::string_view list);
// Sorted, and each host once.
std::string compress_hosts(const Strings& hosts);

}  // namespace metric_bisect
