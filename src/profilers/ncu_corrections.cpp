#include "profilers/ncu_corrections.h"

#include <re2/re2.h>

#include <algorithm>
#include <filesystem>

#include "base/files.h"
#include "model/kernel_name.h"
#include "model/name_pattern.h"
#include "profilers/wrapper.h"

namespace metric_bisect {
namespace {

constexpr std::string_view kReportExtension = ".ncu-rep";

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
  return {command.with_replaced(option, {}), say(Say::drop_option, private_text(option.text())), {cause}};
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
        command.with("kernel-name-base", base), say(Say::use_option, "--kernel-name-base " + base), {cause}};
  };

  Corrections all;
  const bool has_base = command.has("kernel-name-base");
  if (text.starts_with("_Z")) all.push_back(on_base("mangled", say(Say::filter_needs_whole_name, filter)));
  if (has_base && (is_pattern ? any_matches(functions, text) : contains(functions, text)))
    all.push_back(on_base("function", say(Say::filter_needs_function_name, filter)));
  if (is_pattern && !any_matches(functions, text) && any_matches(whole_names, text))
    all.push_back(on_base("demangled", say(Say::filter_needs_whole_name, filter)));
  if (is_pattern ? any_matches(functions, text) : contains(functions, text)) return all;

  const Message unknown = say(Say::no_such_kernel, filter, listed_names(functions));
  const TypedCommand plain = command.without({"kernel-name-base"});
  if (!is_pattern && contains(functions, function_name(text))) {
    all.push_back(
        changed_to(plain, option, function_name(text), {say(Say::filter_needs_whole_name, filter)}));
  } else if (!is_pattern && any_matches(functions, text)) {
    all.push_back(changed_to(plain, option, "regex:" + text, {say(Say::filter_is_exact, filter)}));
  }
  std::string letters = text;
  RE2::GlobalReplace(&letters, R"(\W)", "");
  if (const std::string meant = likely_meant(letters, functions); !meant.empty())
    all.push_back(changed_to(plain, option, meant, {unknown}));
  if (const Strings spellings = spellings_in(functions, letters); !spellings.empty())
    all.push_back(changed_to(plain, option, "regex:" + join(spellings, "|"), {unknown}));
  all.push_back(taken_out(command, option, unknown));
  if (command.has("launch-count")) all.back().losses.push_back(say(Say::loses_wanted_kernels));
  return all;
}

Corrections correct_launch_skip(const TypedCommand& command, const TypedOption& option,
                                const ProgramFacts& facts) {
  const std::optional<Selection> selection = selection_of_ncu_command(command.without({option.name}));
  if (!facts.census || !selection || !selection->nvtx_include.empty() || !selection->profile_from_start)
    return {};
  const NamePattern wanted(option.name == "launch-skip" ? selection->kernel : "");
  std::int64_t launches = 0;
  for (const KernelSummary& kernel : facts.kernels) {
    if (wanted.is_found_in(kernel.name)) launches += static_cast<std::int64_t>(kernel.calls);
  }
  if (launches == 0 || parse_integer(option.value).value_or(0) < launches) return {};
  const Message cause =
      say((option.name != "launch-skip" || selection->kernel.empty()) ? Say::skips_every_launch
                                                                      : Say::skips_every_match,
          option.text(), count_of(static_cast<std::size_t>(launches), "launch"));
  // Launches are skipped to get past the warm-up, so the last ones come closest.
  const std::int64_t skip = launches - selection->launch_count.value_or(launches);
  Corrections all;
  if (skip > 0) all.push_back(changed_to(command, option, std::to_string(skip), {cause}));
  all.push_back(taken_out(command, option, cause));
  return all;
}

Corrections correct_nvtx_include(const TypedCommand& command, const TypedOption& option,
                                 const ProgramFacts& facts) {
  if (!command.has("nvtx"))
    return {{command.with_flag("nvtx"), say(Say::use_option, "--nvtx"), {say(Say::ranges_need_nvtx)}}};
  const std::string& typed = option.value;
  const Argument name = private_text(typed);
  const Correction with_slash = changed_to(command, option, typed + "/", {say(Say::range_needs_slash, name)});
  if (!facts.census || facts.census->launches == 0)
    return typed.ends_with('/') ? Corrections{} : Corrections{with_slash};

  const Strings ranges(facts.census->nvtx_ranges.begin(), facts.census->nvtx_ranges.end());
  if (ranges.empty()) return {taken_out(command, option, say(Say::no_ranges_at_all))};
  if (contains(ranges, typed + "/")) return {with_slash};
  if (contains(ranges, typed)) return {};
  const Message unknown = say(Say::no_such_range, name, listed_names(ranges));
  const std::string bare = typed.substr(0, typed.find_last_not_of('/') + 1);
  const auto in_a_domain = std::find_if(ranges.begin(), ranges.end(), [&](const std::string& range) {
    return range.ends_with('@' + bare) || range.ends_with('@' + bare + '/');
  });
  const std::string meant = in_a_domain != ranges.end() ? *in_a_domain : likely_meant(bare + "/", ranges);
  Corrections all;
  if (!meant.empty()) all.push_back(changed_to(command, option, meant, {unknown}));
  // A nested range is not in the list, and needs its slash too.
  if (meant.empty() && contains(bare, "/") && bare == typed) all.push_back(with_slash);
  all.push_back(taken_out(command, option, unknown));
  return all;
}

