// HElib's distributions, drawn from one ChaCha20 stream.
//
// Unless m is a power of two, secrets and errors are drawn on m coefficients and then read modulo Φ_m. In a
// subring the secret is drawn on the periods, and an error has the same embeddings as in the whole ring.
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

  // Terms, or a subring's plaintext. As many as half the dimension are ±1, on average.
  Coefficients ternary();
  Coefficients ternary_row(const Coefficients& drawn) const;
  // Each of these gives a whole row, padding included.
  Coefficients error();    // a rounded Gaussian of deviation σ, times √m unless m is a power of two
  void uniform(Signed* row, Word q);  // canonical and centred
  // 0 or 1, enough for a row or a plaintext.
  Coefficients coins();

 private:
  Word next();
  double unit_interval();

  const Ring& ring_;
  const Kernels& kernels_;
  const Seed seed_;
  const Word stream_;
  Word counter_ = 0, words_[kRandomWords] = {};
  size_t used_ = kRandomWords;
};

}  // namespace bgv
