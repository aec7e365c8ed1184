#include "base/saving.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "base/descriptor.h"
#include "base/error.h"
#include "base/installation.h"
#include "base/strings.h"

namespace metric_bisect {
namespace {

// Another run may want the same name. Empty if the folder cannot be written.
std::string claim_fresh_name(const std::filesystem::path& path, mode_t mode) {
  for (;;) {
    std::string name = fresh_path(std::filesystem::path(path).replace_extension(), path.extension().string());
    if (Descriptor(::open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode))) return name;
    if (errno != EEXIST) return {};
  }
}

}  // namespace

bool is_write_protected(const std::string& path) {
  struct stat status {};
  return ::stat(path.c_str(), &status) == 0 &&
         ((status.st_mode & 0222) == 0 || ::access(path.c_str(), W_OK) != 0);
}

std::string save_anywhere(const std::string& path, const Producer& produce, bool is_private) {
  const std::filesystem::path wanted = path;
  for (const auto& folder : Strings{wanted.parent_path(), "", environment_variable("TMPDIR"), "/tmp"}) {
    std::string name = claim_fresh_name(folder / wanted.filename(), is_private ? 0600 : 0666);
    if (name.empty()) continue;
    try {
      replace_file(name, produce);
      return name;
    } catch (const UserError&) {
      ::unlink(name.c_str());
    }
  }
  return {};
}

void replace_or_rescue(const std::string& path, const Producer& produce, const std::string& rescue_name) {
  try {
    replace_file(path, produce);
  } catch (const UserError& error) {
    const std::string rescued = save_anywhere(rescue_name, produce);
    if (rescued.empty()) throw;
    throw UserError(std::string(error.what()) + " It was saved as " + rescued + " instead.");
  }
}

}  // namespace metric_bisect
