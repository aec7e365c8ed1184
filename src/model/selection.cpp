#include "model/selection.h"

namespace metric_bisect {

Strings selection_words(const Selection& selection) {
  Strings words;
  if (!selection.kernel.empty()) append(words, {"--kernel", selection.kernel});
  if (!selection.skip_kernel.empty()) append(words, {"--skip-kernel", selection.skip_kernel});
  for (const auto& range : selection.nvtx_include) append(words, {"--nvtx-include", range});
  if (!selection.profile_from_start) append(words, {"--profile-from-start", "off"});
  if (selection.launch_skip != 0) append(words, {"--launch-skip", std::to_string(selection.launch_skip)});
  if (selection.per_kernel) append(words, {"--per-kernel", std::to_string(*selection.per_kernel)});
  if (selection.launch_count) append(words, {"--launch-count", std::to_string(*selection.launch_count)});
  if (selection.kill) words.emplace_back("--kill");
  return words;
}

}  // namespace metric_bisect
