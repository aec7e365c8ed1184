// The one file that a customer sends.
#pragma once

#include <string>
#include <vector>

#include "base/archives.h"
#include "model/secrets.h"
#include "model/triage.h"
#include "rules/rule_base.h"

namespace metric_bisect {

class Bundle {
 public:
  // Secrets are masked in any case.
  Bundle(const RuleBase& rules, bool redacts) : rules_(rules), redacts_(redacts) {}

  // Takes the reports and logs at or under the path. Throws a UserError if one cannot be read.
  void add_files(const std::string& path);
  // Call it last, since the logs are cleaned of all that the other files have shown to be private.
  void finish(std::vector<Checkup> answers, bool lists_nodes);

  // A line for each file, with where it came from. It is for the customer, and is not in the bundle.
  std::string listing() const;
  std::string packed() const;

 private:
  struct Item {
    std::string name;
    std::string bytes;
    std::string description;
    std::string origin;
    bool is_log = false;
  };

  std::string next_name(const char* stem, const char* extension) const;
  std::string cleaned(const std::string& text) const;
  Checkup cleaned(Checkup checkup) const;
  void add_log(const std::string& path, const ByteSource& source);
  void add_report(const std::string& path, const Report& report);
  void clean_logs();

  const RuleBase& rules_;
  bool redacts_;
  Secrets secrets_;
  Strings private_names_;
  std::vector<Item> items_;
  std::vector<SkippedFile> left_out_;
  std::string checks_as_text_;
};

}  // namespace metric_bisect
