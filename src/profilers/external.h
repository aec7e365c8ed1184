#pragma once

#include <optional>

#include "profilers/backend.h"
#include "profilers/edit.h"
#include "profilers/named_files.h"
#include "profilers/observation.h"
#include "profilers/slips.h"

namespace metric_bisect {

// In the name of a probe's file, it stands for the rank and the process of the profiler that writes it.
constexpr const char* kRankMark = "@rank@";

// What ncu, nvprof and nsys share: a program that takes options, and runs the user's.
class ExternalProfiler : public Profiler {
 public:
  const Catalog& catalog() const override { return catalog_; }
  Strings all_names(bool every_suffix) override;
  void check_list(const Strings& metrics) const override { require_single_words(metrics); }
  const ExternalProfiler* as_program() const override { return this; }
  std::vector<Recipe> runs_of(const Recipe& recipe) const override;
  std::vector<Strings> commands_for(const Recipe& recipe) const override;
  Messages additions_to(const Recipe& recipe) const override;
  bool writes_files(const Recipe& recipe) const override;
  ProbeResult run(const Probe& probe) override;

  const Grammar& grammar() const { return grammar_; }
  // The user's command with its slips put right, or the plainest one for the program if they gave none.
  const TypedCommand& typed() const { return typed_; }
  const Edits& slips() const { return slips_; }
  // The command as it was typed, if that has slips and still names the same program.
  const std::optional<TypedCommand>& with_slips() const { return with_slips_; }
  bool accepts_as_typed(const TypedOption& option) const;
  // Nothing if one of them is not in the command by its own name.
  std::optional<TypedCommand> with_metrics_replaced(TypedCommand command, const Strings& metrics,
                                                    Strings substitutes) const;
  // The recipe as it is run and printed. A probe differs only in where its files go, and in the form of its
  // output.
  TypedCommand command_of(const Recipe& recipe) const;

  // What the option may have been meant to be, the likeliest first.
  Edits edits_for_option(const TypedCommand& command, const TypedOption& option, const Outcome& failure,
                         const ProgramFacts& facts) const;
  // The edits that the failure or the facts point to, before any probe has shown that the option is at fault.
  virtual Edits hints(const TypedCommand& command, const TypedOption& option, const Outcome& failure,
                      const ProgramFacts& facts) const = 0;
  // For one of several filters that are alternatives, where this one matches nothing.
  virtual Edits edits_for_idle_filter(const TypedCommand& /*command*/, const TypedOption& /*option*/,
                                      const ProgramFacts& /*facts*/) const {
    return {};
  }
  // What the user should know of a command that works.
  virtual Messages notes_on(const TypedCommand& /*command*/, const ProgramFacts& /*facts*/) const {
    return {};
  }
  // Whether a run of the typed command that printed this has left a report with no kernel in it.
  virtual bool has_left_empty_report(const std::string& /*output*/) const { return false; }
  // Where the typed command works: how its run differed from the user's own.
  virtual Messages notes_on_what_was_not_tested() const { return {}; }
  // Edits that let the profiler see kernels that it passes over.
  virtual Edits edits_to_reach_more(const TypedCommand& /*command*/, const ProgramFacts& /*facts*/) const {
    return {};
  }
  virtual Edits edits_for_whole_graphs(const TypedCommand& /*command*/) const { return {}; }
  // Edits that let kernels run side by side while they are profiled.
  virtual Edits edits_to_overlap(const TypedCommand& /*command*/, const ProgramFacts& /*facts*/) const {
    return {};
  }

  // The launches that the command's filters ask for. Nothing if it has a filter that a trace cannot judge.
  virtual std::optional<LaunchSet> launches_chosen(const TypedCommand& command, const LaunchList& list) const;
  // Whether a filter of the user's still names the same thing. `now` is what stands for it, or null.
  virtual bool keeps_meaning(const TypedOption& typed, const TypedOption* now) const;
  // The command's filters as our own. Nothing if one of them has no equal.
  virtual std::optional<Selection> selection_of(const TypedCommand& /*command*/) const { return {}; }
  // For a profiler that records a stretch of time: the filter of ours that is nearest to it, if there is one.
  virtual std::optional<Selection> selection_near(const TypedCommand& /*command*/) const { return {}; }
  // Only those that count launches, and whether the program is then ended.
  virtual Selection counts_of(const TypedCommand& /*command*/) const { return {}; }

  // Each has one of the other CUPTI libraries that the profiler brings.
  virtual Strings folders_of_own_cuptis() const { return {}; }

 protected:
  ExternalProfiler(Target& target, const Tools& tools);

  // The recipe's command, with its metrics, launches and replay spelt as options.
  virtual TypedCommand options_for(const Recipe& recipe) const = 0;
  // With the options that every run of this profiler must have.
  virtual TypedCommand with_own_options(TypedCommand command) const { return command; }
  // With a name for the report that the profiler writes in any case, so that a probe can send it to its own
  // folder.
  virtual TypedCommand with_place_for_report(TypedCommand command) const { return command; }
  // Runs the command, whose files have been sent to the folder.
  virtual ProbeResult run_command(const Probe& probe, const TypedCommand& command,
                                  const ScratchFolder& folder) = 0;

  // Call it again once the grammar has more choices.
  void mend_typed_command();
  std::string ask(const Strings& options) const;
  // Empty if the profiler fails.
  std::string ask_if_possible(const Strings& options) const;
  // Without a list the profiler still works on names that the user gives.
  void load_catalog(const Strings& options,
                    const std::function<std::vector<CatalogEntry>(const std::string&)>& parse);
  // A name for a file of the probe, which differs from rank to rank if there may be several.
  std::string rank_file(const ScratchFolder& folder, const std::string& stem,
                        const std::string& ending) const;
  Command command_to_run(const Probe& probe, const TypedCommand& command, const ScratchFolder& folder) const;
  // Runs the command, whose options send the log to files named *.log in the folder. `expected` must each
  // come back with a value. Other columns are kept if `wants_column` says so.
  ProbeResult profile(const Probe& probe, const TypedCommand& command, const ScratchFolder& folder,
                      const Strings& expected,
                      const std::function<bool(const std::string&)>& wants_column = {}) const;

  Target& target_;
  Tools tools_;
  Grammar grammar_;
  TypedCommand typed_;
  Catalog catalog_;
  NamedFiles files_;

 private:
  ProbeResult check_options(const Probe& probe, TypedCommand command) const;
  void find_program_to_run();
  void read_command();

  Edits slips_;
  std::optional<TypedCommand> with_slips_;
  Strings asker_;  // the words that start the profiler for a query
  std::optional<Outcome> listing_failure_;
};

}  // namespace metric_bisect
