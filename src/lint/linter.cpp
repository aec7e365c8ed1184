#include "lint/linter.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <set>
#include <thread>
#include <utility>

#include "base/error.h"
#include "base/installation.h"
#include "lint/group_sizes.h"
#include "lint/remarks.h"
#include "listing/successors.h"
#include "model/chips.h"
#include "model/metric_name.h"
#include "process/parallel.h"

namespace metric_bisect {
namespace {

std::size_t count_names_of_ncu(const Job& job) {
  std::set<std::string> names;
  for (const MetricSpec::Item& item : job.metrics.items) {
    if (item.kind == MetricSpec::Kind::name && is_only_ncus(item.text)) names.insert(item.text);
  }
  return names.size();
}

// CUPTI has nothing to try in such a list, but it can still be reviewed.
bool is_all_for_ncu(const Job& job) {
  const std::vector<MetricSpec::Item>& items = job.metrics.items;
  const auto is_ncus = [](const auto& item) {
    return item.kind == MetricSpec::Kind::name && is_only_ncus(item.text);
  };
  return job.task == Task::check && !job.target.needs_gpu && !items.empty() &&
         std::all_of(items.begin(), items.end(), is_ncus);
}

Diagnosis with_no_probe(const Job& job) {
  Report report{.task = job.task,
                .invocation = job.invocation,
                .tool_version = std::string(product_version()),
                .target = job.target};
  report.target.chip = chip_named(job.target.chip);
  if (capability_of(report.target.chip) == 0)
    throw UserError(fmt::format("there is no chip '{}'. `metric-bisect list --chips` shows them all.",
                                printable(clip(job.target.chip, 60))));
  return {report};
}

// One job on its way.
struct ChipWork {
  const Job* asked = nullptr;
  Job job;  // with the list that is searched
  Diagnosis diagnosis;
  bool needs_search = true;
  std::size_t listed_metrics = 0;
  std::map<std::string, std::string> renamed;
  std::vector<Remark> remarks;  // on the names that are no longer in the job's list

  bool can_be_reviewed() const {
    const Report& report = diagnosis.report;
    return backend_of(report.target).is_library && !report.stop &&
           (!report.metrics.empty() || is_all_for_ncu(job));
  }
};

void search_side_by_side(std::vector<ChipWork>& all, const RuleBase& rules) {
  // Each chip's probes are told of as they end, so they must not be mixed.
  const std::size_t width = all.front().job.on_probe ? 1 : std::max(std::thread::hardware_concurrency(), 1U);
  run_side_by_side(all.size(), width, [&](std::size_t index, std::size_t /*slot*/) {
    ChipWork& work = all[index];
    if (std::exchange(work.needs_search, false))
      work.diagnosis = is_all_for_ncu(work.job) ? with_no_probe(work.job) : diagnose(work.job, rules);
  });
}

// The report's names in the order of the job's list. What came from a pattern is at the end.
std::vector<MetricSpec::Item> spelt_out(const Job& job, const Report& report, const Catalog& catalog) {
  std::vector<MetricSpec::Item> items;
  std::set<std::string> seen;
  const auto add = [&](const std::string& name, const Place& place) {
    if (seen.insert(name).second) items.push_back({MetricSpec::Kind::name, name, place});
  };
  for (const MetricSpec::Item& item : job.metrics.items) {
    if (item.kind == MetricSpec::Kind::name) add(catalog.resolve(item.text), item.place);
  }
  for (const auto& name : report.metrics) add(name, {});
  return items;
}

class ListMender {
 public:
  ListMender(ChipWork& work, const Consumer* consumer, ChipLibrary& library)
      : work_(work), report_(work.diagnosis.report), consumer_(consumer), library_(library) {}

  // Puts in the new names, and takes out what the consumer lacks. The list is then to be searched again.
  void mend() {
    const Strings failing = failing_alone(report_);
    if (!report_.plan || (failing.empty() && consumer_ == nullptr)) return;
    const Catalog& catalog = library_.catalog(report_.target);
    MetricSpec mended;
    for (const MetricSpec::Item& item : spelt_out(work_.job, report_, catalog)) {
      for (const auto& name :
           is_only_ncus(item.text) || catalog.knows(item.text) ? Strings{item.text} : rename(item.text)) {
        if (!catalog.knows(name) || is_taken(name)) mended.items.push_back({item.kind, name, item.place});
      }
    }
    if (work_.remarks.empty()) return;
    work_.job.keep_together.clear();
    for (const Strings& together : report_.keep_together)
      work_.job.keep_together.push_back(mended_set(together));
    work_.needs_search = std::any_of(mended.items.begin(), mended.items.end(),
                                     [](const MetricSpec::Item& item) { return !is_only_ncus(item.text); });
    work_.job.metrics = std::move(mended);
    if (work_.needs_search) return;
    report_.plan = Plan{.lower_bound = 0, .only_for_ncu = report_.plan->only_for_ncu};
    report_.findings.clear();
  }

 private:
  Strings rename(const std::string& name) {
    const std::optional<Successor> successor = successor_on(report_.target, name, library_);
    if (!successor || !successor->is_rename) return {name};
    work_.renamed[name] = successor->text;
    work_.remarks.push_back(
        {name, RemarkKind::renamed,
         fmt::format("Here it is {}, which takes its place. {}", successor->text, successor->evidence)});
    return names_in_formula(successor->text);
  }

