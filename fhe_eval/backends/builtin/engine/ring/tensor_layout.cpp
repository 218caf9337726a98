#include "ring/tensor_layout.h"

#include <numeric>

#include "kernels/modular.h"

namespace bgv {
namespace {

constexpr size_t kMostElements = size_t{1} << 24;

std::vector<size_t> orders_of(const std::vector<Axis>& axes) {
  std::vector<size_t> orders;
  for (const Axis& axis : axes) orders.push_back(axis.order);
  return orders;
}

size_t product_of(const std::vector<size_t>& lengths) {
  size_t product = 1;
  for (const size_t length : lengths) {
    if (length == 0 || length > kMostElements / product) throw std::invalid_argument("an axis is empty or too long");
    product *= length;
  }
  return product;
}

size_t first_radix(size_t length) {
  for (const size_t radix : {4, 2, 3, 5, 7}) {
    if (length % radix == 0) return radix;
  }
  throw std::invalid_argument("an axis that is not padded can have no prime factor above 7");
}

}  // namespace

TensorLayout::TensorLayout(const RingPlan& plan) : inner_(product_of(orders_of(plan.inner))) {
  const bool padded = !plan.padding.empty();
  std::vector<size_t> lengths = padded ? plan.padding : orders_of(plan.inner);
  const size_t outer = product_of(orders_of(plan.outer)), extent = product_of(lengths);
  const size_t width = round_up(inner_, kStrip);
  size_t cycle = 1;
  for (const size_t length : lengths) cycle = std::lcm(cycle, length);
  if (padded && (plan.inner.size() != 1 || cycle != extent || extent + 1 < 2 * inner_)) {
    throw std::invalid_argument("padding must make one inner axis twice as long, with coprime lengths");
  }
  // By the Chinese remainder theorem the padded axis is the product of the padding's.
  const auto place = [&](size_t index, bool used) {
    size_t element = padded ? 0 : index;
    for (const size_t length : plan.padding) element = element * length + index % length;
    return static_cast<std::uint32_t>(kStrip * (used ? element : extent));
  };
  for (size_t i = 0; i < width; ++i) {
    places_.push_back(place(i, i < inner_));
    wraps_.push_back(place(i + inner_, i + 1 < inner_));
  }
  const size_t middle = !lengths.empty() && lengths.back() <= kLargestRadix ? lengths.back() : 1;
  if (middle > 1) lengths.pop_back();
  add_passes(orders_of(plan.outer), 1);
  const size_t outer_passes = passes_.size();
  add_passes(lengths, middle);
  tensor_ = {outer, round_up(outer, kStrip), width, extent, middle, {passes_.data(), outer_passes},
             {passes_.data() + outer_passes, passes_.size() - outer_passes}, places_.data(),
             padded ? wraps_.data() : nullptr};
}

void TensorLayout::add_passes(const std::vector<size_t>& lengths, size_t last_span) {
  size_t span = product_of(lengths) * last_span, repeats = 1;
  for (const size_t length : lengths) {
    for (size_t nodes = 1; nodes < length; nodes *= passes_.back().radix) {
      const size_t radix = first_radix(length / nodes);
      passes_.push_back({radix, span /= radix, nodes, repeats, constants_});
      lengths_.push_back(length);
      constants_ += nodes * (radix - 1);
    }
    repeats *= length, root_order_ = std::lcm(root_order_, length);
  }
}

std::uint32_t TensorLayout::position(size_t i) const {
  const size_t outer = i / inner_, inner = i % inner_;
  return static_cast<std::uint32_t>((inner / kStrip * tensor_.height + outer) * kStrip + inner % kStrip);
}

// A node holds a polynomial modulo X^len - w^e. With τ = w^(e/radix), its k-th child is modulo X^(len/radix) - τ·ω^k.
std::vector<Word> TensorLayout::twiddles(Word q, Word root) const {
  std::vector<Word> table;
  std::vector<size_t> exponents;
  for (size_t i = 0; i < passes_.size(); ++i) {
    const size_t radix = passes_[i].radix, length = lengths_[i];
    const Word w = pow_mod(root, root_order_ / length, q), omega = pow_mod(w, length / radix, q);
    for (size_t k = 1; k < radix; ++k) {
      const size_t power = k > radix / 2 ? k - radix / 2 : k;
      const Word up = pow_mod(omega, power, q), down = pow_mod(omega, radix - power, q);
      table.push_back(radix <= 4 ? omega : mul_mod(up + (power == k ? down : q - down), (q + 1) / 2, q));
    }
    if (passes_[i].nodes == 1) exponents = {0};
    std::vector<size_t> children;
    for (const size_t e : exponents) {
      for (size_t k = 0; k < radix; ++k) children.push_back((e + k * length) / radix);
      for (size_t k = 1; e && k < radix; ++k) table.push_back(pow_mod(w, e / radix * k, q));
    }
    exponents = std::move(children);
  }
  return table;
}

}  // namespace bgv
