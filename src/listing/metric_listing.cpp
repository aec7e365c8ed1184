#include "listing/metric_listing.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "diagnose/diagnose.h"
#include "diagnose/findings.h"
#include "listing/successors.h"
#include "model/metric_name.h"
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
    ChipLibrary library(job, target.profiler_path, rules);
    const Catalog& catalog = now->catalog();

    // A chip that has both names counts two things with them.
    const auto is_another_metric = [&](const std::string& name, const Successor& guess) {
      return !guess.is_rename && before && before->catalog().knows(name) &&
             before->catalog().knows(guess.text);
    };
    PortedList list{old_target.chip, target.chip};
    for (const auto& typed : resolve_spec(job.metrics, before ? *before : *now, rules)) {
      const std::string name = catalog.resolve(typed);
      if (catalog.knows(name) || is_only_ncus(name)) {
        list.metrics.push_back({name, catalog.knows(name) ? Fate::stays : Fate::only_ncu, "", {name}});
      } else if (const auto successor = successor_on(target, name, library);
                 successor && !is_another_metric(name, *successor)) {
        list.metrics.push_back({name, successor->is_rename ? Fate::renamed : Fate::guessed, successor->text,
                                names_in_formula(successor->text)});
      } else {
        list.metrics.push_back({name, Fate::gone});
      }
    }
    return list;
  });
}

}  // namespace metric_bisect
