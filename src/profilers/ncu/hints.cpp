#include "profilers/ncu/hints.h"

#include <re2/re2.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "command_line/option_values.h"
#include "model/kernel_name.h"
#include "model/name_pattern.h"
#include "profilers/ncu/filters.h"
#include "profilers/wrapper.h"

namespace metric_bisect {
namespace {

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

Edits hints_for_kernel_name(const TypedCommand& command, const TypedOption& option,
                            const ProgramFacts& facts) {
  const Strings functions = function_names(facts.kernels);
  if (functions.empty()) return {};
  Strings whole_names;
  for (const KernelSummary& kernel : facts.kernels) whole_names.push_back(kernel.name);
  const bool is_pattern = option.value.starts_with("regex:");
  const std::string text = is_pattern ? option.value.substr(option.value.find(':') + 1) : option.value;
  const Argument filter = private_text(option.value);
  const auto on_base = [&](const std::string& base, const Message& cause) {
    return edit_to(command.with("kernel-name-base", base), say("Use `{}`.", "--kernel-name-base " + base),
                   {cause});
  };

  Edits all;
  const bool has_base = command.has("kernel-name-base");
  if (text.starts_with("_Z") && command.value_of("kernel-name-base") != "mangled")
    all.push_back(on_base("mangled", say("The filter {} has more than a function's name in it, and by "
                                         "default ncu compares only that name.",
                                         filter)));
  if (has_base && (is_pattern ? any_matches(functions, text) : contains(functions, text)))
    all.push_back(as_guess(
        on_base("function",
                say("The filter {} fits a function's name, and not the form that --kernel-name-base chooses.",
                    filter))));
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
    all.push_back(
        with_option_changed(plain, option, function_name(text),
                            {say("The filter {} has more than a function's name in it, and by default ncu "
                                 "compares only that name.",
                                 filter)}));
  } else if (!is_pattern && any_matches(functions, text)) {
    all.push_back(with_option_changed(
        plain, option, "regex:" + text,
        {say("{} is only a part of a kernel's name, and the filter needs `regex:` to match a part.",
             filter)}));
  }
  std::string letters = text;
  RE2::GlobalReplace(&letters, R"(\W)", "");
  if (const std::string meant = likely_meant(letters, functions); !meant.empty())
    all.push_back(with_option_changed(plain, option, meant, {unknown}));
  if (const Strings spellings = spellings_in(functions, letters); !spellings.empty())
    all.push_back(with_option_changed(plain, option, "regex:" + join(spellings, "|"), {unknown}));
  all.push_back(with_option_left_out(command, option, {unknown}));
  return all;
}

Edits hints_for_launch_skip(const NcuOptions& ncu, const TypedCommand& command, const TypedOption& option,
                            const ProgramFacts& facts) {
  const TypedCommand uncounted = command.without({option.name, "launch-count"});
  const std::optional<LaunchSet> passing =
      facts.launches ? launches_chosen_by_ncu(uncounted, *facts.launches) : std::nullopt;
  if (!passing || passing->empty() || launches_chosen_by_ncu(command, *facts.launches) != LaunchSet{})
    return {};
  if (option.name != "launch-skip")
    return {with_option_left_out(
        command, option, {say("`{}` skips every launch that the filters let through.", option.text())})};

  const auto launches =
      static_cast<std::int64_t>(highest_count(*facts.launches, *passing, has_one_profiler(command)));
  const std::string count = count_of(static_cast<std::size_t>(launches), "launch");
  const Message cause =
      passing->size() == facts.launches->launches.size()
          ? say("`{}` skips them all: the program makes only {}.", option.text(), count)
          : say("`{}` skips them all: the other filters let only {} through.", option.text(), count);
  const LaunchTally names = tally_of(*facts.launches, *passing);
  std::vector<KernelSummary> kernels = facts.kernels;
  std::erase_if(kernels,
                [&](const KernelSummary& kernel) { return !names.contains(function_name(kernel.name)); });
  Edits all;
  if (std::any_of(kernels.begin(), kernels.end(), looks_autotuned)) {
    // No number is safe, but each shape is there in every run.
    const TypedCommand plain = command.with_replaced(option, {});
    if (ncu.accepts("filter-mode") && !command.has("filter-mode") && command.has("launch-count")) {
      all.push_back(
          edit_to(plain.with("filter-mode", "per-launch-config"),
                  say("Use `--filter-mode per-launch-config` in place of `{}`, which profiles each shape "
                      "of the kernel.",
                      private_text(option.text())),
                  {cause, say("It looks autotuned, so that number may differ from run to run.")}));
    }
  } else {
    // Launches are skipped to get past the warm-up, so the last ones come closest.
    const std::int64_t reliable = launches > kMostSteadyLaunches ? launches / 2 : launches;
    const std::int64_t skip = reliable - parse_integer(command.value_of("launch-count")).value_or(reliable);
    if (skip > 0 && skip < launches && !command.has("filter-mode"))
      all.push_back(with_option_changed(command, option, std::to_string(skip), {cause}));
  }
  all.push_back(with_option_left_out(command, option, {cause}));
  return all;
}

Edits hints_for_nvtx_include(const TypedCommand& command, const TypedOption& option,
                             const ProgramFacts& facts) {
  if (!command.has("nvtx"))
    return {edit_to(command.with_flag("nvtx"), say("Use `{}`.", "--nvtx"),
                    {say("ncu heeds NVTX ranges only with --nvtx.")})};
  const std::string& typed = option.value;
  const Argument name = private_text(typed);
  const Edit with_slash =
      with_option_changed(command, option, typed + "/",
                          {say("The program opens the range {} with a push and a pop, and "
                               "ncu needs a slash after the name of such a range.",
                               name)});
  if (!facts.launch_counts || facts.launch_counts->launches == 0)
    return typed.ends_with('/') ? Edits{} : Edits{as_guess(with_slash)};

  const Strings ranges(facts.launch_counts->nvtx_ranges.begin(), facts.launch_counts->nvtx_ranges.end());
  if (ranges.empty())
    return {
        with_option_left_out(command, option, {say("The program launches no kernel inside an NVTX range.")})};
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
  Edits all;
  if (!meant.empty()) all.push_back(with_option_changed(command, option, meant, {unknown}));
  all.push_back(with_option_left_out(command, option, {unknown}));
  return all;
}

Edits hints_for_replay_mode(const NcuOptions& ncu, const TypedCommand& command, const TypedOption& option,
                            const Outcome& failure, const ProgramFacts& facts) {
  const TypedCommand by_kernel = with_replay_mode(command, Replay::kernel).without({"replay-mode"});
  Edit plain = edit_to(by_kernel, say("Leave out `{}`.", option.text()));
  const bool marks_no_range =
      facts.launch_counts && facts.launch_counts->profiler_starts == 0 && !command.has("nvtx-include");
  if (marks_no_range && option.value.ends_with("range") && failure.category == Category::no_kernels) {
    plain.proves.front().cause = {
        say("Range replay profiles only a range that the program marks with cudaProfilerStart, or that "
            "--nvtx-include names. There is neither.")};
    return {plain};
  }
  if (failure.signature.rule != kRunsDiffer) return {};
  Edits all{plain};
  if (ncu.accepts("app-replay-mode") && command.value_of("app-replay-mode") != "relaxed")
    all.push_back(edit_to(command.with("app-replay-mode", "relaxed"),
                          say("Use `{}`.", "--app-replay-mode relaxed"), {},
                          {say("It drops the launches that are not in every run.")}));
  for (Edit& edit : all) edit.proves.front().breakage = Breakage::runs_differ;
  return all;
}

// --kernel-name-base sounds as if it took a part of a kernel's name.
Edits hints_for_name_base(const TypedCommand& command, const TypedOption& option) {
  if (command.has("kernel-name") || meant_values(option.value, {"function", "demangled", "mangled"}))
    return {};
  const TypedOption filter{"kernel-name", option.value, {"-k", option.value}};
  return {edit_to(
      command.with_replaced(option, {filter}), say("Use `{}`.", private_text(filter.text())),
      {say("--kernel-name-base takes function, demangled or mangled. A kernel's name goes after -k.")})};
}

Edits hints_for_devices(const TypedCommand& command, const TypedOption& option, const ProgramFacts& facts) {
  const Strings visible = visible_devices(command);
  const Strings wanted = split(option.value, ",");
  const bool are_all_hidden = std::all_of(wanted.begin(), wanted.end(), [&](const std::string& number) {
    return parse_integer(number) >= std::ssize(visible);
  });
  if (!visible.empty() && are_all_hidden)
    return {with_option_left_out(
        command, option,
        {say("CUDA_VISIBLE_DEVICES shows {}, and --devices numbers the GPUs that are shown from 0.",
             count_of(visible.size(), "GPU"))})};
  if (!facts.launches || launches_chosen_by_ncu({.options = {option}}, *facts.launches) != LaunchSet{})
    return {};
  return {with_option_left_out(command, option, {say("The program launches no kernel on that device.")})};
}

Edit following_children(const TypedCommand& command) {
  return edit_to(command.with("target-processes", "all"), say("Use `{}`.", "--target-processes all"),
                 {say("The kernels run in a child process, which the command does not follow.")});
}

}  // namespace

