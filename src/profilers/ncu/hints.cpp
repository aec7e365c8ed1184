#include "profilers/ncu/hints.h"

#include <re2/re2.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "model/kernel_name.h"
#include "model/name_pattern.h"
#include "profilers/wrapper.h"

namespace metric_bisect {
namespace {

constexpr const char* kRunsDifferRule = "ncu-replay-mismatch";
// A program with more launches may well have another number of them in its next run.
constexpr std::int64_t kMostSteadyLaunches = 20;
constexpr std::size_t kFewestTuningGrids = 3;

std::vector<KernelSummary> kernels_matching(const std::string& pattern, const ProgramFacts& facts) {
  const NamePattern wanted(pattern);
  std::vector<KernelSummary> kernels = facts.kernels;
  std::erase_if(kernels, [&](const KernelSummary& kernel) { return !wanted.is_found_in(kernel.name); });
  return kernels;
}

// An autotuner tries one grid after another, each for a time and not for a count, and then keeps to one.
bool looks_autotuned(const KernelSummary& kernel) {
  std::set<std::string> grids;
  for (const auto& [grid, count] : kernel.grids) grids.insert(grid);
  return grids.size() >= kFewestTuningGrids && kernel.grids.size() <= grids.size() + 2;
}

bool any_matches(const Strings& names, const std::string& pattern) {
  const RE2 regex(pattern, RE2::Quiet);
  return std::any_of(names.begin(), names.end(),
                     [&](const std::string& name) { return RE2::PartialMatch(name, regex); });
}

// How the names spell these letters, if case and underscores are ignored: layer_norm for layernorm.
Strings spellings_in(const Strings& names, const std::string& letters) {
  Strings parts;
  for (const char letter : replace_all(letters, "_", "")) parts.emplace_back(1, letter);
  const RE2 loose("(?i)(" + join(parts, "_?") + ")", RE2::Quiet);
  Strings spellings;
  for (const auto& name : names) {
    std::string found;
    if (RE2::PartialMatch(name, loose, &found) && !found.empty() && !contains(spellings, found))
      spellings.push_back(found);
  }
  return spellings;
}

Correction taken_out(const TypedCommand& command, const TypedOption& option, const Message& cause) {
  return {command.with_replaced(option, {}), say("Leave out `{}`.", private_text(option.text())), {cause}};
}

Corrections correct_kernel_name(const TypedCommand& command, const TypedOption& option,
                                const ProgramFacts& facts) {
  const Strings functions = function_names(facts.kernels);
  if (functions.empty()) return {};
  Strings whole_names;
  for (const KernelSummary& kernel : facts.kernels) whole_names.push_back(kernel.name);
  const bool is_pattern = option.value.starts_with("regex:");
  const std::string text = is_pattern ? option.value.substr(option.value.find(':') + 1) : option.value;
  const Argument filter = private_text(option.value);
  const auto on_base = [&](const std::string& base, const Message& cause) {
    return Correction{
        command.with("kernel-name-base", base), say("Use `{}`.", "--kernel-name-base " + base), {cause}}
        .as_the_same();
  };

  Corrections all;
  const bool has_base = command.has("kernel-name-base");
  if (text.starts_with("_Z") && command.value_of("kernel-name-base") != "mangled")
    all.push_back(on_base("mangled", say("The filter {} has more than a function's name in it, and by "
                                         "default ncu compares only that name.",
                                         filter)));
  if (has_base && (is_pattern ? any_matches(functions, text) : contains(functions, text)))
    all.push_back(
        on_base("function",
                say("The filter {} fits a function's name, and not the form that --kernel-name-base chooses.",
                    filter))
            .as_guess());
  if (is_pattern && !any_matches(functions, text) && any_matches(whole_names, text))
    all.push_back(on_base("demangled", say("The filter {} has more than a function's name in it, and by "
                                           "default ncu compares only that name.",
                                           filter)));
  const bool sees_whole_names = command.value_of("kernel-name-base") == "demangled";
  if (sees_whole_names && (is_pattern ? any_matches(whole_names, text) : contains(whole_names, text)))
    return {};
  if (command.value_of("kernel-name-base") == "mangled" && text.starts_with("_Z")) return {};
  if (is_pattern ? any_matches(functions, text) : contains(functions, text)) return all;

  const Message unknown =
      say("No kernel matches {}. The program launches {}.", filter, listed_names(functions));
  const TypedCommand plain = command.without({"kernel-name-base"});
  if (!is_pattern && contains(functions, function_name(text))) {
    all.push_back(changed_to(plain, option, function_name(text),
                             {say("The filter {} has more than a function's name in it, and by default ncu "
                                  "compares only that name.",
                                  filter)})
                      .as_the_same());
  } else if (!is_pattern && any_matches(functions, text)) {
    all.push_back(
        changed_to(
            plain, option, "regex:" + text,
            {say("{} is only a part of a kernel's name, and the filter needs `regex:` to match a part.",
                 filter)})
            .as_the_same());
  }
  std::string letters = text;
  RE2::GlobalReplace(&letters, R"(\W)", "");
  if (const std::string meant = likely_meant(letters, functions); !meant.empty())
    all.push_back(changed_to(plain, option, meant, {unknown}).as_the_same(is_plain_slip(letters, meant)));
  if (const Strings spellings = spellings_in(functions, letters); !spellings.empty())
    all.push_back(changed_to(plain, option, "regex:" + join(spellings, "|"), {unknown}).as_the_same());
  all.push_back(taken_out(command, option, unknown));
  return all;
}

Corrections correct_launch_skip(const NcuOptions& ncu, const TypedCommand& command, const TypedOption& option,
                                const ProgramFacts& facts) {
  const std::optional<Selection> selection = selection_of_ncu_command(command.without({option.name}));
  if (!facts.launch_counts || !selection || !selection->nvtx_include.empty() ||
      !selection->profile_from_start)
    return {};
  const std::string pattern = option.name == "launch-skip" ? selection->kernel : "";
  const std::vector<KernelSummary> kernels = kernels_matching(pattern, facts);
  const auto launches = static_cast<std::int64_t>(launches_of(kernels));
  if (launches == 0 || parse_integer(option.value).value_or(0) < launches) return {};
  const std::string count = count_of(static_cast<std::size_t>(launches), "launch");
  const Message cause =
      pattern.empty()
          ? say("`{}` skips them all: the program makes only {}.", option.text(), count)
          : say("`{}` skips them all: the kernel filter lets only {} through.", option.text(), count);

  Corrections all;
  if (std::any_of(kernels.begin(), kernels.end(), looks_autotuned)) {
    // No number is safe, but each shape is there in every run.
    const TypedCommand plain = command.with_replaced(option, {});
    if (ncu.accepts("filter-mode") && !command.has("filter-mode") && command.has("launch-count")) {
      all.push_back({plain.with("filter-mode", "per-launch-config"),
                     say("Use `--filter-mode per-launch-config` in place of `{}`, which profiles each shape "
                         "of the kernel.",
                         private_text(option.text())),
                     {cause, say("It looks autotuned, so that number may differ from run to run.")}});
    }
  } else {
    // Launches are skipped to get past the warm-up, so the last ones come closest.
    const std::int64_t reliable = launches > kMostSteadyLaunches ? launches / 2 : launches;
    const std::int64_t skip = reliable - selection->launch_count.value_or(reliable);
    if (skip > 0) all.push_back(changed_to(command, option, std::to_string(skip), {cause}));
  }
  all.push_back(taken_out(command, option, cause));
  return all;
}

Corrections correct_nvtx_include(const TypedCommand& command, const TypedOption& option,
                                 const ProgramFacts& facts) {
  if (!command.has("nvtx"))
    return {{command.with_flag("nvtx"),
             say("Use `{}`.", "--nvtx"),
             {say("ncu heeds NVTX ranges only with --nvtx.")}}};
  const std::string& typed = option.value;
  const Argument name = private_text(typed);
  const Correction with_slash = changed_to(command, option, typed + "/",
                                           {say("The program opens the range {} with a push and a pop, and "
                                                "ncu needs a slash after the name of such a range.",
                                                name)})
                                    .as_the_same();
  if (!facts.launch_counts || facts.launch_counts->launches == 0)
    return typed.ends_with('/') ? Corrections{} : Corrections{with_slash.as_guess()};

  const Strings ranges(facts.launch_counts->nvtx_ranges.begin(), facts.launch_counts->nvtx_ranges.end());
  if (ranges.empty())
    return {taken_out(command, option, say("The program launches no kernel inside an NVTX range."))};
  if (contains(ranges, typed + "/")) return {with_slash};
  // The list has only single names, so it says nothing of a pattern or of nested ranges.
  const bool is_compound = typed.starts_with("regex:") ||
                           typed.substr(0, typed.size() - 1).find_first_of("/,[") != std::string::npos ||
                           typed.ends_with(']');
  if (contains(ranges, typed) || is_compound) return {};
  const Message unknown =
      say("No NVTX range that holds a launch is named {}. The program has {}.", name, listed_names(ranges));
  const std::string bare = typed.substr(0, typed.find_last_not_of('/') + 1);
  const auto in_a_domain = std::find_if(ranges.begin(), ranges.end(), [&](const std::string& range) {
    return range.ends_with('@' + bare) || range.ends_with('@' + bare + '/');
  });
  const std::string meant = in_a_domain != ranges.end() ? *in_a_domain : likely_meant(bare + "/", ranges);
  Corrections all;
  if (!meant.empty())
    all.push_back(changed_to(command, option, meant, {unknown})
                      .as_the_same(in_a_domain != ranges.end() || is_plain_slip(bare, meant)));
  all.push_back(taken_out(command, option, unknown));
  return all;
}

Corrections correct_replay_mode(const NcuOptions& ncu, const TypedCommand& command, const TypedOption& option,
                                const Outcome& failure, const ProgramFacts& facts) {
  const TypedCommand by_kernel = with_replay_mode(command, Replay::kernel).without({"replay-mode"});
  Correction plain{by_kernel, say("Leave out `{}`.", option.text())};
  const bool marks_no_range =
      facts.launch_counts && facts.launch_counts->profiler_starts == 0 && !command.has("nvtx-include");
  if (marks_no_range && option.value.ends_with("range") && failure.category == Category::no_kernels) {
    plain.cause = {
        say("Range replay profiles only a range that the program marks with cudaProfilerStart, or that "
            "--nvtx-include names. There is neither.")};
    return {plain};
  }
  if (failure.signature.rule != kRunsDifferRule) return {};
  plain.breakage = Breakage::runs_differ;
  Corrections all{plain};
  if (ncu.accepts("app-replay-mode") && command.value_of("app-replay-mode") != "relaxed") {
    all.push_back({.command = command.with("app-replay-mode", "relaxed"),
                   .change = say("Use `{}`.", "--app-replay-mode relaxed"),
                   .losses = {say("It drops the launches that are not in every run.")},
                   .breakage = Breakage::runs_differ});
  }
  return all;
}

Correction following_children(const TypedCommand& command) {
  return {command.with("target-processes", "all"),
          say("Use `{}`.", "--target-processes all"),
          {say("The kernels run in a child process, which the command does not follow.")},
          {},
          true,
          true};
}

}  // namespace

Corrections correct_idle_range(const TypedCommand& command, const TypedOption& option,
                               const ProgramFacts& facts) {
  const bool is_one_of_several = option.name == "nvtx-include" && command.values_of(option.name).size() > 1;
  // A name may well be given both with a slash and without.
  const bool has_twin = contains(command.values_of(option.name), option.value + "/");
  return is_one_of_several && !has_twin && facts.launch_counts ? correct_nvtx_include(command, option, facts)
                                                               : Corrections{};
}

Messages notes_on_chosen_launch(const TypedCommand& command, const ProgramFacts& facts) {
  const std::optional<Selection> selection = selection_of_ncu_command(command);
  if (!selection || !selection->launch_count || !selection->nvtx_include.empty() ||
      !selection->profile_from_start)
    return {};
  const std::vector<KernelSummary> kernels = kernels_matching(selection->kernel, facts);
  if (kernels.size() != 1 || !looks_autotuned(kernels[0])) return {};
  const auto& [grid, count] = kernels[0].grids.back();
  if (static_cast<std::uint64_t>(selection->launch_skip) >= kernels[0].calls - count) return {};
  return {say("Launch {} looks like an autotuning trial. The last {} had the grid {}.",
              std::to_string(selection->launch_skip + 1), count_of(count, "launch"), grid)};
}

Messages notes_on_other_threads(const NcuOptions& ncu, const TypedCommand& command,
                                const ProgramFacts& facts) {
  if (!facts.launch_counts || command.value_of("nvtx-push-pop-scope") == "process") return {};
  Messages notes;
  for (const auto& filter : command.values_of("nvtx-include")) {
    const auto beside = facts.launch_counts->launches_beside_ranges.find(filter);
    if (beside == facts.launch_counts->launches_beside_ranges.end()) continue;
    notes.push_back(
        say("ncu passes over {} that other threads, such as autograd's, make while `{}` is open. {}",
            count_of(beside->second, "launch"), private_text(filter),
            ncu.accepts("nvtx-push-pop-scope") ? "Add `--nvtx-push-pop-scope process` to get them."
                                               : "`metric-bisect collect --nvtx-include` gets them, and so "
                                                 "does a newer ncu with `--nvtx-push-pop-scope process`."));
  }
  return notes;
}

Corrections correct_ncu_option(const NcuOptions& ncu, const TypedCommand& command, const TypedOption& option,
                               const Outcome& failure, const ProgramFacts& facts) {
  if (option.name == "replay-mode") return correct_replay_mode(ncu, command, option, failure, facts);
  if (option.name == "nvtx-include" && !command.has("nvtx"))
    return correct_nvtx_include(command, option, facts);
  if (failure.category != Category::no_kernels) return {};
  if (option.name == "kernel-name") return correct_kernel_name(command, option, facts);
  if (option.name.starts_with("launch-skip")) return correct_launch_skip(ncu, command, option, facts);
  if (option.name == "nvtx-include") return correct_nvtx_include(command, option, facts);
  if (option.name == "target-processes" && option.value == "application-only")
    return {following_children(command)};
  if (option.name == "profile-from-start" && facts.launch_counts && facts.launch_counts->profiler_starts == 0)
    return {
        taken_out(command, option,
                  say("The profiler waits for the program to call cudaProfilerStart, which it never does."))};
  return {};
}

Corrections more_kernels_for_ncu(const NcuOptions& ncu, const TypedCommand& command, bool has_graphs) {
  Corrections all;
  if (!ncu.follows_children(command)) all.push_back(following_children(command));
  if (has_graphs && ncu.accepts("graph-profiling") && command.value_of("graph-profiling") != "graph") {
    all.push_back({.command = with_replay_mode(command, Replay::kernel)
                                  .without({"replay-mode"})
                                  .with("graph-profiling", "graph"),
                   .change = say("Profile each CUDA graph as a whole."),
                   .cause = {say("The kernels run inside a CUDA graph whose nodes ncu cannot profile one by "
                                 "one, such as a graph with a loop or a condition.")},
                   .losses = {say("A graph has one row, with the totals of its kernels.")}});
  }
  return all;
}

// Which pairs of a communicator and a replay mode an ncu allows is its own to say, and a refusal costs no
// run.
Corrections overlap_for_ncu(const NcuOptions& ncu, const TypedCommand& command, const ProgramFacts& facts) {
  if (!ncu.accepts("communicator") || command.has("communicator")) return {};
  const LaunchCounts launch_counts = facts.launch_counts.value_or(LaunchCounts{});
  const std::string peers = std::to_string(std::max<std::uint64_t>(launch_counts.processes, 1));
  std::vector<TypedCommand> communicators;
  if (launch_counts.processes > 1) {
    TypedCommand tcp = command.with("communicator", "tcp")
                           .with("communicator-tcp-num-peers", peers)
                           .with_flag("lockstep-kernel-launch");
    communicators.push_back(launch_counts.first_host.empty()
                                ? tcp
                                : tcp.with("communicator-tcp-hostname", launch_counts.first_host));
  }
  // This one is meant for one ncu over all the ranks. Behind a launcher, each rank has an ncu of its own.
  if (ncu.accepts("communicator-shmem-num-peers") && launch_counts.first_host.empty())
    communicators.insert(is_launcher(command.wrapper) ? communicators.end() : communicators.begin(),
                         command.with("communicator", "shmem").with("communicator-shmem-num-peers", peers));

  Strings modes{"kernel", "application"};
  if (launch_counts.profiler_starts > 0 || command.has("nvtx-include")) append(modes, {"range", "app-range"});
  const std::string typed_mode = command.has("replay-mode") ? command.value_of("replay-mode") : "kernel";
  std::stable_partition(modes.begin(), modes.end(),
                        [&](const std::string& mode) { return mode == typed_mode; });
  Corrections all;
  for (const TypedCommand& together : communicators) {
    for (const auto& mode : modes) {
      all.push_back(
          {mode == typed_mode
               ? together
               : together.without({"app-replay-", "range-replay-options"}).with("replay-mode", mode),
           say("Let ncu replay the ranks' kernels together, with `--communicator {}` and {} replay.",
               together.value_of("communicator"), mode)});
      if (mode != typed_mode && mode.ends_with("range"))
        all.back().losses = {say("It has a row for each range, and none for a kernel.")};
    }
  }
  return all;
}

}  // namespace metric_bisect