  bool is_taken(const std::string& name) {
    const std::string objection = consumer_ == nullptr ? "" : consumer_->objection_to(name);
    if (!objection.empty() && refused_.insert(name).second)
      work_.remarks.push_back({name, RemarkKind::not_in_format, objection});
    return objection.empty();
  }

  MetricSpec mended_set(const Strings& together) const {
    Strings names;
    for (const auto& name : together)
      append(names, work_.renamed.contains(name) ? names_in_formula(work_.renamed.at(name)) : Strings{name});
    for (const auto& name : names) {
      if (refused_.contains(name))
        throw UserError(
            fmt::format("--keep-together names {}. {} Take it out.", name, consumer_->objection_to(name)));
    }
    return spec_of_names(names);
  }

  ChipWork& work_;
  Report& report_;
  const Consumer* consumer_;
  ChipLibrary& library_;
  std::set<std::string> refused_;
};

// A finding offers only what the review has checked.
void offer_substitutes(Report& report) {
  std::map<std::string, const Remark*> by_name;
  for (const Remark& remark : report.review.remarks) by_name.emplace(remark.metric, &remark);
  for (Finding& finding : report.findings) {
    const auto* alone = finding.as<FailsAlone>();
    for (const auto& name : alone == nullptr ? Strings{} : alone->metrics) {
      const std::optional<Substitute> substitute =
          by_name.contains(name) ? by_name.at(name)->substitute : std::nullopt;
      const Suggestion before = finding.nearest.contains(name) ? finding.nearest.at(name) : Suggestion{};
      if (before.text == substitute.value_or(Substitute{}).text) continue;
      finding.nearest.erase(name);
      if (substitute) finding.nearest[name] = {substitute->text};
    }
  }
}

// For the names that are wrong though no probe has failed, which `is_meant` chooses.
void add_finding(Report& report, Finding finding, const std::function<bool(const Remark&)>& is_meant) {
  finding.category = Category::bad_metric;
  Strings names;
  for (const Remark& remark : report.review.remarks) {
    if (!remark.is_warning() && is_meant(remark)) names.push_back(remark.metric);
  }
  if (names.empty()) return;
  finding.detail = FailsAlone{names};
  report.findings.push_back(finding);
  if (report.verdict.is_ok()) report.verdict = Verdict::of(finding.category);
  if (report.task == Task::check) report.plan.reset();
  if (!report.plan) return;
  std::erase_if(report.plan->only_for_ncu, [&](const std::string& name) { return contains(names, name); });
  for (const auto& name : names) report.plan->excluded.push_back({name});
}

void add_review(ChipWork& work, const Consumer* consumer, ChipLibrary& library, NcuNames& ncu) {
  Report& report = work.diagnosis.report;
  std::vector<Remark> remarks = remarks_on(work.job, report, library, ncu);
  remarks.insert(remarks.end(), work.remarks.begin(), work.remarks.end());
  for (Remark& remark : remarks_on_doubtful(work.asked->metrics, library.tools().rules))
    remarks.push_back(std::move(remark));
  // A new name is placed where the old one is written.
  MetricSpec both = work.asked->metrics;
  both.items.insert(both.items.end(), work.job.metrics.items.begin(), work.job.metrics.items.end());
  place_remarks(both, library.catalog(report.target), remarks);
  report.review = {work.listed_metrics, std::move(remarks)};
  add_finding(report,
              {.signature = {"not-listed-by-ncu"},
               .message = "the installed ncu does not list it",
               .cause = {say("CUPTI has no such name either.")}},
              [](const Remark& remark) { return is_only_ncus(remark.metric); });
  const Catalog& catalog = library.catalog(report.target);
  if (!work.job.proposed_groups.empty())
    add_finding(report,
                {.signature = {"misspelt-in-plan"},
                 .message = "the plan does not spell it as CUPTI does",
                 .cause = {say("A tool that reads the plan would be refused.")}},
                [&](const Remark& remark) { return catalog.resolve(remark.metric) != remark.metric; });
  offer_substitutes(report);
  if (!report.plan) return;
  report.plan->renamed = work.renamed;
  for (const Remark& remark : work.remarks) {
    if (remark.kind == RemarkKind::not_in_format)
      report.plan->excluded.push_back({remark.metric, ExclusionReason::not_in_format});
  }
  if (consumer != nullptr) split_groups_for(*consumer, library, report);
}

}  // namespace

std::vector<Diagnosis> lint(const std::vector<Job>& jobs, const RuleBase& rules, const Consumer* consumer) {
  std::vector<ChipWork> all;
  for (const Job& job : jobs) all.push_back({&job, job});
  search_side_by_side(all, rules);

  const auto first = std::find_if(all.begin(), all.end(), std::mem_fn(&ChipWork::can_be_reviewed));
  if (first != all.end()) {
    ChipLibrary library(first->job, first->diagnosis.report.target.profiler_path, rules);
    NcuNames ncu(library.tools());
    for (ChipWork& work : all) {
      work.listed_metrics = work.diagnosis.report.metrics.size() + count_names_of_ncu(work.job);
      if (work.can_be_reviewed() && work.job.task == Task::group) ListMender(work, consumer, library).mend();
    }
    search_side_by_side(all, rules);
    for (ChipWork& work : all) {
      if (work.can_be_reviewed()) add_review(work, consumer, library, ncu);
    }
  }
  std::vector<Diagnosis> diagnoses;
  for (ChipWork& work : all) diagnoses.push_back(std::move(work.diagnosis));
  return diagnoses;
}

}  // namespace metric_bisect
