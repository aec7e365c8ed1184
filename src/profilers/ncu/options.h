// What ncu's options mean, and how a probe is spelt in them.
#pragma once

#include "profilers/edit.h"
#include "profilers/profiler.h"

namespace metric_bisect {

const Grammar& ncu_grammar();
// The options that collect these items. ncu adds up repeated --metrics, so a long list is split to fit.
std::vector<TypedOption> ncu_options_for(const Items& items);

// The options of one version of ncu.
class NcuOptions {
 public:
  NcuOptions(const Grammar& grammar, Version version) : grammar_(grammar), version_(version) {}

  bool accepts(const std::string& name) const;
  bool follows_children(const TypedCommand& command) const;
  // --filter-mode makes ncu count for each kernel and shape, but then it skips and stops for each too.
  bool counts_each_kernel(const TypedCommand& command, const Selection& selection) const;
  TypedCommand options_for(TypedCommand command, const Target& target, const Recipe& recipe) const;

 private:
  TypedCommand with_kernel_filter(const TypedCommand& command, const Target& target,
                                  const Recipe& recipe) const;
  TypedCommand with_kernel_pattern(const TypedCommand& command, const std::string& base,
                                   const std::string& pattern) const;
  TypedCommand with_launch_counts(TypedCommand command, const Target& target, const Recipe& recipe) const;

  const Grammar& grammar_;
  Version version_;
};

// Without the options that the other mode needs, which ncu would refuse.
TypedCommand with_replay_mode(TypedCommand command, Replay replay);

}  // namespace metric_bisect
