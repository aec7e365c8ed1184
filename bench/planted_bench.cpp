// Counts probes against planted faults, and prints Markdown tables.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <stdexcept>

#include "baselines.h"
#include "support/planted.h"

namespace metric_bisect::planted {
namespace {

constexpr std::size_t kNames = 3650;
constexpr unsigned kSeeds = 101;
constexpr unsigned kFlakySeeds = 1000;

using Count = std::function<std::size_t(const Strings& order, const Strings& culprits)>;

std::size_t count_ours(const Strings& order, const Strings& culprits) {
  Job job = job_for(order);
  job.first_only = true;
  const Report report = diagnose(job, first_of({{all_of(culprits), "1"}}));
  if (minimal_set_of(report.findings.at(0)) != culprits) throw std::logic_error("a wrong answer");
  return report.probes.size();
}

// A baseline pays for each different set once, and for no control or proof.
Count counting(const std::function<MetricSet(const MetricSet&, const baselines::Fails&)>& search) {
  return [search](Strings names, const Strings& culprits) {
    std::sort(names.begin(), names.end());
    const MetricSet planted = positions_of(culprits, names);
    std::set<MetricSet> probed;
    const MetricSet found = search(first_metrics(names.size()), [&](const MetricSet& set) {
      probed.insert(set);
      return is_subset(planted, set);
    });
    if (found != planted) throw std::logic_error("a wrong answer");
    return probed.size();
  };
}

Strings sorted_draw(const Strings& names, std::size_t count, std::mt19937& random) {
  Strings drawn = draw(names, count, random);
  std::sort(drawn.begin(), drawn.end());
  return drawn;
}

void print_medians(const char* name, const Count& count) {
  fmt::print("| {} |", name);
  for (std::size_t size = 1; size <= 3; ++size) {
    std::vector<std::size_t> counts;
    for (unsigned seed = 0; seed < kSeeds; ++seed) {
      std::mt19937 random(seed);
      const Strings names = opaque_names(kNames, random);
      const Strings culprits = sorted_draw(names, size, random);
      counts.push_back(count(draw(names, names.size(), random), culprits));
    }
    std::sort(counts.begin(), counts.end());
    fmt::print(" {} |", counts[counts.size() / 2]);
  }
  fmt::print("\n");
}

void print_flaky(int repeat) {
  std::map<std::string, int> tally;
  for (unsigned seed = 0; seed < kFlakySeeds; ++seed) {
    std::mt19937 random(seed);
    const Strings names = opaque_names(200, random);
    const Strings culprits = sorted_draw(names, 1 + seed % 3, random);
    const Condition present = all_of(culprits);
    Job job = job_for(names);
    job.repeat = repeat;
    const Report report = diagnose(
        job, first_of({{[&](const Strings& set) { return present(set) && random() % 100 < 70; }, "1"}}));
    const bool right = report.findings.size() == 1 && minimal_set_of(report.findings[0]) == culprits;
    if (report.verdict.kind == Verdict::Kind::fault) {
      ++tally[right ? "right" : "wrong"];
    } else {
      ++tally[std::string(name_of(report.verdict))];
    }
  }
  fmt::print("| {} | {} | {} | {} | {} |\n", repeat, tally["right"], tally["inconclusive"], tally["ok"],
             tally["wrong"]);
}

void print_noisy() {
  fmt::print(
      "\n| noise | `--repeat` | right | inconclusive | wrong | over 600 probes "
      "|\n|---|---|---|---|---|---|\n");
  for (const unsigned percent : {1U, 5U}) {
    for (const int repeat : {1, 3, 5}) {
      const NoiseTally tally = diagnose_with_noise(kFlakySeeds, percent, repeat);
      fmt::print("| {}% | {} | {} | {} | {} | {} |\n", percent, repeat, tally.right, tally.inconclusive,
                 tally.wrong, tally.over_600_probes);
    }
  }
}

}  // namespace
}  // namespace metric_bisect::planted

int main() {
  using namespace metric_bisect;
  using namespace metric_bisect::planted;
  fmt::print("| search | set of 1 | of 2 | of 3 |\n|---|---|---|---|\n");
  print_medians("ddmin", counting(baselines::ddmin));
  print_medians("QuickXplain", counting(baselines::quickxplain));
  print_medians("shortest failing prefix", counting(baselines::shortest_prefix));
  print_medians("`diagnose --first`, with controls and proof", count_ours);
  fmt::print(
      "\n| `--repeat` | right | inconclusive | fault never seen (`ok`) | wrong set "
      "|\n|---|---|---|---|---|\n");
  for (const int repeat : {1, 5}) print_flaky(repeat);
  print_noisy();
}
