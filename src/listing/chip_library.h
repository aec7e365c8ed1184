// What one CUPTI knows of all its chips. It needs no GPU, and one worker answers for every chip.
#pragma once

#include <map>

#include "probing/job.h"
#include "profilers/cupti/worker.h"

namespace metric_bisect {

// A base metric as one chip has it.
struct Listing {
  std::string chip;
  Mode mode = Mode::range;
  std::string unit;
  std::string description;
};

// Its calls throw Blocked where CUPTI cannot be loaded. Threads may not share it.
class ChipLibrary {
 public:
  // `cupti` is the library's path, or empty for the usual one.
  ChipLibrary(const Job& job, const std::string& cupti, const RuleBase& rules);

  // Empty if CUPTI cannot open the chip.
  const Catalog& catalog(const std::string& chip, Mode mode);
  const Catalog& catalog(const Target& target) { return catalog(target.chip, target.mode); }

  std::optional<Listing> listing_on(const std::string& chip, Mode mode, const std::string& base);
  // On every chip, in the order of their names.
  const std::vector<Listing>& listings_of(const std::string& base);
  // Makes listings_of quick for all of these, at the cost of one.
  void look_up(Strings bases);

  // CUPTI's name for one of LIKWID's that any chip has. Any other name stays as it is.
  std::string usual_spelling(const std::string& name);

  // One probe of the configuration stage, with the target's availability image.
  Outcome configure(const Target& target, Strings metrics);

  const Tools& tools() const { return tools_; }

 private:
  const Strings& chips();
  std::vector<std::optional<Listing>> describe(const std::string& chip, Mode mode, const Strings& bases);

  Runner runner_;
  Tools tools_;
  Workers workers_;
  Strings chips_;
  std::map<std::pair<std::string, Mode>, Catalog> catalogs_;
  std::map<std::string, std::vector<Listing>> listings_;
};

}  // namespace metric_bisect
