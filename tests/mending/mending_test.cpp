// The generator of commands. It diagnoses made-up commands with up to three faults, and checks every claim of
// the answer against the world that they came from. MENDING_SEEDS=FIRST-LAST chooses other seeds.
#include <doctest/doctest.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "base/installation.h"
#include "diagnose/diagnose.h"
#include "mending/fake_machine.h"
#include "mending/folder.h"
#include "profilers/wrapper.h"
#include "report/text.h"
#include "support/planted.h"

namespace mending {
namespace {

using namespace metric_bisect;
using Names = std::set<std::string>;

Names names_of(const Strings& names) { return {names.begin(), names.end()}; }

class Judge {
 public:
  Judge(const World& world, FakeMachine& machine, const Diagnosis& diagnosis)
      : world_(world),
        machine_(machine),
        diagnosis_(diagnosis),
        report_(diagnosis.report),
        table_(read_table()) {}

  // The claims that are false.
  Strings judge() {
    expect(!report_.stop, "it was stopped");
    expect(!machine_.has_started_another_program(), "it ran another program");
    judge_verdict();
    for (const Finding& finding : report_.findings) judge_blame(finding);
    if (!table_.empty()) judge_losses(table_, diagnosis_.losses, "the table");
    for (const Remedy& remedy : report_.remedies) judge_remedy(remedy);
    judge_runs();
    return wrong_;
  }

  // Whether the table has every value that some command could get.
  bool is_complete() const {
    std::vector<Launch> wanted = world_.asked();
    std::erase_if(wanted, [&](const Launch& launch) { return launch.function == world_.overlapping; });
    if (world_.has_no_meaning) return !table_.empty() || !world_.overlapping.empty();
    return std::all_of(wanted.begin(), wanted.end(), [&](const Launch& launch) {
      return std::all_of(world_.metrics.begin(), world_.metrics.end(), [&](const std::string& metric) {
        if (world_.misspelt_metrics.contains(metric))
          return table_.contains({launch.id, world_.misspelt_metrics.at(metric)});
        return world_.bad_metrics.contains(metric) || table_.contains({launch.id, metric});
      });
    });
  }

 private:
  void expect(bool is_so, const std::string& otherwise) {
    if (!is_so) wrong_.push_back(otherwise);
  }

  bool breaks_at_all() const { return !(world_.unreplayable + world_.overlapping + world_.timed).empty(); }

  // A value tells its launch, so a row that mixes launches, or has another's name, shows here.
  Values read_table() {
    Values values;
    if (!diagnosis_.collection) return values;
    std::map<int, std::string> kernels;
    for (const Process& process : world_.processes) {
      for (const Launch& launch : process.launches) kernels[launch.id] = launch.whole_name();
    }
    const Table& table = diagnosis_.collection->merged.table;
    for (const Row& row : table.rows) {
      std::optional<int> launch;
      for (std::size_t column = 0; column < table.columns.size(); ++column) {
        const std::optional<std::int64_t> value = parse_integer(row.values[column]);
        if (!value) continue;
        if (!launch) launch = static_cast<int>(*value / 100);
        const std::string& metric = table.columns[column].name;
        expect(*value == value_of(*launch, metric) && kernels[*launch] == row.kernel.get(),
               "a row has another launch's value");
        expect(values.emplace(std::pair(*launch, metric), *value).second, "a launch has two rows");
      }
    }
    return values;
  }

  void judge_verdict() {
    FakeMachine as_typed;
    as_typed.start(world_);
    const Values values = as_typed.paste(world_.command).value_or(Values{});
    bool has_all = world_.slips == 0;
    for (const Launch& launch : world_.asked()) {
      for (const auto& metric : world_.metrics) has_all = has_all && values.contains({launch.id, metric});
    }
    expect(report_.verdict.is_ok() == has_all,
           has_all ? "a command that works is not ok" : "a command that fails is ok");
  }

  void judge_blame(const Finding& finding) {
    if (const auto* breaks = finding.as<BreaksProgram>()) {
      const std::map<Breakage, std::string> culprits{{Breakage::not_replayable, world_.unreplayable},
                                                     {Breakage::must_overlap, world_.overlapping},
                                                     {Breakage::deadline, world_.timed}};
      const bool is_right = std::any_of(culprits.begin(), culprits.end(), [&](const auto& culprit) {
        return breaks->kernels == Strings{culprit.second} &&
               (finding.breakage == culprit.first || finding.breakage == Breakage::other);
      });
      expect(is_right || (breaks->kernels.empty() && breaks_at_all()),
             fmt::format("these kernels do not break it that way: {}", breaks->kernels));
    } else if (const auto* alone = finding.as<FailsAlone>()) {
      for (const auto& metric : alone->metrics)
        expect(world_.bad_metrics.contains(metric), metric + " is good");
    } else if (const auto* conflict = finding.as<Conflict>()) {
      expect(names_of(conflict->minimal_set) == world_.conflict, "that is no conflict");
    } else if (const auto* options = finding.as<BadOptions>()) {
      for (const auto& option : options->options) {
        const auto is_in_it = [&](const std::string& word) { return contains(option, word); };
        expect(std::any_of(world_.wrong_words.begin(), world_.wrong_words.end(), is_in_it),
               option + " is good");
      }
    } else if (finding.as<MissedKernels>() != nullptr) {
      expect(contains(world_.faults, "graph") || contains(world_.faults, "child not followed"),
             "no kernel is missed");
    } else {
      const bool is_of_stubs =
          finding.as<BadEnvironment>() != nullptr && contains(world_.faults, "stub driver");
      const bool is_of_child =
          finding.category == Category::no_kernels && contains(world_.faults, "child not followed");
      expect(is_of_stubs || is_of_child, "nothing was planted for: " + as_paragraph(finding.cause));
    }
  }

