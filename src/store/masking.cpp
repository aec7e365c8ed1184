// Every JSON document passes through here before it is printed or saved.
#include <algorithm>
#include <functional>
#include <set>
#include <string>
#include <utility>

#include "model/outcome.h"
#include "model/secrets.h"
#include "store/json.h"

namespace metric_bisect {
namespace {

// These hold only our own words and the names of metrics. A secret that is also such a word must not spoil
// them.
bool is_never_secret(const std::string& key) {
  static const std::set<std::string> keys{
      "format",  "verdict",     "category", "rule",     "stage",      "outcome", "profiler",
      "mode",    "verified",    "reason",   "breakage", "stopped_by", "set",     "availability_image",
      "metrics", "minimal_set", "also",     "groups",   "excluded",   "renamed", "only_for_ncu",
      "details"};
  return keys.contains(key);
}

// Sentences of ours. Where they quote the user's text, a field public_KEY has them without it.
bool is_prose(const std::string& key) {
  static const std::set<std::string> keys{"cause",      "fixes",     "notes",       "changes",
                                          "losses",     "unchecked", "additions",   "control",
                                          "unfinished", "likeness",  "their_fixes", "for_administrator"};
  return keys.contains(key) || key.starts_with("public_");
}

// A failure's message is mostly a line of the program's or the profiler's, but that of these rules is ours.
bool has_our_message(const Json& failure) {
  static const std::set<Json> rules{"nothing-profiled", kNoValue,        kTimedOut,
                                    kTooManyPasses,     kLaunchesMissed, kKernelsMissed};
  return failure.contains("rule") && rules.contains(failure.at("rule"));
}

bool is_string_or_strings(const Json& json) {
  return json.is_string() || (json.is_array() && std::all_of(json.begin(), json.end(), [](const Json& item) {
                                return item.is_string();
                              }));
}

Strings texts_of(const Json& json) {
  return json.is_array() ? json.get<Strings>() : Strings{json.get<std::string>()};
}

// Gives the visitor each text, and each list of texts whole, since a command's option and value are two of
// them. For prose, it also gets our own part of each text.
using TextVisitor = std::function<void(Strings& texts, const Strings& own_parts)>;
void visit_texts(Json& json, const TextVisitor& visit, const Strings& own_parts = {}) {
  if (is_string_or_strings(json)) {
    Strings texts = texts_of(json);
    visit(texts, own_parts);
    json = json.is_array() ? Json(texts) : Json(texts[0]);
  } else if (json.is_structured()) {
    for (const auto& [key, value] : json.items()) {
      if (is_never_secret(key) || (key == "command" && value.is_string())) continue;
      const bool is_ours = is_prose(key) || (key == "message" && has_our_message(json));
      const Json& own = is_ours && json.contains("public_" + key) ? json.at("public_" + key) : value;
      visit_texts(value, visit, is_ours && is_string_or_strings(own) ? texts_of(own) : Strings{});
    }
  }
}

}  // namespace

void mask_secrets(Json& json) {
  Secrets secrets;
  visit_texts(json, [&](Strings& texts, const Strings& /*own_parts*/) { secrets.learn_from(texts); });
  visit_texts(json, [&](Strings& texts, const Strings& own_parts) {
    if (own_parts.size() != texts.size()) {
      texts = secrets.masked(texts);
      return;
    }
    for (std::size_t place = 0; place < texts.size(); ++place)
      texts[place] = secrets.masked(std::move(texts[place]), own_parts[place]);
  });
}

}  // namespace metric_bisect
