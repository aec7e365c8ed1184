#include "diagnosis/doctor.h"

#include <fmt/format.h>
#include <re2/re2.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/installation.h"
#include "diagnosis/machine.h"
#include "model/chips.h"
#include "process/parallel.h"
#include "profilers/devices.h"
#include "profilers/observation.h"
#include "profilers/toolkit.h"
#include "profilers/worker.h"
#include "rules/advice.h"

namespace metric_bisect {
namespace {

using Level = MachineCheck::Level;
constexpr double kProbeSeconds = 30;

// The path itself, or the folder in which it would be made.
std::filesystem::path deepest_existing(std::filesystem::path path, const std::filesystem::path& base) {
  while (path != base && access(path.c_str(), F_OK) != 0) path = path.parent_path();
  return path;
}

class Doctor {
 public:
  Doctor(const Job& job, const RuleBase& rules)
      : job_(job),
        runner_(job.target.launcher),
        tools_{rules, runner_, job.timeout.value_or(kProbeSeconds)} {}

  Checkup run() {
    checkup_.machine = describe_machine();
    add("platform", Level::note, checkup_.machine["platform"] + ", " + checkup_.machine["os"]);
    check_program("nvcc", R"(release (\d[\d.]*))");
    check_program("ncu", R"(Version (\d[\d.]*))");
    check_program("nvprof", R"(Release version (\d[\d.]*))");
    check_program("nsys", R"(version (\d[\d.]*))");
    if (versions_.contains("ncu")) check_ncu_folders();
    check_driver_and_devices();
    const auto& checks = checkup_.checks;
    const auto blocker = std::find_if(checks.begin(), checks.end(), [](const MachineCheck& check) {
      return check.level == Level::blocker;
    });
    checkup_.verdict = blocker == checks.end() ? kOk : name_of(blocker->category.value_or(Category::unknown));
    return checkup_;
  }

 private:
  void add(std::string name, Level level, std::string detail) {
    checkup_.checks.push_back({std::move(name), level, std::move(detail)});
  }

  void add_failure(std::string name, Level level, const Outcome& outcome, const Strings& fixes = {}) {
    checkup_.checks.push_back(failed_check(std::move(name), level, outcome, fixes));
  }

  MachineCheck failed_check(std::string name, Level level, const Outcome& outcome,
                            const Strings& fixes) const {
    const Finding finding = explain_outcome(tools_.rules, outcome, checkup_.machine.at("platform"));
    const bool has_rule = tools_.rules.find(outcome.signature.rule) != nullptr;
    MachineCheck check{std::move(name), level,
                       has_rule ? fmt::format("{} ({})", finding.cause, outcome.message) : outcome.message,
                       outcome.category, fixes};
    if (has_rule || fixes.empty())
      check.fixes.insert(check.fixes.begin(), finding.fixes.begin(), finding.fixes.end());
    return check;
  }

  void check_program(const std::string& name, const char* version_pattern) {
    const std::string path = find_profiler_program(name, "");
    if (path.empty()) {
      add(name, Level::note, "not installed");
      return;
    }
    try {
      RE2::PartialMatch(query(tools_, {{path, "--version"}}), version_pattern, &versions_[name]);
      add(name, Level::ok, fmt::format("{} at {}", versions_[name], path));
      checkup_.machine[name] = versions_[name];
    } catch (const Blocked& blocked) {
      add_failure(name, Level::warning, blocked.outcome);
    }
  }

  void check_ncu_folders() {
    const std::string chosen = environment_variable("TMPDIR");
    const std::filesystem::path temporary = chosen.empty() ? "/tmp" : chosen;
    const char* lock_name =
        versions_["ncu"] < "2025.3" ? "nsight-compute-lock" : "nvidia/nsight_compute/lock";
    const std::filesystem::path lock =
        deepest_existing(temporary / lock_name, (temporary / "any").parent_path());
    const std::string home = environment_variable("HOME");
    const auto judge = [&](const char* name, const std::string& path, bool usable, const char* fix) {
      if (usable) add(name, Level::ok, path + " is writable");
      if (!usable)
        add_failure(name, Level::blocker,
                    failure(Category::setup, {}, fmt::format("'{}' is not writable", path)), {fix});
    };
    judge("ncu lock", lock, access(lock.c_str(), W_OK) == 0, "Set TMPDIR to a folder of your own.");
    judge("ncu home", home, access(home.c_str(), R_OK | W_OK | X_OK) == 0,
          "Set HOME to a folder that this user can write.");
  }

