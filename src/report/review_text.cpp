#include "report/review_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <set>
#include <tuple>

#include "model/metric_name.h"
#include "report/next_steps.h"
#include "report/text.h"

namespace metric_bisect {
namespace {

constexpr std::size_t kMostGridRows = 60;
// With more chips than this, those that agree share a column.
constexpr std::size_t kMostGridColumns = 8;

// One name of the list, with what each chip has to say about it.
struct GridRow {
  std::string name;
  Place place;
  Strings spellings;
  std::vector<std::vector<const Remark*>> remarks;  // for each report, the gravest first

  bool is_wrong() const {
    return std::any_of(remarks.begin(), remarks.end(),
                       [](const auto& of_chip) { return !of_chip.empty() && !of_chip[0]->is_warning(); });
  }
};

std::vector<GridRow> grid_rows(const std::vector<Report>& reports) {
  std::vector<GridRow> rows;
  std::map<std::string, std::size_t> by_name;
  for (std::size_t i = 0; i < reports.size(); ++i) {
    for (const Remark& remark : reports[i].review.remarks) {
      const auto [entry, is_new] = by_name.emplace(remark.listed_as, rows.size());
      if (is_new)
        rows.push_back({remark.listed_as, remark.place, {}, decltype(GridRow::remarks)(reports.size())});
      GridRow& row = rows[entry->second];
      row.spellings.push_back(remark.metric);
      row.remarks[i].push_back(&remark);
    }
  }
  const auto order = [](const GridRow& row) { return std::tie(row.place.file, row.place.line); };
  std::stable_sort(rows.begin(), rows.end(),
                   [&](const auto& a, const auto& b) { return order(a) < order(b); });
  return rows;
}

std::string cell_for(const Remark& remark) {
  switch (remark.kind) {
    case RemarkKind::wrong_name:
      return "wrong";
    case RemarkKind::not_on_chip:
    case RemarkKind::not_sampled:
    case RemarkKind::not_in_format:
      return "none";
    case RemarkKind::fails_alone:
      return "fails";
    case RemarkKind::too_many_passes:
      return fmt::format("{} passes", remark.passes.value_or(0));
    case RemarkKind::often_hidden:
      return "ok?";
    default:
      return std::string(kRemarkKindNames.of(remark.kind));
  }
}

// A chip that could not be opened, or whose run stopped, says nothing about any name.
bool is_unanswered(const Report& report) { return report.review.metrics == 0; }

class Grid {
 public:
  Grid(const std::vector<Report>& reports, const Strings& labels, bool is_stored_plan, const Screen& screen)
      : reports_(reports),
        labels_(labels),
        is_stored_plan_(is_stored_plan),
        screen_(screen),
        rows_(grid_rows(reports)) {
    for (const GridRow& row : rows_) {
      if (!row.place.file.empty()) files_.insert(row.place.file);
      if (!row.remarks[0].empty() && row.remarks[0][0]->kind == RemarkKind::unchecked) ++unchecked_;
    }
    wrong_ =
        static_cast<std::size_t>(std::count_if(rows_.begin(), rows_.end(), std::mem_fn(&GridRow::is_wrong)));
    hidden_rows_ = rows_.size() - std::min(rows_.size(), kMostGridRows);
    rows_.resize(rows_.size() - hidden_rows_);
  }

  std::string text() const {
    const bool is_good = is_check() ? verdict_of_all(reports_).is_ok() : wrong_ == 0;
    Strings parts{coloured(paragraph(headline_of_all(), 0), is_good ? Colour::good : Colour::bad, screen_),
                  table(), explanations(), of_each_chip(), paragraph(ending(), 0)};
    std::erase(parts, "");
    return join(parts, "\n");
  }

 private:
  bool is_check() const { return reports_.front().task == Task::check; }

  std::string paragraph(const std::string& words, std::size_t indent) const {
    return std::string(indent, ' ') + wrapped(printable(words), indent, screen_.width) + "\n";
  }

