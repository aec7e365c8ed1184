#include "diagnose/environment/search.h"

#include <re2/re2.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "diagnose/attempt.h"
#include "diagnose/environment/additions.h"
#include "profilers/run_check.h"
#include "search/failing_subset.h"

namespace metric_bisect {
namespace {

// Each round takes out one culprit, which may have hidden another, as with two folders of stubs.
constexpr int kMostCulprits = 4;
constexpr int kConfirmations = 2;

// A variable, or one entry of a path list.
struct Part {
  std::string name;
  std::string value;

  std::string text() const { return name + "=" + value; }
};

// How likely a part is to be at fault, the likeliest first. This only orders the probes.
enum class Suspicion { named, related, other };

bool holds(const std::string& folder, const char* file) {
  std::error_code ignored;
  return std::filesystem::exists(folder + "/" + file, ignored);
}

Suspicion suspicion_of(const Part& part, const Outcome& failure) {
  static const RE2 loads_a_library("LD_PRELOAD|.*INJECTION.*|.*CUPTI.*");
  static const RE2 related(
      "(LD|CUDA|NV|NSYS|NCU|NSIGHT|TRITON|KINETO|XLA|JAX|TORCH|PYTORCH|PYTHON|TMP|TEMP).*");
  const bool is_library_folder = part.name == "LD_LIBRARY_PATH";
  if (RE2::FullMatch(part.name, loads_a_library) || (is_library_folder && contains(part.value, "stub")) ||
      (is_library_folder && contains(failure.message, part.value + "/")))
    return Suspicion::named;
  const bool has_tools = part.name == "PATH" && (holds(part.value, "ncu") || holds(part.value, "nsys") ||
                                                 holds(part.value, "nvprof"));
  return RE2::FullMatch(part.name, related) || has_tools ? Suspicion::related : Suspicion::other;
}

// The failure itself points at the part, so one probe without it is proof enough.
bool is_named_by(const Outcome& failure, const Part& part) {
  const bool has_rival = contains(failure.message, "MULTIPLE_SUBSCRIBERS") ||
                         failure.signature.rule == "framework-no-gpu-events";
  if (part.name == "CUDA_INJECTION64_PATH" && has_rival) return true;
  if (part.name == "TRITON_CUPTI_LIB_PATH" && contains(failure.message, "libcupti")) return true;
  if (part.name == "LD_LIBRARY_PATH" && contains(lower(failure.message + failure.signature.rule), "stub"))
    return contains(part.value, "stub") || holds(part.value, "libcuda.so.1");
  return part.value.size() > 1 && part.value.starts_with('/') && contains(failure.message, part.value) &&
         suspicion_of(part, failure) == Suspicion::named;
}

// The driver, its stubs and a profiler's libraries are no part of the program's own code.
bool holds_programs_code(const Part& part) {
  static const RE2 tools(R"((?i)libcuda\.so|libnvidia-|cupti|nvperf|inject|libcheckpoint|libpcsampling)");
  const auto is_code = [](const std::filesystem::path& file) {
    return contains(file.filename().string(), ".so") && !RE2::PartialMatch(file.filename().string(), tools);
  };
  if (part.name == "LD_PRELOAD") return is_code(part.value);
  if (part.name != "LD_LIBRARY_PATH" || contains(part.value, "stub")) return false;
  std::error_code ignored;
  const std::filesystem::directory_iterator files(part.value, ignored);
  return std::any_of(begin(files), end(files), [&](const auto& file) { return is_code(file.path()); });
}

void add_loss(const Part& part, const char* how, Edit& edit) {
  if (holds_programs_code(part))
    edit.losses.push_back(say("It may run other code than your command does, since it runs {} {} on {}.", how,
                              private_text(part.value), part.name));
}

std::vector<Part> parts_of(const Environment& environment) {
  std::vector<Part> parts;
  for (const auto& [name, value] : environment) {
    std::set<std::string> seen;
    for (const auto& each : is_path_list(name) ? entries_of(environment, name) : Strings{value}) {
      if (seen.insert(each).second) parts.push_back({name, each});
    }
  }
  return parts;
}

Environment without_parts(Environment environment, const std::vector<Part>& parts) {
  for (const Part& part : parts) {
    Strings entries = is_path_list(part.name) ? entries_of(environment, part.name) : Strings{};
    std::erase(entries, part.value);
    set_entries(environment, part.name, entries);
  }
  return environment;
}

Message cause_for(const Part& part) {
  const Argument value = private_text(part.value);
  if (part.name == "LD_LIBRARY_PATH" && holds(part.value, "libcuda.so.1"))
    return say(
        "It fails with {} on LD_LIBRARY_PATH, and not without it. The libcuda.so.1 there hides the driver's "
        "own.",
        value);
  if (is_path_list(part.name)) return say("It fails with {} on {}, and not without it.", value, part.name);
  if (part.name == "CUDA_INJECTION64_PATH")
    return say(
        "It fails with CUDA_INJECTION64_PATH set, and not without it. That loads {} into the process, as a "
        "second CUPTI client.",
        value);
  return say("It fails with {}={}, and not without it.", part.name, value);
}

class EnvironmentSearch {
 public:
  EnvironmentSearch(const EnvironmentQuestion& question, const RuleBase& rules)
      : question_(question),
        rules_(rules),
        original_(environment_of(question.command)),
        start_(changed_by(question.change, original_)) {
    outcomes_[question.change] = question.failure;
  }

