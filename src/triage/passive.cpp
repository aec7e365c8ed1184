#include "triage/passive.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <optional>

#include "profilers/cupti/worker.h"

namespace metric_bisect {
namespace {

constexpr double kSecondsForTheLibrary = 0.6;

// The CUDA version that the driver's library gives before CUDA is started: 0 if there is none that works, and
// nothing if it could not be asked in time.
std::optional<int> cuda_version_of_library(const Job& job, const RuleBase& rules) {
  Runner runner;
  try {
    const WorkerAnswer answer = Workers({rules, runner}, job.target.profiler_path)
                                    .ask({.operation = Operation::describe_libraries}, kSecondsForTheLibrary);
    if (answer.result.outcome.succeeded()) return answer.reply.driver_cuda_version;
  } catch (const Blocked&) {
    // With no CUPTI, the kernel's files are all that there is to go by.
  }
  return std::nullopt;
}

}  // namespace

std::vector<MachineCheck> passive_checks(const Job& job, const RuleBase& rules, const MachineFacts& facts) {
  const auto fact = [&](const char* name) { return facts.contains(name) ? facts.at(name) : ""; };
  const auto blocker = [&](const char* name, const char* detail, Category category, const char* rule) {
    return MachineCheck{
        name, Level::blocker, detail, category, rules.fixes_for({rule}, category, {fact("platform")}), rule};
  };
  const auto untold = [](const char* what) {
    return MachineCheck{"not tested", Level::note, fmt::format("cannot tell if {}", what)};
  };
  const MachineCheck counters_untold = untold("the counters are open or free");

  const std::optional<int> cuda = cuda_version_of_library(job, rules);
  if (const std::optional<Message> fix = fix_for_hidden_driver(); cuda == 0 && fix)
    return {{"driver", Level::blocker, "libcuda.so.1 is a stub", Category::setup, {*fix}, "stub-driver"},
            counters_untold};
  // These platforms have no files of the driver's in /proc.
  const bool hides_driver = fact("platform") == "wsl" || fact("platform") == "jetson";
  if (cuda == 0 || (!cuda && fact("driver").empty() && !hides_driver))
    return {blocker("driver", "no NVIDIA driver", Category::setup, "no-driver"), counters_untold};
  if (access("/dev/nvidiactl", R_OK | W_OK) != 0 && errno == EACCES)
    return {blocker("driver", "no access to /dev/nvidiactl", Category::permission, "device-closed"),
            counters_untold};

  std::string driver =
      cuda ? fmt::format("libcuda for CUDA {}.{}", *cuda / 1000, *cuda % 1000 / 10) : "no blocker seen";
  if (!fact("driver").empty()) driver = "driver " + fact("driver");
  const MachineCheck seen{"driver", Level::ok, driver};
  const std::string setting = fact("RmProfilingAdminOnly");
  if (setting.empty())
    return {seen, fact("driver").empty() ? untold("a GPU is there, or can be profiled") : counters_untold};

  MachineCheck counters{"counters", Level::ok, "counters open to all"};
  if (setting != "0") {
    counters = blocker("counters", "counters for root only", Category::permission, "counters-closed");
    if (has_capability_to_profile()) counters.level = Level::warning;
  }
  return {seen, counters, untold(contains(fact("services"), "DCGM") ? "DCGM has them" : "they are free")};
}

}  // namespace metric_bisect
