#include "search/strategies/sweep.h"

#include <algorithm>

#include "search/narrow.h"
#include "search/strategies/suspicion.h"

namespace metric_bisect {
namespace {

template <class Predicate>
MetricList filtered(MetricList metrics, Predicate keep) {
  std::erase_if(metrics, [&](Metric metric) { return !keep(metric); });
  return metrics;
}

std::vector<MetricSet> singly(const MetricSet& metrics, std::size_t most) {
  std::vector<MetricSet> sets;
  for (std::size_t i = 0; i < std::min(most, metrics.size()); ++i) sets.push_back({metrics[i]});
  return sets;
}

}  // namespace

bool Sweep::step(const Task& task) {
  if (ledger_.run_or_infer(anchors_of(task)).failed()) {
    narrow_and_record(task, anchors_of(task));
    return true;
  }
  const MetricFlags cleared = ledger_.succeeded_with(anchors_of(task));
  const MetricList untried = filtered(
      task.members, [&](Metric metric) { return !cleared[metric] && !anchors_of(task).contains(metric); });

  if (const Batch batch = choose_batch(task, untried); !batch.metrics.empty()) {
    const MetricSet set =
        batch.without_anchors ? MetricSet(batch.metrics) : unite(anchors_of(task), MetricSet(batch.metrics));
    const Outcome outcome = ledger_.run_and_compare(set);
    successes_in_a_row_ = outcome.succeeded() ? successes_in_a_row_ + 1 : 0;
    if (outcome.failed()) investigate(task, set, batch.metrics);
    if (outcome.status != Status::cannot_tell) return true;
  }
  const MetricSet whole = MetricSet(task.members);
  const Outcome outcome = ledger_.run_and_compare(whole);
  successes_in_a_row_ = 0;
  if (outcome.failed()) investigate(task, whole, untried);
  return outcome.status != Status::cannot_tell;
}

// No metrics if the whole group is the best probe.
Sweep::Batch Sweep::choose_batch(const Task& task, const MetricList& untried) {
  if (task.representatives) return {};
  const MetricFlags succeeded = ledger_.succeeded_with({});
  const MetricSet never_succeeded(filtered(untried, [&](Metric metric) { return !succeeded[metric]; }));
  Suspects suspects = find_suspects(hints_, faults_.failing_alone(), succeeded, never_succeeded);
  const bool expect_alone = !suspects.metrics.empty();
  if (!expect_alone) {
    const MetricSet refused = unexplained_refusals(task);
    suspects = find_suspects(hints_, refused, ledger_.succeeded_with(anchors_of(task)), MetricSet(untried));
  }
  if (suspects.metrics.empty()) return {};
  const std::size_t size =
      suspects.batch_size(hints_.uses(Heuristic::batch_doubling) ? successes_in_a_row_ : 0);
  if (expect_alone && size == 1) {
    ledger_.prefetch(singly(suspects.metrics, ledger_.width()));
    return {{suspects.metrics.front()}, true};
  }
  return {size < untried.size() ? slice(suspects.metrics.list(), 0, size) : MetricList{}};
}

void Sweep::investigate(const Task& task, MetricSet failing, MetricList suspects) {
  const Outcome outcome = ledger_.run_and_compare(failing);
  if (failing.size() == 1 && exclude_if_it_fails_alone(failing.front())) return;
  if (exclude_named_suspects(outcome, failing)) return;
  if (!suspects.empty() && hints_.uses(Heuristic::halving) &&
      expects_lone_offender(task, outcome.signature)) {
    const Metric offender =
        halve(task, std::move(suspects), failing, !faults_.a_conflict_shows(outcome.signature));
    if (settle_offender(task, offender, ledger_.run_and_compare(failing).signature)) return;
  }
  narrow_and_record(task, failing);
}

bool Sweep::exclude_named_suspects(const Outcome& outcome, const MetricSet& among) {
  const MetricSet named = ledger_.named_by(outcome, among);
  std::size_t excluded = 0;
  for (; excluded < named.size(); ++excluded) {
    ledger_.prefetch(singly(slice(named, excluded, named.size()), ledger_.width()));
    if (!exclude_if_it_fails_alone(named[excluded])) break;
  }
  return excluded > 0;
}

bool Sweep::expects_lone_offender(const Task& task, const Signature& signature) const {
  const bool class_likely = task.representatives || class_signatures_.contains(signature);
  return faults_.alone_shows(signature) || (class_likely && faults_.a_conflict_shows(signature));
}

// Unlike a search by prefixes, this never runs a succeeding metric twice. It is right only if one metric is
// to blame, which the caller checks. `failing` becomes the smallest set seen to fail.
Metric Sweep::halve(const Task& task, MetricList suspects, MetricSet& failing, bool expect_alone) {
  const Ledger::InStep step(ledger_, Step::halving);
  while (suspects.size() > 1) {
    const std::size_t count = std::min(ledger_.width() + 1, suspects.size());
    std::vector<MetricList> parts;
    std::vector<MetricSet> sets;
    for (std::size_t i = 0; i < count; ++i) {
      parts.push_back(slice(suspects, i * suspects.size() / count, (i + 1) * suspects.size() / count));
      // Without the anchors, one metric's failure is already the proof.
      const bool bare = hints_.uses(Heuristic::bare_halving) && expect_alone && parts.back().size() == 1;
      if (i + 1 < count)
        sets.push_back(bare ? MetricSet{parts.back().front()}
                            : unite(anchors_of(task), MetricSet(parts.back())));
    }
    ledger_.prefetch(sets);
    std::size_t guilty = 0;
    while (guilty < sets.size() && !ledger_.run_or_infer(sets[guilty]).failed()) ++guilty;
    if (guilty < sets.size()) failing = sets[guilty];
    suspects = std::move(parts[guilty]);
  }
  return suspects.front();
}

bool Sweep::exclude_if_it_fails_alone(Metric metric) {
  const Outcome outcome = ledger_.run_and_compare({metric});
  if (!outcome.failed()) return false;
  faults_.add({.set = {metric}, .outcome = outcome});
  return true;
}

bool Sweep::settle_offender(const Task& task, Metric offender, const Signature& signature) {
  const bool alone_is_likely = !faults_.a_conflict_shows(signature) || arrangement_.was_refused(offender);
  if (alone_is_likely && exclude_if_it_fails_alone(offender)) return true;

  const MetricSet with_anchors = unite(anchors_of(task), {offender});
  const Outcome outcome = ledger_.run_or_infer(with_anchors);
  if (!outcome.failed()) return false;
  if (anchors_of(task).empty() || !faults_.a_conflict_shows(outcome.signature)) {
    narrow_and_record(task, with_anchors);
    return true;
  }
  arrangement_.refuse(offender);
  if (task.representatives) refused_for_a_cluster_ = unite(refused_for_a_cluster_, {offender});
  if (!task.representatives) move_lookalikes(task, offender);
  return true;
}

// A representative's refusal is explained by its cluster, and what else its name holds is no hint.
MetricSet Sweep::unexplained_refusals(const Task& task) const {
  return subtract(intersect(arrangement_.refused_by(task.group), task.pool), refused_for_a_cluster_);
}

// A guess that is wrong costs probes later, when the other group is swept.
void Sweep::move_lookalikes(const Task& task, Metric offender) {
  const MetricSet refused = unexplained_refusals(task);
  const MetricFlags cleared = ledger_.succeeded_with(anchors_of(task));
  const MetricSet untried(
      filtered(task.members, [&](Metric metric) { return !cleared[metric] && metric != offender; }));
  if (const Suspects alike = find_suspects(hints_, refused, cleared, untried);
      alike.unanimous && hints_.uses(Heuristic::lookalike_vote)) {
    for (const Metric metric : alike.metrics) arrangement_.follow(metric, offender);
    return;
  }
  if (!hints_.uses(Heuristic::neighbour_gallop) || offender < 2 || !refused.contains(offender - 1) ||
      !refused.contains(offender - 2))
    return;

  // Three neighbours in a row: gallop to the end of their run.
  const MetricList after = filtered(untried.list(), [&](Metric metric) { return metric > offender; });
  const auto offends = [&](std::size_t length) {
    return ledger_.run_or_infer(unite(anchors_of(task), {after[length - 1]})).failed();
  };
  std::size_t inside = 0;
  std::size_t outside = 2;
  for (; outside <= after.size() && offends(outside); outside *= 2) inside = outside;
  for (outside = std::min(outside, after.size() + 1); outside - inside > 1;) {
    const std::size_t middle = (inside + outside) / 2;
    if (offends(middle)) {
      inside = middle;
    } else {
      outside = middle;
    }
  }
  for (const Metric metric : slice(after, 0, inside)) arrangement_.follow(metric, offender);
}

void Sweep::narrow_and_record(const Task& task, const MetricSet& failing) {
  MetricList order = intersect(failing, anchors_of(task)).list();
  for (const Metric metric : task.members) {
    if (failing.contains(metric) && !anchors_of(task).contains(metric)) order.push_back(metric);
  }
  const Fault fault = narrow(ledger_, std::move(order),
                             {task.pool, task.representatives && hints_.uses(Heuristic::partner_at_head)});
  if (fault.set.size() > 1 && subtract(fault.set, anchors_of(task)).size() == 1)
    class_signatures_.insert(fault.outcome.signature);
  faults_.add(fault);
}

}  // namespace metric_bisect
