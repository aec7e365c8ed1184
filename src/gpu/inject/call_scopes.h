// The scope of each driver call, by CUPTI's number for the call. A call's records come long after it has
// returned.
#pragma once

#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "model/traced_work.h"

namespace metric_bisect::gpu {

// One thread at a time may use it.
class CallScopes {
 public:
  // Each scope is known by its place in the list of scopes.
  std::uint32_t place_of(const TracedScope& scope);
  void note(std::uint32_t call, std::uint32_t scope);
  std::uint32_t scope_of(std::uint32_t call) const;
  // The end of that list, from where the last call stopped.
  std::vector<TracedScope> take_new_scopes() { return std::exchange(new_scopes_, {}); }

 private:
  std::map<TracedScope, std::uint32_t> places_{{TracedScope{}, 0}};
  std::vector<TracedScope> new_scopes_{TracedScope{}};
  std::map<std::uint32_t, std::uint32_t> changes_;  // from this call on, the scope is that one
  std::uint32_t latest_call_ = 0;
};

}  // namespace metric_bisect::gpu
