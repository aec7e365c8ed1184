#pragma once

#include <cstdlib>
#include <filesystem>

#include "process/runner.h"
#include "process/scratch.h"

namespace mending {

// The product looks for the programs that a command names, so they have to exist. None is ever started.
class Folder {
 public:
  Folder() : folder_(runner_.scratch()), before_(std::filesystem::current_path()) {
    for (const char* name :
         {"ncu", "nsys", "mpirun", "app", "env", "true", "yes", "metric-bisect", "libcupti.so"})
      std::filesystem::permissions(folder_.write(name, "\n"), std::filesystem::perms::owner_all);
    std::filesystem::current_path(folder_.path());
    setenv("PATH", folder_.path().c_str(), 1);
    setenv("HOME", folder_.path().c_str(), 1);
  }
  ~Folder() {
    std::error_code ignored;
    std::filesystem::current_path(before_, ignored);
  }

 private:
  metric_bisect::Runner runner_;
  metric_bisect::ScratchFolder folder_;
  std::filesystem::path before_;
};

}  // namespace mending
