#pragma once

#include <map>
#include <stdexcept>

#include "diagnose/inquiry.h"
#include "search/oracle.h"

namespace metric_bisect {

// A control that succeeded before fails now, so recent failures say nothing about metrics.
class MachineChanged : public std::runtime_error {
 public:
  explicit MachineChanged(Outcome now) : std::runtime_error(now.message), outcome(std::move(now)) {}

  Outcome outcome;
};

// The search's view of one stage. It repeats the control whenever failures could be the machine's.
class StageOracle : public Oracle {
 public:
  // `control` is metrics that succeeded in this stage, or empty if none did.
  StageOracle(const Inquiry& inquiry, Stage stage, Strings control)
      : inquiry_(inquiry), stage_(stage), control_(std::move(control)) {}

  std::vector<Outcome> run(const std::vector<MetricSet>& sets, Step step) override;
  std::size_t width() const override { return width_of(inquiry_.job, stage_); }
  MetricSet named_by(const Outcome& failure) const override {
    return positions_of(failure.suspects, inquiry_.metrics);
  }
  void checkpoint() override;

 private:
  std::vector<Outcome> probe(const std::vector<MetricSet>& sets, Step step) const;
  void remember_success(const MetricSet& set);
  void suspect_unknown_names(const MetricSet& set, Outcome& outcome) const;
  bool casts_doubt(const Outcome& outcome);
  void repeat_control();

  const Inquiry& inquiry_;
  Stage stage_;
  Strings control_;
  Strings other_control_;  // in case the first is itself a flaky culprit
  std::size_t failures_in_a_row_ = 0;
  std::map<Signature, int> doubts_;
};

}  // namespace metric_bisect
