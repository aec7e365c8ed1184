#pragma once

#include <optional>

#include "profilers/backend.h"
#include "profilers/observation.h"
#include "profilers/typed_command.h"

namespace metric_bisect {

// What ncu and nvprof share: a program that takes options, runs the user's, and logs CSV to a file.
class ExternalProfiler : public Profiler {
 public:
  const Catalog& catalog() const override { return catalog_; }
  Strings all_names(bool every_suffix) override;
  void check_list(const Strings& metrics) const override { require_single_words(metrics); }

 protected:
  ExternalProfiler(Target& target, const Tools& tools);

  std::string ask(const Strings& options) const;
  // Without a list the profiler still works on names that the user gives.
  void load_catalog(const Strings& options,
                    const std::function<std::vector<CatalogEntry>(const std::string&)>& parse);
  // Runs the trial's program with these options, which send the log to files named *.log in the folder.
  // `expected` must each come back with a value. Other columns are kept if `wants_column` says so.
  TrialResult profile(const Trial& trial, const Strings& options, const ScratchFolder& folder,
                      const Strings& expected,
                      const std::function<bool(const std::string&)>& wants_column = {}) const;

  Target& target_;
  Tools tools_;
  TypedCommand typed_;
  Catalog catalog_;

 private:
  std::optional<Outcome> listing_failure_;
};

}  // namespace metric_bisect
