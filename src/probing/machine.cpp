#include "probing/machine.h"

#include <fcntl.h>
#include <re2/re2.h>
#include <sys/utsname.h>

#include <array>
#include <cerrno>
#include <filesystem>
#include <set>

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

// Copies what describe_machine reads into the folder $1, which the launcher's nodes share with this machine.
constexpr const char* kCopyFacts = R"sh(cd "$1" || exit
for file in etc/os-release etc/nv_tegra_release proc/version proc/1/cgroup proc/driver/nvidia/version \
  proc/driver/nvidia/params proc/sys/kernel/osrelease sys/class/dmi/id/sys_vendor; do
  [ -r "/$file" ] && mkdir -p "${file%/*}" && cat "/$file" >"$file"
done
for mark in .dockerenv run/.containerenv .singularity.d run/secrets/kubernetes.io /proc/driver/nvidia-nvswitch/devices/*; do
  [ -e "/$mark" ] && mkdir -p "./$mark"
done
mkdir -p proc/0 && cat /proc/[0-9]*/comm >proc/0/comm 2>/dev/null
printf '%s\n' "architecture=$(uname -m)" "user=$(id -u)" "CUDA_VISIBLE_DEVICES=$CUDA_VISIBLE_DEVICES" >node
)sh";

// The kernel cuts a process's name after 15 letters.
std::string running_services(const std::string& root) {
  const std::map<std::string, std::string> by_process{{"nvidia-cuda-mps", "MPS"},
                                                      {"nv-hostengine", "DCGM"},
                                                      {"dcgm-exporter", "DCGM"},
                                                      {"nv-fabricmanage", "Fabric Manager"}};
  std::set<std::string> services;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(root + "proc", error), end; entry != end;
       entry.increment(error)) {
    if (!parse_integer(entry->path().filename().string())) continue;
    for (const auto& name : split(read_if_present(entry->path() / "comm"), "\n")) {
      if (by_process.contains(name)) services.insert(by_process.at(name));
    }
  }
  return join({services.begin(), services.end()}, ", ");
}

std::string count_nvswitches(const std::string& root) {
  std::error_code error;
  const std::filesystem::directory_iterator entries(root + "proc/driver/nvidia-nvswitch/devices", error);
  const auto count = std::distance(begin(entries), end(entries));
  return count == 0 ? "" : std::to_string(count);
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
      {"services", running_services(root)},
      {"nvswitches", count_nvswitches(root)},
      {"CUDA_VISIBLE_DEVICES", environment_variable("CUDA_VISIBLE_DEVICES")},
  };
  std::erase_if(facts, [](const auto& fact) { return fact.second.empty(); });
  return facts;
}

std::map<std::string, std::string> describe_machine_for(const Target& target, const Tools& tools) {
  if (target.launcher.empty()) return describe_machine();
  // The probes of --chip and --run may touch no GPU, so a wait in the queue would buy nothing.
  if (target.needs_gpu && !backend_of(target).is_users_command) {
    const ScratchFolder folder(tools.runner.scratch());
    const std::string root = folder.path() + "/";
    retry_launch([&] {
      tools.runner.run({{"/bin/sh", "-c", kCopyFacts, "sh", root}}, tools.query_timeout, {});
    });
    if (const std::string user = find_in(root + "node", R"(user=(\d+))"); !user.empty()) {
      std::map<std::string, std::string> facts = describe_machine(root);
      facts["kernel"] = find_in(root + "proc/sys/kernel/osrelease", R"((\S+))");
      facts["privileges"] = user == "0" ? "administrator" : "ordinary";
      facts["architecture"] = find_in(root + "node", R"(architecture=(\S+))");
      facts["CUDA_VISIBLE_DEVICES"] = find_in(root + "node", R"(DEVICES=(\S+))");
      facts["facts_are_of"] = "the node that the launcher chose";
      std::erase_if(facts, [](const auto& fact) { return fact.second.empty(); });
      return facts;
    }
  }
  std::map<std::string, std::string> facts = describe_machine();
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
