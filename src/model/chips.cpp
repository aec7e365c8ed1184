#include "model/chips.h"

#include <algorithm>
#include <array>
#include <utility>

namespace metric_bisect {
namespace {

struct Chip {
  std::string_view name;
  int capability;
  std::string_view products;  // without spaces
};

constexpr auto kChips = std::to_array<Chip>({
    {"GK104", 30, "K10 GTX680"},
    {"GK110", 35, "K20 K40 GTX780"},
    {"GK210", 37, "K80"},
    {"GM107", 50, "M10 GTX750"},
    {"GM200", 52, "M40 GTX980TI"},
    {"GM204", 52, "M60 GTX970 GTX980"},
    {"GM206", 52, "M4 GTX960"},
    {"GM20B", 53, "TX1"},
    {"GP100", 60, "P100"},
    {"GP102", 61, "P40 P6000 GTX1080TI"},
    {"GP104", 61, "P4 P5000 GTX1070 GTX1080"},
    {"GP106", 61, "GTX1060"},
    {"GP107", 61, "GTX1050"},
    {"GP108", 61, "GT1030"},
    {"GP10B", 62, "TX2"},
    {"GV100", 70, "V100 V100S TITANV"},
    {"GV11B", 72, "XAVIER"},
    {"TU102", 75, "RTX2080TI TITANRTX"},
    {"TU104", 75, "T4 RTX2080"},
    {"TU106", 75, "RTX2060 RTX2070"},
    {"TU116", 75, "GTX1660"},
    {"TU117", 75, "GTX1650"},
    {"GA100", 80, "A100 A800 A30"},
    {"GA102", 86, "A10 A10G A40 A5000 A6000 RTX3080 RTX3090"},
    {"GA104", 86, "A4000 RTX3060TI RTX3070"},
    {"GA106", 86, "A2000 RTX3060"},
    {"GA107", 86, "A2 A16"},
    {"GA10B", 87, "ORIN"},
    {"AD102", 89, "L40 L40S L20 RTX4090"},
    {"AD103", 89, "RTX4080"},
    {"AD104", 89, "L4 RTX4070"},
    {"AD106", 89, "RTX4060TI"},
    {"AD107", 89, "RTX4060"},
    {"GH100", 90, "H100 H200 H800 H20 GH200"},
    {"GB100", 100, "B100 B200 GB200"},
    {"GB110", 103, "B300 GB300"},
    {"GB10B", 110, "THOR"},
    {"GB202", 120, "RTX5090"},
    {"GB203", 120, "RTX5080 RTX5070TI"},
    {"GB205", 120, "RTX5070"},
    {"GB206", 120, "RTX5060"},
    {"GB20B", 121, "GB10"},
});

std::string_view chip_of_word(std::string_view word) {
  for (const Chip& chip : kChips) {
    if (chip.name == word || contains(split(chip.products, " "), word)) return chip.name;
  }
  return {};
}

}  // namespace

std::string chip_named(std::string_view name) {
  const Strings words = split(upper(name), " -_");
  // The longest run of words first, so that "RTX 3060 Ti" is not taken for "RTX 3060".
  for (std::size_t length = std::min<std::size_t>(words.size(), 3); length > 0; --length) {
    for (std::size_t first = 0; first + length <= words.size(); ++first) {
      std::string run;
      for (std::size_t i = first; i < first + length; ++i) run += words[i];
      if (const auto chip = chip_of_word(run); !chip.empty()) return std::string(chip);
    }
  }
  return upper(trim(name));
}

int capability_of(std::string_view chip) {
  const auto* found =
      std::find_if(kChips.begin(), kChips.end(), [&](const Chip& known) { return known.name == chip; });
  return found == kChips.end() ? 0 : found->capability;
}

std::string nearest_chip(std::string_view name, const Strings& listed_chips) {
  Strings candidates = listed_chips;
  for (const Chip& chip : kChips) {
    if (contains(listed_chips, chip.name)) append(candidates, split(chip.products, " "));
  }
  const std::string best = nearest(name, candidates);
  return contains(listed_chips, best) ? best : best + " (" + chip_named(best) + ")";
}

Message who_supports(int capability) {
  if (capability == 0) return say(Say::use_newer_toolkit);
  if (capability < 70) return say(Say::use_nvprof);
  if (capability == 72) return say(Say::use_jetpack);
  return say(capability < 75 ? Say::use_cuda_12 : Say::use_ncu);
}

}  // namespace metric_bisect
