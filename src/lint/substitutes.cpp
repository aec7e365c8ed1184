#include "lint/substitutes.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <tuple>

#include "model/metric_name.h"

namespace metric_bisect {
namespace {

// A metric that answers nearly the same question as another, which their names do not show.
struct Relative {
  const char* pattern;  // of a whole name
  const char* rewrite;  // a name or a formula
  const char* difference;
};

// The first that fits is offered.
constexpr auto kRelatives = std::to_array<Relative>({
    {R"(sm__(?:instruction_)?throughput(\..*)?)", R"(sm__inst_executed\1)",
     "It is the rate of instructions, which is only one of the parts whose highest is the throughput."},
    {R"((l1tex|lts)__t_sector(\w*)_hit_rate(?:\.ratio)?)",
     R"(\1__t_sectors\2_lookup_hit.sum / \1__t_sectors\2.sum)",
     "Its two parts may fall in different groups, and then come from different runs."},
    {R"((l1tex|lts)__t_sector(\w*)_hit_rate\.pct)",
     R"(100 * \1__t_sectors\2_lookup_hit.sum / \1__t_sectors\2.sum)",
     "Its two parts may fall in different groups, and then come from different runs."},
    {R"(lts__throughput(\..*)?)", R"(lts__t_sectors\1)",
     "It is the rate of sector lookups, which is only one of the parts whose highest is the throughput."},
    {R"(l1tex__throughput(\..*)?)", R"(l1tex__data_pipe_lsu_wavefronts\1)",
     "It is the rate of the load and store pipe, which is only one of the parts whose highest is the "
     "throughput."},
    {R"(gpu__compute_memory_throughput(\..*)?)", R"(gpu__dram_throughput\1)",
     "It is DRAM's part alone, so it is lower where a cache is the limit."},
    {R"(dram__throughput(\..*)?)", R"(gpu__dram_throughput\1)",
     "It is DRAM's throughput as the whole GPU's unit has it."},
    {R"((l1tex|lts)__t_bytes(.*))", R"(\1__t_sectors\2)", "It counts sectors, of 32 bytes each."},
    {R"(dram__bytes(?:_op)?_(read|write)(\..*)?)", R"(dram__\1_bytes\2)",
     "It has the same words in another order."},
    {R"(dram__(?:bytes|sectors)(?:_op)?_read(\..*)?)", R"(lts__t_sectors_op_read_lookup_miss\1)",
     "It counts the sectors, of 32 bytes each, that reads missed in L2, whichever memory they then came "
     "from."},
    {R"((sm|smsp)__inst_executed_pipe_fp32(\..*)?)", R"(\1__inst_executed_pipe_fma\2)",
     "FP32 arithmetic runs in the FMA pipe, which runs some integer instructions too."},
    {R"((smsp__\w*issue_stalled)_memory_dependency(.*))", R"(\1_long_scoreboard\2)",
     "It is what NVIDIA documents as the successor of nvprof's stall_memory_dependency."},
});

bool is_realtime(std::string_view base) { return base.ends_with("_realtime"); }

// The same for the variants of a metric: with a prefix, for sampling, and for a part of the SM or a pair of
// SMs.
std::string what_it_counts(const std::string& base) {
  const std::size_t end_of_unit = base.find("__");
  if (end_of_unit == std::string::npos) return base;
  const std::string_view unit = unit_of(base);
  const std::string rest =
      replace_all(replace_all(base.substr(end_of_unit), "_realtime", ""), "__average_", "__");
  return (unit == "smsp" || unit == "tpc" ? "sm" : std::string(unit)) + rest;
}

std::string difference_between(const std::string& base, const std::string& variant) {
  Strings sentences;
  if (unit_of(variant) != unit_of(base)) {
    sentences.push_back(
        fmt::format("It is counted for each {} and not each {}, so averages and cycles differ.",
                    unit_of(variant), unit_of(base)));
  }
  if (is_realtime(variant) != is_realtime(base)) {
    sentences.emplace_back(
        is_realtime(variant) ? "It comes from other counters, which are made for sampling and may be coarser."
                             : "It comes from the ordinary counters, and not those made for sampling.");
  }
  if (family_of(variant) != unit_of(variant))
    sentences.emplace_back("It is the version in one of NVIDIA's triage sets, which may have fewer parts.");
  return sentences.empty() ? "It is another version of the same count." : join(sentences, " ");
}

}  // namespace

bool Substitutes::fits(const std::string& formula) {
  const Strings names = names_in_formula(formula);
  return !names.empty() && std::all_of(names.begin(), names.end(), [&](const std::string& name) {
    return library_.catalog(target_).knows(name) &&
           library_.configure(target_, {name}).succeeded_within(max_passes_);
  });
}

std::optional<Substitute> Substitutes::fitting_variant(const std::string& name) {
  const Catalog& catalog = library_.catalog(target_);
  if (variants_.empty()) {
    for (const auto& each : catalog.bases()) variants_.emplace(what_it_counts(each), each);
  }
  const std::string base(base_of(name));
  Strings variants;
  for (auto [entry, end] = variants_.equal_range(what_it_counts(base)); entry != end; ++entry) {
    if (entry->second != base) variants.push_back(entry->second);
  }
  const auto distance = [&](const std::string& variant) {
    return std::tuple(unit_of(variant) != unit_of(base), variant.size(), variant);
  };
  std::sort(variants.begin(), variants.end(),
            [&](const auto& a, const auto& b) { return distance(a) < distance(b); });
  for (const auto& variant : variants) {
    const std::string whole = catalog.resolve(variant + name.substr(base.size()));
    if (fits(whole)) return Substitute{whole, difference_between(base, variant)};
  }
  return {};
}

// The formula, with a variant in place of each metric that does not fit.
std::optional<Substitute> Substitutes::fitting_form(const std::string& formula) {
  Strings words = split(formula, " ");
  std::string difference;
  for (auto& word : words) {
    if (!contains(word, "__")) continue;
    word = library_.catalog(target_).resolve(word);
    if (fits(word)) continue;
    const std::optional<Substitute> variant = fitting_variant(word);
    if (!variant) return {};
    word = variant->text;
    difference = " " + variant->difference;
  }
  return Substitute{join(words, " "), difference};
}

std::optional<Substitute> Substitutes::nearest_to(const std::string& name) {
  if (std::optional<Substitute> variant = fitting_variant(name)) return variant;
  for (const Relative& relative : kRelatives) {
    std::string formula;
    if (!RE2::Extract(name, RE2(fmt::format("^{}$", relative.pattern)), relative.rewrite, &formula)) continue;
    if (const std::optional<Substitute> form = fitting_form(formula))
      return Substitute{form->text, relative.difference + form->difference};
  }
  return {};
}

}  // namespace metric_bisect
