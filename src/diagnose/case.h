// The *case* is all that a diagnosis knows: what was asked for, what has been proved and what has been tried.
//
// Investigators get it as const. They may run probes and ask for facts, which are found once and kept. Only
// the loop adds findings and attempts, and nothing is ever taken out, so a diagnosis that is stopped loses
// nothing.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "diagnose/attempt.h"
#include "diagnose/baseline.h"
#include "diagnose/inquiry.h"
#include "diagnose/metrics/stages.h"
#include "profilers/external.h"

namespace metric_bisect {

class Case {
 public:
  struct OpenProfiler {
    Profiler& profiler;
    const Target& target;
  };

  Case(Inquiry inquiry, Request request)
      : inquiry_(std::move(inquiry)), request_(std::move(request)), asked_(inquiry_.metrics) {}

  const Inquiry& inquiry() const { return inquiry_; }
  const Request& request() const { return request_; }
  // The items that the user asked for, sorted.
  const Strings& asked() const { return asked_; }
  // The profiler, where the user typed a command of it. Otherwise null.
  const ExternalProfiler* typed() const;
  // Whether the profiler refused an option, and ran nothing.
  bool is_refusal(const Outcome& outcome) const;

  const Answer& answer() const { return answer_; }
  const std::vector<Attempt>& attempts() const { return attempts_; }
  std::size_t times_tried(const Recipe& recipe) const;
  template <class Detail>
  bool has_found() const {
    return std::any_of(answer_.findings.begin(), answer_.findings.end(),
                       [](const Finding& finding) { return finding.as<Detail>() != nullptr; });
  }
  Strings metrics_that_fail_alone() const;
  // The items that were asked for and are not known to fail alone, in the user's order.
  Strings metrics_left() const;
  // The recipe with those as its groups, unless it has groups, or a command that measures them.
  Recipe with_metrics_left(Recipe recipe) const;
  // The items that the recipe's groups or its command measure.
  Strings metrics_of(const Recipe& recipe) const;
  // The items of the run of the attempt that failed.
  Strings metrics_that_failed(const Attempt& attempt) const;
  // The metrics that a section or the like stands for. None if the profiler cannot say.
  const Strings& members_of(const std::string& item) const;

  // Each of these runs its probes the first time that it is asked, for each environment that a recipe has.
  const Baseline& baseline(const Recipe& recipe) const;
  const LaunchList* second_trace(const Recipe& recipe) const;
  const std::optional<Solution>& configuration() const;
  // `recipe` chooses a launch only if the profiler counts those in graphs.
  bool passes_over_graphs(const Recipe& recipe) const;
  // These run nothing, and give null or false for what has not been asked yet.
  const Baseline* baseline_so_far(const Recipe& recipe) const;
  const LaunchList* second_trace_so_far(const Recipe& recipe) const;
  const Solution* configuration_so_far() const;
  bool passes_over_graphs_so_far() const { return passes_over_graphs_.value_or(false); }

  // The recipe's profiler, which lasts as long as the case. Throws Blocked.
  OpenProfiler profiler_for(const Recipe& recipe) const;
  // The commands with which the user gets what the recipe gets.
  std::vector<Strings> commands_for(const Recipe& recipe) const;

  // Runs the attempt's recipe as the user would, and keeps the attempt.
  Attempt test(Attempt attempt, const Message& name);
  // Keeps an attempt that is not run.
  void offer(const Attempt& attempt) { attempts_.push_back(attempt); }
  // A finding takes the place of an earlier one about the same thing. Throws Stopped if `more` has a stop.
  void add(const Answer& more);

 private:
  struct Opened {
    Target target;
    std::unique_ptr<Profiler> profiler;
  };
  using EnvironmentChange = Strings;

  Inquiry inquiry_;
  Request request_;
  Strings asked_;
  Answer answer_;
  std::vector<Attempt> attempts_;

  mutable std::map<EnvironmentChange, Baseline> baselines_;
  mutable std::map<EnvironmentChange, std::shared_ptr<const LaunchList>> second_traces_;
  mutable std::optional<std::optional<Solution>> configuration_;
  mutable std::optional<bool> passes_over_graphs_;
  mutable std::map<std::string, Opened> opened_;      // by the key of the choice and the environment
  mutable std::map<std::string, Strings> members_;    // by item
  mutable std::map<Strings, Strings> typed_metrics_;  // by the options of a command
};

// Where metric-bisect is not on PATH, a command that is printed calls it as the user did.
void name_own_program(const Job& job, Strings& command);

}  // namespace metric_bisect
