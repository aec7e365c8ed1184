// The process's one LaunchChooser and its counts, for threads to share.
#pragma once

#include <mutex>

#include "model/launch_chooser.h"

namespace metric_bisect::gpu {

class Tally {
 public:
  explicit Tally(const Selection& selection) : chooser_(selection) {}

  struct Decision {
    Choice choice;
    std::uint64_t number;
  };

  Decision choose(const LaunchFacts& launch) {
    const std::scoped_lock lock(mutex_);
    const Choice choice = chooser_.choose(launch);
    return {choice, chooser_.census().launches};
  }

  void set_started(bool started) {
    const std::scoped_lock lock(mutex_);
    chooser_.set_started(started);
  }

  bool is_finished() const {
    const std::scoped_lock lock(mutex_);
    return chooser_.is_finished();
  }

  void leave_out(LeftOut reason) {
    const std::scoped_lock lock(mutex_);
    ++chooser_.census().left_out[reason];
  }

  void count_profiled() {
    const std::scoped_lock lock(mutex_);
    ++chooser_.census().profiled;
  }

  void count_graph_launch() {
    const std::scoped_lock lock(mutex_);
    ++chooser_.census().graph_launches;
  }

  void count_whole_graph() {
    const std::scoped_lock lock(mutex_);
    ++chooser_.census().whole_graphs;
  }

  Census census() {
    const std::scoped_lock lock(mutex_);
    return chooser_.census();
  }

 private:
  mutable std::mutex mutex_;
  LaunchChooser chooser_;
};

}  // namespace metric_bisect::gpu