Edits hints_for_idle_range(const TypedCommand& command, const TypedOption& option,
                           const ProgramFacts& facts) {
  const bool is_one_of_several = option.name == "nvtx-include" && command.values_of(option.name).size() > 1;
  // A name may well be given both with a slash and without.
  const bool has_twin = contains(command.values_of(option.name), option.value + "/");
  return is_one_of_several && !has_twin && facts.launch_counts
             ? hints_for_nvtx_include(command, option, facts)
             : Edits{};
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

Edits hints_for_ncu_option(const NcuOptions& ncu, const TypedCommand& command, const TypedOption& option,
                           const Outcome& failure, const ProgramFacts& facts) {
  if (option.name == "replay-mode") return hints_for_replay_mode(ncu, command, option, failure, facts);
  if (option.name == "nvtx-include" && !command.has("nvtx"))
    return hints_for_nvtx_include(command, option, facts);
  if (option.name == "kernel-name-base" && failure.category == Category::setup)
    return hints_for_name_base(command, option);
  if (failure.category != Category::no_kernels) return {};
  if (option.name == "devices") return hints_for_devices(command, option, facts);
  if (option.name == "kernel-name") return hints_for_kernel_name(command, option, facts);
  if (option.name.starts_with("launch-skip")) return hints_for_launch_skip(ncu, command, option, facts);
  if (option.name == "nvtx-include") return hints_for_nvtx_include(command, option, facts);
  if (option.name == "target-processes" && option.value == "application-only")
    return {as_guess(following_children(command))};
  if (option.name == "profile-from-start" && facts.launch_counts && facts.launch_counts->profiler_starts == 0)
    return {with_option_left_out(
        command, option,
        {say("The profiler waits for the program to call cudaProfilerStart, which it never does.")})};
  return {};
}

Edits more_kernels_for_ncu(const NcuOptions& ncu, const TypedCommand& command) {
  return ncu.follows_children(command) ? Edits{} : Edits{following_children(command)};
}

Edits whole_graphs_for_ncu(const NcuOptions& ncu, const TypedCommand& command) {
  if (!ncu.accepts("graph-profiling") || command.value_of("graph-profiling") == "graph") return {};
  return {edit_to(
      with_replay_mode(command, Replay::kernel).without({"replay-mode"}).with("graph-profiling", "graph"),
      say("Profile each CUDA graph as a whole."), {},
      {say("A graph has one row, with the totals of its kernels.")})};
}

// Which pairs of a communicator and a replay mode an ncu allows is its own to say, and a refusal costs no
// run.
Edits overlap_for_ncu(const NcuOptions& ncu, const TypedCommand& command, const ProgramFacts& facts) {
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
  // Shared memory is meant for one ncu over all the ranks. Behind a launcher, each rank has an ncu of its
  // own.
  if (ncu.accepts("communicator-shmem-num-peers") && launch_counts.first_host.empty())
    communicators.insert(is_launcher(command.wrapper) ? communicators.end() : communicators.begin(),
                         command.with("communicator", "shmem").with("communicator-shmem-num-peers", peers));

  Strings modes{"kernel", "application"};
  if (launch_counts.profiler_starts > 0 || command.has("nvtx-include")) append(modes, {"range", "app-range"});
  const std::string typed_mode = command.has("replay-mode") ? command.value_of("replay-mode") : "kernel";
  std::stable_partition(modes.begin(), modes.end(),
                        [&](const std::string& mode) { return mode == typed_mode; });
  Edits all;
  for (const TypedCommand& together : communicators) {
    for (const auto& mode : modes) {
      all.push_back(
          edit_to(mode == typed_mode
                      ? together
                      : together.without({"app-replay-", "range-replay-options"}).with("replay-mode", mode),
                  say("Let ncu replay the ranks' kernels together, with `--communicator {}` and {} replay.",
                      together.value_of("communicator"), mode)));
      if (mode != typed_mode && mode.ends_with("range"))
        all.back().losses = {say("It has a row for each range, and none for a kernel.")};
    }
  }
  return all;
}

}  // namespace metric_bisect
