#pragma once

#include <re2/re2.h>
#include <re2/set.h>

#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "model/message.h"
#include "model/outcome.h"
#include "rules/rule.h"

namespace metric_bisect {

// A rule's pattern is RE2 syntax, with one change: a space matches any run of white space, so that a message
// still matches where it was wrapped.
std::string to_regex(std::string_view pattern);
RE2::Options pattern_options();
// Empty if the pattern is good.
std::string problem_with_pattern(std::string_view pattern);

// The rules of several files, compiled. Threads may share it.
class RuleBase {
 public:
  // A later file's rule replaces an earlier one of the same id, and comes before those of earlier files.
  // The first `stock_files` are the product's own.
  explicit RuleBase(const std::vector<RuleSet>& files, std::size_t stock_files = 0);

  const std::vector<Rule>& rules() const { return all_.rules; }
  const Rule* find(std::string_view id) const;
  bool only_warns(const Signature& signature) const;
  // By number or by name. Null if the table has no such code.
  const ResultCode* find_code(const std::string& table, std::string_view code) const;
  // ncu's name or formula for one of nvprof's metrics. It is empty where there is known to be none.
  std::optional<std::string> successor_of(const std::string& metric) const;
  // For each role, such as "tensor", the metrics that can fill it, the best first.
  const std::map<std::string, Strings>& overview() const { return all_.overview; }
  Strings overview_role(const std::string& role) const {
    return overview().contains(role) ? overview().at(role) : Strings{};
  }
  // Whether it is the loader's, CUDA's or a profiler's.
  bool lists_variable(const std::string& name) const;
  // The code's own fixes, or else the rule's, or else the category's. With no platform, those of every
  // platform, labelled.
  Messages fixes_for(const Signature& signature, Category category, const Setting& setting) const;

  struct Pattern {
    const Rule* rule;
    std::string regex;
  };
  const std::vector<Pattern>& patterns() const { return patterns_; }
  // Positions in patterns() of those that match somewhere in the text, ascending.
  std::vector<int> matching(std::string_view text) const;
  const RE2& compiled(int pattern) const;

 private:
  RuleSet all_;
  std::vector<Pattern> patterns_;
  // Each finds its patterns in one pass.
  struct Shard {
    int first_pattern = 0;
    int count = 0;
    std::unique_ptr<RE2::Set> set;
  };
  std::vector<Shard> shards_;
  mutable std::mutex compiling_;
  mutable std::vector<std::unique_ptr<RE2>> compiled_;
};

// The stock rules, then those in the user's configuration folder, then each of `paths`: a file or a folder.
std::unique_ptr<RuleBase> load_rules(const Strings& paths);

}  // namespace metric_bisect
