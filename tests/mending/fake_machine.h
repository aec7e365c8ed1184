// Plays every process that a diagnosis starts: ncu, our worker, and the program alone, traced or under our
// collector.
#pragma once

#include "mending/fake_ncu.h"
#include "process/runner.h"

namespace mending {

class FakeMachine : public metric_bisect::Runner {
 public:
  // With a launcher, our worker too is started through run().
  FakeMachine() : Runner("fake") {}

  void start(const World& world) {
    world_ = &world;
    has_started_another_program_ = false;
  }
  bool has_started_another_program() const { return has_started_another_program_; }

  metric_bisect::Finished run(const metric_bisect::Command& command, double timeout_seconds,
                              const metric_bisect::Watch& watch) override;

  // What a user gets from a command of ncu or of `metric-bisect collect`. Nothing if it fails.
  std::optional<Values> paste(const Words& command);

 private:
  // One run for each rank.
  std::vector<NcuRun> run_each_ncu(const Words& command);

  const World* world_ = nullptr;
  bool has_started_another_program_ = false;
};

}  // namespace mending
