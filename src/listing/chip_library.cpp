#include "listing/chip_library.h"

#include <algorithm>

#include "probing/executor.h"

namespace metric_bisect {

ChipLibrary::ChipLibrary(const Job& job, const std::string& cupti, const RuleBase& rules)
    : tools_(tools_for(job, rules, runner_)), workers_(tools_, cupti) {}

const Strings& ChipLibrary::chips() {
  if (chips_.empty()) {
    chips_ = workers_.require({.operation = Operation::list_chips}).names;
    std::sort(chips_.begin(), chips_.end());
  }
  return chips_;
}

const Catalog& ChipLibrary::catalog(const std::string& chip, Mode mode) {
  const auto [entry, is_new] = catalogs_.try_emplace({chip, mode});
  if (is_new) {
    const WorkerRequest request{
        .operation = Operation::list_metrics, .chip = chip, .sampling = mode == Mode::pm_sampling};
    WorkerReply reply = workers_.ask(request, tools_.query_timeout).reply;
    entry->second = Catalog(std::move(reply.catalog), std::move(reply.suffixes));
  }
  return entry->second;
}

std::vector<std::optional<Listing>> ChipLibrary::describe(const std::string& chip, Mode mode,
                                                          const Strings& bases) {
  const WorkerRequest request{.operation = Operation::describe,
                              .chip = chip,
                              .sampling = mode == Mode::pm_sampling,
                              .metrics = bases};
  const WorkerReply reply = workers_.ask(request, tools_.query_timeout).reply;
  std::vector<std::optional<Listing>> listings(bases.size());
  for (std::size_t i = 0; i < reply.names.size(); ++i) {
    if (!reply.names[i].empty()) listings.at(i) = {chip, mode, reply.units.at(i), reply.descriptions.at(i)};
  }
  return listings;
}

std::optional<Listing> ChipLibrary::listing_on(const std::string& chip, Mode mode, const std::string& base) {
  return describe(chip, mode, {base}).front();
}

void ChipLibrary::look_up(Strings bases) {
  std::erase_if(bases, [&](const std::string& base) { return !listings_.try_emplace(base).second; });
  if (bases.empty()) return;
  for (const auto& chip : chips()) {
    for (const Mode mode : {Mode::range, Mode::pm_sampling}) {
      const std::vector<std::optional<Listing>> found = describe(chip, mode, bases);
      for (std::size_t i = 0; i < bases.size(); ++i) {
        if (const std::optional<Listing>& listing = found[i]) listings_[bases[i]].push_back(*listing);
      }
    }
  }
}

const std::vector<Listing>& ChipLibrary::listings_of(const std::string& base) {
  look_up({base});
  return listings_.at(base);
}

std::string ChipLibrary::usual_spelling(const std::string& name) {
  if (upper(name) != name) return name;
  for (const auto& chip : chips()) {
    const Catalog& known = catalog(chip, Mode::range);
    if (std::string resolved = known.resolve(name); known.knows(resolved)) return resolved;
  }
  return name;
}

Outcome ChipLibrary::configure(const Target& target, Strings metrics) {
  // The order of names can change the answer, and every probe has them sorted.
  std::sort(metrics.begin(), metrics.end());
  std::optional<ScratchFolder> folder;
  const WorkerRequest request{
      .operation = Operation::configure,
      .chip = target.chip,
      .image_path = target.availability.empty()
                        ? ""
                        : folder.emplace(runner_.scratch()).write("image", target.availability),
      .sampling = target.samples(),
      .metrics = std::move(metrics)};
  WorkerAnswer answer = workers_.ask(request, tools_.query_timeout);
  if (answer.result.outcome.succeeded()) answer.result.outcome.replay_passes = answer.reply.passes;
  return answer.result.outcome;
}

}  // namespace metric_bisect
