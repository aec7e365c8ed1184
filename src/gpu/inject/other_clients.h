// A process can have one CUPTI client. CUPTI refuses a second, and some of those then end the program, as
// Proton does. Others never subscribe, and would take our activity records.
#pragma once

#include <string>
#include <vector>

namespace metric_bisect::gpu {

// From now on, the calls with which a client starts, stops and reads succeed and do nothing. That holds for
// the collector's too, unless it has looked them up already. `other_cuptis` are copies that a Python program
// may load later.
void mute_other_clients(const std::vector<std::string>& other_cuptis);

}  // namespace metric_bisect::gpu