  std::optional<Edit> by_evidence() {
    for (const Part& part : movable_parts(start_)) {
      if (is_named_by(question_.failure, part) && is_past_it(without_parts(start_, {part})))
        return fix_without({part});
    }
    return std::nullopt;
  }

  // Takes out parts that are suspect at least to that degree.
  std::optional<Edit> by_taking_out(Suspicion least) {
    std::vector<Part> culprits;
    for (int round = 0; round < kMostCulprits; ++round) {
      const std::optional<Part> next = next_culprit(without_parts(start_, culprits), least);
      if (!next) return std::nullopt;
      culprits.push_back(*next);
      if (is_past_it(without_parts(start_, culprits))) return fix_without(needed_of(culprits));
    }
    return std::nullopt;
  }

  std::optional<Edit> by_adding() {
    for (const Edit& addition : additions_for(question_.failure, start_, question_.command, rules_)) {
      const Environment environment = changed_by(addition.recipe.environment, start_);
      if (!may_try(environment) || !is_past_it(environment)) continue;
      Edit edit = leading_to(environment, addition);
      // A program that lacked a library ran no code at all.
      if (contains(question_.failure.message, "cannot open shared object")) return edit;
      for (const Part& part : parts_of(changed_by(edit.proves[0].as<BadEnvironment>()->entries, {})))
        add_loss(part, "with", edit);
      return edit;
    }
    return std::nullopt;
  }

  // A failure that comes and goes would otherwise blame whatever was changed when it went.
  bool holds_again(const Edit& fix) const {
    if (!question_.is_cheap) {
      const auto failures = std::count_if(outcomes_.begin(), outcomes_.end(), [&](const auto& each) {
        return shows_again(each.second, question_.failure);
      });
      return failures > 1 || shows_again(question_.run(question_.change), question_.failure);
    }
    for (int round = 0; round < kConfirmations; ++round) {
      if (!shows_again(question_.run(question_.change), question_.failure) ||
          shows_again(question_.run(fix.recipe.environment), question_.failure))
        return false;
    }
    return true;
  }

 private:
  bool may_try(const Environment& environment) const {
    return !question_.runs_users_code || !forbidden_change(original_, environment, rules_);
  }

  std::vector<Part> movable_parts(const Environment& environment) const {
    std::vector<Part> parts = parts_of(environment);
    std::erase_if(parts, [&](const Part& part) {
      return chooses_the_gpu(part.name) || !may_try(without_parts(environment, {part}));
    });
    return parts;
  }

  Edit leading_to(const Environment& environment, Edit edit) const {
    edit.recipe.environment = change_between(original_, environment);
    const std::optional<std::string> forbidden = forbidden_change(original_, environment, rules_);
    edit.is_tested = !forbidden;
    edit.basis = forbidden ? Basis::hint : Basis::proof;
    if (forbidden)
      edit.losses.push_back(
          say("Only a built-in control ran with it, since {} may change what your program does.",
              private_text(*forbidden)));
    return edit;
  }

  const Outcome& outcome_in(const Environment& environment) {
    const Strings change = change_between(original_, environment);
    if (!outcomes_.contains(change)) outcomes_[change] = question_.run(change);
    return outcomes_.at(change);
  }

  bool fails(const Environment& environment) {
    return shows_again(outcome_in(environment), question_.failure);
  }

