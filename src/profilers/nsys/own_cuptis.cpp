#include "profilers/nsys/own_cuptis.h"

#include <filesystem>
#include <functional>
#include <map>

#include "base/files.h"
#include "profilers/backend.h"

namespace metric_bisect {
namespace {

constexpr std::size_t kMostOlderCuptis = 2;
constexpr std::string_view kCuptiStem = "libcupti.so.";

// The newest first. The nsys in an installation's bin is a link, or a script beside the folder of the real
// one.
std::map<Version, std::filesystem::path, std::greater<>> cuptis_beside(const std::string& nsys) {
  std::map<Version, std::filesystem::path, std::greater<>> libraries;
  std::error_code error;
  const std::filesystem::path home = std::filesystem::canonical(nsys, error).parent_path();
  for (const char* folder : {".", "../target-linux-x64", "../target-linux-sbsa-armv8"}) {
    for (const auto& entry : std::filesystem::directory_iterator(home / folder, error)) {
      const std::string name = entry.path().filename();
      if (name.starts_with(kCuptiStem) && contains(name.substr(kCuptiStem.size()), "."))
        libraries.try_emplace(parse_version(name.substr(kCuptiStem.size())), entry.path().lexically_normal());
    }
  }
  return libraries;
}

}  // namespace

OwnCuptiFolders::~OwnCuptiFolders() {
  std::error_code ignored;
  for (const auto& folder : folders_.value_or(Strings{})) {
    if (!contains(kept_, folder)) std::filesystem::remove_all(folder, ignored);
  }
}

const Strings& OwnCuptiFolders::folders() {
  if (folders_) return *folders_;
  Strings& made = folders_.emplace();
  const auto libraries = cuptis_beside(nsys_);
  for (const auto& [version, library] : libraries) {
    const Version newest = libraries.begin()->first;
    // A CUPTI from two major releases back does not know the GPUs that the newest one is for.
    if (version == newest || version.first < newest.first - 1 || made.size() == kMostOlderCuptis) continue;
    std::error_code error;
    const std::filesystem::path folder = std::filesystem::absolute(
        fresh_path("nsys-cupti-" + library.filename().string().substr(kCuptiStem.size()), ""), error);
    if (!std::filesystem::create_directory(folder, error)) continue;
    made.push_back(folder);
    std::filesystem::create_symlink(library, folder / library.filename(), error);
  }
  return made;
}

void OwnCuptiFolders::keep_those_in(const Strings& environment) {
  for (const auto& folder : folders_.value_or(Strings{})) {
    for (const auto& word : environment) {
      if (word.ends_with('=' + folder)) kept_.push_back(folder);
    }
  }
}

}  // namespace metric_bisect
