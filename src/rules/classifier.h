#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/text_decoder.h"
#include "model/outcome.h"
#include "rules/log_text.h"
#include "rules/rule_base.h"

namespace metric_bisect {

// The code of a suspicious word on a line that calls itself a warning.
constexpr const char* kInAWarning = "warning";

// The first place in a text where a rule showed with one code.
struct Match {
  const Rule* rule = nullptr;
  std::string code;
  Category category = Category::unknown;
  Rank rank = Rank::cause;
  std::size_t line = 0;
  std::string text;
  Strings metrics;  // that the message names
};

// Classifies a stream of any length in bounded memory.
class Classifier {
 public:
  explicit Classifier(const RuleBase& rules)
      : rules_(rules), hits_(rules.patterns().size()), recorded_(hits_.size()) {}

  void feed(std::string_view bytes);
  // The root cause first.
  std::vector<Match> finish();
  // For after that.
  bool has_sign_of_success() const { return has_sign_of_success_; }
  const std::vector<Match>& suspicious_lines() const { return suspicious_lines_; }
  // In the order of their rules.
  const std::vector<Match>& clues() const { return clues_; }

 private:
  // A piece of the text, perhaps with wrapped lines joined.
  struct View {
    std::string text;
    std::vector<std::size_t> joins;  // where newlines were taken out
  };

  void scan_full_chunks();
  void scan(std::string_view chunk, std::size_t limit, bool thorough);
  void hide_harmless(std::string& text, const std::vector<int>& patterns);
  void search(View& view, std::size_t limit);
  void record_hits(int pattern, const View& view, std::size_t limit);
  void keep_earliest(Match match, const View& view, std::size_t begin);
  bool is_follow_on(const std::string& line) const;
  bool is_exhausted(int pattern) const;

  const RuleBase& rules_;
  TextDecoder decoder_;
  TerminalFilter filter_;
  std::string pending_;
  std::size_t lines_before_ = 0;
  std::size_t chunks_ = 0;
  bool has_sign_of_success_ = false;
  std::vector<Match> suspicious_lines_;
  std::vector<Match> clues_;
  // By pattern.
  std::vector<std::size_t> hits_;
  std::vector<bool> recorded_;
  std::map<std::pair<const Rule*, std::string>, Match> matches_;
};

std::vector<Match> classify(const RuleBase& rules, std::string_view text);
Outcome outcome_of(const Match& match);

}  // namespace metric_bisect
