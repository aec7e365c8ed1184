// nsys brings a CUPTI for each CUDA release, and takes the newest one that suits the driver. It takes another
// only from a folder that has no newer one, so each is offered in a folder of its own, in the working folder.
#pragma once

#include <optional>
#include <string>
#include <utility>

#include "base/strings.h"

namespace metric_bisect {

class OwnCuptiFolders {
 public:
  explicit OwnCuptiFolders(std::string nsys) : nsys_(std::move(nsys)) {}
  OwnCuptiFolders(const OwnCuptiFolders&) = delete;
  OwnCuptiFolders& operator=(const OwnCuptiFolders&) = delete;
  // Removes the folders that were not kept.
  ~OwnCuptiFolders();

  // Makes them the first time. Each has a link to one of the releases just before the newest.
  const Strings& folders();
  // Keeps those that these arguments for `env` name, since a printed command needs them.
  void keep_those_in(const Strings& environment);

 private:
  std::string nsys_;
  std::optional<Strings> folders_;
  Strings kept_;
};

}  // namespace metric_bisect
