#pragma once

#include <functional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>

#include "base/strings.h"

namespace metric_bisect {

// Keeps tokens and passwords out of what is saved or rendered. It masks what secret_forms.h finds in a text,
// and the same values wherever else they stand.
class Secrets {
 public:
  // It knows those of this process's environment, and those that remember_secrets was shown.
  Secrets();

  // The words are a command, a list of NAME=VALUE, or any texts.
  void learn_from(const Strings& words);
  // `own_words` is the part of the text that metric-bisect wrote. A password that is a plain word stays
  // there.
  std::string masked(std::string text, std::string_view own_words = {}) const;
  Strings masked(const Strings& words) const;

 private:
  std::set<std::string, std::greater<>> values_;  // each before any that it starts with
};

// For the names in a table or a timeline, where a few come very often.
class MaskedNames {
 public:
  const std::string& of(const std::string& name);

 private:
  Secrets secrets_;
  std::unordered_map<std::string, std::string> masked_;
};

// For texts that no document holds and that may explain a word in one, such as a script's variables.
void remember_secrets(const Strings& words);

}  // namespace metric_bisect
