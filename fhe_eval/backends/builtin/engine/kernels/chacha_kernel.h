// ChaCha20 with a 64-bit counter and a 64-bit nonce, eight blocks at a time.
#pragma once

#include "kernels/kernels.h"

namespace bgv {
namespace {

using ChachaLanes = std::uint32_t __attribute__((vector_size(32)));

inline BGV_INLINE void chacha_step(ChachaLanes& a, const ChachaLanes& b, ChachaLanes& d, int rotation) {
  a += b;
  d ^= a;
  d = d << rotation | d >> (32 - rotation);
}

inline BGV_INLINE void quarter_round(ChachaLanes& a, ChachaLanes& b, ChachaLanes& c, ChachaLanes& d) {
  chacha_step(a, b, d, 16);
  chacha_step(c, d, b, 12);
  chacha_step(a, b, d, 8);
  chacha_step(c, d, b, 7);
}

// `counter` is a multiple of 8.
void chacha(const std::uint32_t* key, Word stream, Word counter, Word* out) {
  std::uint32_t words[16] = {0x61707865, 0x3320646e, 0x79622d32, 0x6b206574};
  for (int i = 0; i < 8; ++i) words[4 + i] = key[i];
  for (int i = 0; i < 2; ++i) {
    words[12 + i] = static_cast<std::uint32_t>(counter >> 32 * i);
    words[14 + i] = static_cast<std::uint32_t>(stream >> 32 * i);
  }
  const ChachaLanes blocks = {0, 1, 2, 3, 4, 5, 6, 7};
  ChachaLanes x[16];
  for (int i = 0; i < 16; ++i) x[i] = ChachaLanes{} + words[i];
  x[12] += blocks;
  for (int round = 0; round < 20; round += 2) {
    BGV_UNROLL for (int i = 0; i < 4; ++i) quarter_round(x[i], x[4 + i], x[8 + i], x[12 + i]);
    BGV_UNROLL for (int i = 0; i < 4; ++i) {
      quarter_round(x[i], x[4 + (i + 1) % 4], x[8 + (i + 2) % 4], x[12 + (i + 3) % 4]);
    }
  }
  for (int i = 0; i < 16; ++i) x[i] += words[i];
  x[12] += blocks;
  __builtin_memcpy(out, x, sizeof x);
}

}  // namespace
}  // namespace bgv
