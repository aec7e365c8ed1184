#include "lint/remarks.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "lint/substitutes.h"
#include "listing/successors.h"
#include "model/metric_name.h"

namespace metric_bisect {
namespace {

// Each takes a few probes, and nobody mends more than this by hand.
constexpr std::size_t kMostAdvised = 400;

std::string describe(Doubt doubt) {
  if (doubt == Doubt::in_comment)
    return "It stands behind a # or //, so it was taken for a comment and not read.";
  if (doubt == Doubt::may_be_a_piece) return "It looks like a part of a name, so it was not read.";
  return "nvprof has this name, but beside CUPTI's names it was taken for a variable and not read.";
}

class Reviewer {
 public:
  Reviewer(const Job& job, const Report& report, ChipLibrary& library)
      : job_(job),
        report_(report),
        target_(report.target),
        library_(library),
        catalog_(library.catalog(report.target)),
        substitutes_(library, report.target, report.max_passes) {}

  std::vector<Remark> remarks(NcuNames& ncu) {
    const Strings failing = failing_alone(report_);
    Strings unknown;
    for (const auto& name : failing) {
      if (!catalog_.has_base(name)) unknown.emplace_back(base_of(name));
    }
    library_.look_up(unknown);
    for (const auto& name : failing)
      remarks_.push_back(catalog_.knows(name) ? on_known(name) : on_unknown(name));

    Strings working;
    std::set_difference(report_.metrics.begin(), report_.metrics.end(), failing.begin(), failing.end(),
                        std::back_inserter(working));
    if (report_.task == Task::check) add_conflicts(working);
    for (const auto& name : working) {
      if (target_.availability.empty() && is_often_hidden(name))
        remarks_.push_back(
            {name, RemarkKind::often_hidden,
             "Many devices hide this unit, and then its whole group fails. Check with --availability, "
             "or on the device."});
    }
    add_names_of_ncu(ncu);
    add_misspellings_of_plan(working);
    return std::move(remarks_);
  }

 private:
  bool advises() const { return remarks_.size() < kMostAdvised; }

  std::optional<Substitute> substitute_for(const std::string& name) {
    return advises() ? substitutes_.nearest_to(name) : std::nullopt;
  }

  Remark on_known(const std::string& name) {
    const Outcome alone = library_.configure(target_, {name});
    if (alone.succeeded() && !alone.succeeded_within(report_.max_passes))
      return {name, RemarkKind::too_many_passes, "Alone, it needs more passes than the limit.",
              substitute_for(name), alone.replay_passes};
    Remark remark{name, RemarkKind::fails_alone, "CUPTI accepts it, but it could not be collected."};
    if (alone.succeeded()) return remark;
    const Target any_device{.mode = target_.mode, .chip = target_.chip};
    remark.reason = !target_.availability.empty() && library_.configure(any_device, {name}).succeeded()
                        ? "The chip has it, but this device hides it."
                        : fmt::format("CUPTI lists it, and then refuses it: {}.", alone.message);
    remark.substitute = substitute_for(name);
    return remark;
  }

  Remark on_unknown(const std::string& name) {
    if (is_pattern(name)) return {name, RemarkKind::not_on_chip, "No metric here matches this pattern."};
    const std::string spelt = library_.usual_spelling(name);
    const std::optional<Successor> successor =
        advises() ? successor_on(target_, name, library_) : std::nullopt;
    const bool fits = successor && substitutes_.fits(successor->text);
    Remark remark = why_unknown(spelt);
    remark.metric = name;
    if (successor && successor->is_rename) {
      remark.kind = RemarkKind::renamed;
      remark.reason = fits ? "It has another name here."
                           : fmt::format("Here it is {}, which does not fit either.", successor->text);
    }
    // A name that another chip has is no slip of the keyboard, so what is known to be near it comes first.
    const bool is_meant = successor && (successor->is_rename || remark.kind == RemarkKind::wrong_name);
    if (!fits || !is_meant) remark.substitute = substitute_for(is_meant ? successor->text : spelt);
    if (successor && fits && !remark.substitute) remark.substitute = {successor->text, successor->evidence};
    if (successor && !remark.substitute) remark.substitute = substitute_for(successor->text);
    return remark;
  }