  void check_driver_and_devices() {
    std::optional<Workers> workers;
    WorkerReply survey;
    try {
      workers.emplace(tools_, job_.target.profiler_path);
      const WorkerReply library = workers->require({.operation = Operation::list_chips});
      versions_["cupti"] = checkup_.machine["cupti"] = library.cupti_version;
      add("CUPTI", Level::ok, fmt::format("{} at {}", library.cupti_version, library.cupti_path));
      survey = workers->require({.operation = Operation::survey_devices});
    } catch (const Blocked& blocked) {
      add_failure(versions_.contains("cupti") ? "driver" : "CUPTI", Level::blocker, blocked.outcome,
                  blocked.fixes);
      return;
    }
    check_driver(survey.driver_cuda_version);
    const std::vector<int>& chosen = job_.target.devices;
    for (const int number : chosen) require_device(number, survey.devices);
    std::vector<std::pair<int, Strings>> able;
    for (std::size_t i = 0; i < survey.devices.size(); ++i) {
      const int number = static_cast<int>(i);
      if (chosen.empty() || std::find(chosen.begin(), chosen.end(), number) != chosen.end())
        able.emplace_back(number, check_device(number, survey.devices[i]));
    }
    probe_devices(able);
  }

  // A driver runs any toolkit of its own major version or an earlier one.
  void check_driver(int cuda_version) {
    const int major = cuda_version / 1000;
    const auto driver = checkup_.machine.find("driver");
    add("driver", Level::ok,
        fmt::format("{}for CUDA {}.{}", driver == checkup_.machine.end() ? "" : driver->second + ", ", major,
                    cuda_version % 1000 / 10));
    for (const char* name : {"cupti", "nvcc"}) {
      const Strings parts = split(versions_.contains(name) ? versions_[name] : "", ".");
      if (parts.empty() || parse_integer(parts[0]).value_or(0) <= major) continue;
      add_failure(
          fmt::format("{} and driver", name), Level::warning,
          failure(Category::version_mismatch, {},
                  fmt::format("{} {} is newer than the driver's CUDA {}", name, versions_[name], major)));
    }
  }

  // Returns the profilers that support it.
  Strings check_device(int number, const DeviceFacts& device) {
    const std::string name = fmt::format("device {}", number);
    add(name, Level::note,
        fmt::format("{}, {}, compute capability {}.{}", device.name, device.chip, device.capability / 10,
                    device.capability % 10));
    if (contains(device.name, "MIG"))
      add(name + " MIG", Level::warning,
          "a MIG instance refuses the metrics of shared units, and ncu needs --clock-control none");
    if (RE2::PartialMatch(device.name, R"(^GRID|-\d+[QCBA]$)"))
      add(name + " vGPU", Level::warning, "a virtual GPU needs profiling enabled by the hypervisor");
    Strings able;
    for (const char* profiler : {"cupti", "ncu", "nvprof"}) {
      if (!versions_.contains(profiler)) continue;
      if (supports(profiler, versions_[profiler], device.capability)) {
        able.emplace_back(profiler);
      } else {
        add(fmt::format("{} with {}", name, profiler), Level::note,
            "this version has no metrics for this GPU");
      }
    }
    if (able.empty())
      add_failure(name + " profilers", Level::blocker,
                  failure(Category::unsupported_gpu, {}, "no installed profiler supports this GPU"),
                  {who_supports(device.capability)});
    return able;
  }

  // Only a probe proves that the counters are open and free.
  MachineCheck probe(int number, const std::string& profiler) const {
    const std::string name = fmt::format("device {} with {}", number, profiler);
    Target target{.profiler = profiler,
                  .devices = {number},
                  .launcher = job_.target.launcher,
                  .profiler_path = profiler == "cupti" ? job_.target.profiler_path : ""};
    try {
      const auto opened = open_profiler(target, tools_);
      const Strings metrics = pick_unrelated(opened->all_names(false), 1);
      const Outcome outcome =
          opened->run({.stage = Stage::builtin, .metrics = metrics, .timeout = tools_.query_timeout}).outcome;
      if (!outcome.passed()) throw Blocked(outcome);
      return {name, Level::ok,
              fmt::format("collected {}: the counters are open to this user, and free", join(metrics, ""))};
    } catch (const Blocked& blocked) {
      return failed_check(name, Level::blocker, blocked.outcome, blocked.fixes);
    }
  }

  // The devices side by side, and on each one profiler at a time.
  void probe_devices(const std::vector<std::pair<int, Strings>>& able) {
    std::vector<std::vector<MachineCheck>> results(able.size());
    run_side_by_side(able.size(), able.size(), [&](std::size_t index, std::size_t /*slot*/) {
      for (const auto& profiler : able[index].second)
        results[index].push_back(probe(able[index].first, profiler));
    });
    for (const auto& checks : results)
      checkup_.checks.insert(checkup_.checks.end(), checks.begin(), checks.end());
  }

  const Job& job_;
  Runner runner_;
  Tools tools_;
  Checkup checkup_;
  std::map<std::string, std::string> versions_;
};

}  // namespace

Checkup check_machine(const Job& job, const RuleBase& rules) { return Doctor(job, rules).run(); }

}  // namespace metric_bisect
