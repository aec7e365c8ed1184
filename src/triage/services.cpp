#include "triage/services.h"

namespace metric_bisect {

std::vector<MachineCheck> check_services(const std::map<std::string, std::string>& facts) {
  const auto fact = [&](const char* name) { return facts.contains(name) ? facts.at(name) : ""; };
  const Strings services = split(fact("services"), ",");
  std::vector<MachineCheck> checks;
  const auto warn = [&](const char* name, const char* detail, Category category, const Message& fix) {
    checks.push_back({name, MachineCheck::Level::warning, detail, category, {fix}});
  };
  if (contains(services, "MPS"))
    warn("MPS", "the Multi-Process Service is running, and most profilers refuse its clients", Category::busy,
         say("Profile on a GPU that MPS does not serve, or ask the administrator to stop MPS: echo quit | "
             "nvidia-cuda-mps-control"));
  if (contains(services, "DCGM"))
    warn("DCGM", "the DCGM monitor is running, and holds the counters while it watches profiling fields",
         Category::busy,
         say("If profiling finds the counters busy, pause it with `dcgmi profile --pause`, and resume it "
             "afterwards."));
  // A container does not see the host's processes.
  if (!fact("nvswitches").empty() && !contains(services, "Fabric Manager") && fact("platform") != "container")
    warn("Fabric Manager",
         "this machine has NVSwitches, and CUDA cannot start without their service (error 802)",
         Category::setup,
         say("Ask the administrator to start nvidia-fabricmanager, in the same version as the driver."));
  if (fact("RmProfilingAdminOnly") == "1" && fact("privileges") == "ordinary")
    warn("counters", "the driver keeps them for administrators (RmProfilingAdminOnly is 1)",
         Category::permission,
         say("Profile as root, or ask the administrator to set NVreg_RestrictProfilingToAdminUsers=0 for the "
             "nvidia module."));
  return checks;
}

}  // namespace metric_bisect
