#include "store/json.h"

#include <fmt/format.h>

#include "base/error.h"
#include "base/limits.h"

namespace metric_bisect {
namespace {

constexpr int kFormatVersion = 1;
// An ordered object finds a key by looking at each, so one with very many would take hours to read.
constexpr std::size_t kMostKeys = 20'000;

// Checks the shape before any of it is built.
class ShapeCheck : public nlohmann::json_sax<Json> {
 public:
  std::string problem;

  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(number_integer_t /*value*/) override { return true; }
  bool number_unsigned(number_unsigned_t /*value*/) override { return true; }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return true; }
  bool string(string_t& /*value*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool start_object(std::size_t /*size*/) override { return enter(); }
  bool start_array(std::size_t /*size*/) override { return enter(); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }
  bool key(string_t& /*name*/) override {
    if (++keys_.back() > kMostKeys)
      problem = fmt::format("has an object with more than the limit of {} keys", with_commas(kMostKeys));
    return problem.empty();
  }
  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    problem = fmt::format("is not whole JSON: it goes wrong at byte {}", position);
    return false;
  }

 private:
  bool enter() {
    keys_.push_back(0);
    if (keys_.size() > limits::kNesting)
      problem = fmt::format("nests deeper than the limit of {}", limits::kNesting);
    return problem.empty();
  }
  bool leave() {
    keys_.pop_back();
    return true;
  }

  std::vector<std::size_t> keys_;
};

Json code_of(const Signature& signature) { return signature.code.empty() ? Json() : Json(signature.code); }

// Fills the fields that an outcome and a finding share.
template <class Failure>
void take_failure(const Json& json, Failure& failure) {
  std::string category;
  take(json, "category", category);
  failure.category = parse_category(category).value_or(Category::unknown);
  take(json, "rule", failure.signature.rule);
  take(json, "code", failure.signature.code);
  take(json, "message", failure.message);
}

// A stored finding has the fields of every kind side by side.
struct StoredDetail {
  Conflict conflict;
  Strings metrics;
  std::size_t capacity = 0;
  std::string kernel;
  Strings kernels;
  Strings options;
  Strings environment;
};

struct Flatten {
  StoredDetail operator()(const GeneralFault& /*fault*/) const { return {}; }
  StoredDetail operator()(const Conflict& conflict) const { return {.conflict = conflict}; }
  StoredDetail operator()(const CapacityLimit& limit) const {
    return {.conflict = limit.example, .capacity = limit.capacity};
  }
  StoredDetail operator()(const FailsAlone& alone) const {
    return {.conflict = {.minimal_set = {alone.metrics.front()}}, .metrics = alone.metrics};
  }
  StoredDetail operator()(const CannotTell& untold) const { return {.metrics = untold.metrics}; }
  StoredDetail operator()(const BreaksProgram& breaks) const {
    return {.kernel = breaks.kernel, .kernels = breaks.kernels};
  }
  StoredDetail operator()(const MissedKernels& missed) const { return {.kernels = missed.kernels}; }
  StoredDetail operator()(const BadOptions& bad) const { return {.options = bad.options}; }
  StoredDetail operator()(const BadEnvironment& bad) const { return {.environment = bad.entries}; }
};

FindingDetail detail_from(const StoredDetail& stored, const Finding& finding) {
  if (!stored.metrics.empty() && finding.signature.rule == kCannotTell) return CannotTell{stored.metrics};
  if (!stored.metrics.empty()) return FailsAlone{stored.metrics};
  if (stored.capacity != 0) return CapacityLimit{stored.capacity, stored.conflict};
  if (!stored.conflict.minimal_set.empty() || !stored.conflict.also.empty()) return stored.conflict;
  if (!stored.options.empty()) return BadOptions{stored.options};
  if (!stored.environment.empty()) return BadEnvironment{stored.environment};
  if (finding.signature.rule == kKernelsMissed) return MissedKernels{stored.kernels};
  if (!stored.kernel.empty()) return BreaksProgram{stored.kernel, stored.kernels};
  return GeneralFault{};
}

void put_runs(Json& json, const std::string& prefix, const RunCount& count) {
  if (count.runs == 0) return;
  json[prefix + "runs"] = count.runs;
  json[prefix + "failed_runs"] = count.failures;
  json[prefix + "failure_rate"] = static_cast<double>(count.failures) / static_cast<double>(count.runs);
}

RunCount runs_at(const Json& json, const std::string& prefix) {
  return {json.value(prefix + "runs", std::size_t{0}), json.value(prefix + "failed_runs", std::size_t{0})};
}

}  // namespace

Json parse_json(std::string_view text, const std::string& what) {
  ShapeCheck check;
  if (!Json::sax_parse(text, &check)) {
    throw UserError(fmt::format("{} {}. Use the file just as metric-bisect wrote it.", what, check.problem));
  }
  return Json::parse(text);
}

std::string to_document(Json json) {
  mask_secrets(json);
  return json.dump(1, ' ', false, Json::error_handler_t::replace) + '\n';
}

