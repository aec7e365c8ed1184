// The generator of commands, for nsys. Its programs are those of world.h, and its faults are nsys's own.
#include <doctest/doctest.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>
#include <optional>
#include <random>
#include <set>

#include "base/files.h"
#include "base/installation.h"
#include "diagnose/diagnose.h"
#include "mending/fake_machine.h"
#include "mending/folder.h"
#include "profilers/wrapper.h"
#include "report/text.h"
#include "support/planted.h"
#include "tables/trace.h"

namespace mending {
namespace {

using namespace metric_bisect;
using KernelCounts = std::map<std::string, int>;

enum class NsysFault {
  plain_range,
  misspelt_range,
  no_start,
  child_left,
  kind_crashes,
  kind_refused,
  raw_clock,
  newest_cupti,
  no_importer,
  incurable
};
constexpr unsigned kNsysFaults = 10;

struct NsysWorld {
  World program;
  std::set<NsysFault> faults;
  Words command{"nsys", "profile"};

  bool has(NsysFault fault) const { return faults.contains(fault); }
};

NsysWorld make_nsys_world(unsigned seed) {
  std::mt19937 random(seed);
  NsysWorld world{{.processes = make_world(seed).processes}};
  for (auto count = random() % 4; count > 0; --count)
    world.faults.insert(static_cast<NsysFault>(random() % kNsysFaults));
  // A command has one capture range.
  if (world.has(NsysFault::misspelt_range)) world.faults.insert(NsysFault::plain_range);
  if (world.has(NsysFault::plain_range)) world.faults.erase(NsysFault::no_start);
  for (Process& process : world.program.processes) {
    for (Launch& launch : process.launches) {
      launch.is_after_start = false;
      launch.range = launch.id % 2 == 1 ? "train_step" : "";
    }
  }

  Words kinds{"cuda", "nvtx"};
  if (world.has(NsysFault::kind_crashes) || random() % 2 == 0) kinds.emplace_back("osrt");
  if (world.has(NsysFault::kind_refused)) kinds.emplace_back("tensorrt");
  std::vector<Words> options{{"-t", join(kinds, ",")}};
  if (world.has(NsysFault::plain_range))
    options.push_back(
        {"-c", "nvtx", "-p", world.has(NsysFault::misspelt_range) ? "train_stp" : "train_step"});
  if (world.has(NsysFault::no_start)) options.push_back({"--capture-range=cudaProfilerApi"});
  for (const Words& harmless : std::vector<Words>{{"--stats=true"},
                                                  {"-o", "out", "-f", "true"},
                                                  {"--sample", "none"},
                                                  {"-e", "DRY=1"},
                                                  {"--cuda-graph-trace=node"}}) {
    if (random() % 3 == 0)
      options.insert(options.begin() + static_cast<std::ptrdiff_t>(random() % (options.size() + 1)),
                     harmless);
  }
  for (const Words& option : options) append(world.command, option);
  world.command.emplace_back("./app");
  return world;
}

struct NsysRun {
  std::string output;
  int status = 0;
  bool hangs = false;
  std::optional<KernelCounts> report;
  bool leaves_recording = false;
};

// The words of one call, with the variables that `env` sets in front of it.
class NsysCall {
 public:
  explicit NsysCall(const Words& words) : words_(words) {}

  std::string value(const std::string& name, const std::string& letter = "") const {
    for (auto word = words_.begin(); word != words_.end(); ++word) {
      if (word->starts_with(name + "=")) return word->substr(name.size() + 1);
      if ((*word == name || *word == letter) && word + 1 != words_.end()) return word[1];
    }
    return {};
  }

