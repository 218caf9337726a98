#include "ring/ring.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <numeric>

#include "kernels/modular.h"

namespace bgv {
namespace {

using Complex = std::complex<double>;
constexpr double kPi = 3.14159265358979323846;

size_t power_of_two_from(size_t n) {
  size_t power = 1;
  while (power < n) power *= 2;
  return power;
}

Shape shape_of(size_t m) {
  if (m < 2 || m > size_t{1} << 20) throw std::invalid_argument("m must be from 2 to 2^20");
  const bool even = m % 2 == 0;
  const size_t length = even ? m / 2 : m, stride = round_up(length, kBlock);
  if (m == power_of_two_from(m) && length >= kBlock) return {length, stride, m, length, true, false};
  const size_t order = power_of_two_from(2 * stride);
  return {length, stride, order, round_up(2 * stride, std::max(kBlock, order / 64)), even, true};
}

// The tree of transform_kernels.h over the complex numbers. Going back scales by the length.
void fourier(Complex* x, size_t len, size_t node, const std::vector<Complex>& roots, bool back) {
  const size_t half = len / 2;
  if (half == 0) return;
  const Complex w = roots[node];
  for (size_t i = 0; !back && i < half; ++i) {
    const Complex product = w * x[half + i];
    x[half + i] = x[i] - product, x[i] += product;
  }
  fourier(x, half, 2 * node, roots, back);
  fourier(x + half, half, 2 * node + 1, roots, back);
  for (size_t i = 0; back && i < half; ++i) {
    const Complex difference = x[i] - x[half + i];
    x[i] += x[half + i], x[half + i] = difference * std::conj(w);
  }
}

}  // namespace

Ring::Ring(size_t m) : m_(m), shape_(shape_of(m)) {
  std::vector<bool> outside(shape_.length);
  size_t rest = m >> __builtin_ctzll(m);
  for (size_t u = 3; rest > 1; u += 2) {
    size_t power = 1;
    for (; rest % u == 0; rest /= u) power *= u;
    if (power == 1) continue;
    Factor factor{u, std::vector<std::uint32_t>(shape_.length / u)};
    for (std::uint32_t i = 0; i < shape_.length; ++i) {
      if (i % power < power - power / u) continue;
      factor.pivots[i % factor.pivots.size()] = i;
      outside[i] = true;
    }
    factors_.push_back(std::move(factor));
  }
  for (std::uint32_t i = 0; i < shape_.length; ++i) {
    if (!outside[i]) basis_.push_back(i);
  }
}

double Ring::basis_constant() const {
  double constant = 1;
  for (const Factor& factor : factors_) {
    const double u = static_cast<double>(factor.prime);
    constant *= 2 / u / std::tan(kPi / (2 * u));
  }
  return constant;
}

// With Y = X^(length/u), Φ_m divides Σ Y^j over j < u; for even m, Σ (-Y)^j.
void Ring::make_canonical(Signed* coefficients, Word q) const {
  const Signed modulus = static_cast<Signed>(q), half = modulus / 2, flip = shape_.negacyclic ? -1 : 1;
  for (const Factor& factor : factors_) {
    const size_t step = factor.pivots.size(), length = shape_.length;
    for (size_t first = 0; first < step; ++first) {
      const size_t pivot = factor.pivots[first];
      Signed multiple = coefficients[pivot] * (shape_.negacyclic && pivot / step % 2 ? -1 : 1);
      for (size_t i = first; i < length; i += step, multiple *= flip) {
        const Signed x = coefficients[i] - multiple;
        coefficients[i] = x - (modulus & (half - x) >> 63) + (modulus & (x + half) >> 63);
      }
    }
  }
}

std::vector<std::uint32_t> Ring::permutation(size_t k) const {
  std::vector<std::uint32_t> sources(shape_.stride);
  std::iota(sources.begin(), sources.end(), 0);
  for (size_t i = 0, image = 0; i < shape_.length; ++i, image = (image + k) % m_) {
    const bool wraps = image >= shape_.length;
    sources[wraps ? image - shape_.length : image] = static_cast<std::uint32_t>(wraps ? shape_.stride + i : i);
  }
  return sources;
}

// Bluestein's identity 2ik = i² + k² - (k - i)² makes the values a convolution. Conjugate roots give equal sizes.
double Ring::embedding_norm(const std::vector<double>& a) const {
  const size_t last = m_ / 2, size = power_of_two_from(shape_.length + last + 1);
  std::vector<Complex> roots(size / 2, 1), signal(size), filter(size);
  for (size_t half = 1; half < size / 2; half *= 2) {
    const Complex step = std::polar(1.0, kPi / static_cast<double>(2 * half));
    for (size_t j = 0; j < half; ++j) roots[half + j] = roots[j] * step;
  }
  for (size_t i = 0; i <= std::max(last, shape_.length - 1); ++i) {
    const Complex chirp = std::polar(1.0, kPi * static_cast<double>(i * i % (2 * m_)) / static_cast<double>(m_));
    if (i <= last) filter[i] = std::conj(chirp);
    if (i < shape_.length) signal[i] = a[i] * chirp, filter[(size - i) % size] = std::conj(chirp);
  }
  fourier(signal.data(), size, 0, roots, false);
  fourier(filter.data(), size, 0, roots, false);
  for (size_t i = 0; i < size; ++i) signal[i] *= filter[i];
  fourier(signal.data(), size, 0, roots, true);
  double largest = 0;
  for (size_t k = 1; k <= last; ++k) {
    if (std::norm(signal[k]) > largest && std::gcd(k, m_) == 1) largest = std::norm(signal[k]);
  }
  return std::sqrt(largest) / static_cast<double>(size);
}

}  // namespace bgv
