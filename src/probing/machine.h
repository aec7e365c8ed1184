// What the operating system says about this machine. It only reads.
#pragma once

#include <map>
#include <string>

#include "base/descriptor.h"
#include "base/strings.h"
#include "profilers/profiler.h"

namespace metric_bisect {

// One of platform_names(). `root` is "/" except in tests.
std::string detect_platform(const std::string& root = "/");
// For reports: no names of users or hosts, and of the environment only CUDA_VISIBLE_DEVICES.
std::map<std::string, std::string> describe_machine(const std::string& root = "/");

// With a launcher, the facts are those of the node that it runs a command on.
std::map<std::string, std::string> describe_machine_for(const Target& target, const Tools& tools);

// The GPU's faults in the kernel log from now on, where that is readable. Healthy runs log other NVRM lines.
class KernelLog {
 public:
  KernelLog();
  Strings new_gpu_lines();

 private:
  Descriptor log_;
};

}  // namespace metric_bisect
