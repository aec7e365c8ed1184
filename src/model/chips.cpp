#include "model/chips.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"

namespace metric_bisect {
namespace {

struct Chip {
  std::string_view name;
  int capability;
  // Each is a model with no spaces, and then its marks in the order of kMarks. A product that is listed for
  // several chips was made with each of them, or is a name that several GPUs share.
  std::string_view products;
};

// Words that make a model another GPU.
constexpr std::array kMarks = {"TI", "SUPER", "ADA", "LAPTOP"};

constexpr auto kChips = std::to_array<Chip>({
    {"GK104", 30, "K10 GTX680"},
    {"GK110", 35, "K20 K40 GTX780"},
    {"GK210", 37, "K80"},
    {"GM107", 50, "M10 GTX750 GTX750TI"},
    {"GM200", 52, "M40 GTX980TI GTXTITANX"},
    {"GM204", 52, "M60 GTX970 GTX980"},
    {"GM206", 52, "M4 GTX960"},
    {"GM20B", 53, "TX1 JETSONNANO"},
    {"GP100", 60, "P100"},
    {"GP102", 61, "P40 P6000 GTX1080TI TITANX TITANXP"},
    {"GP104", 61, "P4 P6 P3000 P3200 P4000 P4200 P5000 P5200 GTX1070 GTX1070TI GTX1080"},
    {"GP106", 61, "P2000 P2200 GTX1060"},
    {"GP107", 61, "P400 P600 P620 P1000 GTX1050 GTX1050TI MX350"},
    {"GP108", 61, "P500 P520 GT1030 GT1010 MX150 MX230 MX250 MX330"},
    {"GP10B", 62, "TX2"},
    {"GV100", 70, "V100 V100S TITANV"},
    {"GV11B", 72, "XAVIER"},
    {"TU102", 75, "RTX2080TI TITANRTX QUADRORTX6000 QUADRORTX8000 RTX6000 RTX8000 T10 T40"},
    {"TU104", 75,
     "T4 T4G RTX2070SUPER RTX2080 RTX2080SUPER RTX2060 QUADRORTX4000 QUADRORTX5000 RTX4000 RTX5000"},
    {"TU106", 75, "GTX1650 RTX2060 RTX2060SUPER RTX2070 QUADRORTX3000 RTX3000"},
    {"TU116", 75, "GTX1660 GTX1660TI GTX1660SUPER GTX1650SUPER GTX1650 GTX1650TI"},
    {"TU117", 75,
     "GTX1630 GTX1650 GTX1650TI T400 T500 T550 T600 T1000 T1200 T2000 T550LAPTOP T600LAPTOP T1200LAPTOP "
     "MX450 MX550"},
    {"GA100", 80, "A100 A100X A800 A30 A30X AX800 PG506232 PG509210"},
    {"GA102", 86, "A10 A10G A10M A40 A4500 A5000 A5500 A6000 RTX3080 RTX3080TI RTX3090 RTX3090TI RTX3070TI"},
    {"GA103", 86, "RTX3080TILAPTOP A5500LAPTOP RTX3060TI"},
    {"GA104", 86,
     "A4000 RTX3060TI RTX3070 RTX3070TI RTX3070LAPTOP RTX3070TILAPTOP RTX3080LAPTOP A3000LAPTOP "
     "A4000LAPTOP A4500LAPTOP A5000LAPTOP RTX3060 RTX3060LAPTOP"},
    {"GA106", 86, "A2000 RTX3050 RTX3060 RTX3060LAPTOP RTX3050TILAPTOP"},
    {"GA107", 86,
     "A2 A16 A400 A1000 RTX2050 RTX3050 RTX3050LAPTOP RTX3050TILAPTOP A500LAPTOP A1000LAPTOP A2000LAPTOP "
     "MX570 RTX3060LAPTOP"},
    {"GA10B", 87, "ORIN"},
    {"AD102", 89,
     "L40 L40S L40G L20 RTX4090 RTX4090D RTX6000ADA RTX5880ADA RTX5000ADA RTX5880 RTX6000 RTX5000 "
     "RTX4070TISUPER"},
    {"AD103", 89, "RTX4080 RTX4080SUPER RTX4070TISUPER RTX4090LAPTOP RTX5000ADALAPTOP RTX4070"},
    {"AD104", 89,
     "L4 L2 RTX4070 RTX4070TI RTX4070SUPER RTX4080LAPTOP RTX4500ADA RTX4000ADA RTX4000 RTX4000ADALAPTOP "
     "RTX3500ADALAPTOP RTX4060TI"},
    {"AD106", 89, "RTX4060TI RTX4070LAPTOP RTX3000ADALAPTOP RTX3000 RTX4060 RTX3050ALAPTOP"},
    {"AD107", 89,
     "RTX4060 RTX4060LAPTOP RTX4050LAPTOP RTX2000ADA RTX2000EADA RTX2000ADALAPTOP RTX1000ADALAPTOP "
     "RTX500ADALAPTOP RTX3050ALAPTOP"},
    {"GH100", 90, "H100 H200 H800 H20 GH200"},
    {"GB100", 100, "B100 B200 GB200"},
    {"GB102", 100, "B100"},
    {"GB110", 103, "B300 GB300"},
    {"GB112", 103, ""},
    {"GB10B", 110, "THOR"},
    {"GB202", 120, "RTX5090 RTX5090D RTXPRO6000 RTXPRO6000D RTX6000D RTXPRO5000"},
    {"GB203", 120,
     "RTX5080 RTX5070TI RTX5090LAPTOP RTX5080LAPTOP RTXPRO4500 RTXPRO4000 RTXPRO5000LAPTOP RTXPRO4000LAPTOP"},
    {"GB205", 120, "RTX5070 RTX5070TILAPTOP RTXPRO3000LAPTOP"},
    {"GB206", 120, "RTX5060 RTX5060TI RTX5070LAPTOP RTX5060LAPTOP RTXPRO2000 RTXPRO2000LAPTOP"},
    {"GB207", 120, "RTX5050 RTX5050LAPTOP RTXPRO1000LAPTOP RTXPRO500LAPTOP"},
    {"GB20B", 121, "GB10 DGXSPARK"},
    {"GB20C", 121, ""},
});

Strings chips_of_product(const std::string& product) {
  Strings chips;
  for (const Chip& chip : kChips) {
    if (chip.name == product || contains(split(chip.products, " "), product)) chips.emplace_back(chip.name);
  }
  return chips;
}

Strings chips_named(std::string_view name) {
  constexpr std::size_t kMostWordsOfModel = 3;
  std::string spaced = replace_all(replace_all(upper(name), "MOBILE", "LAPTOP"), "EMBEDDED", "LAPTOP");
  RE2::GlobalReplace(&spaced, R"((\d)(TI|SUPER|ADA))", R"(\1 \2 )");
  Strings words = split(spaced, " -_()");
  std::string marks;
  for (const char* mark : kMarks) {
    if (std::erase(words, mark) > 0) marks += mark;
  }
  // The longest run of words first, so that "Quadro RTX 6000" is not taken for any "RTX 6000".
  for (std::size_t length = std::min(words.size(), kMostWordsOfModel); length > 0; --length) {
    for (std::size_t first = 0; first + length <= words.size(); ++first) {
      std::string model;
      for (std::size_t i = first; i < first + length; ++i) model += words[i];
      for (const char* brand : {"", "RTX", "GTX"}) {
        if (Strings chips = chips_of_product(brand + model + marks);
            !chips.empty() && (*brand == 0 || words.size() == 1))
          return chips;
      }
    }
  }
  return {};
}

}  // namespace

std::string chip_named(std::string_view name) {
  const Strings chips = chips_named(name);
  if (chips.size() > 1) {
    throw UserError(fmt::format(
        "'{}' may be any of the chips {}. Which is yours? Give that chip or the GPU's whole name. "
        "`metric-bisect doctor` shows the chip on the machine that has it.",
        printable(clip(name, 60)), join(chips, ", ")));
  }
  return chips.empty() ? upper(trim(name)) : chips.front();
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
  const std::string joined = join(split(upper(name), " -_"), "");
  const std::string best = nearest(joined, candidates);
  if (edit_distance(joined, best) > 1) return {};
  return contains(listed_chips, best) ? best
                                      : fmt::format("{} ({})", best, join(chips_of_product(best), " or "));
}

Message who_supports(int capability) {
  if (capability == 0) return say("Use ncu or a CUPTI from a CUDA Toolkit that is newer than this GPU.");
  if (capability < 50) return say("Use nvprof from CUDA 11 or earlier. CUDA 12 has dropped Kepler GPUs.");
  if (capability < 70)
    return say("Use nvprof, from CUDA 12 or earlier: it collects metrics below compute capability 7.5.");
  if (capability == 72) return say("Use nvprof or ncu from the board's JetPack, as root.");
  return capability < 75 ? say("Use nvprof or CUPTI from CUDA 12, or ncu 2025.2 or earlier.")
                         : say("Use ncu, or a CUPTI from a CUDA Toolkit that is newer than this GPU. nvprof "
                               "has no metrics for it.");
}

}  // namespace metric_bisect
