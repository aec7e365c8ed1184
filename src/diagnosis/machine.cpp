#include "diagnosis/machine.h"

#include <fcntl.h>
#include <re2/re2.h>
#include <sys/utsname.h>

#include <array>
#include <cerrno>
#include <filesystem>

#include "base/files.h"
#include "base/installation.h"

namespace metric_bisect {
namespace {

constexpr std::size_t kMostKernelLines = 10;

std::string find_in(const std::string& path, const char* pattern) {
  std::string found;
  RE2::PartialMatch(read_if_present(path), RE2(pattern, RE2::Latin1), &found);
  return found;
}

}  // namespace

std::string detect_platform(const std::string& root) {
  const auto exists = [&](const char* path) {
    std::error_code ignored;
    return std::filesystem::exists(root + path, ignored);
  };
  if (!find_in(root + "proc/version", "(?i)(microsoft)").empty()) return "wsl";
  if (exists("etc/nv_tegra_release")) return "jetson";
  if (exists(".dockerenv") || exists("run/.containerenv") || exists(".singularity.d") ||
      exists("run/secrets/kubernetes.io") ||
      !find_in(root + "proc/1/cgroup", "(docker|kubepods|containerd|lxc)").empty()) {
    return "container";
  }
  const bool cloud = !find_in(root + "sys/class/dmi/id/sys_vendor",
                              "(Amazon|Google|Microsoft|Oracle|Alibaba|QEMU|OpenStack|Xen)")
                          .empty();
  return cloud ? "rented" : "bare-metal";
}

std::map<std::string, std::string> describe_machine(const std::string& root) {
  utsname system{};
  uname(&system);
  std::map<std::string, std::string> facts{
      {"os", find_in(root + "etc/os-release", R"re(PRETTY_NAME="?([^"\n]*))re")},
      {"kernel", system.release},
      {"architecture", system.machine},
      {"platform", detect_platform(root)},
      {"privileges", geteuid() == 0 ? "administrator" : "ordinary"},
      {"driver", find_in(root + "proc/driver/nvidia/version", R"(\s(\d{3}\.[\d.]+)\s)")},
      {"RmProfilingAdminOnly", find_in(root + "proc/driver/nvidia/params", R"(RmProfilingAdminOnly: (\d+))")},
      {"CUDA_VISIBLE_DEVICES", environment_variable("CUDA_VISIBLE_DEVICES")},
  };
  std::erase_if(facts, [](const auto& fact) { return fact.second.empty(); });
  return facts;
}

std::map<std::string, std::string> describe_machine_for(const Target& target) {
  std::map<std::string, std::string> facts = describe_machine();
  if (!target.launcher.empty())
    facts["facts_are_of"] = "the machine that started the launcher, and not the one that ran the probes";
  return facts;
}

KernelLog::KernelLog() : log_(open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC)) {
  if (log_ && lseek(log_.get(), 0, SEEK_END) < 0) log_.reset();
}

Strings KernelLog::new_gpu_lines() {
  Strings lines;
  std::array<char, 8192> record{};
  while (log_ && lines.size() < kMostKernelLines) {
    const ssize_t size = read(log_.get(), record.data(), record.size());
    if (size < 0 && errno == EPIPE) continue;  // older records were overwritten
    if (size <= 0) break;
    std::string line;
    if (RE2::PartialMatch({record.data(), static_cast<std::size_t>(size)},
                          R"(;((?:NVRM: Xid|NVRM: .*fallen off|nvgpu: ).*))", &line))
      lines.push_back(printable(line));
  }
  return lines;
}

}  // namespace metric_bisect
