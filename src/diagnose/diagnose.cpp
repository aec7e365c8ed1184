#include "diagnose/diagnose.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/installation.h"
#include "diagnose/check.h"
#include "diagnose/environment/control.h"
#include "diagnose/findings.h"
#include "diagnose/last_resort.h"
#include "diagnose/loop.h"
#include "diagnose/versions.h"
#include "model/metric_name.h"
#include "probing/identity.h"
#include "probing/machine.h"
#include "profilers/named_files.h"

namespace metric_bisect {
namespace {

struct RequestedNames {
  Strings names;  // in the user's order
  std::vector<Strings> keep_together;
  bool typed_is_exact = false;
};

// As measured on Hopper, with two launches of each kernel and shape.
void warn_of_whole_search(const Job& job, std::size_t metrics) {
  constexpr double kSecondsToConfigureAMetric = 0.015;
  constexpr double kSecondsToCollectAMetric = 0.005;
  const auto count = static_cast<double>(metrics);
  job.notify(
      say("No metrics were named, so all {} are searched. That takes about {}, and {} more for each kernel "
          "and shape in your program. "
          "For less, press Ctrl-C and run one of these:\n"
          "  metric-bisect collect -- APP                      # kernel times, from one run\n"
          "  metric-bisect collect --metrics overview -- APP   # with memory and compute use\n"
          "  metric-bisect diagnose --metrics a,b,c -- APP     # only your own metrics",
          with_commas(metrics), duration_of(count * kSecondsToConfigureAMetric),
          duration_of(count * kSecondsToCollectAMetric)));
}

RequestedNames requested_names(const Job& job, Profiler& profiler, const RuleBase& rules) {
  RequestedNames requested;
  MetricSpec usual{{{MetricSpec::Kind::all}}};
  if (job.metrics.items.empty() && !job.target.typed_command.empty()) {
    const TypedMetrics typed = profiler.metrics_of(profiler.as_program()->typed());
    if (typed.names.empty())
      throw UserError(
          "the list of metrics in your command is empty. Name at least one, or leave the option out.");
    usual = spec_of_names(typed.names);
    requested.typed_is_exact = typed.exact;
  }
  requested.names = resolve_spec(job.metrics.items.empty() ? usual : job.metrics, profiler, rules);
  if (requested.names.empty())
    throw UserError("the list of metrics is empty. Name at least one with --metrics.");
  for (const MetricSpec& spec : job.keep_together) {
    Strings& together = requested.keep_together.emplace_back(resolve_spec(spec, profiler, rules));
    std::erase_if(together, is_pattern);
    for (const auto& name : together) {
      if (!contains(requested.names, name))
        throw UserError(fmt::format("--keep-together names {}, which is not in --metrics. Add it there.",
                                    printable(name)));
    }
  }
  profiler.check_list(requested.names);
  return requested;
}

Verdict verdict_of(const Answer& answer) {
  if (answer.stop) return Verdict::inconclusive();
  return answer.findings.empty() ? Verdict{} : Verdict::of(answer.findings[0].category);
}

// Holds what the phases share, and puts their answer in a report.
class Diagnoser {
 public:
  Diagnoser(const Job& job, const RuleBase& rules, Runner& runner)
      : job_(job), target_(job.target), tools_(tools_for(job, rules, runner)), executor_(job, runner) {}

  Diagnosis run(const ProfilerOpener& open) {
    KernelLog kernel_log;
    Resolution resolution;
    Answer& answer = resolution.answer;
    try {
      if (const auto stop = stop_of([&] { resolution = probe_target(open); })) answer.stop = stop;
    } catch (const Blocked& blocked) {
      answer.findings = {finding_for_block(blocked, tools_.rules)};
      if (!start_.proves.empty()) answer.findings.push_back(start_.proves.front());
    }
    answer = with_other_versions(std::move(answer), job_, target_, executor_.metrics(), tools_, executor_);
    if (!answer.stop)
      answer.stop = stop_of([&] {
        add_own_trace({job_, target_, profiler_.get(), tools_, executor_}, resolution);
      });
    const bool gpu_is_here = target_.needs_gpu && target_.launcher.empty();
    if (gpu_is_here && !answer.findings.empty() && !concerns_metrics(answer.findings[0].category))
      answer.findings[0].kernel_log = kernel_log.new_gpu_lines();

    const bool can_be_resumed = answer.stop && answer.stop->can_be_resumed() && journal_;
    Diagnosis diagnosis{.unsaved_journal = can_be_resumed ? journal_->text() : "",
                        .collection = resolution.collection,
                        .losses = resolution.losses,
                        .timeline = resolution.timeline};
    diagnosis.report = report_of(std::move(resolution));
    // The files are in the runner's folder, which does not last.
    if (diagnosis.collection)
      diagnosis.report.files = deliver(std::exchange(diagnosis.collection->files, {}));
    return diagnosis;
  }

 private:
  // Where the environment keeps CUPTI from being opened at all, the loop starts from a mended one.
  std::unique_ptr<Profiler> open_in_any_environment(const ProfilerOpener& open) {
    try {
      return open(target_, tools_);
    } catch (const Blocked& blocked) {
      const auto fix = job_.task == Task::diagnose
                           ? search_for_blocked_cupti(job_.target, tools_, blocked.outcome)
                           : std::nullopt;
      if (!fix) throw;
      start_ = *fix;
      start_.proves = {with_fix(finding_for_block(blocked, tools_.rules), *fix)};
      if (!fix->is_tested && !target_.program.empty()) throw;
      tools_.environment = fix->recipe.environment;
      target_ = job_.target;
      return open(target_, tools_);
    }
  }

