#include "profilers/toolkit.h"

#include <fmt/format.h>
#include <glob.h>

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "base/files.h"
#include "base/installation.h"
#include "base/strings.h"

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

std::string find_cupti(const std::string& chosen) {
  std::error_code ignored;
  if (fs::is_regular_file(chosen, ignored)) return fs::absolute(chosen);
  for (const auto& root : chosen.empty() ? toolkit_roots() : Strings{chosen}) {
    if (auto found = cupti_under(root); !found.empty()) return found;
  }
  if (chosen.empty()) return {};
  throw UserError(fmt::format(
      "there is no libcupti.so in {}. Give --cupti a CUDA Toolkit, or the folder that holds the library.",
      chosen));
}

Strings installed_cuptis() {
  Strings libraries;
  for (const auto& root : toolkit_roots()) {
    if (const std::string found = cupti_under(root); !found.empty() && !contains(libraries, found))
      libraries.push_back(found);
  }
  return libraries;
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
  for (const auto& root : toolkit_roots()) candidates.push_back(fmt::format("{}/bin/{}", root, name));
  append(candidates, matching("/opt/nvidia/nsight-compute", "*/" + name));
  append(candidates, matching("/opt/nvidia/nsight-systems", "*/bin/" + name));
  Strings programs;
  for (const auto& candidate : candidates) {
    const std::string found = find_program(candidate);
    const auto is_the_same = [&](const std::string& known) { return same_file(known, found); };
    if (!found.empty() && std::none_of(programs.begin(), programs.end(), is_the_same))
      programs.push_back(fs::absolute(found).lexically_normal());
  }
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
