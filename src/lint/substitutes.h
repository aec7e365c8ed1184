// Finds the nearest metric that fits, for one that a target lacks or that needs too many passes.
#pragma once

#include "listing/chip_library.h"

namespace metric_bisect {

class Substitutes {
 public:
  Substitutes(ChipLibrary& library, const Target& target, std::optional<int> max_passes)
      : library_(library), target_(target), max_passes_(max_passes) {}

  // Whether each metric of a name or a formula passes alone, within the limit of passes.
  bool fits(const std::string& formula);

  // Nothing if no metric that fits is known to measure nearly the same.
  std::optional<Substitute> nearest_to(const std::string& name);

 private:
  std::optional<Substitute> fitting_variant(const std::string& name);
  std::optional<Substitute> fitting_form(const std::string& formula);

  ChipLibrary& library_;
  const Target& target_;
  std::optional<int> max_passes_;
  std::multimap<std::string, std::string> variants_;  // the target's base metrics, by what they count
};

}  // namespace metric_bisect
