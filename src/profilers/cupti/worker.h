// The main process's side of the profiler core's worker.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "gpu/protocol.h"
#include "profilers/profiler.h"

namespace metric_bisect {

// The worker's path, which is empty in a build with no core.
std::string worker_program();

struct WorkerAnswer {
  WorkerReply reply;
  ProbeResult result;
};

// Threads may share it.
class Workers {
 public:
  // Throws Blocked if there is no core or no library.
  Workers(const Tools& tools, const std::string& chosen_cupti);

  const std::string& library() const { return library_; }
  bool has_other_libraries() const { return !spare_libraries_.empty(); }
  // Changes to the next CUPTI that is installed. False if there is none, or the user chose this one.
  bool try_next_library();
  void use_library(std::string library);

  // For requests that touch no GPU: a worker stays for the next one, which saves loading CUPTI again.
  WorkerAnswer ask(const WorkerRequest& request, double timeout);
  // In a process of its own, which lets go of the GPU when it ends.
  WorkerAnswer ask_once(const WorkerRequest& request, double timeout, Environment environment = {});
  // Asks for something that the profiler cannot do without, and throws Blocked if that fails.
  WorkerReply require(const WorkerRequest& request, const Environment& environment = {});

 private:
  WorkerAnswer exchange(Child& child, const WorkerRequest& request, double timeout, bool& alive) const;

  Tools tools_;
  std::string library_;
  Strings spare_libraries_;  // for where that one is too new for the driver
  std::mutex mutex_;
  std::vector<std::unique_ptr<Child>> idle_;
};

}  // namespace metric_bisect