  Resolution probe_target(const ProfilerOpener& open) {
    machine_ = describe_machine_for(target_, tools_);
    const auto& profiler = profiler_ = open_in_any_environment(open);
    RequestedNames requested = requested_names(job_, *profiler, tools_.rules);
    if (job_.task == Task::diagnose && job_.metrics.items.empty() && target_.typed_command.empty() &&
        !target_.program.empty() && !backend_of(target_).is_framework)
      warn_of_whole_search(job_, requested.names.size());
    if (backend_of(target_).is_library) set_aside_names_of_ncu(requested);
    const Request request = take_names(requested);
    journal_ = std::make_unique<Journal>(job_.journal, identity_of(target_), code_files_of(target_));
    executor_.record_in(*journal_);
    const Inquiry inquiry{job_,
                          target_,
                          tools_.rules,
                          tools_,
                          *profiler,
                          executor_,
                          executor_.metrics(),
                          {machine_["platform"], std::string(backend_of(target_).name)},
                          start_.recipe};
    return job_.task == Task::check ? Resolution{check(inquiry)} : resolve(inquiry, request, start_);
  }

  // CUPTI cannot try them, but a plan may be meant for ncu.
  void set_aside_names_of_ncu(RequestedNames& requested) {
    std::copy_if(requested.names.begin(), requested.names.end(), std::back_inserter(only_for_ncu_),
                 is_only_ncus);
    std::erase_if(requested.names, is_only_ncus);
    for (Strings& together : requested.keep_together) std::erase_if(together, is_only_ncus);
    std::erase(requested.keep_together, Strings{});
    if (!requested.names.empty()) return;
    throw UserError(fmt::format("only ncu has {}, so CUPTI has nothing to try. Add --profiler ncu, on a GPU.",
                                printable(abbreviate(only_for_ncu_, 3))));
  }

  Request take_names(const RequestedNames& requested) {
    executor_.add_items(requested.names);
    const Strings& metrics = executor_.metrics();
    keep_together_ = requested.keep_together;
    Request request{.typed_is_exact = requested.typed_is_exact};
    for (const auto& name : requested.names) {
      const auto place = std::lower_bound(metrics.begin(), metrics.end(), name);
      request.order.push_back(static_cast<Metric>(place - metrics.begin()));
    }
    for (const Strings& together : keep_together_)
      request.keep_together.push_back(positions_of(together, metrics));
    return request;
  }

  Report report_of(Resolution resolution) {
    Answer& answer = resolution.answer;
    ProbeLog log = executor_.take_log();
    if (answer.plan) answer.plan->only_for_ncu = only_for_ncu_;
    if (!only_for_ncu_.empty())
      log.notes.push_back(
          say("These names are ncu's own, so CUPTI could not try them: {}. The plan keeps them for ncu, in "
              "its first group.",
              abbreviate(only_for_ncu_, 4)));
    if (const Backend* framework = backend_named(log.failed_framework);
        framework != nullptr && !backend_of(target_).is_framework) {
      Strings command{"metric-bisect", "diagnose", "--profiler", log.failed_framework, "--"};
      append(command, unprofiled_command(target_));
      log.notes.push_back(say("The program's own profiler, {}, failed. A process can have only one CUPTI "
                              "client, so it does under any "
                              "other profiler. If it fails by itself too, run:",
                              framework->title)
                              .with_command(command));
    }
    append(log.notes, target_.notes);
    append(log.notes, answer.notes);
    return {.task = job_.task,
            .invocation = job_.invocation,
            .tool_version = std::string(product_version()),
            .verdict = verdict_of(answer),
            .target = target_,
            .machine = machine_,
            .metrics = std::move(log.metrics),
            .max_passes = job_.max_passes,
            .keep_together = keep_together_,
            .findings = std::move(answer.findings),
            .plan = std::move(answer.plan),
            .remedies = std::move(resolution.remedies),
            .failed_remedies = std::move(resolution.failed_remedies),
            .versions = std::move(answer.versions),
            .kernels = std::move(resolution.kernels),
            .coverage = log.coverage,
            .notes = std::move(log.notes),
            .stop = std::move(answer.stop),
            .smallest_failure = std::move(answer.smallest_failure),
            .probes = std::move(log.probes),
            .resumed_probes = log.resumed,
            .seconds = seconds_since(began_)};
  }

  const Job& job_;
  Clock::time_point began_ = Clock::now();
  Edit start_;
  Target target_;
  Tools tools_;
  std::map<std::string, std::string> machine_ = describe_machine();
  Strings only_for_ncu_;
  std::vector<Strings> keep_together_;
  std::unique_ptr<Profiler> profiler_;
  std::unique_ptr<Journal> journal_;
  Executor executor_;
};

}  // namespace

Diagnosis diagnose(const Job& job, const RuleBase& rules, const ProfilerOpener& open) {
  Runner runner(job.target.launcher, runs_elsewhere(job.target));
  return Diagnoser(job, rules, runner).run(open);
}

Diagnosis diagnose(const Job& job, const RuleBase& rules, Runner& runner) {
  return Diagnoser(job, rules, runner).run(open_profiler);
}

Strings names_asked_for(const Job& job, Profiler& profiler, const RuleBase& rules) {
  return requested_names(job, profiler, rules).names;
}

}  // namespace metric_bisect
