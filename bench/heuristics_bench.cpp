// Counts probes with each heuristic of the search switched off, and prints a Markdown table. Its arguments
// are reports of `diagnose --chip`, from which it models each chip.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "model/metric_name.h"
#include "store/documents.h"
#include "support/planted.h"

namespace metric_bisect::planted {
namespace {

constexpr std::size_t kFailsAlone = SIZE_MAX;

struct Case {
  Strings names;
  Behaviour behaviour;
  std::optional<int> max_passes;
};

// A name that the report excludes fails alone. Names of two different groups conflict, except that of the
// largest group only the units in a proved minimal set do.
Case model_of(const Report& report) {
  std::set<std::string> units;
  for (const Finding& finding : report.findings) {
    for (const Strings& set :
         finding.as<Conflict>() == nullptr ? std::vector<Strings>{} : minimal_sets_of(finding)) {
      for (const auto& name : set) units.emplace(unit_of(name));
    }
  }
  const Plan plan = report.plan.value_or(Plan{});
  std::map<std::string, std::size_t> side_of;
  for (const Exclusion& excluded : plan.excluded) side_of[excluded.metric] = kFailsAlone;
  for (std::size_t group = 0; group < plan.groups.size(); ++group) {
    for (const auto& name : plan.groups[group].metrics) {
      if (group > 0 || units.contains(std::string(unit_of(name)))) side_of[name] = group;
    }
  }
  const auto behaviour = [side_of](const Strings& set) {
    std::set<std::size_t> sides;
    for (const auto& name : set) {
      if (const auto found = side_of.find(name); found != side_of.end()) sides.insert(found->second);
    }
    const bool has_bad_name = sides.contains(kFailsAlone);
    return has_bad_name || sides.size() > 1
               ? failure(Category::unknown, {"model", has_bad_name ? "1" : "2"}, "")
               : Outcome{};
  };
  return {report.metrics, behaviour};
}

std::map<std::string, std::vector<Case>> planted_cases() {
  std::map<std::string, std::vector<Case>> kinds;
  for (unsigned seed = 0; seed < 12; ++seed) {
    std::mt19937 random(seed);
    const Strings opaque = opaque_names(400, random);
    kinds["sets"].push_back({opaque, first_of({{all_of(draw(opaque, 1 + seed % 3, random)), "1"}})});
    std::vector<Fault> bad;
    for (const auto& name : draw(opaque, 40, random)) bad.push_back({all_of({name}), "1"});
    kinds["bad names"].push_back({opaque, first_of(bad)});
    const Strings units = draw({"a_", "b_", "c_", "d_", "e_"}, 3, random);
    kinds["families"].push_back(
        {unit_names({"a", "b", "c", "d", "e"}, 60),
         first_of({{one_of_each({units[0]}), "2"}, {one_of_each({units[1], units[2]}), "1"}})});
    const Strings few = opaque_names(80, random);
    kinds["slots"].push_back({few, first_of({{overflows_slots(few, 1 + seed % 4, 2, random), "1"}})});
    kinds["capacity"].push_back({opaque, first_of({{more_than(20 + 10 * seed), "1"}})});
    // Families that cut across the units, by a word, and that follow the order of opaque names.
    Strings worded;
    for (const auto& name : unit_names({"a", "b", "c"}, 80))
      worded.push_back(name + (random() % 2 == 0 ? "_read" : "_write"));
    const Condition mixes_words = [](const Strings& set) {
      const auto reads = [](const auto& name) { return name.ends_with("_read"); };
      return std::any_of(set.begin(), set.end(), reads) && !std::all_of(set.begin(), set.end(), reads);
    };
    kinds["odd families"].push_back({worded, first_of({{mixes_words, "1"}})});
    kinds["odd families"].push_back({opaque, first_of({{one_of_each({"2", "b"}), "1"}})});
    const Behaviour count_passes = [](const Strings& set) {
      return Outcome{.replay_passes = 1 + static_cast<int>(set.size() / 60)};
    };
    kinds["pass limit"].push_back({few, count_passes, 1});
  }
  return kinds;
}

std::vector<double> count_probes(const std::vector<Case>& cases, const Heuristics& heuristics) {
  std::vector<double> counts;
  for (const Case& each : cases) {
    Job job = job_for(each.names);
    job.heuristics = heuristics;
    job.max_passes = each.max_passes;
    job.max_probes = 3000;
    counts.push_back(static_cast<double>(diagnose(job, each.behaviour).probes.size()));
  }
  return counts;
}

// The share of the probes that it saves over all the cases, and in the case where it saves most.
std::string savings(const std::vector<double>& with, const std::vector<double>& without) {
  double all_with = 0;
  double all_without = 0;
  double most = 0;
  for (std::size_t i = 0; i < with.size(); ++i) {
    all_with += with[i];
    all_without += without[i];
    most = std::max(most, 1 - with[i] / without[i]);
  }
  return fmt::format("{:.0f}% ({:.0f}%)", 100 * (1 - all_with / all_without), 100 * most);
}

}  // namespace
}  // namespace metric_bisect::planted

int main(int count, char** words) {
  using namespace metric_bisect;
  using namespace metric_bisect::planted;
  auto kinds = planted_cases();
  for (const auto& path : Strings(words + 1, words + count))
    kinds["chips"].push_back(model_of(load_report(path)));

  std::map<std::string, std::vector<double>> with_all;
  Strings heading{"heuristic"};
  for (const auto& [kind, cases] : kinds) {
    heading.push_back(kind);
    with_all[kind] = count_probes(cases, {});
  }
  fmt::print("| {} |\n|{}\n", join(heading, " | "), join(Strings(heading.size(), "---|"), ""));
  for (const auto& [heuristic, name] : kHeuristicNames) {
    Strings row{std::string(name)};
    for (const auto& [kind, cases] : kinds)
      row.push_back(savings(with_all[kind], count_probes(cases, {{heuristic}})));
    fmt::print("| {} |\n", join(row, " | "));
  }
}
