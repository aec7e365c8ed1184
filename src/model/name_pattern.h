// A regular expression that chooses kernels or NVTX ranges by their names. The injected library matches
// these, and must bring all of its own code. RE2 comes only as a shared library, so this is Boost's, which is
// headers.
#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace metric_bisect {

class NamePattern {
 public:
  explicit NamePattern(std::string_view pattern);

  // One that is not valid matches nothing.
  bool is_valid() const { return compiled_ != nullptr; }
  bool is_found_in(const std::string& name) const;
  bool matches_whole(const std::string& name) const;

 private:
  struct Compiled;
  std::shared_ptr<const Compiled> compiled_;
};

// The pattern that matches just this text.
std::string literal_pattern(std::string_view text);

}  // namespace metric_bisect
