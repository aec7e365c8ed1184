// Keeps tokens and passwords out of what is saved or rendered.
#pragma once

#include <set>
#include <string>

#include "base/strings.h"

namespace metric_bisect {

class Secrets {
 public:
  // It knows those of this process's environment.
  Secrets();

  // Learns the values of the variables and options whose names say that they are secret, and the passwords in
  // URLs.
  void learn_from(const Strings& words);

  std::string masked(std::string text) const;
  Strings masked(Strings words) const;

 private:
  void learn(const std::string& value);

  std::set<std::string, std::greater<>> values_;  // each before any that it starts with
};

}  // namespace metric_bisect
