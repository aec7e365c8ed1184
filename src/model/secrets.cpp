#include "model/secrets.h"

#include <re2/re2.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

namespace metric_bisect {
namespace {

constexpr const char* kMask = "MASKED";
// A shorter value is masked only beside its name, since elsewhere it is more likely a number or part of a
// word.
constexpr std::size_t kShortestDistinctSecret = 6;

// HF_TOKEN and --api-key are, and --max-tokens and TOKENIZERS_PARALLELISM are not.
bool is_secret_name(const std::string& name) {
  static const RE2 secret(
      R"((?i)(?:token|(?:^|[-_.]|api|access|auth|private|licen[sc]e|secret)key|secrets?|passw(?:or)?d|passphrase|credentials?)\d*(?:$|[-_.]))");
  static const RE2 camel_case(R"([a-z](?:Key|Token|Secret|Password)(?:$|[A-Z]))");
  return RE2::PartialMatch(name, secret) || RE2::PartialMatch(name, camel_case);
}

bool is_value_of_secret_option(const Strings& words, std::size_t place) {
  if (place == 0 || words[place].starts_with("--")) return false;
  const std::string& option = words[place - 1];
  return option.starts_with('-') && option.find_first_of("= ") == std::string::npos && is_secret_name(option);
}

using Span = std::pair<std::size_t, std::size_t>;  // where a secret begins, and its length

std::vector<Span> secrets_in(const std::string& text) {
  static const RE2 named(R"re((?:([\w.-]+)(?:=|": *)|(?:^|\s)(--?[\w.-]+) +|(?i:(bearer)) +))re",
                         RE2::Latin1);
  static const RE2 value(R"re((?:'([^']*)'|"([^"]*)"|([^\s'"`&;-][^\s'"`&;]*)))re", RE2::Latin1);
  static const RE2 url(R"(://[^\s/:@]*:([^\s/]+)@)", RE2::Latin1);
  std::vector<Span> spans;
  if (text.find_first_of("=:- ") == std::string::npos) return spans;
  const auto add = [&](const re2::StringPiece& found) {
    if (!found.empty() && found[0] != '$')
      spans.emplace_back(static_cast<std::size_t>(found.data() - text.data()), found.size());
  };
  re2::StringPiece rest(text);
  for (std::string variable, option, bearer;
       RE2::FindAndConsume(&rest, named, &variable, &option, &bearer);) {
    std::array<re2::StringPiece, 3> forms;
    if ((!bearer.empty() || is_secret_name(variable + option)) &&
        RE2::Consume(&rest, value, forms.data(), &forms[1], &forms[2])) {
      for (const re2::StringPiece& form : forms) add(form);
    } else if (!option.empty()) {
      // The space may be the start of the next option.
      rest = {rest.data() - 1, rest.size() + 1};
    }
  }
  rest = text;
  for (re2::StringPiece password; RE2::FindAndConsume(&rest, url, &password);) add(password);
  std::sort(spans.begin(), spans.end());
  return spans;
}

}  // namespace

Secrets::Secrets() {
  for (char** variable = environ; *variable != nullptr; ++variable) learn_from({*variable});
}

void Secrets::learn(const std::string& value) {
  if (value.size() < kShortestDistinctSecret || value == kMask) return;
  values_.insert({value, replace_all(value, "'", R"('\'')")});
}

void Secrets::learn_from(const Strings& words) {
  for (std::size_t place = 0; place < words.size(); ++place) {
    const std::string& word = words[place];
    if (is_value_of_secret_option(words, place)) learn(word);
    const std::size_t equals = word.find_first_of("= ");
    if (equals != std::string::npos && word[equals] == '=' && is_secret_name(word.substr(0, equals)))
      learn(word.substr(equals + 1));
    for (const auto& [begin, length] : secrets_in(word)) learn(word.substr(begin, length));
  }
}

std::string Secrets::masked(std::string text) const {
  for (const auto& value : values_) {
    if (contains(text, value)) text = replace_all(text, value, kMask);
  }
  std::string result;
  std::size_t done = 0;
  for (const auto& [begin, length] : secrets_in(text)) {
    if (begin >= done) result.append(text, done, begin - done).append(kMask);
    done = std::max(done, begin + length);
  }
  return result.append(text, done);
}

Strings Secrets::masked(Strings words) const {
  for (std::size_t place = words.size(); place-- > 0;)
    words[place] = is_value_of_secret_option(words, place) ? kMask : masked(std::move(words[place]));
  return words;
}

}  // namespace metric_bisect
