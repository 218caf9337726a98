#include "ring/sampler.h"

#include <algorithm>
#include <cmath>

namespace bgv {

inline Word Sampler::next() {
  if (used_ == kRandomWords) {
    kernels_.chacha(seed_.data(), stream_, counter_, words_);
    counter_ += 8, used_ = 0;
  }
  return words_[used_++];
}

inline double Sampler::unit_interval() { return static_cast<double>(static_cast<Signed>(next() >> 11)) * 0x1p-53; }

template <class Draw>
Coefficients Sampler::polynomial(Draw draw) {
  const size_t length = ring_.shape().length;
  Coefficients row(ring_.shape().stride);
  for (size_t i = 0; i < length; ++i) row[i] = draw();
  for (size_t i = length; i < draws(); ++i) row[i - length] -= draw();
  return row;
}

Coefficients Sampler::ternary() {
  const double each_sign = static_cast<double>(ring_.phi()) / static_cast<double>(4 * draws());
  return polynomial([&] {
    const double x = unit_interval();
    return Signed{x < each_sign} - Signed{x >= 1 - each_sign};
  });
}

// Marsaglia's polar method, which gives two values at a time.
Coefficients Sampler::error() {
  const double deviation = kSigma * (ring_.power_of_two() ? 1 : std::sqrt(static_cast<double>(ring_.m())));
  double pair[2] = {};
  size_t left = 0;
  return polynomial([&] {
    while (left == 0) {
      const double x = 2 * unit_interval() - 1, y = 2 * unit_interval() - 1, square = x * x + y * y;
      if (square >= 1 || square == 0) continue;
      const double scale = deviation * std::sqrt(-2 * std::log(square) / square);
      pair[0] = x * scale, pair[1] = y * scale, left = 2;
    }
    return static_cast<Signed>(std::llrint(pair[--left]));
  });
}

Coefficients Sampler::coins() {
  Coefficients row(ring_.shape().stride);
  for (Signed& coin : row) coin = static_cast<Signed>(next() & 1);
  return row;
}

void Sampler::uniform(Signed* row, Word q) {
  const int spare_bits = __builtin_clzll(q);
  std::fill_n(row, ring_.shape().stride, 0);
  for (const std::uint32_t exponent : ring_.basis()) {
    Word x = next() >> spare_bits;
    while (x >= q) x = next() >> spare_bits;
    row[exponent] = static_cast<Signed>(x - q / 2);
  }
}

}  // namespace bgv
