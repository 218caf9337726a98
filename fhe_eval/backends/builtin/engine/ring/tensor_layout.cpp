#include "ring/tensor_layout.h"

#include <algorithm>
#include <array>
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

// Up to radix 4 they are the root ω. Beyond that they come from c_k = (ω^k + ω^-k)/2 and s_k = (ω^k - ω^-k)/2.
std::array<Word, kConstants> butterfly_constants(size_t radix, Word omega, Word q) {
  const auto mean = [q](Word a, Word b) { return mul_mod(a + b, (q + 1) / 2, q); };
  const auto c = [&](size_t k) { return mean(pow_mod(omega, k, q), pow_mod(omega, radix - k, q)); };
  const auto s = [&](size_t k) { return mean(pow_mod(omega, k, q), q - pow_mod(omega, radix - k, q)); };
  if (radix == 5) return {mean(c(1), c(2)), mean(c(1), q - c(2)), s(2), (s(1) + q - s(2)) % q, (s(1) + s(2)) % q};
  if (radix == 7) return {c(1), c(2), c(3), s(1), s(2), s(3)};
  return {omega};
}

// Bounds on values in floating point, in units of q. A factor must stay below 4 and anything else below 8.
constexpr double kTrimmed = 0.57;  // a trimmed value, even after a twiddle factor

double largest_input(const Pass& pass) { return pass.radix == 2 ? 3.9 : pass.radix <= 4 ? 1.9 : 0.9; }

double largest_output(const Pass& pass, double input) {
  if (pass.nodes > 1) input = std::max(input, 0.5 + input / 8);
  if (pass.radix == 3) return std::max(3 * input, 2 * input + 0.5 + input / 4);
  if (pass.radix == 4) return std::max(4 * input, 2 * input + 0.5 + input / 4);
  if (pass.radix == 5) return input + 3 * (0.5 + input / 2) + (0.5 + input / 4);
  if (pass.radix == 7) return input + 6 * (0.5 + input / 4);
  return static_cast<double>(pass.radix) * input;
}

// A pass leaves its results as they are if what follows can take them. After the last one comes `last_limit`.
template <class Iterator>
void choose_trims(Iterator pass, Iterator end, bool forward, double last_limit) {
  for (double bound = kTrimmed; pass != end; ++pass) {
    bound = largest_output(*pass, bound);
    const bool twisted = !forward && pass->nodes > 1;
    pass->trims[forward] = twisted || bound > (pass + 1 == end ? last_limit : largest_input(pass[1]));
    if (pass->trims[forward]) bound = kTrimmed;
  }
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
  choose_trims(passes_.begin(), passes_.end(), true, 3.9 / static_cast<double>(middle));
  choose_trims(passes_.rbegin(), passes_.rend(), false, padded ? 3.9 : 6.5);  // two are added, or an addend is
  tensor_ = {outer, round_up(outer, kStrip), width, extent, middle, {passes_.data(), outer_passes},
             {passes_.data() + outer_passes, passes_.size() - outer_passes}, places_.data(),
             padded ? wraps_.data() : nullptr};
}

void TensorLayout::add_passes(const std::vector<size_t>& lengths, size_t last_span) {
  size_t span = product_of(lengths) * last_span, repeats = 1;
  const auto add = [&](size_t radix, size_t nodes, size_t length) {
    passes_.push_back({radix, span /= radix, nodes, repeats, constants_, {}});
    lengths_.push_back(length);
    constants_ += kConstants + (nodes - 1) * (radix - 1);
    return radix;
  };
  for (auto axis = lengths.begin(); axis != lengths.end(); ++axis) {
    root_order_ = std::lcm(root_order_, *axis);
    if (lengths.end() - axis >= 3 && std::count(axis, axis + 3, 2) == 3) {
      repeats *= add(kThreeAxesOfTwo, 1, 2), axis += 2;
      continue;
    }
    for (size_t nodes = 1; nodes < *axis;) nodes *= add(first_radix(*axis / nodes), nodes, *axis);
    repeats *= *axis;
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
    for (const Word constant : butterfly_constants(radix, omega, q)) table.push_back(constant);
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
