#include "listing/metric_listing.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "diagnose/diagnose.h"
#include "diagnose/findings.h"
#include "model/metric_name.h"
#include "model/name_suggestion.h"
#include "report/wording.h"

namespace metric_bisect {
namespace {

template <class List>
auto list_or_refuse(const Job& job, const RuleBase& rules, List list) {
  try {
    Runner runner(job.target.launcher);
    return list(tools_for(job, rules, runner));
  } catch (const Blocked& blocked) {
    const Finding finding = finding_for_block(blocked, rules);
    throw UserError(fmt::format("cannot list ({}): {}\n{}\n{}", name_of(finding.category), finding.message,
                                as_paragraph(finding.cause), join(to_text(finding.fixes), "\n")));
  }
}

void refuse_unknown_names(const Job& job, const Target& target, const Catalog& catalog,
                          const RuleBase& rules) {
  for (const auto& item : job.metrics.items) {
    if (item.kind != MetricSpec::Kind::name || catalog.empty()) continue;
    const std::string name = catalog.resolve(item.text);
    if (catalog.knows(name) || is_only_ncus(name) || items_for(target, {name})[0].kind != ItemKind::metric)
      continue;
    const std::optional<Suggestion> suggestion = suggest_name(catalog, rules, name);
    throw UserError(fmt::format(
        "{} has no metric '{}'. {}", title_of(target), printable(name),
        suggestion ? describe(name, *suggestion) : "Search for one with --metrics regex:WORD --details."));
  }
}

// The new chip's metrics that the old one lacks, by their unit and description.
using Newcomers = std::multimap<std::pair<std::string, std::string>, std::string>;

Newcomers newcomers_of(Profiler& now, const Catalog& before) {
  Strings names = now.catalog().names();
  std::erase_if(names, [&](const std::string& name) { return before.knows(name); });
  Newcomers newcomers;
  for (const MetricDetails& metric : now.describe(names))
    newcomers.emplace(std::pair(metric.unit, metric.description), base_of(metric.name));
  return newcomers;
}

// Empty unless just one new metric of the same hardware unit is described in the same words.
std::string described_alike(const std::string& name, Profiler& before, const Newcomers& newcomers) {
  if (!before.catalog().knows(name)) return {};
  const std::string base(base_of(name));
  const MetricDetails old = before.describe({before.catalog().resolve(base)}).at(0);
  const auto [first, last] = newcomers.equal_range({old.unit, old.description});
  Strings alike;
  for (auto newcomer = first; newcomer != last; ++newcomer) {
    if (family_of(newcomer->second) == family_of(base)) alike.push_back(newcomer->second);
  }
  return alike.size() == 1 && !old.description.empty() ? alike[0] + name.substr(base.size()) : "";
}

}  // namespace

std::vector<MetricDetails> list_metrics(const Job& job, const RuleBase& rules, bool with_details) {
  return list_or_refuse(job, rules, [&](const Tools& tools) {
    Target target = job.target;
    const auto profiler = open_profiler(target, tools);
    const Strings names = names_asked_for(job, *profiler, rules);
    refuse_unknown_names(job, target, profiler->catalog(), rules);
    std::vector<MetricDetails> metrics =
        with_details ? profiler->describe(names) : std::vector<MetricDetails>{};
    for (std::size_t i = metrics.size(); i < names.size(); ++i) metrics.push_back({names[i]});
    if (!with_details || !profiler->abilities().configures) return metrics;
    for (MetricDetails& metric : metrics) {
      const Probe probe{{.items = metric_items({metric.name})}, {.timeout = tools.query_timeout}};
      metric.replay_passes = profiler->run(probe).outcome.replay_passes;
    }
    return metrics;
  });
}

Strings list_known_chips(const Job& job, const RuleBase& rules) {
  return list_or_refuse(job, rules, [&](const Tools& tools) { return list_chips(job.target, tools); });
}

PortedList port_metrics(const Job& job, const std::string& old_chip, const RuleBase& rules) {
  return list_or_refuse(job, rules, [&](const Tools& tools) {
    Target target = job.target;
    Target old_target{.needs_gpu = false, .chip = old_chip, .profiler_path = target.profiler_path};
    const auto now = open_profiler(target, tools);
    const auto before = old_chip.empty() ? nullptr : open_profiler(old_target, tools);
    const Newcomers newcomers = before ? newcomers_of(*now, before->catalog()) : Newcomers{};
    const Catalog& catalog = now->catalog();

    PortedList list{old_target.chip, target.chip};
    for (const auto& typed : resolve_spec(job.metrics, before ? *before : *now, rules)) {
      const std::string name = catalog.resolve(typed);
      const std::string alike =
          before && !catalog.knows(name) ? described_alike(name, *before, newcomers) : "";
      if (catalog.knows(name) || is_only_ncus(name)) {
        list.metrics.push_back({name, catalog.knows(name) ? Fate::stays : Fate::only_ncu, "", {name}});
      } else if (!alike.empty() && catalog.knows(alike)) {
        list.metrics.push_back({name, Fate::renamed, alike, {alike}});
      } else if (const auto suggestion = suggest_name(catalog, rules, name);
                 suggestion && !suggestion->text.empty()) {
        list.metrics.push_back({name, suggestion->is_documented ? Fate::renamed : Fate::guessed,
                                suggestion->text, names_in_formula(suggestion->text)});
      } else {
        list.metrics.push_back({name, Fate::gone});
      }
    }
    return list;
  });
}

}  // namespace metric_bisect
