#include "chain/chain.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/modular.h"
#include "ring/sampler.h"

namespace bgv {
namespace {

constexpr unsigned kPrimeBits = 50;
constexpr size_t kSmallestAuxiliaries = 6;
constexpr double kRoundingMargin = 5, kSwitchingMargin = 4;  // bits below the noise that count as lost in it
constexpr double kLeastLogarithm = 5;                        // ln n is too low a tail bound on toy rings
constexpr double kTailLogarithm = 20;                        // -ln of the chance that an embedding exceeds its bound

double real(size_t n) { return static_cast<double>(n); }

// The first two digits take their primes in turns. So both shrink with the level, and need fewer special primes.
std::vector<size_t> digit_of_each_prime(const std::vector<size_t>& widths) {
  const size_t turns = widths.size() > 1 ? std::min(widths[0], widths[1]) : 0;
  std::vector<size_t> owners;
  for (size_t i = 0; i < 2 * turns; ++i) owners.push_back(i % 2);
  for (size_t j = 0; j < widths.size(); ++j) owners.insert(owners.end(), widths[j] - (j < 2 ? turns : 0), j);
  return owners;
}

}  // namespace

double bits_of(const Basis& basis) {
  double bits = 0;
  for (const Field* field : basis) bits += field->bits();
  return bits;
}

size_t position(const Basis& basis, const Field* field) {
  return static_cast<size_t>(std::find(basis.begin(), basis.end(), field) - basis.begin());
}

Word product_mod(const Basis& basis, Word q, const Field* left_out) {
  Word product = 1;
  for (const Field* field : basis) {
    if (field != left_out) product = mul_mod(product, field->q(), q);
  }
  return product;
}

double add_bits(double a, double b) {
  const double high = std::max(a, b), low = std::min(a, b);
  return low < high - 60 || std::isinf(high) ? high : high + std::log2(1 + std::exp2(low - high));
}

Chain::Chain(const Ring& ring, const Kernels& kernels, Word t, const ChainSizes& sizes)
    : ring_(ring), kernels_(kernels), t_(t), prefixes_(1), prefix_bits_(1), special_bits_(1) {
  const size_t count = sizes.prime_bits.size();
  if (count == 0 || sizes.special_bits.empty() || count + sizes.special_bits.size() > kMaxBasis ||
      std::accumulate(sizes.digits.begin(), sizes.digits.end(), size_t{0}) != count) {
    throw std::invalid_argument("the chain needs primes, special primes, and digits that cover the primes");
  }
  const Word order = ring.shape().order;
  const Wide unit_step = Wide{order} / std::gcd(order, t) * t;
  if (sizes.unit_primes && unit_step >> kPrimeBits) throw std::invalid_argument("t is too large for unit primes");
  const Word step = sizes.unit_primes ? static_cast<Word>(unit_step) : order;
  const auto required = [&](unsigned bits, Word modulus) {
    const Field* const field = bits <= kPrimeBits ? add_largest(bits, modulus) : nullptr;
    if (!field) throw std::invalid_argument("too few primes of the chain's sizes suit this ring: raise bits");
    return field;
  };
  for (const unsigned bits : sizes.prime_bits) {
    prefixes_.push_back(prefixes_.back());
    prefixes_.back().push_back(required(bits, step));
    prefix_bits_.push_back(bits_of(prefixes_.back()));
  }
  for (const unsigned bits : sizes.special_bits) {
    special_.push_back(required(bits, order));
    special_bits_.push_back(bits_of(special_));
  }
  for (Word q = step + 1; auxiliary_.size() < kSmallestAuxiliaries && q >> kPrimeBits == 0; q += step) {
    if (usable(q)) auxiliary_.push_back(add_prime(q));
  }
  for (unsigned bits = 1; bits <= kPrimeBits; ++bits) {
    if (const Field* field = add_largest(bits, step)) auxiliary_.push_back(field);
  }

  const std::vector<size_t> owners = digit_of_each_prime(sizes.digits);
  for (const Basis& primes : prefixes_) {
    std::vector<Basis>& digits = digits_.emplace_back();
    for (size_t i = 0; i < primes.size(); ++i) {
      digits.resize(std::max(digits.size(), owners[i] + 1));
      digits[owners[i]].push_back(primes[i]);
    }
    double sum = -INFINITY;
    for (const Basis& digit : digits) sum = add_bits(sum, bits_of(digit));
    digit_sum_bits_.push_back(sum);
  }

  // A real Gaussian reaches √2 times as far as a complex one of the same variance.
  const double n = real(ring.dimension()), reach = ring.real() ? 2 : 1;
  const double logarithm = std::max(kLeastLogarithm, std::log(n));
  tail_ = std::sqrt(reach * logarithm);
  // Where variances add, conjugates can add up to a real Gaussian in a complex ring too.
  reserve_ = std::log2(kTailLogarithm / logarithm * (t == 2 ? 2 / reach : 1)) / 2;
  secret_ = std::sqrt((ring.subring() ? ring.spread() : n) * reach * std::max(1.0, std::log(n)) / 2);
  error_ = kSigma * tail_ * (ring.power_of_two() ? std::sqrt(n) : real(ring.m()));
  uniform_ = tail_ * std::sqrt(ring.spread() / 12);
}

bool Chain::usable(Word q) const {
  return t_ % q != 0 && is_prime(q) &&
         std::none_of(fields_.begin(), fields_.end(), [q](const Field& field) { return field.q() == q; });
}

const Field* Chain::add_prime(Word q) { return &fields_.emplace_back(q, ring_, kernels_); }

// The largest free prime below 2^bits that is 1 modulo `step`, if there is one.
const Field* Chain::add_largest(unsigned bits, Word step) {
  for (Word k = ((Word{1} << bits) - 1) / step; k > 0; --k) {
    if ((k * step + 1) >> bits == 0 && usable(k * step + 1)) return add_prime(k * step + 1);
  }
  return nullptr;
}

Basis Chain::extended(size_t level, size_t specials) const {
  Basis basis = prefix(level);
  basis.insert(basis.end(), special_.begin(), special_.begin() + specials);
  return basis;
}

size_t Chain::transforms() const {
  size_t count = 0;
  for (const Field& field : fields_) count += field.transforms();
  return count;
}

double Chain::fresh_noise() const {
  const double t = real(t_), variance = t * t / 12 + (t_ % 2 ? 0 : 1.0 / 6);
  return std::log2(t * error_ * (2 * secret_ + 1) + 10 * std::sqrt(ring_.spread() * variance));
}

double Chain::rounding_noise(Word t, size_t parts) const {
  return std::log2(real(t) * uniform_ * (1 + secret_ + (parts > 2 ? secret_ * secret_ : 0)));
}

double Chain::operand_noise(Word t) const {
  const double saved = ring_.redundant() ? std::log2(real(ring_.shape().length) / real(ring_.dimension())) / 2 : 0;
  return rounding_noise(t, 2) - saved;
}

double Chain::switching_noise(double digit_sum, size_t specials) const {
  return std::log2(real(t_) * error_ * uniform_) + digit_sum - special_bits_[specials];
}

double Chain::constant_norm(const Signed* coefficients, size_t count, Word t) const {
  Wide sum = 0, squares = 0;
  for (size_t i = 0; i < count; ++i) {
    const Word x = static_cast<Word>(coefficients[i]), size = std::min(x, t - x);
    sum += size, squares += Wide{size} * size;
  }
  const double each = ring_.subring() ? ring_.spread() / real(ring_.dimension()) : 1;
  return std::log2(std::min(real(ring_.orbit_size()) * static_cast<double>(sum),
                            tail_ * std::sqrt(each * static_cast<double>(squares))));
}

double Chain::capacity_at(size_t level, double capacity, Word t, size_t parts) const {
  return add_capacities(capacity, bits(level) - rounding_noise(t, parts));
}

size_t Chain::resting_level(double capacity, Word t, size_t parts, size_t highest) const {
  const double rounding = rounding_noise(t, parts) + kRoundingMargin;
  for (size_t level = 1; level < highest; ++level) {
    const double noise = bits(level) - capacity;
    const double switching = switching_noise(digit_sum_bits_[level], special_.size()) + kSwitchingMargin;
    if (noise >= std::max(rounding, switching)) return level;
  }
  return highest;
}

std::vector<Basis> Chain::bases_near(double target) const {
  size_t above = 1;
  while (above < levels() && bits(above) < target) ++above;
  std::vector<Basis> bases;
  for (size_t level = above - 1; level <= above; ++level) {
    Basis basis = prefix(level);
    for (size_t i = level; i-- > 0 && std::abs(bits_of(basis) - target) > 0.5;) {
      const double wanted = basis[i]->bits() - (bits_of(basis) - target);
      const Field* const before = basis[i];
      for (const Field* field : auxiliary_) {
        if (std::abs(field->bits() - wanted) < std::abs(basis[i]->bits() - wanted) && !contains(basis, field)) {
          basis[i] = field;
        }
      }
      if (basis[i] != before) bases.push_back(basis);
    }
  }
  return bases;
}

}  // namespace bgv
