#pragma once

#include <string>
#include <string_view>

#include "model/secrets.h"
#include "model/triage.h"
#include "rules/classifier.h"
#include "triage/open_runs.h"

namespace metric_bisect {

// Names the cause in one log, of any length, in bounded memory.
class LogReader {
 public:
  // An empty platform gives the fixes of every one.
  LogReader(const RuleBase& rules, const Secrets& secrets, std::string platform)
      : rules_(rules), secrets_(secrets), platform_(std::move(platform)), classifier_(rules) {}

  void feed(std::string_view bytes);
  LogExplanation finish(const std::string& path);

 private:
  LogExplanation by_the_rules(const std::string& path);
  std::vector<Match> unexplained_lines() const;
  Finding finding_for(const Match& match, const Setting& setting) const;

  const RuleBase& rules_;
  const Secrets& secrets_;
  std::string platform_;
  Classifier classifier_;
  OpenRuns open_runs_;
  // The log's start and end, for what the rules do not capture.
  std::string head_;
  std::string tail_;
};

}  // namespace metric_bisect
