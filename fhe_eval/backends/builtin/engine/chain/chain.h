// The primes, and the noise rules that decide which of them a ciphertext uses.
//
// A ciphertext at level l lives modulo Q_l, the product of the first l primes. Noise is a bound on the canonical
// embedding of c(s), by HElib's heuristic rules. It is kept as a capacity, log2(modulus/noise), which a modulus switch
// changes only by its rounding. Sizes are in bits throughout.
#pragma once

#include <deque>
#include <vector>

#include "ring/field.h"
#include "ring/ring.h"

namespace bgv {

using Basis = std::vector<const Field*>;

constexpr size_t kMaxBasis = 264;  // 128 ciphertext primes, and about as many special ones

struct ChainSizes {
  std::vector<unsigned> prime_bits;
  std::vector<size_t> digits;
  std::vector<unsigned> special_bits;
  bool unit_primes;  // ciphertext primes are to be 1 modulo t
};

double bits_of(const Basis& basis);
size_t position(const Basis& basis, const Field* field);  // or the basis's size
inline bool contains(const Basis& basis, const Field* field) { return position(basis, field) < basis.size(); }
// The product of the primes other than `left_out`, modulo q.
Word product_mod(const Basis& basis, Word q, const Field* left_out = nullptr);
// log2(2^a + 2^b), and the capacity of a sum.
double add_bits(double a, double b);
inline double add_capacities(double a, double b) { return -add_bits(-a, -b); }

class Chain {
 public:
  Chain(const Ring& ring, const Kernels& kernels, Word t, const ChainSizes& sizes);

  size_t levels() const { return prefixes_.size() - 1; }
  const Basis& prefix(size_t level) const { return prefixes_[level]; }
  double bits(size_t level) const { return prefix_bits_[level]; }
  const Basis& special() const { return special_; }
  // The first `level` primes and then the first `specials` special ones.
  Basis extended(size_t level, size_t specials) const;
  // The digits that are in use at a level, with the primes that they have left.
  const std::vector<Basis>& digits(size_t level) const { return digits_[level]; }
  size_t transforms() const;

  double secret_bound() const { return secret_; }  // not in bits
  // The rules estimate a typical largest embedding. This much more makes that a bound with a small chance of failure.
  double reserve() const { return reserve_; }
  double fresh_noise() const;
  double rounding_noise(Word t, size_t parts) const;
  double operand_noise(Word t) const;  // of rounding an operand of a product
  double switching_noise(double digit_sum, size_t specials) const;
  // Estimated from the 1-norm and the 2-norm that coefficients in 0..t-1 have once they are centred.
  double constant_norm(const Signed* coefficients, size_t count, Word t) const;

  // The capacity that is left by a modulus switch to `level`.
  double capacity_at(size_t level, double capacity, Word t, size_t parts) const;
  // The lowest level, up to `highest`, at which rounding and key switching are lost in the noise.
  size_t resting_level(double capacity, Word t, size_t parts, size_t highest) const;
  // Bases of about 2^bits: a prefix with its last primes exchanged for auxiliary ones.
  std::vector<Basis> bases_near(double bits) const;

 private:
  const Field* add_prime(Word q);
  const Field* add_largest(unsigned bits, Word step);
  bool usable(Word q) const;

  const Ring& ring_;
  const Kernels& kernels_;
  const Word t_;
  std::deque<Field> fields_;
  std::vector<Basis> prefixes_;
  std::vector<double> prefix_bits_, digit_sum_bits_, special_bits_;
  std::vector<std::vector<Basis>> digits_;
  Basis special_, auxiliary_;
  double tail_, secret_, error_, uniform_;  // a maximum over a deviation; the bounds S, E and U
  double reserve_;
};

}  // namespace bgv
