#include "scripts/saved_paths.h"

#include <chrono>
#include <cstddef>
#include <deque>
#include <string>

#include "base/error.h"
#include "base/files.h"
#include "base/limits.h"
#include "scripts/shim.h"

namespace metric_bisect {
namespace {

// A data set must not make the search long, or keep it from the other folders.
constexpr std::size_t kMostEntriesInTree = 5000;
constexpr std::size_t kMostEntriesInFolder = 1000;
// A file server has a clock of its own.
constexpr std::chrono::minutes kClockSkew{1};

bool restore_link(const std::filesystem::path& shim, const std::filesystem::path& link) {
  const std::string saved = std::filesystem::read_symlink(link);
  const std::string real = without_shim(shim, saved);
  if (real == saved) return false;
  std::filesystem::remove(link);
  std::filesystem::create_symlink(real, link);
  return true;
}

bool restore_text(const std::filesystem::path& shim, const std::filesystem::path& file,
                  std::filesystem::file_time_type start) {
  const auto written = std::filesystem::last_write_time(file);
  if (written < start - kClockSkew || std::filesystem::file_size(file) >= limits::kMebibyte) return false;
  const std::string saved = read_if_present(file);
  const std::string real = without_shim(shim, saved);
  // A change of length would break a binary file.
  if (real == saved || saved.find('\0') != std::string::npos) return false;
  replace_file(file, real);
  // make must not take the file for a newer one.
  std::filesystem::last_write_time(file, written);
  return true;
}

// `cp "$(command -v ncu)" bin/` copies this program, which is the shim.
bool restore_copy(const std::filesystem::path& shim, const std::filesystem::path& file) {
  const std::filesystem::path real = program_behind_shim(shim, file.filename());
  const std::filesystem::path own = "/proc/self/exe";
  return !real.empty() && std::filesystem::file_size(file) == std::filesystem::file_size(own) &&
         read_if_present(file) == read_if_present(own) &&
         std::filesystem::copy_file(real, file, std::filesystem::copy_options::overwrite_existing);
}

bool restore_entry(const std::filesystem::path& shim, const std::filesystem::directory_entry& entry,
                   std::filesystem::file_time_type start) {
  try {
    return entry.is_symlink() ? restore_link(shim, entry.path())
                              : entry.is_regular_file() && (restore_text(shim, entry.path(), start) ||
                                                            restore_copy(shim, entry.path()));
  } catch (const std::filesystem::filesystem_error&) {
    return false;
  } catch (const UserError&) {
    return false;
  }
}

}  // namespace

Strings restore_saved_paths(const std::filesystem::path& shim, const Strings& folders,
                            std::filesystem::file_time_type start) {
  Strings restored;
  for (const auto& top : folders) {
    std::size_t in_tree = 0;
    for (std::deque<std::filesystem::path> open{top}; !open.empty() && in_tree < kMostEntriesInTree;
         open.pop_front()) {
      std::size_t in_folder = 0;
      std::error_code error;
      for (std::filesystem::directory_iterator entry(open.front(), error), end;
           entry != end && in_folder < kMostEntriesInFolder; entry.increment(error), ++in_folder) {
        if (!entry->is_symlink(error) && entry->is_directory(error)) {
          if (!same_file(entry->path(), shim)) open.push_back(entry->path());
        } else if (restore_entry(shim, *entry, start)) {
          restored.push_back(entry->path().lexically_normal());
        }
      }
      in_tree += in_folder;
    }
  }
  return restored;
}

}  // namespace metric_bisect