  std::string headline_of_all() const {
    std::size_t metrics = 0;
    std::size_t groups = 0;
    std::set<std::string> chips;
    for (const Report& report : reports_) {
      metrics = std::max(metrics, report.review.metrics);
      if (chips.insert(report.target.chip).second && report.plan) groups += report.plan->groups.size();
    }
    const bool is_one = reports_.size() == 1;
    std::string all = is_one ? labels_[0] : count_of(reports_.size(), "GPU");
    if (chips.size() < reports_.size()) all += " with " + count_of(chips.size(), "chip");
    const std::string list =
        count_of(metrics, "metric") + (files_.size() == 1 ? " in " + *files_.begin() : "");
    const Verdict verdict = verdict_of_all(reports_);
    if (verdict.is_inconclusive()) return "inconclusive: it stopped before it had an answer for " + all + ".";
    if (metrics == 0) return "No GPU could be checked.";
    if (!is_check() && std::any_of(reports_.begin(), reports_.end(), is_unanswered))
      return "There is no plan, since not every GPU could be checked.";
    const std::string but =
        unchecked_ == 0 ? "" : fmt::format(", but {} went unchecked", count_of(unchecked_, "name"));
    if (!is_check())
      return fmt::format("{} for {}, on {}{}.", count_of(groups, "safe group"), list, all, but);
    if (is_stored_plan_) {
      return verdict.is_ok() ? fmt::format("ok: the plan's {} passed, on {}.", count_of(groups, "group"), all)
                             : fmt::format("The plan does not hold on {}.", is_one ? all : "every GPU");
    }
    if (verdict.is_ok()) return fmt::format("ok: {} can be collected in one run, on {}{}.", list, all, but);
    if (wrong_ == 0)
      return fmt::format("{} cannot be collected in one run on {}.", list, is_one ? all : "every GPU");
    return fmt::format("{} of {} {} not work on {}.", with_commas(wrong_), list, wrong_ == 1 ? "does" : "do",
                       is_one ? all : "every GPU");
  }

  std::string cell(const GridRow& row, std::size_t chip) const {
    const Report& report = reports_[chip];
    if (!row.remarks[chip].empty()) return cell_for(*row.remarks[chip].front());
    if (is_unanswered(report)) return "?";
    const auto is_probed = [&](const std::string& name) { return contains(report.metrics, name); };
    const bool is_of_every_list = !is_stored_plan_ && is_check();
    const bool is_listed =
        is_of_every_list || row.name.starts_with("regex:") || contains(report.metrics, row.name) ||
        std::any_of(row.spellings.begin(), row.spellings.end(), is_probed) ||
        std::any_of(report.metrics.begin(), report.metrics.end(),
                    [&](const std::string& name) { return name.starts_with(row.name + "."); });
    return is_listed ? "ok" : "-";
  }

  std::string table() const {
    if (rows_.empty()) return {};
    // Each has the chips' labels, and a cell for each row.
    std::vector<std::pair<Strings, Strings>> columns;
    for (std::size_t chip = 0; chip < reports_.size(); ++chip) {
      Strings cells;
      for (const GridRow& row : rows_) cells.push_back(cell(row, chip));
      const auto same = std::find_if(columns.begin(), columns.end(),
                                     [&](const auto& column) { return column.second == cells; });
      if (reports_.size() > kMostGridColumns && same != columns.end()) {
        same->first.push_back(labels_[chip]);
      } else {
        columns.push_back({{labels_[chip]}, cells});
      }
    }
    std::vector<Strings> lines{{""}};
    for (const GridRow& row : rows_) {
      const std::string line = row.place.line == 0 ? "" : fmt::format(":{}", row.place.line);
      lines.push_back({files_.size() == 1 ? fmt::format("{:<5}{}", line, row.name) : row.name});
    }
    std::string legend;
    for (const auto& [chips, cells] : columns) {
      lines[0].push_back(chips[0] + (chips.size() > 1 ? "*" : ""));
      if (chips.size() > 1)
        legend += paragraph(fmt::format("{}* stands for {}.", chips[0], join(chips, ", ")), 0);
      for (std::size_t i = 0; i < cells.size(); ++i) lines[i + 1].push_back(cells[i]);
    }
    if (hidden_rows_ > 0) legend += fmt::format("--json has the other {}.\n", count_of(hidden_rows_, "name"));
    return format_rows(lines, "") + legend;
  }

  // Each sentence once, after the chips that it holds for.
  std::string by_chips(const std::vector<Strings>& sentences, std::size_t indent) const {
    Strings distinct;
    std::map<std::string, Strings> chips;
    for (std::size_t chip = 0; chip < sentences.size(); ++chip) {
      for (const auto& sentence : sentences[chip]) {
        if (!chips.contains(sentence)) distinct.push_back(sentence);
        chips[sentence].push_back(labels_[chip]);
      }
    }
    std::string lines;
    for (const auto& sentence : distinct) {
      const Strings& named = chips.at(sentence);
      const bool needs_label = named.size() < reports_.size() || (indent == 0 && reports_.size() == 1);
      lines +=
          paragraph(needs_label ? abbreviate(named, kMostGridColumns) + ": " + sentence : sentence, indent);
    }
    return lines;
  }

  std::string explanations() const {
    std::string lines;
    for (const GridRow& row : rows_) {
      std::vector<Strings> sentences(reports_.size());
      for (std::size_t chip = 0; chip < reports_.size(); ++chip) {
        for (const Remark* remark : row.remarks[chip]) sentences[chip].push_back(describe(*remark));
      }
      const std::string place =
          row.place.file.empty() ? "" : fmt::format("{}:{}: ", row.place.file, row.place.line);
      lines += coloured(printable(place + row.name), Colour::strong, screen_) + "\n" + by_chips(sentences, 2);
    }
    return lines;
  }