  NsysRun run(const NsysWorld& world) const {
    const Words kinds = split(value("--trace", "-t"), ",");
    if (contains(kinds, "tensorrt")) return {"Illegal --trace argument 'tensorrt'\n", 1};
    if (words_.back() != "./app") return {.report = KernelCounts{}};
    if (world.has(NsysFault::kind_crashes) && contains(kinds, "osrt"))
      return {"Connection to Agent lost. This is most likely a bug.\n", 1};
    if (world.has(NsysFault::child_left) && value("--wait") != "primary")
      return {.output = "Waiting for termination of re-parented processes.\n", .hangs = true};
    const std::string capture = value("--capture-range", "-c");
    const bool range_starts = value("--nvtx-capture", "-p") == "train_step" && contains(kinds, "nvtx") &&
                              contains(value("--env-var", "-e"), "REGISTER_ONLY=0");
    if (!capture.empty() && !(capture == "nvtx" && range_starts)) return {"No reports were generated\n"};
    const bool is_second_nsys = std::any_of(words_.begin(), words_.end(),
                                            [](const auto& word) { return word.ends_with("whole/nsys"); });
    if (world.has(NsysFault::no_importer) && !is_second_nsys)
      return {.output = "Importer error status: The importer binary and its dependencies were not found.\n",
              .leaves_recording = true};
    const bool has_older_cupti =
        std::filesystem::exists(value("NSYS_CUPTI_LIBRARY_PATH") + "/libcupti.so.12.9");
    if (world.has(NsysFault::incurable) ||
        (world.has(NsysFault::newest_cupti) && !has_older_cupti && !is_second_nsys))
      return {"Importer error status: Importation failed.\n"};

    KernelCounts kernels;
    const bool sees_gpu = !world.has(NsysFault::raw_clock) ||
                          contains(value("NSYS_CONFIG_DIRECTIVES"), "CuptiUseRawGpuTimestamps=false");
    for (const Process& process : world.program.processes) {
      for (const Launch& launch : process.launches) {
        if (sees_gpu && (capture.empty() || !launch.range.empty()) &&
            (!launch.is_in_graph || value("--cuda-graph-trace") == "node"))
          ++kernels[launch.function];
      }
    }
    const bool says_so = kernels.empty() && value("--stats") == "true";
    return {.output = says_so ? "SKIPPED: out.sqlite does not contain CUDA kernel data.\n" : "",
            .report = kernels};
  }

 private:
  const Words& words_;
};

// A report is the text that `nsys stats` prints for it.
class MachineWithNsys : public FakeMachine {
 public:
  explicit MachineWithNsys(const NsysWorld& world) : world_(world) { start(world.program); }

  Finished run(const Command& command, double timeout_seconds, const Watch& watch) override {
    const Words& words = command.words;
    const auto nsys =
        std::find_if(words.begin(), words.end(), [](const auto& word) { return word.ends_with("nsys"); });
    if (words.back() == "./app")
      CHECK(contains(join(words, " "), "DRY=1") == contains(world_.command, "DRY=1"));
    if (nsys == words.end()) return FakeMachine::run(command, timeout_seconds, watch);
    NsysRun result;
    if (nsys[1] == "--version")
      result.output = nsys->ends_with("whole/nsys") ? "version 2026.1.1\n" : "version 2025.3.1\n";
    if (nsys[1] == "stats") result.output = read_if_present(words.back());
    if (nsys[1] == "profile" && words.back() != "--help") result = NsysCall(words).run(world_);
    const std::string stem = NsysCall(words).value("--output", "-o");
    if (result.leaves_recording) std::ofstream(stem + ".qdstrm") << "recording";
    if (result.report) {
      std::ofstream report(stem + ".nsys-rep");
      report << (result.report->empty() ? "SKIPPED: a.sqlite does not contain CUDA kernel data.\n"
                                        : "Time (%),Instances,Name\n");
      for (const auto& [kernel, count] : *result.report) report << "1.0," << count << ',' << kernel << '\n';
    }
    if (watch.on_lines) watch.on_lines(result.output);
    return {.ending = {.kind = result.hangs ? Ending::Kind::stalled : Ending::Kind::exited,
                       .code = result.status},
            .seconds = 1,
            .tail = result.output};
  }

