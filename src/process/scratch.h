#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "process/guard.h"

namespace metric_bisect {

// A private folder that goes when this object goes, or when the process dies in any way.
class Scratch : public std::enable_shared_from_this<Scratch> {
 public:
  explicit Scratch(const std::string& parent);

  std::string new_path();
  // Throws a UserError if the folder is gone or full, in which case a probe's failure says nothing.
  void require_usable() const;

 private:
  std::string path_;
  std::optional<Guard> janitor_;
  std::atomic<unsigned> used_{0};
};

// With a launcher it is the working folder, which a cluster's nodes share.
std::string scratch_parent(bool has_launcher);

// One probe's files, removed as soon as it ends.
class ScratchFolder {
 public:
  explicit ScratchFolder(Scratch& scratch);
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const std::string& path() const { return path_; }
  std::string path(std::string_view name) const;
  // Returns the file's path.
  std::string write(std::string_view name, std::string_view bytes) const;

 private:
  std::shared_ptr<Scratch> parent_;  // so that a folder may outlive the runner
  std::string path_;
};

}  // namespace metric_bisect