Corrections correct_replay_mode(const NcuOptions& ncu, const TypedCommand& command, const TypedOption& option,
                                const ProgramFacts& facts) {
  const TypedCommand by_kernel = with_replay_mode(command, Replay::kernel).without({"replay-mode"});
  Correction plain{by_kernel, say(Say::drop_option, option.text())};
  if (option.value != "application") {
    const bool marks_no_range =
        facts.census && facts.census->profiler_starts == 0 && !command.has("nvtx-include");
    if (marks_no_range && option.value.ends_with("range") && !command.has("kernel-name"))
      plain.cause = {say(Say::no_range_to_replay)};
    return {plain};
  }
  Corrections all{plain};
  if (ncu.accepts("app-replay-mode") && command.value_of("app-replay-mode") != "relaxed") {
    all.push_back({.command = command.with("app-replay-mode", "relaxed"),
                   .change = say(Say::use_option, "--app-replay-mode relaxed"),
                   .losses = {say(Say::loses_unmatched_launches)}});
  }
  return all;
}

Corrections correct_export(const TypedCommand& command, const TypedOption& option) {
  const std::string path = export_path(option.value);
  std::error_code ignored;
  if (!std::filesystem::exists(path, ignored)) return {};
  const std::string fresh =
      fresh_path(path.substr(0, path.size() - kReportExtension.size()), kReportExtension);
  return {changed_to(command, option, fresh, {say(Say::report_file_exists, private_text(path))})};
}

Correction following_children(const TypedCommand& command) {
  return {command.with("target-processes", "all"),
          say(Say::use_option, "--target-processes all"),
          {say(Say::kernels_in_child)}};
}

}  // namespace

std::string export_path(const std::string& value) {
  return value.ends_with(kReportExtension) ? value : value + std::string(kReportExtension);
}

Corrections correct_ncu_option(const NcuOptions& ncu, const TypedCommand& command, const TypedOption& option,
                               const ProgramFacts& facts) {
  if (option.name == "kernel-name") return correct_kernel_name(command, option, facts);
  if (option.name.starts_with("launch-skip")) return correct_launch_skip(command, option, facts);
  if (option.name == "nvtx-include") return correct_nvtx_include(command, option, facts);
  if (option.name == "replay-mode") return correct_replay_mode(ncu, command, option, facts);
  if (option.name == "export") return correct_export(command, option);
  if (option.name == "target-processes" && option.value == "application-only")
    return {following_children(command)};
  if (option.name == "profile-from-start" && facts.census && facts.census->profiler_starts == 0)
    return {taken_out(command, option, say(Say::never_starts_profiler))};
  return {};
}

Corrections more_kernels_for_ncu(const NcuOptions& ncu, const TypedCommand& command) {
  Corrections all;
  if (!ncu.follows_children(command)) all.push_back(following_children(command));
  if (ncu.accepts("graph-profiling") && command.value_of("graph-profiling") != "graph") {
    all.push_back({.command = with_replay_mode(command, Replay::kernel)
                                  .without({"replay-mode"})
                                  .with("graph-profiling", "graph"),
                   .change = say(Say::use_whole_graphs),
                   .cause = {say(Say::graph_nodes_skipped)},
                   .losses = {say(Say::loses_graph_nodes)}});
  }
  return all;
}

Corrections overlap_for_ncu(const NcuOptions& ncu, const TypedCommand& command) {
  if (!ncu.accepts("communicator") || command.has("communicator")) return {};
  // Behind a launcher each rank has an ncu of its own. Otherwise one ncu sees them all.
  const int ranks = ranks_asked_of(command.wrapper);
  if (ranks > 1) {
    return {{command.with("communicator", "tcp")
                 .with("communicator-tcp-num-peers", std::to_string(ranks))
                 .with_flag("lockstep-kernel-launch"),
             say(Say::use_communicator)}};
  }
  if (!ncu.accepts("communicator-shmem-num-peers")) return {};
  return {{command.with("communicator", "shmem"), say(Say::use_communicator)}};
}

}  // namespace metric_bisect
