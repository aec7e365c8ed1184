// What the stored formats share.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "model/report.h"

namespace metric_bisect {

using Json = nlohmann::ordered_json;

// Throws a UserError that starts with `what`, such as "the report a.json".
Json parse_json(std::string_view text, const std::string& what);
// Bytes that are not UTF-8 are replaced.
// With its secrets masked.
std::string to_document(Json json);
void mask_secrets(Json& json);
std::string to_line(const Json& json);

// Starts a document of the format metric-bisect/`kind`.
Json new_document(std::string_view kind);
// Refuses any other format, and versions from a later release.
void require_format(const Json& json, std::string_view kind, const std::string& what);

// Fields that are empty are left out.
template <class Value>
void put(Json& json, const char* key, const Value& value) {
  if (value != Value{}) json[key] = value;
}

// A missing or null field leaves the value as it is.
template <class Value>
void take(const Json& json, const char* key, Value& value) {
  if (json.contains(key) && !json.at(key).is_null()) json.at(key).get_to(value);
}

template <class Value>
void take(const Json& json, const char* key, std::optional<Value>& value) {
  if (json.contains(key) && !json.at(key).is_null()) value = json.at(key).get<Value>();
}

// A missing or null field is an empty array.
const Json& items_of(const Json& json, const char* key);

// The sentences go under `key`. If --redact would change any, their redacted forms go under `public_KEY`.
void put_messages(Json& json, const std::string& key, const Messages& messages);
Messages messages_at(const Json& json, const std::string& key);

Json to_json(const Outcome& outcome);
Outcome outcome_from(const Json& json);
Json to_json(const Finding& finding);
Finding finding_from(const Json& json);
Json to_json(const std::vector<VersionTrial>& probes);
std::vector<VersionTrial> trials_from(const Json& array);
Json to_json(const LaunchCounts& launch_counts);
LaunchCounts launch_counts_from(const Json& json);
Json to_json(const std::vector<KernelSummary>& kernels);
std::vector<KernelSummary> kernels_from(const Json& array);

}  // namespace metric_bisect
