// What has become of a name that a chip lacks. check, group and port all ask here.
#pragma once

#include "listing/chip_library.h"

namespace metric_bisect {

struct Successor {
  std::string text;  // a name, or a formula for one of nvprof's metrics
  // NVIDIA documents it, or a chip that has the old name and not the new one describes it in the same words.
  // Otherwise only the names are alike, and it is a guess.
  bool is_rename = false;
  std::string evidence;  // a sentence on that
};

// Nothing if no metric of the target is likely to mean the same.
std::optional<Successor> successor_on(const Target& target, const std::string& name, ChipLibrary& library);

}  // namespace metric_bisect