  // What is about no single name.
  std::string of_each_chip() const {
    std::vector<Strings> sentences;
    for (const Report& report : reports_) {
      Strings& of_chip = sentences.emplace_back();
      if (report.stop) of_chip.push_back("It stopped early: " + to_text(*report.stop) + ".");
      for (const Finding& finding : report.findings) {
        if (!is_unanswered(report) && (!is_check() || !minimal_set_of(finding).empty())) continue;
        of_chip.push_back(fmt::format("{} {}",
                                      finding.cause.empty() ? finding.message : as_paragraph(finding.cause),
                                      join(to_text(finding.fixes), " ")));
      }
      if (is_check() || !report.plan) continue;
      const std::string omissions = describe_omissions(report);
      of_chip.push_back(fmt::format("{}. {}", count_of(report.plan->groups.size(), "group"),
                                    omissions.empty() ? "No metric is left out." : omissions));
      // Each of these works alone, so it has no row.
      Strings held_back;
      for (const Exclusion& excluded : report.plan->excluded) {
        if (excluded.reason == ExclusionReason::keep_together) held_back.push_back(excluded.metric);
      }
      if (!held_back.empty())
        of_chip.push_back(fmt::format("Left out: {}. {}", abbreviate(held_back, kMostGridRows),
                                      describe(ExclusionReason::keep_together)));
    }
    return by_chips(sentences, 0);
  }

  std::string ending() const {
    const Report& first = reports_.front();
    std::string words;
    const Verdict verdict = verdict_of_all(reports_);
    if (is_check() && verdict.kind == Verdict::Kind::fault && concerns_metrics(verdict.category)) {
      words = is_stored_plan_
                  ? "Write the plan again with `metric-bisect group --format toml`. "
                  : "For groups that work, run this with `group --format toml` in place of `check`. ";
    }
    const std::string cupti(trim("CUPTI " + first.target.profiler_version));
    if (first.target.needs_gpu)
      return words + fmt::format("Checked on {}, with {}.", first.target.gpu, cupti);
    return words + fmt::format("Checked without a GPU, with {}{}: configuration only.", cupti,
                               first.target.samples() ? " for PM sampling" : "");
  }

  const std::vector<Report>& reports_;
  const Strings& labels_;
  bool is_stored_plan_;
  const Screen& screen_;
  std::vector<GridRow> rows_;
  std::set<std::string> files_;
  std::size_t wrong_ = 0;
  std::size_t unchecked_ = 0;
  std::size_t hidden_rows_ = 0;
};

}  // namespace

std::string describe(const Remark& remark) {
  if (!remark.substitute) return remark.reason;
  return fmt::format("{} Substitute: {}. {}", remark.reason, remark.substitute->text,
                     remark.substitute->difference);
}

namespace {

// A renamed metric may have become a formula of several, and counts once.
std::set<std::string> listed_names_left_out(const Plan& plan) {
  std::set<std::string> names;
  for (const Exclusion& excluded : plan.excluded) {
    if (excluded.reason == ExclusionReason::opened) continue;
    bool has_old_name = false;
    for (const auto& [old_name, formula] : plan.renamed) {
      if (!contains(names_in_formula(formula), excluded.metric)) continue;
      names.insert(old_name);
      has_old_name = true;
    }
    if (!has_old_name) names.insert(excluded.metric);
  }
  return names;
}

}  // namespace

std::string describe_omissions(const Report& report) {
  if (!report.plan) return {};
  const Plan& plan = *report.plan;
  const std::size_t left_out = listed_names_left_out(plan).size();
  if (left_out + plan.renamed.size() + plan.only_for_ncu.size() == 0) return {};
  const auto verb = [](std::size_t count) { return count == 1 ? "is" : "are"; };
  const std::size_t listed = report.review.metrics > 0 ? report.review.metrics : report.metrics.size();
  Strings sentences;
  if (left_out > 0) {
    sentences.push_back(fmt::format("{} of {} {} left out.", with_commas(left_out),
                                    count_of(listed, "metric"), verb(left_out)));
  } else if (plan.only_for_ncu.empty()) {
    sentences.emplace_back("No metric is left out.");
  }
  if (const std::size_t count = plan.renamed.size(); count > 0)
    sentences.push_back(fmt::format("{} {} renamed.", count, verb(count)));
  if (const std::size_t count = plan.only_for_ncu.size(); count > 0) {
    sentences.push_back(fmt::format("{} {} ncu's own, and left out of all but the commands for ncu.",
                                    count_of(count, "metric"), verb(count)));
  }
  return join(sentences, " ");
}

std::string to_grid(const std::vector<Report>& reports, const Strings& labels, bool is_stored_plan,
                    const Screen& screen) {
  return Grid(reports, labels, is_stored_plan, screen).text();
}

}  // namespace metric_bisect
