#include "cli/several_chips.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "base/files.h"
#include "cli/group_output.h"
#include "cli/probing.h"
#include "cli/terminal.h"
#include "lint/linter.h"
#include "listing/metric_listing.h"
#include "model/chips.h"
#include "process/interrupt.h"
#include "report/redact.h"
#include "report/review_text.h"
#include "store/documents.h"

namespace metric_bisect {
namespace {

constexpr FileKind kReportsFile{"report", R"(\A\{\s*"format": *"metric-bisect/reports?")"};

bool asks_for_all(const Strings& chips) {
  return std::any_of(chips.begin(), chips.end(),
                     [](const std::string& chip) { return lower(chip) == "all"; });
}

std::vector<Job> jobs_for_chips(const Job& job, const Strings& chips) {
  std::vector<Job> jobs(std::max<std::size_t>(chips.size(), 1), job);
  for (std::size_t i = 0; i < chips.size(); ++i) {
    jobs[i].target.chip = chips[i];
    jobs[i].metrics.keeps_unmatched_patterns = chips.size() > 1;
    for (MetricSpec& together : jobs[i].keep_together) together.keeps_unmatched_patterns = chips.size() > 1;
  }
  return jobs;
}

// For the plan's chips, or for those of them that are `chosen`.
std::vector<Job> jobs_for_plan(const Job& job, const std::string& path, const Strings& chosen) {
  StoredPlan plan = parse_plan(read_text(path, "plan", limits::kListBytes), path);
  std::vector<StoredPlan::Chip> chips = chosen.empty() ? plan.chips : std::vector<StoredPlan::Chip>{};
  for (const auto& name : chosen) {
    const auto found = std::find_if(plan.chips.begin(), plan.chips.end(), [&](const auto& chip) {
      return chip_named(chip.name) == chip_named(name);
    });
    if (found == plan.chips.end())
      throw UserError(fmt::format("the plan {} has no chip {}. Write it again with that chip in --chip.",
                                  path, printable(clip(chip_named(name), 60))));
    chips.push_back(*found);
  }
  std::vector<Job> jobs;
  for (StoredPlan::Chip& chip : chips) {
    if (chip.groups.empty()) {
      tell(fmt::format("The plan has no group for {}.", chip.name));
      continue;
    }
    Job& of_chip = jobs.emplace_back(job);
    of_chip.target.chip = chip.name;
    of_chip.target.mode = plan.mode;
    of_chip.metrics = std::move(chip.metrics);
    of_chip.proposed_groups = std::move(chip.groups);
    if (!job.max_passes) of_chip.max_passes = plan.max_passes;
    if (of_chip.target.samples()) of_chip.max_passes = 1;
  }
  if (jobs.empty())
    throw UserError(fmt::format("the plan {} has no group to check. Write it again with `group`.", path));
  return jobs;
}

struct ChipReports {
  std::vector<Report> reports;
  Strings labels;
};

ChipReports run_for_each_chip(std::vector<Job> jobs, const RuleBase& rules, const Options& options,
                              const std::string& format) {
  if (jobs.size() > 1) {
    for (const char* name : {"journal", "availability"}) {
      if (options.has(name))
        throw UserError(fmt::format("--{} is for one chip. Give --chip one, or leave it out.", name));
    }
    for (Job& job : jobs) job.on_progress = nullptr;
  }
  catch_interrupts();
  std::vector<Diagnosis> diagnoses = lint(jobs, rules, consumer_of(format));
  clear_progress();

  // CUPTI lists chips that it then cannot open, and nobody has asked for those by name.
  const auto is_unsupported = [](const Diagnosis& diagnosis) {
    return diagnosis.report.verdict == Verdict::of(Category::unsupported_gpu);
  };
  const bool skips = asks_for_all(chips_from(options)) && !options.has("plan") &&
                     !std::all_of(diagnoses.begin(), diagnoses.end(), is_unsupported);
  ChipReports all;
  Strings skipped;
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    Report& report = diagnoses[i].report;
    const std::string label = jobs[i].target.chip.empty() ? report.target.chip : jobs[i].target.chip;
    if (skips && is_unsupported(diagnoses[i])) {
      skipped.push_back(label);
    } else {
      all.labels.push_back(label);
      all.reports.push_back(options.has("redact") ? redacted(std::move(report)) : std::move(report));
    }
  }
  if (!skipped.empty())
    tell(fmt::format("This CUPTI cannot open {}, so `all` goes without.", join(skipped, ", ")));
  return all;
}

void print_for_chips(const ChipReports& all, const OutputFile& file, bool file_takes_plan,
                     const Options& options, const std::string& format) {
  const std::vector<Report>& reports = all.reports;
  const bool has_plans =
      std::all_of(reports.begin(), reports.end(), [](const Report& each) { return each.plan.has_value(); });
  const std::string out = options.text("out");
  const bool is_for_a_program = options.has("json") || format != "text" || is_standard_output(out);
  if (!is_for_a_program) {
    write_stdout(to_grid(reports, all.labels, options.has("plan"), screen_of(STDOUT_FILENO)));
  } else if (reports.front().task == Task::group) {
    tell(to_grid(reports, all.labels, false, {screen_of(STDERR_FILENO).width}));
  }
  if (file_takes_plan) {
    if (has_plans) file.write(plan_to_toml(reports), has_usable_groups(reports));
    return;
  }
  if (!out.empty()) file.write(reports_to_json(reports), !verdict_of_all(reports).is_inconclusive());
  if (is_standard_output(out)) return;
  if (options.has("json")) write_stdout(reports_to_json(reports));
  if (format != "text" && has_plans) write_stdout(format_groups(reports, format, options));
}

}  // namespace

std::vector<Report> lint_and_print(const Options& options, const Arguments& arguments,
                                   const std::string& format) {
  Strings chips = chips_from(options);
  const bool are_several = chips.size() > 1 || asks_for_all(chips);
  const bool file_takes_plan = format == "toml" && !lower(options.text("out")).ends_with(".json");
  if (!are_several && !file_takes_plan && !options.has("plan")) {
    std::vector<Report> one;
    one.push_back(probe_and_print(options, arguments, format).diagnosis.report);
    return one;
  }
  if (format != "text" && !holds_several_chips(format))
    throw UserError(fmt::format(
        "--format {} cannot say which chip a group is for. Give --chip one, or use --format toml.", format));
  const Job job = job_from(options, arguments);
  if (backend_of(job.target).is_users_command)
    throw UserError("a plan in TOML has a table for each chip, and --run has no chip. Use --format list.");
  const OutputFile file(options, arguments, file_takes_plan ? kPlanFile : kReportsFile);
  const auto rules = load_rules(options.texts("rules"));
  if (asks_for_all(chips)) chips = options.has("plan") ? Strings{} : list_known_chips(job, *rules);
  std::vector<Job> jobs =
      options.has("plan") ? jobs_for_plan(job, options.text("plan"), chips) : jobs_for_chips(job, chips);
  ChipReports all = run_for_each_chip(std::move(jobs), *rules, options, format);
  print_for_chips(all, file, file_takes_plan, options, format);
  return std::move(all.reports);
}

}  // namespace metric_bisect
