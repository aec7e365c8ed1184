// Asks the installed ncu about the names that only it has. It lists them with no GPU.
#pragma once

#include <map>

#include "model/review.h"
#include "profilers/profiler.h"

namespace metric_bisect {

class NcuNames {
 public:
  explicit NcuNames(const Tools& tools);

  // Nothing if ncu lists the name. Otherwise it is a wrong name, or unchecked where ncu cannot say.
  std::optional<Remark> remark_on(const std::string& name);

 private:
  // The first word of each line. None if ncu fails.
  const Strings& listed_by(const Strings& options);
  const Strings& collection(const std::string& kind);

  const Tools& tools_;
  std::string program_;
  std::map<Strings, Strings> listings_;
};

}  // namespace metric_bisect
