#include "lint/plan_file.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "model/metric_list.h"
#include "report/groups.h"
#include "report/review_text.h"
#include "rules/toml_text.h"

namespace metric_bisect {
namespace {

constexpr std::int64_t kPlanFormatVersion = 1;
constexpr const char* kPlanFormat = "metric-bisect/plan";

std::string one_line(const std::string& text) { return replace_all(printable(text), "\n", " "); }

std::string toml_string(const std::string& text) {
  return '"' + replace_all(replace_all(one_line(text), "\\", "\\\\"), "\"", "\\\"") + '"';
}

std::string table_of_chip(const Report& report) {
  const Plan& plan = plan_in(report);
  const std::string table = "chips." + report.target.chip;
  std::map<std::string, const Remark*> remarks;
  for (const Remark& remark : report.review.remarks) remarks.emplace(remark.metric, &remark);

  std::string text = fmt::format("\n[{}]\ngroups = [\n", table);
  for (const PlanGroup& group : plan.groups) {
    text += "  [\n";
    for (const auto& metric : group.metrics) {
      const bool is_doubtful =
          remarks.contains(metric) && remarks.at(metric)->kind == RemarkKind::often_hidden;
      text += fmt::format("    {},{}\n", toml_string(metric),
                          is_doubtful ? "  # many devices hide this unit" : "");
    }
    text += "  ],\n";
  }
  text += fmt::format("]\n\n[{}.renamed]\n", table);
  for (const auto& [name, successor] : plan.renamed)
    text += fmt::format("{} = {}\n", toml_string(name), toml_string(successor));

  std::map<std::string, std::string_view> left_out;
  for (const Exclusion& excluded : plan.excluded)
    left_out[excluded.metric] = kExclusionNames.of(excluded.reason);
  text += fmt::format("\n[{}.left_out]\n", table);
  for (const auto& [name, reason] : left_out) {
    if (remarks.contains(name)) text += fmt::format("# {}\n", one_line(describe(*remarks.at(name))));
    text += fmt::format("{} = \"{}\"\n", toml_string(name), reason);
  }
  for (const auto& name : plan.only_for_ncu) text += fmt::format("{} = \"only-ncu\"\n", toml_string(name));
  return text;
}

class PlanReader {
 public:
  explicit PlanReader(const std::string& path) : path_(path) {}

  StoredPlan read(const toml::table& file) const {
    if (const toml::node* format = file.get("format");
        format != nullptr && format->value<std::string>() != kPlanFormat)
      refuse(*format, "this is not a plan");
    if (const toml::node* version = file.get("version");
        version != nullptr && version->value<std::int64_t>() != kPlanFormatVersion)
      throw UserError(
          fmt::format("{}:{}: this version of the plan's format is not known here. Upgrade metric-bisect.",
                      path_, version->source().begin.line));
    // A misspelt limit would pass groups that are over it.
    allow_only(file, {"format", "version", "mode", "max_passes", "chips"});
    StoredPlan plan;
    if (const toml::node* mode = file.get("mode")) {
      const std::optional<Mode> known = kModeNames.parse(mode->value_or(""));
      if (!known) refuse(*mode, "the mode must be \"range\" or \"pm-sampling\"");
      plan.mode = *known;
    }
    if (const toml::node* passes = file.get("max_passes")) {
      plan.max_passes = passes->value_or(0);
      if (!passes->is_integer() || plan.max_passes < 1)
        refuse(*passes, "max_passes must be a whole number above 0");
    }
    const toml::table* chips = file["chips"].as_table();
    if (chips == nullptr || chips->empty()) refuse(file, "there is no table such as [chips.GH100]");
    std::multimap<std::size_t, StoredPlan::Chip> by_line;
    for (const auto& [name, chip] : *chips)
      by_line.emplace(chip.source().begin.line, read_chip(name.str(), chip));
    for (auto& [line, chip] : by_line) plan.chips.push_back(std::move(chip));
    return plan;
  }

 private:
  [[noreturn]] void refuse(const toml::node& node, const std::string& problem) const {
    throw UserError(fmt::format("{}:{}: {}. `metric-bisect group --format toml` writes a plan.", path_,
                                std::max<std::size_t>(node.source().begin.line, 1), printable(problem)));
  }

  void allow_only(const toml::table& table, const Strings& keys) const {
    for (const auto& [key, value] : table) {
      if (!contains(keys, key.str()))
        refuse(value, fmt::format("'{}' is none of the keys {}", clip(key.str(), 60), join(keys, ", ")));
    }
  }

  StoredPlan::Chip read_chip(std::string_view name, const toml::node& node) const {
    const toml::table* table = node.as_table();
    const toml::array* groups = table == nullptr ? nullptr : (*table)["groups"].as_array();
    if (groups == nullptr) refuse(node, fmt::format("the chip {} has no array named groups", clip(name, 60)));
    allow_only(*table, {"groups", "renamed", "left_out"});
    StoredPlan::Chip chip{std::string(name)};
    FoundNames found;
    for (const toml::node& group : *groups) {
      const toml::array* names = group.as_array();
      if (names == nullptr || names->empty()) refuse(group, "a group must be an array of one name or more");
      Strings& metrics = chip.groups.emplace_back();
      for (const toml::node& metric : *names) {
        metrics.emplace_back(metric.value_or(""));
        if (metrics.back().empty()) refuse(metric, "a metric must be a name in quotes");
        found.add(metrics.back(), metric.source().begin.line);
      }
    }
    for (const ListedName& listed : found.names)
      chip.metrics.items.push_back({MetricSpec::Kind::name, listed.name, {path_, listed.line}});
    return chip;
  }

  const std::string& path_;
};

}  // namespace

std::string plan_to_toml(const std::vector<Report>& reports) {
  const Report& first = reports.front();
  std::string text = fmt::format(
      "# Safe groups of metrics, from `metric-bisect group`. `metric-bisect check --plan` checks them "
      "again.\n"
      "format = \"{}\"\nversion = {}\nmode = \"{}\"\n",
      kPlanFormat, kPlanFormatVersion, kModeNames.of(first.target.mode));
  if (first.max_passes) text += fmt::format("max_passes = {}\n", *first.max_passes);
  std::set<std::string> chips;
  for (const Report& report : reports) {
    if (!RE2::FullMatch(report.target.chip, R"(\w+)"))
      throw UserError(
          "a plan in TOML has a table for each chip, and these groups are for none. Use --format list.");
    if (chips.insert(report.target.chip).second) text += table_of_chip(report);
  }
  return text;
}

StoredPlan parse_plan(std::string_view text, const std::string& path) {
  return PlanReader(path).read(parse_toml(text, path));
}

}  // namespace metric_bisect