  // Taking out what the program needs changes the failure too, so only a fault that comes later than set-up
  // counts.
  bool is_past_it(const Environment& environment) {
    const Outcome& outcome = outcome_in(environment);
    const bool is_a_later_fault =
        outcome.category == Category::permission || concerns_metrics(outcome.category);
    return outcome.succeeded() || (outcome.failed() && is_a_later_fault && !fails(environment));
  }

  // A minimal set that shows the failure holds the culprit, and may hold entries that the control needs to
  // get that far.
  std::optional<Part> next_culprit(const Environment& environment, Suspicion least) {
    std::vector<Part> parts = movable_parts(environment);
    std::erase_if(parts, [&](const Part& part) { return suspicion_of(part, question_.failure) > least; });
    const auto keeping = [&](const MetricSet& kept) {
      std::vector<Part> others;
      for (const Metric place : subtract(first_metrics(parts.size()), kept)) others.push_back(parts[place]);
      return without_parts(environment, others);
    };
    if (parts.empty() || !fails(environment) || fails(keeping({}))) return std::nullopt;
    Items items;
    for (std::size_t place = 0; place < parts.size(); ++place)
      items.push_back({ItemKind::option, std::to_string(place)});
    std::optional<Part> hidden;
    for (const Metric place : minimal_failing_subset(
             items, [&](const MetricSet& kept) { return fails(keeping(kept)); }, true)) {
      const Environment rest = without_parts(environment, {parts[place]});
      if (is_past_it(rest)) return parts[place];
      if (!hidden && fails(rest)) hidden = parts[place];
    }
    // Among all variables, one that can be spared is more likely a second way to something that the control
    // needs.
    return least != Suspicion::other || is_past_it(keeping({})) ? hidden : std::nullopt;
  }

  std::vector<Part> needed_of(std::vector<Part> culprits) {
    for (std::size_t place = culprits.size() - 1; place-- > 0;) {
      std::vector<Part> fewer = culprits;
      fewer.erase(fewer.begin() + static_cast<std::ptrdiff_t>(place));
      if (is_past_it(without_parts(start_, fewer))) culprits = fewer;
    }
    return culprits;
  }

  Edit fix_without(const std::vector<Part>& culprits) const {
    Edit edit;
    Strings entries;
    Messages cause;
    Strings steps;
    for (const Part& part : culprits) {
      entries.push_back(part.text());
      cause.push_back(cause_for(part));
      add_loss(part, "without", edit);
      steps.push_back(is_path_list(part.name) ? part.value + " off " + part.name
                                              : part.name + " out of the environment");
    }
    edit.changes = {say("Take {}.", private_text(join(steps, ", and ")))};
    edit.proves = {{.cause = cause, .detail = BadEnvironment{entries}}};
    return leading_to(without_parts(start_, culprits), edit);
  }

  const EnvironmentQuestion& question_;
  const RuleBase& rules_;
  Environment original_;
  Environment start_;
  std::map<Strings, Outcome> outcomes_;  // by change
};

}  // namespace

Message environment_probe_name() { return say("{}", kEnvironmentProbe); }

bool points_at_environment(const Outcome& failure) {
  const bool lacks_a_module =
      failure.signature.code == "ImportError" || failure.signature.code == "ModuleNotFoundError";
  return failure.failed() &&
         (failure.category == Category::setup || failure.category == Category::version_mismatch ||
          lacks_a_module || contains(failure.message, "MULTIPLE_SUBSCRIBERS"));
}

std::optional<Edit> search_environment(const EnvironmentQuestion& question, const RuleBase& rules) {
  EnvironmentSearch search(question, rules);
  if (std::optional<Edit> named = search.by_evidence()) return named;
  std::optional<Edit> fix = search.by_taking_out(Suspicion::named);
  if (!fix) fix = search.by_taking_out(Suspicion::related);
  if (!fix) fix = search.by_adding();
  if (!fix && !question.runs_users_code && points_at_environment(question.failure))
    fix = search.by_taking_out(Suspicion::other);
  return fix && search.holds_again(*fix) ? fix : std::nullopt;
}

Finding with_fix(Finding general, const Edit& fix) {
  // The rule could only guess at the cause.
  general.cause = fix.proves.front().cause;
  general.detail = fix.proves.front().detail;
  general.fixes = fix.changes;
  if (!concerns_machine(general.category)) general.category = Category::setup;
  return general;
}

}  // namespace metric_bisect
