#pragma once

#include <map>
#include <optional>
#include <stdexcept>

#include "diagnosis/prober.h"
#include "search/oracle.h"

namespace metric_bisect {

// A control that passed before fails now, so recent failures say nothing about metrics.
class MachineChanged : public std::runtime_error {
 public:
  explicit MachineChanged(Outcome now) : std::runtime_error(now.message), outcome(std::move(now)) {}

  Outcome outcome;
};

// The search's view of one stage. It repeats the control whenever failures could be the machine's.
class StageOracle : public Oracle {
 public:
  // `control` is metrics that passed in this stage, or empty if none did.
  StageOracle(Prober& prober, Stage stage, Strings control)
      : prober_(prober), stage_(stage), control_(std::move(control)) {}

  std::vector<Outcome> run(const std::vector<MetricSet>& sets) override;
  std::size_t width() const override { return width_of(prober_.job(), stage_); }
  void checkpoint() override;

 private:
  std::vector<Trial> trials_of(const std::vector<MetricSet>& sets) const;
  bool casts_doubt(const Outcome& outcome);
  void repeat_control();

  Prober& prober_;
  Stage stage_;
  Strings control_;
  Strings other_control_;  // in case the first is itself a flaky culprit
  std::size_t failures_in_a_row_ = 0;
  std::map<Signature, int> doubts_;
};

}  // namespace metric_bisect
