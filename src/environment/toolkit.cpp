#include "environment/toolkit.h"

#include <fmt/format.h>
#include <glob.h>
#include <re2/re2.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "base/error.h"
#include "base/files.h"
#include "base/installation.h"
#include "base/strings.h"
#include "environment/variables.h"

namespace metric_bisect {
namespace {

namespace fs = std::filesystem;

// The last in order first, which is the newest version.
Strings matching(const std::string& folder, const std::string& pattern) {
  std::string literal;
  for (const char character : folder)
    literal +=
        contains("*?[\\", std::string(1, character)) ? std::string{'\\', character} : std::string{character};
  glob_t found{};
  Strings paths;
  if (glob((literal + "/" + pattern).c_str(), 0, nullptr, &found) == 0)
    paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  std::reverse(paths.begin(), paths.end());
  return paths;
}

Strings toolkit_roots() {
  Strings roots{METRIC_BISECT_BUILD_CUPTI};
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"})
    roots.push_back(environment_variable(variable));
  roots.push_back(fs::path(find_program("nvcc")).parent_path().parent_path());
  append(roots, {"/usr/local/cuda", "/opt/cuda"});
  append(roots, matching("/usr/local", "cuda-*"));
  append(roots, split(environment_variable("LD_LIBRARY_PATH"), ":"));
  roots.emplace_back("/usr");
  std::erase(roots, "");
  return roots;
}

std::string prefix_of(const std::string& program) { return fs::path(program).parent_path().parent_path(); }

// The folders under which a Python that the command names has its packages.
Strings commands_python_prefixes(const Strings& command) {
  constexpr std::size_t kMostWords = 30;
  Strings prefixes;
  for (std::size_t place = 0; place < std::min(command.size(), kMostWords); ++place) {
    // A virtual environment's python is a link, and it is the link's folder that counts.
    const std::string program = find_program(command[place]);
    if (program.empty()) continue;
    if (fs::path(program).filename().string().starts_with("python"))
      prefixes.push_back(prefix_of(fs::absolute(program).lexically_normal()));
    std::string first_line;
    if (std::ifstream file(program); file.peek() == '#') std::getline(file, first_line);
    if (std::string python; RE2::PartialMatch(first_line, R"(^#! *(?:\S*/env +)?(\S*python[\d.]*))", &python))
      prefixes.push_back(prefix_of(find_program(python)));
  }
  return prefixes;
}

// Those, and then the folders of any other Python that the command might start.
Strings python_prefixes(const Strings& command) {
  Strings prefixes = commands_python_prefixes(command);
  std::error_code ignored;
  const std::string home = environment_variable("HOME");
  append(prefixes, {environment_variable("VIRTUAL_ENV"), environment_variable("CONDA_PREFIX"),
                    prefix_of(fs::read_symlink("/proc/self/exe", ignored)),
                    prefix_of(find_program("python3")), home + "/.local", "/usr/local"});
  // pyenv's python is a script that starts one of these.
  append(prefixes, matching(home + "/.pyenv/versions", "*"));
  std::erase(prefixes, "");
  return prefixes;
}

constexpr const char* kNvidiaWheels = "nvidia/*/lib";
constexpr const char* kTritonsCupti = "triton/backends/nvidia/lib/cupti";

Strings package_folders(const Strings& command, const Strings& prefixes, const char* pattern) {
  Strings sites = split(environment_of(command)["PYTHONPATH"], ":");
  for (const auto& prefix : prefixes) append(sites, matching(prefix, "lib/python3*/*-packages"));
  Strings folders;
  for (const auto& site : sites) append(folders, matching(site, pattern));
  return folders;
}

Strings python_library_folders(const Strings& command) {
  const Strings prefixes = python_prefixes(command);
  Strings folders = package_folders(command, prefixes, kNvidiaWheels);
  append(folders, package_folders(command, prefixes, kTritonsCupti));
  return folders;
}

void add_file_once(const std::string& path, Strings& paths) {
  std::error_code ignored;
  const auto is_the_same = [&](const std::string& known) { return fs::equivalent(known, path, ignored); };
  if (!path.empty() && std::none_of(paths.begin(), paths.end(), is_the_same))
    paths.push_back(fs::absolute(path).lexically_normal());
}

// By its major version where it can, since a program that has its own copy loads it under that name.
std::string cupti_under(const std::string& root) {
  for (const char* name : {"libcupti.so.[0-9][0-9]", "libcupti.so*"}) {
    for (const char* folder :
         {".", "lib64", "lib", "extras/CUPTI/lib64", "targets/*/lib", "lib/*-linux-gnu"}) {
      const Strings found = matching(root, fmt::format("{}/{}", folder, name));
      if (!found.empty()) return fs::absolute(found.front()).lexically_normal();
    }
  }
  return {};
}

}  // namespace

std::string find_cupti(const std::string& chosen, const Strings& command) {
  if (chosen.empty()) {
    const Strings installed = installed_cuptis(command);
    return installed.empty() ? "" : installed.front();
  }
  std::error_code ignored;
  if (fs::is_regular_file(chosen, ignored)) return fs::absolute(chosen);
  if (auto found = cupti_under(chosen); !found.empty()) return found;
  throw UserError(fmt::format(
      "there is no libcupti.so in {}. Give --cupti a CUDA Toolkit, or the folder that holds the library.",
      chosen));
}

Strings installed_cuptis(const Strings& command) {
  const Strings prefixes = commands_python_prefixes(command);
  Strings roots = prefixes.empty() ? Strings{} : package_folders(command, prefixes, kNvidiaWheels);
  append(roots, toolkit_roots());
  append(roots, python_library_folders(command));
  Strings libraries;
  for (const auto& root : roots) add_file_once(cupti_under(root), libraries);
  return libraries;
}

Strings protons_cuptis(const Strings& command) {
  Strings folders = split(environment_of(command)["TRITON_CUPTI_LIB_PATH"], ":");
  if (folders.empty()) folders = package_folders(command, python_prefixes(command), kTritonsCupti);
  return folders.empty() ? Strings{} : matching(folders.front(), "libcupti.so");
}

Strings folders_with_library(const std::string& name, const Strings& command) {
  Strings roots;
  for (const auto& word : command) {
    const fs::path folder = fs::path(find_program(word)).parent_path();
    if (!folder.empty()) append(roots, {folder, folder / ".."});
  }
  if (!command.empty()) append(roots, python_library_folders(command));
  append(roots, toolkit_roots());
  if (!command.empty()) roots.emplace_back(".");
  Strings folders;
  for (const auto& root : roots) {
    for (const char* folder : {".", "lib*", "extras/CUPTI/lib64", "targets/*/lib", "*", "*/lib*"}) {
      // The loader looks in the system's own folders by itself, and they are large.
      if (root == "/usr" || root.starts_with("/usr/bin") || root.starts_with("/bin")) continue;
      for (const auto& library : matching(root, fmt::format("{}/{}", folder, name))) {
        if (!contains(library, "/stubs/"))
          add_file_once(fs::path(library).lexically_normal().parent_path() / "", folders);
      }
    }
  }
  for (auto& folder : folders) folder = fs::path(folder).parent_path();
  return folders;
}

std::string find_report_merge_tool(const std::string& ncu) {
  std::error_code ignored;
  const std::string folder = fs::canonical(ncu, ignored).parent_path();
  // The ncu in a toolkit's or an environment's bin is a script that starts the newest one beside it.
  for (const char* home : {".", "../..", "../nsight-compute*"}) {
    const Strings found = matching(folder, fmt::format("{}/extras/ReportUtils/ReportMergeTool", home));
    if (!found.empty()) return found.front();
  }
  return {};
}

Strings installed_versions(const std::string& name) {
  Strings candidates{name};
  for (const auto& folder : split(environment_variable("PATH"), ":"))
    candidates.push_back(folder + '/' + name);
  for (const auto& root : toolkit_roots()) candidates.push_back(fmt::format("{}/bin/{}", root, name));
  append(candidates, matching("/opt/nvidia/nsight-compute", "*/" + name));
  append(candidates, matching("/opt/nvidia/nsight-systems", "*/bin/" + name));
  append(candidates, matching("/opt/nvidia/nsight-systems-cli", "*/bin/" + name));
  // ncu brings an nsys of its own.
  append(candidates, matching("/opt/nvidia/nsight-compute", "*/host/target-linux-*/" + name));
  for (const auto& root : toolkit_roots())
    append(candidates, matching(root, "nsight-compute*/host/target-linux-*/" + name));
  Strings programs;
  for (const auto& candidate : candidates) add_file_once(find_program(candidate), programs);
  return programs;
}

std::string find_profiler_program(const std::string& name, const std::string& chosen) {
  if (chosen.empty()) {
    const Strings installed = installed_versions(name);
    return installed.empty() ? "" : installed.front();
  }
  for (const auto& candidate : {chosen, chosen + "/" + name, chosen + "/bin/" + name}) {
    if (const auto found = find_program(candidate); !found.empty())
      return fs::absolute(found).lexically_normal();
  }
  return {};
}

}  // namespace metric_bisect
