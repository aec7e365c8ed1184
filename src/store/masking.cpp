// Every JSON document passes through here before it is printed or saved.
#include <algorithm>
#include <functional>
#include <set>
#include <string>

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

// Gives the visitor each text, and each list of texts whole, since a command's option and value are two of
// them.
void visit_texts(Json& json, const std::function<void(Strings&)>& visit) {
  const bool is_words = json.is_array() && std::all_of(json.begin(), json.end(),
                                                       [](const Json& item) { return item.is_string(); });
  if (json.is_string() || is_words) {
    Strings words = is_words ? json.get<Strings>() : Strings{json.get<std::string>()};
    visit(words);
    json = is_words ? Json(words) : Json(words[0]);
  } else if (json.is_structured()) {
    for (const auto& [key, value] : json.items()) {
      if (!is_never_secret(key) && (key != "command" || !value.is_string())) visit_texts(value, visit);
    }
  }
}

}  // namespace

void mask_secrets(Json& json) {
  Secrets secrets;
  visit_texts(json, [&](Strings& words) { secrets.learn_from(words); });
  visit_texts(json, [&](Strings& words) { words = secrets.masked(std::move(words)); });
}

}  // namespace metric_bisect