 private:
  const NsysWorld& world_;
};

bool gives_kernels(const NsysWorld& world, const Words& command) {
  return !NsysCall(command).run(world).report.value_or(KernelCounts{}).empty();
}

bool is_planted(const NsysWorld& world, const std::string& option) {
  return (contains(option, "nvtx") && !option.starts_with("--trace") && world.has(NsysFault::plain_range)) ||
         (contains(option, "cudaProfilerApi") && world.has(NsysFault::no_start)) ||
         (option == "--trace osrt" && world.has(NsysFault::kind_crashes)) ||
         (option == "--trace tensorrt" && world.has(NsysFault::kind_refused));
}

void judge_nsys_answer(const NsysWorld& world, const Diagnosis& diagnosis) {
  const Report& report = diagnosis.report;
  CHECK(!report.stop);
  CHECK(report.verdict.is_ok() == gives_kernels(world, world.command));
  CHECK(!contains(replace_all(to_text(report, "", {}), "metric-bisect", ""), "metric"));
  for (const Finding& finding : report.findings) {
    for (const auto& option :
         finding.as<BadOptions>() == nullptr ? Words{} : finding.as<BadOptions>()->options)
      CHECK(is_planted(world, option));
  }
  for (const Remedy& remedy : report.remedies) {
    CHECK(remedy.verified);
    CHECK(contains(join(remedy.commands.at(0), " "), "DRY=1") == contains(world.command, "DRY=1"));
    CHECK((contains(remedy.commands.at(0), "--timeline") || gives_kernels(world, remedy.commands.at(0))));
  }
  REQUIRE(report.remedies.empty() == report.verdict.is_ok());
  // The workarounds for an installation are tried one at a time.
  const auto faults_of_installation =
      std::ranges::count_if(world.faults, [](NsysFault fault) { return fault >= NsysFault::raw_clock; });
  if (!report.verdict.is_ok() && faults_of_installation < 2)
    CHECK(contains(report.remedies[0].commands[0], "--timeline") == world.has(NsysFault::incurable));

  std::size_t launches = 0;
  std::size_t in_range = 0;
  for (const Process& process : world.program.processes) {
    launches += process.launches.size();
    for (const Launch& launch : process.launches) in_range += launch.range.empty() ? 0 : 1;
  }
  const bool is_mended = !report.remedies.empty() && !contains(report.remedies[0].commands[0], "--timeline");
  if (in_range > 0 && contains(is_mended ? report.remedies[0].commands[0] : world.command, "train_step"))
    launches = in_range;
  REQUIRE((diagnosis.collection && diagnosis.collection->trace));
  CHECK(diagnosis.collection->trace->totals().rows == launches);
  CHECK(std::count_if(report.probes.begin(), report.probes.end(),
                      [](const ProbeRecord& probe) { return probe.stage == Stage::trace; }) == 1);
}

TEST_CASE("a made-up command of nsys ends with a report that has kernels, or else with our timeline") {
  const std::string chosen = environment_variable("MENDING_SEEDS");
  const Strings range = split(chosen.empty() ? "1-300" : chosen, "-");
  const RuleBase& rules = planted::stock_rules();
  for (auto seed = static_cast<unsigned>(std::stoul(range.front())); seed <= std::stoul(range.back());
       ++seed) {
    const Folder folder;
    std::filesystem::create_directory("whole");
    for (const char* name : {"whole/nsys", "libcupti.so.12.9", "libcupti.so.13.0"})
      std::filesystem::copy_file("nsys", name);
    const NsysWorld world = make_nsys_world(seed);
    MachineWithNsys machine(world);
    Job job{.target = {.helper_cupti = "libcupti.so"}, .collects = true};
    setenv("PATH", (environment_variable("PATH") + ':' + std::filesystem::absolute("whole").string()).c_str(),
           1);
    take_program(world.command, {}, job.target);
    job.target.profiler_path = "nsys";
    const Diagnosis diagnosis = diagnose(job, rules, machine);
    INFO("seed ", seed, ": ", shell_join(world.command), "\n", to_text(diagnosis.report, "", {}));
    judge_nsys_answer(world, diagnosis);
  }
}

}  // namespace
}  // namespace mending
