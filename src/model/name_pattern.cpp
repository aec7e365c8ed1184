#include "model/name_pattern.h"

#include <boost/xpressive/xpressive_dynamic.hpp>

namespace metric_bisect {
namespace {

// Boost takes \< and \> for the ends of a word. In a kernel's name they are a template's brackets.
std::string with_plain_angle_brackets(std::string_view pattern) {
  std::string plain;
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    if (pattern[at] == '\\' && at + 1 < pattern.size()) {
      ++at;
      if (pattern[at] != '<' && pattern[at] != '>') plain += '\\';
    }
    plain += pattern[at];
  }
  return plain;
}

}  // namespace

struct NamePattern::Compiled {
  boost::xpressive::sregex regex;
};

NamePattern::NamePattern(std::string_view pattern) {
  try {
    compiled_ = std::make_shared<Compiled>(
        Compiled{boost::xpressive::sregex::compile(with_plain_angle_brackets(pattern))});
  } catch (const boost::xpressive::regex_error&) {
    compiled_ = nullptr;
  }
}

bool NamePattern::is_found_in(const std::string& name) const {
  return compiled_ && boost::xpressive::regex_search(name, compiled_->regex);
}

bool NamePattern::matches_whole(const std::string& name) const {
  return compiled_ && boost::xpressive::regex_match(name, compiled_->regex);
}

std::string literal_pattern(std::string_view text) {
  std::string pattern;
  for (const char character : text) {
    if (std::string_view(R"(\^$.|?*+()[]{})").find(character) != std::string_view::npos) pattern += '\\';
    pattern += character;
  }
  return pattern;
}

}  // namespace metric_bisect
