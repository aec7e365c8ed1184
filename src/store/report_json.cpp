#include <fmt/format.h>

#include <algorithm>
#include <memory>

#include "base/error.h"
#include "base/files.h"
#include "base/limits.h"
#include "profilers/backend.h"
#include "report/remedy_wording.h"
#include "store/documents.h"
#include "store/json.h"
#include "store/older_releases.h"
#include "store/remedy_json.h"

namespace metric_bisect {
namespace {

[[noreturn]] void refuse_value(const char* key, const std::string& value) {
  throw std::invalid_argument(fmt::format("its {} cannot be '{}'", key, clip(value, 60)));
}

// A missing field leaves the value as it is.
template <class Enum, std::size_t Count>
void take_name(const Json& json, const char* key, const EnumNames<Enum, Count>& names, Enum& value) {
  std::string name(names.of(value));
  take(json, key, name);
  const std::optional<Enum> parsed = names.parse(name);
  if (!parsed) refuse_value(key, name);
  value = *parsed;
}

Message control_of(const Json& probe) {
  const auto name = probe.at("control").get<std::string>();
  return {name, probe.value("public_control", name)};
}

Json to_json(const Target& target) {
  Json json{{"profiler", backend_of(target).name},
            {"mode", kModeNames.of(target.mode)},
            {"needs_gpu", target.needs_gpu}};
  put(json, "profiler_version", target.profiler_version);
  put(json, "profiler_path", target.profiler_path);
  put(json, "nvperf_path", target.nvperf_path);
  put(json, "chip", target.chip);
  put(json, "gpu", target.gpu);
  put(json, "compute_capability", target.capability);
  put(json, "devices", target.devices);
  put(json, "run", target.run);
  put(json, "launcher", target.launcher);
  put(json, "program", target.program);
  put(json, "typed_command", target.typed_command);
  put(json, "wrapper", target.wrapper);
  const Selection& selection = target.selection;
  put(json, "kernel", selection.kernel);
  put(json, "skip_kernel", selection.skip_kernel);
  put(json, "launch_skip", selection.launch_skip);
  if (selection.launch_count) json["launch_count"] = *selection.launch_count;
  if (selection.per_kernel) json["per_kernel"] = *selection.per_kernel;
  put(json, "nvtx_include", selection.nvtx_include);
  if (!selection.profile_from_start) json["profile_from_start"] = false;
  put(json, "kill", selection.kill);
  put(json, "stdin", target.input_name);
  put(json, "availability_image", to_hex(target.availability));
  return json;
}

Target target_from(const Json& json) {
  Target target;
  if (json.contains("profiler")) {
    const Backend* backend = backend_named(json.at("profiler").get<std::string>());
    if (backend == nullptr) refuse_value("profiler", json.at("profiler"));
    target.profiler = backend->kind;
  }
  take_name(json, "mode", kModeNames, target.mode);
  take(json, "needs_gpu", target.needs_gpu);
  take(json, "profiler_version", target.profiler_version);
  take(json, "profiler_path", target.profiler_path);
  take(json, "nvperf_path", target.nvperf_path);
  take(json, "chip", target.chip);
  take(json, "gpu", target.gpu);
  take(json, "compute_capability", target.capability);
  take(json, "devices", target.devices);
  take(json, "run", target.run);
  take(json, "launcher", target.launcher);
  take(json, "program", target.program);
  take(json, "typed_command", target.typed_command);
  take(json, "wrapper", target.wrapper);
  Selection& selection = target.selection;
  take(json, "kernel", selection.kernel);
  take(json, "skip_kernel", selection.skip_kernel);
  take(json, "launch_skip", selection.launch_skip);
  take(json, "launch_count", selection.launch_count);
  take(json, "per_kernel", selection.per_kernel);
  take(json, "nvtx_include", selection.nvtx_include);
  take(json, "profile_from_start", selection.profile_from_start);
  take(json, "kill", selection.kill);
  take(json, "stdin", target.input_name);
  const auto image = from_hex(json.value("availability_image", ""));
  if (!image || image->size() > limits::kImageBytes)
    throw std::invalid_argument("its availability image is not whole");
  target.availability = *image;
  return target;
}

Json to_json(const Plan& plan) {
  Json json{{"verified", kVerifiedNames.of(plan.verified)},
            {"groups", Json::array()},
            {"excluded", Json::array()},
            {"lower_bound", plan.lower_bound}};
  for (const PlanGroup& group : plan.groups) {
    json["groups"].push_back({{"metrics", group.metrics},
                              {"passes", group.replay_passes ? Json(*group.replay_passes) : Json()},
                              {"evidence", group.evidence}});
  }
  for (const Exclusion& excluded : plan.excluded)
    json["excluded"].push_back(
        {{"metric", excluded.metric}, {"reason", kExclusionNames.of(excluded.reason)}});
  put(json, "only_for_ncu", plan.only_for_ncu);
  put(json, "renamed", plan.renamed);
  put(json, "collect_arguments", plan.collect_arguments);
  return json;
}

Plan plan_from(const Json& json) {
  Plan plan;
  take_name(json, "verified", kVerifiedNames, plan.verified);
  take(json, "lower_bound", plan.lower_bound);
  take(json, "only_for_ncu", plan.only_for_ncu);
  take(json, "renamed", plan.renamed);
  take(json, "collect_arguments", plan.collect_arguments);
  for (const Json& item : items_of(json, "groups")) {
    PlanGroup& group = plan.groups.emplace_back();
    item.at("metrics").get_to(group.metrics);
    if (group.metrics.empty()) throw std::invalid_argument("a group has no metrics");
    take(item, "passes", group.replay_passes);
    take(item, "evidence", group.evidence);
  }
  for (const Json& item : items_of(json, "excluded")) {
    Exclusion& excluded = plan.excluded.emplace_back(Exclusion{item.at("metric").get<std::string>()});
    take_name(item, "reason", kExclusionNames, excluded.reason);
  }
  return plan;
}

Json to_json(const Review& review) {
  Json remarks = Json::array();
  for (const Remark& remark : review.remarks) {
    Json json{{"metric", remark.metric},
              {"listed_as", remark.listed_as},
              {"kind", kRemarkKindNames.of(remark.kind)},
              {"reason", remark.reason}};
    put(json, "file", remark.place.file);
    put(json, "line", remark.place.line);
    if (remark.passes) json["passes"] = *remark.passes;
    if (remark.substitute)
      json.update({{"substitute", remark.substitute->text}, {"difference", remark.substitute->difference}});
    remarks.push_back(std::move(json));
  }
  return {{"metrics", review.metrics}, {"remarks", std::move(remarks)}};
}

Review review_from(const Json& json) {
  Review review;
  take(json, "metrics", review.metrics);
  for (const Json& item : items_of(json, "remarks")) {
    Remark& remark = review.remarks.emplace_back(Remark{item.at("metric").get<std::string>()});
    take(item, "listed_as", remark.listed_as);
    take_name(item, "kind", kRemarkKindNames, remark.kind);
    take(item, "reason", remark.reason);
    take(item, "file", remark.place.file);
    take(item, "line", remark.place.line);
    take(item, "passes", remark.passes);
    if (item.contains("substitute"))
      remark.substitute = {item.at("substitute").get<std::string>(), item.value("difference", "")};
  }
  return review;
}

Json probes_to_json(const Report& report) {
  Json log = Json::array();
  for (const ProbeRecord& probe : report.probes) {
    Json json{{"id", log.size()}, {"stage", kStageNames.of(probe.stage)}};
    if (probe.control) {
      json["control"] = to_text(*probe.control);
      if (const std::string name = to_text(redacted(*probe.control));
          json["control"].get<std::string>() != name)
        json["public_control"] = name;
    }
    json["set"] = probe.set.text();
    put(json, "other_metrics", probe.others);
    json.update(metric_bisect::to_json(probe.outcome));
    json["seconds"] = to_milliseconds_precision(probe.seconds);
    put(json, "command", probe.command);
    put(json, "repeat", probe.is_repeat);
    put(json, "program_runs", probe.program_runs);
    log.push_back(std::move(json));
  }
  return {{"run", report.probes.size()},
          {"passed", std::count_if(report.probes.begin(), report.probes.end(),
                                   [](const auto& probe) { return probe.outcome.succeeded(); })},
          {"resumed", report.resumed_probes},
          {"seconds", to_milliseconds_precision(report.seconds)},
          {"log", std::move(log)}};
}

void take_probes(const Json& json, Report& report) {
  take(json, "resumed", report.resumed_probes);
  take(json, "seconds", report.seconds);
  for (const Json& item : items_of(json, "log")) {
    auto set = MetricRanges::parse(item.value("set", ""), report.metrics.size());
    if (!set) throw std::invalid_argument("a probe's set is outside the list of metrics");
    ProbeRecord& probe =
        report.probes.emplace_back(ProbeRecord{.set = std::move(*set), .outcome = outcome_from(item)});
    take_name(item, "stage", kStageNames, probe.stage);
    if (item.contains("control")) probe.control = control_of(item);
    take(item, "other_metrics", probe.others);
    take(item, "seconds", probe.seconds);
    take(item, "command", probe.command);
    take(item, "repeat", probe.is_repeat);
    take(item, "program_runs", probe.program_runs);
  }
}

Strings metrics_in(const Plan& plan) {
  Strings names;
  for (const PlanGroup& group : plan.groups) append(names, group.metrics);
  for (const Exclusion& excluded : plan.excluded) names.push_back(excluded.metric);
  std::sort(names.begin(), names.end());
  return names;
}

Report report_from(const Json& json) {
  Report report;
  const std::optional<Verdict> verdict = parse_verdict(json.at("verdict").get<std::string>());
  if (!verdict) refuse_value("verdict", json.at("verdict"));
  report.verdict = *verdict;
  take_name(json, "command", kTaskNames, report.task);
  take(json, "invocation", report.invocation);
  take(json, "tool_version", report.tool_version);
  take(json, "machine", report.machine);
  take(json, "metrics", report.metrics);
  take(json, "max_passes", report.max_passes);
  take(json, "keep_together", report.keep_together);
  if (std::count(report.keep_together.begin(), report.keep_together.end(), Strings{}) > 0)
    throw std::invalid_argument("a set to keep together has no metrics");
  report.notes = messages_at(json, "notes");
  if (json.contains("unfinished")) {
    report.stop = {StopReason::stored};
    take_name(json, "stopped_by", kStopReasonNames, report.stop->reason);
    Argument& sentence =
        report.stop->saved_sentence.emplace(Argument{json.at("unfinished").get<std::string>()});
    take(json, "public_unfinished", sentence.redacted);
  }
  take(json, "smallest_failure", report.smallest_failure);
  take(json, "redacted", report.redacted);
  take(json, "files", report.files);
  take(json, "resume_command", report.resume_command);
  if (json.contains("reproduced"))
    report.likeness = {json.at("reproduced").get<bool>(), messages_at(json, "likeness"),
                       messages_at(json, "their_fixes")};
  if (json.contains("target")) report.target = target_from(json.at("target"));
  for (const Json& item : items_of(json, "findings")) report.findings.push_back(finding_from(item));
  if (json.contains("plan") && !json.at("plan").is_null()) report.plan = plan_from(json.at("plan"));
  if (json.contains("review")) report.review = review_from(json.at("review"));
  if (report.metrics.empty() && report.plan) report.metrics = metrics_in(*report.plan);
  report.remedies = remedies_from(items_of(json, "remedies"));
  report.failed_remedies = remedies_from(items_of(json, "failed_remedies"));
  report.versions = trials_from(items_of(json, "versions"));
  report.kernels = kernels_from(items_of(json, "kernels"));
  if (json.contains("coverage"))
    report.coverage = {json.at("coverage").at("launches").get<std::uint64_t>(),
                       json.at("coverage").at("profiled").get<std::uint64_t>()};
  for (const Json& item : items_of(json, "calls")) {
    ScriptCall& call = report.calls.emplace_back(ScriptCall{.outcome = outcome_from(item)});
    take(item, "number", call.number);
    take(item, "command", call.command);
    take(item, "folder", call.folder);
    take_name(item, "state", kCallStateNames, call.state);
    if (item.contains("report")) call.report = std::make_shared<Report>(report_from(item.at("report")));
  }
  if (json.contains("probes")) take_probes(json.at("probes"), report);
  return report;
}

Json document_of(const Report& report) {
  Json json = new_document("report");
  json["verdict"] = name_of(report.verdict);
  if (report.likeness) {
    json["reproduced"] = report.likeness->reproduced;
    put_messages(json, "likeness", report.likeness->answer);
    put_messages(json, "their_fixes", report.likeness->their_fixes);
  }
  put(json, "resume_command", report.resume_command);
  if (report.stop) {
    const std::string public_text = to_text(redacted(*report.stop));
    json["unfinished"] = to_text(*report.stop);
    json["stopped_by"] = kStopReasonNames.of(report.stop->reason);
    if (json["unfinished"].get<std::string>() != public_text) json["public_unfinished"] = public_text;
  }
  json["findings"] = Json::array();
  for (const Finding& finding : report.findings) {
    Json& stored = json["findings"].emplace_back(to_json(finding));
    for (const char* key : {"options", "kernels"}) stored.emplace(key, Json::array());
    put(stored, "for_administrator", request_to_administrator(report, finding));
  }
  json["remedies"] = to_json(report.remedies);
  put(json, "files", report.files);
  if (!report.failed_remedies.empty()) json["failed_remedies"] = to_json(report.failed_remedies);
  put(json, "smallest_failure", report.smallest_failure);
  if (!report.versions.empty()) json["versions"] = to_json(report.versions);
  put_messages(json, "notes", report.notes);
  json["command"] = kTaskNames.of(report.task);
  json["invocation"] = report.invocation;
  json["tool_version"] = report.tool_version;
  put(json, "redacted", report.redacted);
  json["machine"] = report.machine;
  json["target"] = to_json(report.target);
  if (report.max_passes) json["max_passes"] = *report.max_passes;
  put(json, "keep_together", report.keep_together);
  if (!report.kernels.empty()) json["kernels"] = to_json(report.kernels);
  if (report.coverage)
    json["coverage"] = {{"launches", report.coverage->launches}, {"profiled", report.coverage->profiled}};
  if (report.plan) json["plan"] = to_json(*report.plan);
  if (!report.review.remarks.empty()) json["review"] = to_json(report.review);
  json["metrics"] = report.metrics;
  json["probes"] = probes_to_json(report);
  for (const ScriptCall& call : report.calls) {
    Json& stored = json["calls"].emplace_back(
        Json{{"number", call.number}, {"command", call.command}, {"state", kCallStateNames.of(call.state)}});
    put(stored, "folder", call.folder);
    stored.update(metric_bisect::to_json(call.outcome));
    if (call.report) stored["report"] = document_of(*call.report);
  }
  return json;
}

}  // namespace

std::string report_to_json(const Report& report) { return to_document(document_of(report)); }

std::string reports_to_json(const std::vector<Report>& reports) {
  Json json = new_document("reports");
  json["verdict"] = name_of(verdict_of_all(reports));
  json["reports"] = Json::array();
  for (const Report& report : reports) json["reports"].push_back(document_of(report));
  return to_document(json);
}

Report parse_report(std::string_view text, const std::string& path) {
  const std::string what = "the report " + path;
  if (const std::size_t start = text.find(kReportInPage);
      text.starts_with('<') && start != std::string_view::npos) {
    text.remove_prefix(start + kReportInPage.size());
    text = text.substr(0, text.find("</script>"));
  }
  const Json json = parse_json(text, what);
  if (json.is_object() && json.contains("reports"))
    throw UserError(
        fmt::format("{} holds a report for each of several chips. Make it again with one --chip, or take "
                    "one out with `jq '.reports[0]'`.",
                    path));
  require_format(json, "report", "the file " + path);
  try {
    return upgraded(report_from(json));
  } catch (const std::exception& error) {
    throw UserError(fmt::format("{} is damaged: {}. Use the file just as metric-bisect wrote it.", what,
                                printable(error.what())));
  }
}

Report load_report(const std::string& path) {
  return parse_report(read_text(path, "report", limits::kReportBytes), path);
}

}  // namespace metric_bisect
