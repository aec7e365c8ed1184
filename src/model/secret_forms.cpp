#include "model/secret_forms.h"

#include <re2/re2.h>

#include <algorithm>
#include <array>

#include "base/strings.h"

namespace metric_bisect {
namespace {

// What a name says of its value. Where it is `doubtful`, the value's shape decides.
enum class Secrecy { none, doubtful, sure };

bool is_wholly(std::string_view text, const RE2& pattern) {
  return RE2::FullMatch({text.data(), text.size()}, pattern);
}

// --apiKey, API_KEY and X-Api-Key all end in "api_key".
std::string in_snake_case(std::string_view name) {
  static const RE2 hump("([a-z])([A-Z])");
  std::string words(name);
  RE2::GlobalReplace(&words, hump, R"(\1_\2)");
  return join(split(lower(words), "-_.0123456789"), "_");
}

Secrecy secrecy_of(std::string_view name) {
  // These name a property of a secret, or use one of its words in another sense.
  static const RE2 harmless(
      "(old)?pwd|.*_(file|path|dir|sock|name|type|len|length|size|count|limit|budget|ids?|index|rate|ratio|"
      "url|"
      "uri|env|format|mode|method|stdin|dim|field|column|prefix|enabled?|required|timeout|ttl)|"
      "(.*_)?(no|use|eos|bos|eot|pad|unk|sep|cls|mask|stop|start|end|max|min|num|per|first|last|next|special|"
      "image)_token(_.*)?|"
      "(.*_)?(sort|cache|primary|foreign|group|partition|shard|index|lookup|join|input|output|label|text|"
      "image|"
      "data|metric|model|config|public|state|dict|json|column|target|prompt|split|order|by)_key(_.*)?");
  static const RE2 sure(
      "(.*_)?([a-z]*(passw(or)?d|passphrase|token|secrets?|credentials?)|authorization|cookie|"
      "(api|access|auth|private|secret|licen[sc]e|signing|encryption|account|subscription)_?key)|.+_pwd");
  static const RE2 short_word(".+_(key|pat|auth|pass)");
  static const RE2 doubtful(
      "(.*_)?(passw(or)?d|token|secrets?|credentials?|creds|(api)?key|pat|auth|pass|pwd|sig|signature|bearer)"
      "(_.*)?");
  const std::string words = in_snake_case(name);
  if (!is_wholly(words, sure) && !is_wholly(words, doubtful)) return Secrecy::none;
  if (is_wholly(words, harmless)) return Secrecy::none;
  // GITHUB_PAT and DB_PASS are secrets, where --first-pass is not.
  const bool is_variable = upper(name) == name;
  return is_wholly(words, sure) || (is_variable && is_wholly(words, short_word)) ? Secrecy::sure
                                                                                 : Secrecy::doubtful;
}

class SecretFinder {
 public:
  explicit SecretFinder(const std::string& text) : text_(text) {}

  std::vector<TextSpan> find() {
    find_named();
    find_in_urls();
    find_by_shape();
    std::sort(spans_.begin(), spans_.end(), [](TextSpan a, TextSpan b) { return a.begin < b.begin; });
    return spans_;
  }

 private:
  using Piece = re2::StringPiece;

  static std::string_view view(Piece piece) { return {piece.data(), piece.size()}; }
  void add(Piece secret) {
    spans_.push_back({static_cast<std::size_t>(secret.data() - text_.data()), secret.size()});
  }

