#include "triage/services.h"

#include <linux/capability.h>
#include <re2/re2.h>
#include <sys/stat.h>

#include <cstdint>

#include "base/files.h"
#include "base/installation.h"

namespace metric_bisect {
namespace {

constexpr const char* kOpenCounters =
    "Put `options nvidia NVreg_RestrictProfilingToAdminUsers=0` in a file in /etc/modprobe.d, rebuild the "
    "initramfs and restart. In a container, do that on the host.";

}  // namespace

std::vector<MachineCheck> check_services(const MachineFacts& facts) {
  const auto fact = [&](const char* name) { return facts.contains(name) ? facts.at(name) : ""; };
  const Strings services = split(fact("services"), ",");
  std::vector<MachineCheck> checks;
  const auto warn = [&](const char* name, const char* rule, const char* detail, Category category,
                        const Message& fix) {
    checks.push_back({name, MachineCheck::Level::warning, detail, category, {fix}, rule});
  };
  if (contains(services, "MPS"))
    warn("MPS", "mps-running", "the Multi-Process Service is running, and most profilers refuse its clients",
         Category::busy,
         say("Profile on a GPU that MPS does not serve, or ask the administrator to stop MPS: echo quit | "
             "nvidia-cuda-mps-control"));
  if (contains(services, "DCGM"))
    warn("DCGM", "dcgm-running",
         "the DCGM monitor is running, and holds the counters while it watches profiling fields",
         Category::busy,
         say("If profiling finds the counters busy, pause it with `dcgmi profile --pause`, and resume it "
             "afterwards."));
  // A container does not see the host's processes.
  if (!fact("nvswitches").empty() && !contains(services, "Fabric Manager") && fact("platform") != "container")
    warn("Fabric Manager", "fabric-manager",
         "this machine has NVSwitches, and CUDA cannot start without their service (error 802)",
         Category::setup,
         say("Ask the administrator to start nvidia-fabricmanager, in the same version as the driver."));
  if (fact("RmProfilingAdminOnly") == "1" && fact("privileges") == "ordinary")
    warn("counters", "counters-closed",
         "the driver keeps the counters for administrators (RmProfilingAdminOnly is 1)", Category::permission,
         say("Profile as root, or ask the administrator to set NVreg_RestrictProfilingToAdminUsers=0 for the "
             "nvidia module."));
  return checks;
}

MachineCheck check_ordinary_users(const MachineFacts& facts) {
  if (struct stat device{}; stat("/dev/nvidiactl", &device) == 0 && (device.st_mode & S_IWOTH) == 0)
    return {kOrdinaryUsersCheck,
            Level::warning,
            "only root and one group may open /dev/nvidiactl",
            Category::permission,
            {say("Add the users to the group that owns /dev/nvidiactl, or set NVreg_DeviceFileMode=0666 for "
                 "the nvidia module.")},
            "device-closed"};
  const auto setting = facts.find("RmProfilingAdminOnly");
  if (setting == facts.end())
    return {kOrdinaryUsersCheck, Level::note,
            "cannot tell whether they may profile, since /proc/driver/nvidia/params does not say. A check "
            "from one of their accounts would."};
  if (setting->second == "0")
    return {kOrdinaryUsersCheck, Level::ok,
            "the driver opens the counters to them (RmProfilingAdminOnly is 0)"};
  return {kOrdinaryUsersCheck,
          Level::warning,
          "the counters are for root only (RmProfilingAdminOnly is 1)",
          Category::permission,
          {say("{}", kOpenCounters)},
          "counters-closed"};
}

bool has_capability_to_profile() {
  // Older headers lack CAP_PERFMON.
  constexpr int kPerfmon = 38;
  std::uint64_t held = 0;
  RE2::PartialMatch(read_if_present("/proc/self/status"), R"(CapEff:\s*(\w+))", RE2::Hex(&held));
  return ((held >> CAP_SYS_ADMIN) & 1U) != 0 || ((held >> kPerfmon) & 1U) != 0;
}

std::optional<Message> fix_for_hidden_driver() {
  for (const auto& library : split(environment_variable("LD_PRELOAD"), ": ")) {
    if (contains(library, "libcuda.so")) return say("Take {} out of LD_PRELOAD.", private_text(library));
  }
  for (const auto& folder : split(environment_variable("LD_LIBRARY_PATH"), ":")) {
    if (has_input(folder + "/libcuda.so.1"))
      return say(
          "Take {} off LD_LIBRARY_PATH: its libcuda.so.1 is the one that programs load. If nvidia-smi does "
          "not work either, install the driver.",
          private_text(folder));
  }
  return std::nullopt;
}

}  // namespace metric_bisect
