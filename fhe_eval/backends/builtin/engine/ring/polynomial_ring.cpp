#include "ring/polynomial_ring.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/modular.h"
#include "ring/fourier.h"

namespace bgv {
namespace {

Shape shape_of(size_t m) {
  if (m < 2 || m > size_t{1} << 20) throw std::invalid_argument("m must be from 2 to 2^20");
  const bool even = m % 2 == 0;
  const size_t length = even ? m / 2 : m, stride = round_up(length, kBlock);
  if (m == power_of_two_from(m) && length >= kBlock) return {length, stride, m, length, m, true, false, nullptr};
  const size_t order = power_of_two_from(2 * stride);
  return {length, stride, order, round_up(2 * stride, std::max(kBlock, order / 64)), order, even, true, nullptr};
}

}  // namespace

PolynomialRing::PolynomialRing(size_t m) : Ring(m) {
  shape_ = shape_of(m);
  plaintext_length_ = shape_.length;
  spread_ = static_cast<double>(shape_.length);
  term_weights_.assign(power_of_two() ? shape_.length : m, 1);
  std::vector<bool> outside(shape_.length);
  for (const size_t u : prime_factors(m >> __builtin_ctzll(m))) {
    size_t power = u;
    while (m / power % u == 0) power *= u;
    Positions& pivots = pivots_.emplace_back(shape_.length / u);
    for (std::uint32_t i = 0; i < shape_.length; ++i) {
      if (i % power < power - power / u) continue;
      pivots[i % pivots.size()] = i;
      outside[i] = true;
    }
  }
  for (std::uint32_t i = 0; i < shape_.length; ++i) {
    if (!outside[i]) basis_.push_back(i);
  }
}

Coefficients PolynomialRing::to_plaintext(Coefficients row) const {
  row.resize(shape_.length);
  return row;
}

Coefficients PolynomialRing::collect(const Coefficients& terms) const {
  Coefficients row(shape_.stride);
  std::copy_n(terms.begin(), shape_.length, row.begin());
  for (size_t i = shape_.length; i < terms.size(); ++i) row[i - shape_.length] -= terms[i];
  return row;
}

// With Y = X^(length/u), Φ_m divides Σ Y^j over j < u; for even m, Σ (-Y)^j.
void PolynomialRing::make_canonical(Signed* coefficients, Word q) const {
  const Signed modulus = static_cast<Signed>(q), half = modulus / 2, flip = shape_.negacyclic ? -1 : 1;
  for (const Positions& pivots : pivots_) {
    const size_t step = pivots.size(), length = shape_.length;
    for (size_t first = 0; first < step; ++first) {
      const size_t pivot = pivots[first];
      Signed multiple = coefficients[pivot] * (shape_.negacyclic && pivot / step % 2 ? -1 : 1);
      for (size_t i = first; i < length; i += step, multiple *= flip) {
        const Signed x = coefficients[i] - multiple;
        coefficients[i] = x - (modulus & (half - x) >> 63) + (modulus & (x + half) >> 63);
      }
    }
  }
}

Positions PolynomialRing::permutation(size_t k) const {
  Positions sources(shape_.stride);
  std::iota(sources.begin(), sources.end(), 0);
  for (size_t i = 0, image = 0; i < shape_.length; ++i, image = (image + k) % m_) {
    const bool wraps = image >= shape_.length;
    sources[wraps ? image - shape_.length : image] = static_cast<std::uint32_t>(wraps ? shape_.stride + i : i);
  }
  return sources;
}

// Conjugate roots give equal sizes.
double PolynomialRing::embedding_norm(const std::vector<double>& row) const {
  std::vector<Complex> values(m_);
  std::copy_n(row.begin(), shape_.length, values.begin());
  fourier(values, m_, 1);
  double largest = 0;
  for (size_t k = 1; k <= m_ / 2; ++k) {
    if (std::norm(values[k]) > largest && std::gcd(k, m_) == 1) largest = std::norm(values[k]);
  }
  return std::sqrt(largest);
}

}  // namespace bgv