  void judge_losses(const Values& values, const Losses& losses, const std::string& what) {
    const std::string caveats = as_paragraph(losses.unchecked);
    expect(!contains(caveats, "unknown") && !contains(caveats, "may have"), what + " was not checked");
    Names metrics = names_of(world_.metrics);
    std::set<int> launches;
    for (const auto& [place, value] : values) {
      launches.insert(place.first);
      metrics.erase(place.second);
    }
    expect(names_of(losses.metrics) == metrics, fmt::format("{} lacks the metrics {}", what, metrics));
    const bool states_a_change =
        std::any_of(losses.others.begin(), losses.others.end(),
                    [](const Message& loss) { return contains(loss.sentence, "`"); });
    expect(states_a_change == world_.changes_a_filter, what + " is wrong about a changed filter");
    if (world_.has_no_meaning) return;

    Names kernels;
    std::uint64_t lost = 0;
    for (const Launch& launch : world_.asked()) kernels.insert(launch.function);
    for (const Launch& launch : world_.asked()) {
      if (launches.contains(launch.id)) kernels.erase(launch.function);
      if (!launches.contains(launch.id)) ++lost;
    }
    const std::size_t more = launches.size() + lost - world_.asked().size();
    // Range replay refuses the filter that was meant, so the word is left out, and the answer says that.
    const bool has_no_filter =
        contains(world_.faults, "name as its base") && contains(world_.faults, "range replay");
    expect(more == 0 || has_no_filter ? caveats.empty()
                                      : contains(caveats, fmt::format("also has {} launch", more)),
           fmt::format("{} has {} launches more, and says: {}", what, more, caveats));
    expect(losses.launches == lost,
           fmt::format("{} lacks {} launches, and not {}", what, lost, losses.launches));
    expect(names_of(losses.kernels) == kernels, fmt::format("{} lacks the kernels {}", what, kernels));
    expect(losses.lacks_data() == (lost > 0 || !metrics.empty() || world_.changes_a_filter),
           what + " has the wrong exit code");
  }

  void judge_remedy(const Remedy& remedy) {
    Values values;
    for (const Strings& command : remedy.commands) {
      const std::optional<Values> pasted = machine_.paste(command);
      if (!pasted) return expect(false, "this fails when it is pasted: " + shell_join(command));
      values.insert(pasted->begin(), pasted->end());
    }
    expect(remedy.verified, "a remedy was not tested");
    judge_losses(values, remedy.losses, shell_join(remedy.commands.front()));
  }

  void judge_runs() {
    int runs = 0;
    for (const ProbeRecord& probe : report_.probes) runs += probe.program_runs;
    const auto faults = std::ssize(world_.faults);
    const bool breaks_only = faults == 1 && (!world_.unreplayable.empty() || !world_.overlapping.empty());
    if (world_.slips == faults && faults <= 2)
      expect(runs <= (faults < 2 ? 3 : 5), fmt::format("the slips took {} runs", runs));
    if (breaks_only) expect(runs <= 7, fmt::format("the kernel took {} runs", runs));
  }

  const World& world_;
  FakeMachine& machine_;
  const Diagnosis& diagnosis_;
  const Report& report_;
  Strings wrong_;
  Values table_;
};

TEST_CASE("every claim about a made-up command is true, and nearly every one ends with its data") {
  const std::string chosen = environment_variable("MENDING_SEEDS");
  const Strings range = split(chosen.empty() ? "1-2000" : chosen, "-");
  const RuleBase& rules = planted::stock_rules();
  const Folder folder;
  FakeMachine machine;
  std::vector<unsigned> incomplete;
  unsigned seeds = 0;
  for (auto seed = static_cast<unsigned>(std::stoul(range.front())); seed <= std::stoul(range.back());
       ++seed, ++seeds) {
    const World world = make_world(seed);
    machine.start(world);
    Job job{.target = {.helper_cupti = "libcupti.so"}, .collects = true};
    take_program(world.command, {}, job.target);
    INFO("seed ", seed, " with ", join(world.faults, ", "), ": ", shell_join(world.command));
    const Diagnosis diagnosis = diagnose(job, rules, machine);
    Judge judge(world, machine, diagnosis);
    INFO(to_text(diagnosis.report, "", {}));
    CHECK(join(judge.judge(), "; ") == "");
    if (!judge.is_complete()) incomplete.push_back(seed);
    if (range.size() == 1) CHECK(judge.is_complete());
  }
  MESSAGE(incomplete.size(), " of ", seeds,
          " cases lack data that some command could get: ", fmt::format("{}", incomplete));
  CHECK(incomplete.size() * 100 <= seeds * 2);
}

}  // namespace
}  // namespace mending