  // NAME=value, "name": "value", Name: value, --name value and Bearer value.
  void find_named() {
    static const RE2 named(R"re(([\w.-]+)(=|["']?: *| *[:?]?= *| +))re", RE2::Latin1);
    static const RE2 value(
        R"re(["']?(?i:bearer|basic|token) +([^\s'"`&;]+)|'([^']*)'|"([^"]*)"|([^\s'"`&;=-][^\s'"`&;]*))re",
        RE2::Latin1);
    Piece rest(text_);
    for (Piece name, sign; RE2::FindAndConsume(&rest, named, &name, &sign);) {
      const bool is_option = name[0] == '-';
      const bool is_prose = trim(view(sign)).empty() && !is_option;
      if (is_prose ? lower(view(name)) != "bearer" : secrecy_of(view(name)) == Secrecy::none) continue;
      std::array<Piece, 4> forms;
      Piece after = rest;
      if (!RE2::Consume(&after, value, forms.data(), &forms[1], &forms[2], &forms[3])) continue;
      // "unexpected token: x" and `token = sample()` are not settings.
      const bool may_be_prose = !is_option && sign != "=" && !forms[3].empty();
      for (const Piece form : forms) {
        if (is_secret(view(name), view(form)) &&
            (!may_be_prose || is_setting(view(name), view(sign)) || looks_generated(view(form))))
          add(form);
      }
    }
  }

  static bool is_setting(std::string_view name, std::string_view sign) {
    return upper(name) == name ||
           (trim(sign) == ":" && (contains(name, "-") || name == "Cookie" || name == "Authorization"));
  }

  void find_in_urls() {
    // git takes a token as the user, with no password or with one that means nothing.
    constexpr std::size_t kLongestUserName = 15;
    static const RE2 url(R"((\w+)://([^\s/:@]*)(?::([^\s/]*))?@)", RE2::Latin1);
    Piece rest(text_);
    for (Piece scheme, user, password; RE2::FindAndConsume(&rest, url, &scheme, &user, &password);) {
      const bool has_password = !password.empty() && password != "x-oauth-basic";
      if (has_password && password[0] != '$') add(password);
      const bool may_be_token = view(scheme).starts_with("http") && !has_password;
      if ((user.size() > kLongestUserName && (may_be_token || looks_generated(view(user))) &&
           user[0] != '$') ||
          (may_be_token && looks_generated(view(user))))
        add(user);
    }
  }

  // Services mark their tokens, so that one can be known wherever it stands.
  void find_by_shape() {
    static const RE2 token(
        R"(\b((?:gh[pousr]_|hf_|npm_|dapi)[A-Za-z0-9]{20,}|(?:github_pat_|glpat-|nvapi-|pypi-|xox[abprs]-|AIza)[\w-]{16,})"
        R"(|sk-(?:ant-|proj-)[\w-]{20,}|[sr]k[-_](?:live_|test_)?[A-Za-z0-9]{20,}|(?:AKIA|ASIA)[A-Z0-9]{16})"
        R"(|eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]+|BEGIN [A-Z ]*PRIVATE KEY-----[^-]+))",
        RE2::Latin1);
    Piece rest(text_);
    for (Piece found; RE2::FindAndConsume(&rest, token, &found);) add(found);
  }

  const std::string& text_;
  std::vector<TextSpan> spans_;
};

}  // namespace

bool is_secret(std::string_view name, std::string_view value) {
  // A switch, a reference to a variable, or the place of a secret.
  static const RE2 no_value(R"((?i)|true|false|yes|no|on|off|none|null|\d|[$*].*|[~.]*/[\w./-]*)",
                            RE2::Latin1);
  const Secrecy secrecy = secrecy_of(name);
  if (secrecy == Secrecy::none || is_wholly(value, no_value)) return false;
  return secrecy == Secrecy::sure || looks_generated(value);
}

bool looks_generated(std::string_view value) {
  static const RE2 one_token(R"([\w+/=.~:-]{8,})", RE2::Latin1);
  // Such as resnet50, layer1.weight and data/train.
  static const RE2 words(R"([A-Z]?[a-z]{0,15}\d{0,4}(?:[-_./:=]+[A-Z]?[a-z]{0,15}\d{0,4})*|[A-Z_]+|[\d.]+)");
  return is_wholly(value, one_token) && !is_wholly(value, words);
}

std::vector<TextSpan> secrets_in(const std::string& text) { return SecretFinder(text).find(); }

}  // namespace metric_bisect