  Remark why_unknown(const std::string& name) {
    if (catalog_.has_base(name)) return {name, RemarkKind::wrong_name, "This metric takes no such suffix."};
    if (const auto documented = library_.tools().rules.successor_of(name)) {
      if (documented->empty())
        return {name, RemarkKind::wrong_name, "It is nvprof's name, and NVIDIA lists no successor for it."};
      if (target_.samples() && successor_on({.mode = Mode::range, .chip = target_.chip}, name, library_))
        return {name, RemarkKind::not_sampled,
                "It is nvprof's name. The chip has its successor, but not for PM sampling."};
      return {name, RemarkKind::not_on_chip,
              "It is nvprof's name, and its documented successor is not here."};
    }
    const std::vector<Listing>& listings = library_.listings_of(std::string(base_of(name)));
    if (listings.empty()) return {name, RemarkKind::wrong_name, "No chip that CUPTI knows has this name."};
    if (std::none_of(listings.begin(), listings.end(),
                     [&](const Listing& each) { return each.chip == target_.chip; }))
      return {name, RemarkKind::not_on_chip, "Only other chips have it."};
    return target_.samples()
               ? Remark{name, RemarkKind::not_sampled, "The chip has it, but not for PM sampling."}
               : Remark{name, RemarkKind::not_on_chip, "The chip has it only for PM sampling."};
  }

  // The metrics that would run beside this set.
  Strings company_of(const Strings& set, const Strings& working) const {
    for (const Strings& proposed : job_.proposed_groups) {
      Strings group = resolve_names(proposed, catalog_);
      std::erase_if(group, [&](const std::string& name) { return !contains(working, name); });
      if (std::all_of(set.begin(), set.end(), [&](const auto& name) { return contains(group, name); }))
        return group;
    }
    return working.size() > kMostAdvised ? set : working;
  }

  // A pair stands for two classes of metrics, and the smaller class is the one to move.
  void add_conflicts(const Strings& working) {
    std::set<std::string> marked;
    const auto mark = [&](const std::string& name, const std::string& others) {
      if (marked.insert(name).second)
        remarks_.push_back(
            {name, RemarkKind::conflict, fmt::format("It works alone, but not in a run with {}.", others)});
    };
    for (const Finding& finding : report_.findings) {
      const Strings set = finding.category == Category::metric_conflict ? minimal_set_of(finding) : Strings{};
      const Strings company = set.size() == 2 ? company_of(set, working) : Strings{};
      std::array<Strings, 2> rivals;  // of each member
      for (std::size_t i = 0; i < rivals.size(); ++i) {
        for (const auto& name : company) {
          if (name != set[i] && library_.configure(target_, {name, set[i]}).failed())
            rivals.at(i).push_back(name);
        }
      }
      const std::size_t of_larger = rivals[0].size() <= rivals[1].size() ? 0 : 1;
      for (const auto& name : rivals.at(of_larger))
        mark(name, rival_to_name(name, rivals.at(1 - of_larger), set[of_larger]));
      for (const auto& name : rivals.at(of_larger).empty() ? set : Strings{}) {
        Strings others = set;
        std::erase(others, name);
        mark(name, abbreviate(others, 3));
      }
    }
  }

  // The first of the class that it is shown to fail with, which is the same on most chips.
  std::string rival_to_name(const std::string& name, const Strings& rivals, const std::string& proved) {
    const bool first_will_do = !rivals.empty() && library_.configure(target_, {name, rivals[0]}).failed();
    return (rivals.size() > 1 ? "metrics such as " : "") + (first_will_do ? rivals[0] : proved);
  }

  // A list's names are completed and put in lower case for the user, but a plan's go to a tool as they are.
  void add_misspellings_of_plan(const Strings& working) {
    std::set<std::string> written;
    for (const Strings& group : job_.proposed_groups) written.insert(group.begin(), group.end());
    for (const auto& name : written) {
      const std::string spelt = catalog_.resolve(name);
      if (spelt != name && contains(working, spelt))
        remarks_.push_back({name, RemarkKind::wrong_name,
                            "CUPTI takes a name only whole, and in its own case.",
                            Substitute{spelt, "It is the same metric."}});
    }
  }

