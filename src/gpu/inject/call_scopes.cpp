#include "gpu/inject/call_scopes.h"

#include <algorithm>
#include <iterator>

namespace metric_bisect::gpu {
namespace {

// Far more calls than a GPU's queues and CUPTI's buffers can hold, so the records of older ones have come.
constexpr std::size_t kMostChanges = 250'000;

}  // namespace

std::uint32_t CallScopes::place_of(const TracedScope& scope) {
  const auto [entry, is_new] = places_.try_emplace(scope, places_.size());
  if (is_new) new_scopes_.push_back(scope);
  return entry->second;
}

void CallScopes::note(std::uint32_t call, std::uint32_t scope) {
  const std::uint32_t before = scope_of(call);
  if (scope != before) {
    // Another thread has overtaken this one, and its calls keep their scope.
    if (call < latest_call_) changes_.try_emplace(call + 1, before);
    changes_[call] = scope;
    if (changes_.size() > kMostChanges) changes_.erase(changes_.begin());
  }
  latest_call_ = std::max(latest_call_, call);
}

std::uint32_t CallScopes::scope_of(std::uint32_t call) const {
  const auto after = changes_.upper_bound(call);
  return after == changes_.begin() ? 0 : std::prev(after)->second;
}

}  // namespace metric_bisect::gpu
