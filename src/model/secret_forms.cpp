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
      ".*_(file|path|dir|sock|name|type|len|length|size|count|limit|budget|ids?|index|rate|ratio|"
      "url|"
      "uri|env|format|mode|method|stdin|dim|field|column|prefix|enabled?|required|timeout|ttl)|"
      "(.*_)?(eos|bos|eot|pad|unk|sep|cls|mask|stop|start|end|max|min|num|per|first|last|next|special|"
      "image)_tokens?(_.*)?|"
      "(.*_)?(sort|cache|primary|foreign|group|partition|shard|index|lookup|join|input|output|label|text|"
      "image|"
      "data|metric|model|config|public|state|dict|json|column|target|prompt|split|order|by)_keys?(_.*)?");
  static const RE2 sure(
      "(.*_)?([a-z]*(passw(or)?ds?|passphrase|token|secrets?|credentials?)|authorization|cookie|"
      "(api|access|auth|private|secret|licen[sc]e|signing|encryption|account|subscription)_?keys?|"
      "(api|access|auth|bearer|hf|github|gitlab)_tokens|pwd?)");
  // These mostly take no value, so the word after them is another argument.
  static const RE2 switch_word("(.*_)?(no|use|with|without|ask|prompt|skip|show|require|enable|disable)_.*");
  static const RE2 short_word(".+_(key|pat|auth|pass)");
  static const RE2 doubtful(
      "(.*_)?(passw(or)?ds?|tokens?|secrets?|credentials?|creds|(api)?keys?|pat|auth|pass|pwd|sig|signature|"
      "bearer)"
      "(_.*)?");
  const std::string words = in_snake_case(name);
  if (!is_wholly(words, sure) && !is_wholly(words, doubtful)) return Secrecy::none;
  if (is_wholly(words, harmless) || name == "PWD" || name == "OLDPWD") return Secrecy::none;
  if (is_wholly(words, switch_word) &&
      (name.starts_with('-') || words.starts_with("no_") || words.starts_with("use_")))
    return Secrecy::doubtful;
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
    find_in_structures();
    find_after_words();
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
      // In a connection string, PWD is no folder.
      const bool follows_a_setting = name.data() != text_.data() && name.data()[-1] == ';';
      if (name == "PWD" && follows_a_setting) name = "Pwd";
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

  // ['--name', 'value'] as Python prints a command, <name>value</name>, and "name": {"key": "value"}.
  void find_in_structures() {
    static const RE2 listed(R"re(["'](--?[\w.-]+)["'], *["']([^'"-][^'"]*)["'])re", RE2::Latin1);
    static const RE2 element(R"re(<([\w.-]+)>([^<>\s]+)</)re", RE2::Latin1);
    for (const RE2* form : {&listed, &element}) {
      Piece rest(text_);
      for (Piece name, value; RE2::FindAndConsume(&rest, *form, &name, &value);) {
        if (is_secret(view(name), view(value))) add(value);
      }
    }
    static const RE2 opening(R"re(["']([\w.-]+)["']: *[\[{])re", RE2::Latin1);
    static const RE2 member(R"re([^"'\]}]*["']([^"']*)["'])re", RE2::Latin1);
    Piece rest(text_);
    for (Piece name; RE2::FindAndConsume(&rest, opening, &name);) {
      if (secrecy_of(view(name)) == Secrecy::none) continue;
      for (Piece value; RE2::Consume(&rest, member, &value);) {
        if (looks_generated(view(value)) && is_secret(view(name), view(value))) add(value);
      }
    }
  }

  static bool is_setting(std::string_view name, std::string_view sign) {
    return upper(name) == name ||
           (trim(sign) == ":" && (contains(name, "-") || name == "Cookie" || name == "Authorization"));
  }

  void find_after_words() {
    const std::vector<std::string_view> words = split_views(text_, " \t\n'\"`");
    for (std::size_t place = 1; place < words.size(); ++place) {
      // find_named knows the value of an option whose name says so, and sees its quotes.
      if (words[place - 1].starts_with('-') && is_secret(words[place - 1], words[place])) continue;
      if (const auto start = secret_in_argument(words, place))
        add({words[place].data() + *start, words[place].size() - *start});
    }
  }

  void find_in_urls() {
    // git takes a token as the user, with no password or with one that means nothing.
    constexpr std::size_t kLongestUserName = 15;
    static const RE2 url(R"((\w+)://([^\s/:@]*)(?::([^\s/]*|[^\s/\d$][^\s@]*))?@)", RE2::Latin1);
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

// As curl's `--user bob:secret`, and not as docker's `--user 1000:1000` or Python's `-u module:main`.
std::optional<std::size_t> password_after_user(std::string_view option, std::string_view value) {
  static const RE2 login_option("--(proxy-)?user|--auth|--login|--creds");
  static const RE2 login(R"([\w.@-]+:[^$/].*)", RE2::Latin1);
  static const RE2 group(R"(\d{1,5}|users|staff|root|wheel|video|docker|nogroup)");
  if (!contains(value, ":") || !is_wholly(value, login)) return std::nullopt;
  const std::size_t start = value.find(':') + 1;
  const std::string_view password = value.substr(start);
  const bool is_password = option == "-u" ? looks_generated(password)
                                          : is_wholly(option, login_option) && !is_wholly(password, group) &&
                                                password != value.substr(0, start - 1);
  return is_password ? std::optional(start) : std::nullopt;
}

}  // namespace

std::optional<std::size_t> secret_in_argument(const std::vector<std::string_view>& words, std::size_t place) {
  const std::string_view word = words[place];
  if (word.starts_with("--")) {
    const std::size_t value = word.find('=') + 1;
    const auto start =
        value == 0 ? std::nullopt : password_after_user(word.substr(0, value - 1), word.substr(value));
    return start ? std::optional(value + *start) : std::nullopt;
  }
  if (place == 0) return std::nullopt;
  const std::string_view before = words[place - 1];
  if (before.find_first_of("= ") != std::string_view::npos) return std::nullopt;
  if (before.starts_with('-')) return is_secret(before, word) ? 0 : password_after_user(before, word);

  // A configuration's key and value may be two words, as in TRAIN.PASSWORD X. A file's name may look the
  // same.
  static const RE2 key(R"([A-Za-z]\w*(\.\w+)+)", RE2::Latin1);
  if (contains(before, ".") && is_wholly(before, key) && !word.starts_with('-') && is_secret(before, word) &&
      (upper(before) == before || looks_generated(word)))
    return 0;
  // An option such as --api-keys takes several values.
  constexpr std::size_t kMostValues = 16;
  for (std::size_t first = place; first > 0 && place - first < kMostValues && looks_generated(words[first]);
       --first) {
    const std::string_view option = words[first - 1];
    if (option.starts_with('-'))
      return option.ends_with('s') && !contains(option, "=") && is_secret(option, word)
                 ? std::optional<std::size_t>(0)
                 : std::nullopt;
  }
  return std::nullopt;
}

bool is_secret(std::string_view name, std::string_view value) {
  // A switch, a reference to a variable, or the place of a secret.
  static const RE2 no_value(R"((?i)|true|false|yes|no|on|off|none|null|\d{1,3}|-[a-z]|[$*].*|[~.]*/[\w./-]*)",
                            RE2::Latin1);
  const Secrecy secrecy = secrecy_of(name);
  if (secrecy == Secrecy::none || is_wholly(value, no_value)) return false;
  static const RE2 file_name(R"(.*\.[a-z]{2,5})", RE2::Latin1);
  return secrecy == Secrecy::sure || (looks_generated(value) && !is_wholly(value, file_name));
}

bool looks_generated(std::string_view value) {
  static const RE2 one_token(R"([\w+/=.~:-]{8,})", RE2::Latin1);
  // Such as resnet50, layer1.weight and data/train.
  static const RE2 words(R"([A-Z]?[a-z]{0,15}\d{0,4}(?:[-_./:=]+[A-Z]?[a-z]{0,15}\d{0,4})*|[A-Z_]+|[\d.]+)");
  return is_wholly(value, one_token) && !is_wholly(value, words);
}

std::vector<TextSpan> secrets_in(const std::string& text) { return SecretFinder(text).find(); }

}  // namespace metric_bisect