  void add_names_of_ncu(NcuNames& ncu) {
    std::set<std::string> seen;
    for (const MetricSpec::Item& item : job_.metrics.items) {
      const std::string& name = item.text;
      if (item.kind != MetricSpec::Kind::name || !is_only_ncus(name) || !seen.insert(name).second) continue;
      const std::string member = name.substr(name.find(':') + 1);
      const bool is_known = (name.starts_with("breakdown:") && catalog_.has_base(member)) ||
                            (name.starts_with("pmsampling:") &&
                             library_.catalog(target_.chip, Mode::pm_sampling).has_base(member));
      if (const std::optional<Remark> remark = is_known ? std::nullopt : ncu.remark_on(name)) {
        remarks_.push_back(*remark);
      } else if (target_.samples() || (report_.max_passes && contains(name, ":"))) {
        remarks_.push_back({name, RemarkKind::unchecked,
                            target_.samples()
                                ? "Only ncu has this name, so CUPTI's PM sampling cannot give it."
                                : "Only ncu has this name, so its passes were not counted."});
      }
    }
  }

  const Job& job_;
  const Report& report_;
  const Target& target_;
  ChipLibrary& library_;
  const Catalog& catalog_;
  Substitutes substitutes_;
  std::vector<Remark> remarks_;
};

}  // namespace

Strings failing_alone(const Report& report) {
  std::set<std::string> names;
  for (const Finding& finding : report.findings) {
    if (const auto* alone = finding.as<FailsAlone>())
      names.insert(alone->metrics.begin(), alone->metrics.end());
  }
  for (const Exclusion& excluded : report.plan ? report.plan->excluded : std::vector<Exclusion>{}) {
    if (excluded.reason == ExclusionReason::too_many_passes) names.insert(excluded.metric);
  }
  return {names.begin(), names.end()};
}

std::vector<Remark> remarks_on(const Job& job, const Report& report, ChipLibrary& library, NcuNames& ncu) {
  return Reviewer(job, report, library).remarks(ncu);
}

std::vector<Remark> remarks_on_doubtful(const MetricSpec& list, const RuleBase& rules) {
  if (list.doubtful.empty()) return {};
  std::set<std::string> seen;
  for (const MetricSpec::Item& item : list.items) seen.insert(item.text);
  std::vector<Remark> remarks;
  for (const auto& [file, word] : list.doubtful) {
    if ((word.doubt == Doubt::may_be_nvprofs && !rules.successor_of(word.text)) ||
        !seen.insert(word.text).second)
      continue;
    remarks.push_back(
        {.metric = word.text,
         .kind = RemarkKind::unchecked,
         .reason = describe(word.doubt) + " If you mean a metric, add its whole name to --metrics.",
         .place = file.empty() ? Place{} : Place{file, word.line}});
  }
  return remarks;
}

void place_remarks(const MetricSpec& list, const Catalog& catalog, std::vector<Remark>& remarks) {
  if (remarks.empty()) return;
  const std::vector<MetricSpec::Item>& items = list.items;
  std::map<std::string, std::size_t> positions;
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (items[i].kind == MetricSpec::Kind::name) positions.emplace(catalog.resolve(items[i].text), i);
    if (items[i].kind == MetricSpec::Kind::pattern) positions.emplace("regex:" + items[i].text, i);
  }
  for (Remark& remark : remarks) {
    const std::size_t position = positions.emplace(remark.metric, items.size()).first->second;
    remark.listed_as =
        position < items.size() && !is_pattern(remark.metric) ? items[position].text : remark.metric;
    if (position < items.size()) remark.place = items[position].place;
  }
  const auto order = [&](const Remark& remark) {
    return std::pair(positions.at(remark.metric), remark.kind);
  };
  std::stable_sort(remarks.begin(), remarks.end(),
                   [&](const auto& a, const auto& b) { return order(a) < order(b); });
}

}  // namespace metric_bisect
