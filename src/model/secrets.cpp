#include "model/secrets.h"

#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <string_view>
#include <utility>
#include <vector>

#include "model/secret_forms.h"

namespace metric_bisect {
namespace {

constexpr std::string_view kMask = "MASKED";
// A shorter value is masked only beside its name, since elsewhere it is more likely a number or a word.
constexpr std::size_t kShortestDistinctSecret = 6;

std::set<std::string, std::greater<>>& remembered_secrets() {
  static std::set<std::string, std::greater<>> values;
  return values;
}

void add_secrets_of(const Strings& words, std::set<std::string, std::greater<>>& values) {
  const auto add = [&](const std::string& value) {
    if (value.size() >= kShortestDistinctSecret && value != kMask)
      values.insert({value, replace_all(value, "'", R"('\'')")});
  };
  const std::vector<std::string_view> views(words.begin(), words.end());
  for (std::size_t place = 0; place < words.size(); ++place) {
    const std::string& word = words[place];
    if (const auto start = secret_in_argument(views, place)) add(word.substr(*start));
    // The value of a word that is one setting may have spaces in it.
    const std::size_t equals = word.find_first_of("= \n");
    if (equals != std::string::npos && word[equals] == '=' &&
        is_secret(word.substr(0, equals), word.substr(equals + 1)))
      add(word.substr(equals + 1));
    for (const TextSpan span : secrets_in(word)) add(word.substr(span.begin, span.length));
  }
}

// Whether the word stands in our own part of the text with the same neighbour. To mask it there would spoil
// the sentence, and would tell any reader what the secret is.
bool is_our_word(std::string_view text, TextSpan word, std::string_view own_words) {
  constexpr std::size_t kNeighbourBytes = 6;
  const std::size_t before = std::min(word.begin, kNeighbourBytes);
  return contains(own_words, text.substr(word.begin - before, before + word.length)) ||
         contains(own_words, text.substr(word.begin, word.length + kNeighbourBytes));
}

// A password may be an ordinary word, and `length` must not change --max-length.
std::string with_value_masked(std::string text, const std::string& value, std::string_view own_words) {
  const bool is_word =
      std::all_of(value.begin(), value.end(), [](char letter) { return letter >= 'a' && letter <= 'z'; }) ||
      parse_integer(value).has_value();
  const bool is_plain =
      !looks_generated(value) &&
      std::all_of(value.begin(), value.end(), [](unsigned char letter) { return std::isalpha(letter) != 0; });
  const auto continues_word = [&](std::size_t place) {
    return is_word && place < text.size() &&
           (std::isalnum(static_cast<unsigned char>(text[place])) != 0 || text[place] == '-' ||
            text[place] == '_' || text[place] == '/');
  };
  for (std::size_t at = text.find(value); at != std::string::npos; at = text.find(value, at + 1)) {
    if (is_plain && is_our_word(text, {at, value.size()}, own_words)) continue;
    if (!continues_word(at - 1) && !continues_word(at + value.size())) text.replace(at, value.size(), kMask);
  }
  return text;
}

}  // namespace

Secrets::Secrets() : values_(remembered_secrets()) {
  for (char** variable = environ; *variable != nullptr; ++variable) learn_from({*variable});
}

void Secrets::learn_from(const Strings& words) { add_secrets_of(words, values_); }

std::string Secrets::masked(std::string text, std::string_view own_words) const {
  for (const auto& value : values_) {
    if (contains(text, value)) text = with_value_masked(std::move(text), value, own_words);
  }
  std::string result;
  std::size_t done = 0;
  for (const auto& [begin, length] : secrets_in(text)) {
    if (begin >= done) result.append(text, done, begin - done).append(kMask);
    done = std::max(done, begin + length);
  }
  return result.append(text, done);
}

Strings Secrets::masked(const Strings& words) const {
  const std::vector<std::string_view> views(words.begin(), words.end());
  Strings result;
  for (std::size_t place = 0; place < words.size(); ++place) {
    const auto start = secret_in_argument(views, place);
    result.push_back(start ? words[place].substr(0, *start).append(kMask) : masked(words[place]));
  }
  return result;
}

const std::string& MaskedNames::of(const std::string& name) {
  const auto [entry, is_new] = masked_.try_emplace(name);
  if (is_new) entry->second = secrets_.masked(name);
  return entry->second;
}

void remember_secrets(const Strings& words) { add_secrets_of(words, remembered_secrets()); }

}  // namespace metric_bisect
