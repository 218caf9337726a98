#include "chain/switch_planner.h"

#include <algorithm>
#include <cmath>

namespace bgv {
namespace {

constexpr size_t kMostRaised = 12, kMostMerged = 12;
constexpr double kKeyRowCost = 0.2;  // transforms, for reading one row of a key from main memory
constexpr double kPriceOfDoubling = 0.4;  // the bits of capacity that are worth twice the work

}  // namespace

SwitchPlanner::SwitchPlanner(const Chain& chain, const Shape& shape)
    : chain_(chain),
      sums_spectra_(shape.tensor),
      row_cost_(shape.padded || shape.tensor ? 0.035 : 0.07),
      choices_(chain.levels() + 1) {}

SwitchPlan SwitchPlanner::make_plan(size_t from, size_t level, size_t specials, size_t merged) const {
  SwitchPlan plan{level, specials, {}, {}, 0, 0, 0, 0, 0};
  const size_t key_digits = chain_.digits(from).size();
  for (size_t j = 0; j < key_digits; ++j) {
    if (j % merged == 0) {
      plan.digits.emplace_back();
      plan.last_key_digits.push_back(std::min(j + merged, key_digits) - 1);
    }
    const Basis& primes = chain_.digits(level)[j];
    plan.digits.back().insert(plan.digits.back().end(), primes.begin(), primes.end());
  }
  double digit_sum = -INFINITY;
  for (size_t j = 0; j < key_digits; ++j) digit_sum = add_bits(digit_sum, bits_of(plan.digits[j / merged]));
  plan.capacity = chain_.bits(level) - chain_.switching_noise(digit_sum, specials);

  const size_t primes = level + specials;
  for (const Basis& digit : plan.digits) {
    const size_t terms = digit.size() > 1 ? (primes - digit.size()) * (digit.size() + 2) : 0;
    plan.shared_cost += static_cast<double>(primes) + row_cost_ * static_cast<double>(terms);
  }
  if (level > from) plan.shared_cost += row_cost_ * static_cast<double>(6 * level);
  plan.cost_per_key = 2 * kKeyRowCost * static_cast<double>(primes * plan.digits.size());
  plan.cost_per_inverse = 2 * static_cast<double>(primes);
  plan.cost_per_result = 2 * row_cost_ * static_cast<double>(from * (primes - from + 3));
  return plan;
}

std::vector<SwitchPlan> SwitchPlanner::choices(size_t from) const {
  std::vector<SwitchPlan> plans;
  for (size_t level = from; level <= std::min(chain_.levels(), from + kMostRaised); ++level) {
    for (size_t specials = 1; specials <= chain_.special().size(); ++specials) {
      for (size_t merged = 1; merged <= std::min(chain_.digits(from).size(), kMostMerged); ++merged) {
        SwitchPlan plan = make_plan(from, level, specials, merged);
        if (plans.empty() || plan.capacity > 0) plans.push_back(std::move(plan));
      }
    }
  }
  return plans;
}

const SwitchPlan& SwitchPlanner::plan(size_t level, double capacity, size_t keys, bool sum) {
  if (const std::lock_guard lock(choices_mutex_); choices_[level].empty()) choices_[level] = choices(level);
  const double count = static_cast<double>(keys), results = sum ? 1 : count;
  const SwitchPlan* best = nullptr;
  double best_worth = 0;
  for (const SwitchPlan& plan : choices_[level]) {
    const double cost = plan.shared_cost + count * plan.cost_per_key + results * plan.cost_per_result +
                        (sums_spectra_ ? results : count) * plan.cost_per_inverse;
    const double worth = add_capacities(capacity, plan.capacity) - kPriceOfDoubling * std::log2(cost);
    if (!best || worth > best_worth) best = &plan, best_worth = worth;
  }
  return *best;
}

}  // namespace bgv
