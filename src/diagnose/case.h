// What the loop and its investigators share.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "diagnose/casebook.h"
#include "diagnose/metrics/stages.h"
#include "diagnose/baseline.h"
#include "profilers/external.h"

namespace metric_bisect {

// What an investigator has to offer.
struct Lead {
  // Each gives edits to try, and is called only if none before it has served.
  std::vector<std::function<Edits()>> ways;
  // Whether an edit that still fails has got past this fault. With none, any other failure has.
  std::function<bool(const Attempt&)> is_past_it;
  bool seeks_least_loss =
      false;              // edits are tried until one loses nothing more, and not only until one works
  bool is_final = false;  // no later investigator is asked about this attempt
  std::optional<Finding> if_none_helps;  // what is proved already, where no edit has more to say of it
  std::optional<Attempt> start_from;     // in place of edits: the attempt to go on from

  void add(Edits edits) {
    ways.emplace_back([edits = std::move(edits)] { return edits; });
  }
};

class Case {
 public:
  Case(Inquiry given, Request asked)
      : inquiry(std::move(given)), request(std::move(asked)), asked_(inquiry.metrics) {}

  // Runs the attempt's recipe as the user would, and is the only way to an attempt that has an outcome.
  Attempt test(Attempt attempt, const Message& name);
  // With its commands, and no run.
  Attempt offer(Attempt attempt);
  // What was asked for, less what the attempt got.
  Losses losses_of(const Attempt& attempt);

  // The program is run for this the first time that it is asked for.
  const Survey& survey();
  const Survey* survey_so_far() const { return survey_ ? &*survey_ : nullptr; }
  // What is known of the program held only in the environment before.
  void use_environment(Strings change) {
    environment_ = std::move(change);
    survey_.reset();
  }
  // The profiler, where the user typed a command of it. Otherwise null.
  const ExternalProfiler* typed() const;
  // Throws Blocked. It lasts as long as the case.
  std::pair<Profiler&, const Target&> open(const ProfilerChoice& choice);
  // The items that are not known to fail alone.
  Strings metrics_left() const;
  // The recipe with those as its groups, unless it has a command that measures them.
  Recipe with_metrics_left(Recipe recipe) const;
  // True only the first time that it is asked with this name.
  bool is_first(const std::string& name) { return done_.insert(name).second; }

  const Inquiry inquiry;
  const Request request;
  Casebook casebook;
  std::optional<Solution> configured;
  bool has_searched = false;  // the metrics, to an answer
  std::optional<BrokenRun> broken;
  Strings missed_kernels;  // that every trace has, and the user's command passes over

 private:
  struct Opened {
    Target target;
    std::unique_ptr<Profiler> profiler;
  };

  std::pair<Profiler&, const Target&> profiler_for(const Recipe& recipe);
  Strings missing_metrics(const Attempt& attempt);
  void add_lost_options(const Attempt& attempt, Losses& losses) const;

  Strings asked_;
  Strings environment_;
  std::optional<Survey> survey_;
  std::map<std::string, Opened> opened_;
  std::map<std::string, Strings> members_;  // of sections and their like
  std::set<std::string> done_;
};

// An investigator turns an attempt into findings, which it adds to the casebook, and edits. Each is one file
// in investigators/, named NN_name.cpp, that defines `investigate_name`. They are asked in the order of their
// numbers.
using Investigator = Lead (*)(Case&, const Attempt&);
#define INVESTIGATOR(name) Lead investigate_##name(Case&, const Attempt&);
#include "investigators.inc"
#undef INVESTIGATOR

}  // namespace metric_bisect
