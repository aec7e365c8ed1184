#include "base/installation.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "base/error.h"
#include "base/strings.h"

namespace metric_bisect {
namespace {

namespace fs = std::filesystem;

std::string beside_program(std::string_view installed_folder, std::string_view name) {
  std::error_code ignored;
  static const fs::path folder = fs::read_symlink("/proc/self/exe", ignored).parent_path();
  for (const fs::path& candidate : {folder / name, folder / installed_folder / name}) {
    if (fs::exists(candidate, ignored)) return candidate.lexically_normal();
  }
  return {};
}

bool is_program(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored) && ::access(path.c_str(), X_OK) == 0;
}

}  // namespace

std::string helper_path(std::string_view name) { return beside_program(METRIC_BISECT_BIN_TO_HELPERS, name); }

std::string stock_rules_folder() {
  std::string folder = beside_program(METRIC_BISECT_BIN_TO_DATA, "stock-rules");
  if (folder.empty())
    throw UserError("the stock rules are missing from this installation. Install metric-bisect again.");
  return folder;
}

std::string_view product_version() { return METRIC_BISECT_VERSION; }

std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::string find_program(const std::string& name) {
  if (contains(name, "/")) return is_program(name) ? name : "";
  for (const auto& folder : split(environment_variable("PATH"), ":")) {
    if (const auto candidate = fs::path(folder) / name; is_program(candidate)) return candidate;
  }
  return {};
}

}  // namespace metric_bisect
