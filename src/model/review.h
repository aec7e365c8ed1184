// What check and group have to say about single names of a list, on one chip.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/enum_names.h"

namespace metric_bisect {

// Where a name is written. Both are empty for one from the command line.
struct Place {
  std::string file;
  std::size_t line = 0;
};

// The gravest first.
enum class RemarkKind {
  wrong_name,
  renamed,
  not_on_chip,
  not_sampled,
  fails_alone,
  too_many_passes,
  not_in_format,
  conflict,
  // These two are warnings.
  often_hidden,
  unchecked,
};

constexpr auto kRemarkKindNames = enum_names<RemarkKind>({{RemarkKind::wrong_name, "wrong-name"},
                                                          {RemarkKind::renamed, "renamed"},
                                                          {RemarkKind::not_on_chip, "not-on-chip"},
                                                          {RemarkKind::not_sampled, "not-sampled"},
                                                          {RemarkKind::fails_alone, "fails-alone"},
                                                          {RemarkKind::too_many_passes, "too-many-passes"},
                                                          {RemarkKind::not_in_format, "not-in-format"},
                                                          {RemarkKind::conflict, "conflict"},
                                                          {RemarkKind::often_hidden, "often-hidden"},
                                                          {RemarkKind::unchecked, "unchecked"}});

// What can stand in for a metric.
struct Substitute {
  std::string text;        // a name or a formula. Each metric in it passed alone, within the limit of passes.
  std::string difference;  // sentences on how it differs
};

struct Remark {
  std::string metric;  // as the chip spells it
  RemarkKind kind = RemarkKind::wrong_name;
  std::string reason;  // sentences that name no chip, so that chips can share them
  std::optional<Substitute> substitute;
  std::optional<int> passes;  // that it needs alone, where that is too many
  std::string listed_as;      // as the list spells it
  Place place;

  bool is_warning() const { return kind >= RemarkKind::often_hidden; }
};

struct Review {
  std::size_t metrics = 0;  // in the list as it was given
  std::vector<Remark> remarks;
};

}  // namespace metric_bisect
