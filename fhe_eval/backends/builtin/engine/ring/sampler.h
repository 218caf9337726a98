// HElib's distributions, drawn from one ChaCha20 stream.
//
// Unless m is a power of two, secrets and errors are drawn on m coefficients and then read modulo Φ_m.
#pragma once

#include <array>

#include "ring/ring.h"

namespace bgv {

using Seed = std::array<std::uint32_t, 8>;

constexpr double kSigma = 3.2;

class Sampler {
 public:
  Sampler(const Ring& ring, const Kernels& kernels, const Seed& seed, Word stream)
      : ring_(ring), kernels_(kernels), seed_(seed), stream_(stream) {}

  // Each of these gives a whole row, padding included.
  Coefficients ternary();  // φ(m)/2 coefficients are ±1, on average
  Coefficients error();    // a rounded Gaussian of deviation σ, times √m unless m is a power of two
  Coefficients coins();    // 0 or 1
  void uniform(Signed* row, Word q);  // canonical and centred

 private:
  Word next();
  double unit_interval();
  template <class Draw>
  Coefficients polynomial(Draw draw);
  size_t draws() const { return ring_.power_of_two() ? ring_.phi() : ring_.m(); }

  const Ring& ring_;
  const Kernels& kernels_;
  const Seed seed_;
  const Word stream_;
  Word counter_ = 0, words_[kRandomWords] = {};
  size_t used_ = kRandomWords;
};

}  // namespace bgv
