// All that a diagnosis has proved. It can only be added to, so that no stop loses anything.
#pragma once

#include <vector>

#include "diagnose/attempt.h"
#include "diagnose/inquiry.h"

namespace metric_bisect {

class Casebook {
 public:
  void add(Finding finding) { answer_.findings.push_back(std::move(finding)); }
  void note(const Message& message) { add_once(answer_.notes, message); }
  // Takes all of it but the broken run, and throws Stopped if it has a stop.
  void add(const Answer& answer);
  // Whether it worked, failed, or is only offered.
  void add(Attempt attempt, bool led_on) { attempts_.emplace_back(std::move(attempt)).led_on = led_on; }

  const Answer& answer() const { return answer_; }
  const std::vector<Attempt>& attempts() const { return attempts_; }
  bool has_tried(const Recipe& recipe) const;
  Strings metrics_that_fail_alone() const;

 private:
  Answer answer_;
  std::vector<Attempt> attempts_;
};

}  // namespace metric_bisect