std::string to_line(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

Json new_document(std::string_view kind) {
  constexpr std::size_t kMostFields = 32;
  Json json{{"format", fmt::format("metric-bisect/{}", kind)}, {"version", kFormatVersion}};
  // An ordered object that outgrows its room copies all that it holds.
  json.get_ref<Json::object_t&>().reserve(kMostFields);
  return json;
}

void require_format(const Json& json, std::string_view kind, const std::string& what) {
  if (!json.is_object() || json.value("format", Json()) != new_document(kind).at("format")) {
    throw UserError(fmt::format("{} is not a metric-bisect {}. Give a file that metric-bisect wrote as one.",
                                what, kind));
  }
  if (json.value("version", Json()) != kFormatVersion) {
    throw UserError(
        fmt::format("{} is of format version {}, and this release reads version {}. Upgrade metric-bisect.",
                    what, clip(trim(to_line(json.value("version", Json()))), 20), kFormatVersion));
  }
}

const Json& items_of(const Json& json, const char* key) {
  static const Json none = Json::array();
  if (!json.contains(key) || json.at(key).is_null()) return none;
  json.at(key).get_ref<const Json::array_t&>();
  return json.at(key);
}

void put_messages(Json& json, const std::string& key, const Messages& messages) {
  if (messages.empty()) return;
  Strings public_texts;
  for (const Message& message : messages) public_texts.push_back(to_text(redacted(message)));
  json[key] = to_text(messages);
  if (public_texts != to_text(messages)) json["public_" + key] = public_texts;
  std::vector<Strings> commands;
  for (const Message& message : messages) commands.push_back(message.command);
  if (commands != std::vector<Strings>(messages.size())) json["commands_in_" + key] = commands;
}

Messages messages_at(const Json& json, const std::string& key) {
  Strings texts;
  Strings public_texts;
  take(json, key.c_str(), texts);
  take(json, ("public_" + key).c_str(), public_texts);
  std::vector<Strings> commands;
  take(json, ("commands_in_" + key).c_str(), commands);
  commands.resize(texts.size());
  Messages messages;
  for (std::size_t i = 0; i < texts.size(); ++i) {
    Message& message =
        messages.emplace_back(Message{texts[i], i < public_texts.size() ? public_texts[i] : texts[i]});
    // Each text ends with its command, for readers that want only the one field.
    const std::string ending = " " + shell_join(commands[i]);
    const std::string public_ending = std::string(" ") + kRedacted;
    if (commands[i].empty() || !message.sentence.ends_with(ending)) continue;
    message.sentence.resize(message.sentence.size() - ending.size());
    if (message.public_sentence.ends_with(public_ending))
      message.public_sentence.resize(message.public_sentence.size() - public_ending.size());
    message.command = commands[i];
  }
  return messages;
}

Json to_json(const Outcome& outcome) {
  Json json{{"outcome", "cannot-tell"}};
  if (outcome.status != Status::cannot_tell) json["outcome"] = outcome.succeeded() ? "pass" : "fail";
  if (outcome.replay_passes) json["passes"] = *outcome.replay_passes;
  if (outcome.failed())
    json.update({{"category", name_of(outcome.category)},
                 {"rule", outcome.signature.rule},
                 {"code", code_of(outcome.signature)}});
  put(json, "message", outcome.message);
  return json;
}

Outcome outcome_from(const Json& json) {
  const auto word = json.at("outcome").get<std::string>();
  Outcome outcome{.status = Status::cannot_tell};
  if (word != "cannot-tell") outcome.status = word == "pass" ? Status::success : Status::failure;
  take(json, "passes", outcome.replay_passes);
  take_failure(json, outcome);
  return outcome;
}

Json to_json(const Finding& finding) {
  Json json{{"category", name_of(finding.category)},
            {"rule", finding.signature.rule},
            {"code", code_of(finding.signature)}};
  const StoredDetail detail = std::visit(Flatten{}, finding.detail);
  put(json, "line", finding.line);
  put(json, "minimal_set", detail.conflict.minimal_set);
  put(json, "also", detail.conflict.also);
  put(json, "metrics", detail.metrics);
  for (const auto& [name, suggestion] : finding.nearest) {
    if (!suggestion.text.empty()) json["nearest"][name] = suggestion.text;
    if (suggestion.is_documented) json["documented"].push_back(name);
  }
  put(json, "capacity", detail.capacity);
  put(json, "kernel", detail.kernel);
  put(json, "options", detail.options);
  put(json, "environment", detail.environment);
  put(json, "kernels", detail.kernels);
  if (finding.breakage) json["breakage"] = kBreakageNames.of(*finding.breakage);
  put(json, "kernel_log", finding.kernel_log);
  put(json, "message", finding.message);
  put(json, "cause", as_paragraph(finding.cause));
  if (const std::string public_cause = as_paragraph(redacted(finding.cause));
      public_cause != as_paragraph(finding.cause))
    json["public_cause"] = public_cause;
  put_messages(json, "fixes", finding.fixes);
  put_runs(json, "", finding.own_runs);
  put_runs(json, "background_", finding.background);
  put(json, "evidence", finding.evidence);
  put(json, "reproducer", finding.reproducer);
  if (!finding.versions.empty()) json["versions"] = to_json(finding.versions);
  return json;
}

Finding finding_from(const Json& json) {
  Finding finding;
  take_failure(json, finding);
  StoredDetail detail;
  take(json, "minimal_set", detail.conflict.minimal_set);
  take(json, "also", detail.conflict.also);
  take(json, "metrics", detail.metrics);
  take(json, "capacity", detail.capacity);
  take(json, "kernel", detail.kernel);
  take(json, "kernels", detail.kernels);
  take(json, "options", detail.options);
  take(json, "environment", detail.environment);
  finding.breakage = kBreakageNames.parse(json.value("breakage", ""));
  finding.detail = detail_from(detail, finding);
  take(json, "line", finding.line);
  std::map<std::string, std::string> nearest;
  take(json, "nearest", nearest);
  for (const auto& [name, text] : nearest) finding.nearest[name].text = text;
  for (const Json& name : items_of(json, "documented"))
    finding.nearest[name.get<std::string>()].is_documented = true;
  take(json, "kernel_log", finding.kernel_log);
  if (json.contains("cause")) {
    const auto cause = json.at("cause").get<std::string>();
    finding.cause = {{cause, json.value("public_cause", cause)}};
  }
  finding.fixes = messages_at(json, "fixes");
  finding.own_runs = runs_at(json, "");
  finding.background = runs_at(json, "background_");
  take(json, "evidence", finding.evidence);
  take(json, "reproducer", finding.reproducer);
  finding.versions = trials_from(items_of(json, "versions"));
  return finding;
}

Json to_json(const std::vector<VersionTrial>& trials) {
  Json array = Json::array();
  for (const VersionTrial& trial : trials) {
    array.push_back({{"path", trial.path}, {"version", trial.version}});
    array.back().update(to_json(trial.outcome));
  }
  return array;
}

std::vector<VersionTrial> trials_from(const Json& array) {
  std::vector<VersionTrial> trials;
  for (const Json& json : array)
    trials.push_back({json.value("path", ""), json.value("version", ""), outcome_from(json)});
  return trials;
}

Json to_json(const LaunchCounts& launch_counts) {
  Json json{{"launches", launch_counts.launches},
            {"chosen", launch_counts.chosen},
            {"profiled", launch_counts.profiled},
            {"shapes", launch_counts.shapes}};
  put(json, "graph_launches", launch_counts.graph_launches);
  put(json, "whole_graphs", launch_counts.whole_graphs);
  put(json, "counted_graphs", launch_counts.counted_graphs);
  put(json, "profiler_starts", launch_counts.profiler_starts);
  put(json, "processes", launch_counts.processes);
  put(json, "first_host", launch_counts.first_host);
  put(json, "nvtx_ranges", launch_counts.nvtx_ranges);
  put(json, "launches_beside_ranges", launch_counts.launches_beside_ranges);
  for (const auto& [reason, count] : launch_counts.left_out)
    json["left_out"][std::string(kLeftOutNames.of(reason))] = count;
  return json;
}

LaunchCounts launch_counts_from(const Json& json) {
  LaunchCounts launch_counts;
  take(json, "launches", launch_counts.launches);
  take(json, "chosen", launch_counts.chosen);
  take(json, "profiled", launch_counts.profiled);
  take(json, "shapes", launch_counts.shapes);
  take(json, "graph_launches", launch_counts.graph_launches);
  take(json, "whole_graphs", launch_counts.whole_graphs);
  take(json, "counted_graphs", launch_counts.counted_graphs);
  take(json, "profiler_starts", launch_counts.profiler_starts);
  take(json, "processes", launch_counts.processes);
  take(json, "first_host", launch_counts.first_host);
  take(json, "nvtx_ranges", launch_counts.nvtx_ranges);
  take(json, "launches_beside_ranges", launch_counts.launches_beside_ranges);
  std::map<std::string, std::uint64_t> left_out;
  take(json, "left_out", left_out);
  for (const auto& [name, count] : left_out)
    launch_counts.left_out[kLeftOutNames.parse(name).value_or(LeftOut::not_recorded)] += count;
  return launch_counts;
}

Json to_json(const std::vector<KernelSummary>& kernels) {
  Json array = Json::array();
  for (const KernelSummary& kernel : kernels)
    array.push_back({{"name", kernel.name}, {"calls", kernel.calls}, {"seconds", kernel.seconds}});
  return array;
}

std::vector<KernelSummary> kernels_from(const Json& array) {
  std::vector<KernelSummary> kernels;
  for (const Json& json : array)
    kernels.push_back(
        {json.value("name", ""), json.value("calls", std::uint64_t{0}), json.value("seconds", 0.0)});
  return kernels;
}

}  // namespace metric_bisect
