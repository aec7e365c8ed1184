#include "process/scratch.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <filesystem>
#include <random>

#include "base/error.h"
#include "base/files.h"
#include "base/installation.h"
#include "process/guard_protocol.h"

namespace metric_bisect {
namespace {

void make_folder(const std::string& path) {
  if (mkdir(path.c_str(), S_IRWXU) != 0) {
    throw UserError(
        fmt::format("cannot make the temporary folder {}: {}. Free some space there, or set TMPDIR.", path,
                    errno_text()));
  }
}

}  // namespace

Scratch::Scratch(const std::string& parent) {
  std::random_device random;
  path_ =
      std::filesystem::absolute(parent) / fmt::format("metric-bisect-{:08x}{:08x}.tmp", random(), random());
  // The janitor comes first, so that there is no moment at which a kill leaves the folder behind.
  janitor_.emplace(Strings{kJanitorFlag, path_}, -1, -1, -1);
  make_folder(path_);
}

std::string scratch_parent(bool has_launcher) {
  // The folder's place is read once, since a script's call is diagnosed in another folder and with other
  // variables.
  static const std::string chosen = environment_variable("TMPDIR");
  static const std::string temporary = chosen.empty() ? "/tmp" : std::filesystem::absolute(chosen).string();
  return has_launcher ? "." : temporary;
}

void Scratch::require_usable() const {
  struct statvfs space {};
  const bool exists = statvfs(path_.c_str(), &space) == 0;
  // Root may use blocks that others may not, and some file systems count none.
  const bool is_full = exists && space.f_blocks > 0 && (geteuid() == 0 ? space.f_bfree : space.f_bavail) == 0;
  if (!exists || is_full) {
    throw UserError(
        fmt::format("the temporary folder {} is {}. Set TMPDIR to a folder that stays and has room.", path_,
                    exists ? "full" : "gone"));
  }
}

std::string Scratch::new_path() { return fmt::format("{}/{}", path_, used_++); }

ScratchFolder::ScratchFolder(Scratch& scratch)
    : parent_(scratch.weak_from_this().lock()), path_(scratch.new_path()) {
  make_folder(path_);
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string ScratchFolder::path(std::string_view name) const { return fmt::format("{}/{}", path_, name); }

std::string ScratchFolder::write(std::string_view name, std::string_view bytes) const {
  std::string file_path = path(name);
  const Descriptor file(open(file_path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (!file)
    throw UserError(
        fmt::format("cannot write {}: {}. Free some space there, or set TMPDIR.", file_path, errno_text()));
  write_all(file.get(), bytes, file_path);
  return file_path;
}

}  // namespace metric_bisect
