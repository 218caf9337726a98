// The pointwise kernels, over any arithmetic policy.
#pragma once

#include "kernels/kernels.h"
#include "kernels/pipeline.h"

namespace bgv {
namespace {

template <size_t kValue>
struct Count {
  static constexpr size_t value = kValue;
};

// Calls tile(first, Count<size>) on consecutive runs of at most kSumTerms out of `count` terms.
template <size_t kSize = kSumTerms, class Tile>
void for_tiles(size_t count, Tile tile, size_t first = 0) {
  for (; count - first >= kSize; first += kSize) tile(first, Count<kSize>{});
  if constexpr (kSize > 1) for_tiles<kSize - 1>(count, tile, first);
}

template <class Policy>
struct Rows {
  using Vector = typename Policy::Vector;
  using Bits = typename Policy::Bits;
  static constexpr size_t kLanes = Policy::kLanes;
  static constexpr Word kResidueMask = (Word{1} << 50) - 1;

  // The vector of `out` at each i < n becomes sum_at(i, whether a cache line starts there), reduced.
  template <class SumAt>
  static BGV_INLINE void store_sums(const Policy& p, Word* out, size_t n, SumAt sum_at) {
    struct Sums {
      typename Policy::Sum of[2];
    };
    const auto begin = [&](size_t pair) BGV_INLINE {
      return Sums{{sum_at(2 * pair * kLanes, kLanes > 1), sum_at((2 * pair + 1) * kLanes, kLanes == 8)}};
    };
    pipeline(n / (2 * kLanes), begin, [&](size_t pair, const Sums& sums) BGV_INLINE {
      BGV_UNROLL for (size_t u = 0; u < 2; ++u) Policy::store(out + (2 * pair + u) * kLanes, p.finish(sums.of[u]));
    });
  }

  // out = Σ left(k, i)·right(k, i) over k < kTerms, on top of what it holds if `carry`.
  template <size_t kTerms, class Left, class Right>
  static BGV_INLINE void sum_tile(const Prime& prime, Word* out, size_t n, bool carry, Left left, Right right) {
    store_sums(Policy(prime), out, n, [&](size_t i, bool new_line) BGV_INLINE {
      if (new_line) {
        __builtin_prefetch(out + i + kStreamAhead, 1, 2);
        BGV_UNROLL for (size_t k = 0; k < kTerms; ++k) __builtin_prefetch(left.rows[k] + i + kStreamAhead, 0, 2);
      }
      auto sum = Policy::start(carry ? Policy::load(out + i) : Vector{});
      BGV_UNROLL for (size_t k = 0; k < kTerms; ++k) Policy::accumulate(sum, left(k, i), right(k, i));
      return sum;
    });
  }

  // Copies of the pointers, which no store can change.
  template <size_t kTerms>
  struct Loader {
    explicit Loader(const Word* const* from) { __builtin_memcpy(rows, from, sizeof rows); }
    Vector operator()(size_t k, size_t i) const { return Policy::load(rows[k] + i); }
    const Word* rows[kTerms];
  };

  static void dot(const Prime& prime, Word* out, const Word* const* rows, const Word* factors, size_t count, size_t n) {
    if (count == 0) __builtin_memset(out, 0, n * sizeof(Word));
    for_tiles(count, [=, &prime](size_t first, auto size) {
      constexpr size_t kTerms = decltype(size)::value;
      Vector held[kTerms];
      for (size_t k = 0; k < kTerms; ++k) held[k] = Policy::broadcast(factors[first + k]);
      sum_tile<kTerms>(prime, out, n, first, Loader<kTerms>(rows + first), [&](size_t k, size_t) { return held[k]; });
    });
  }

  static void products(const Prime& prime, Word* out, const Word* const* a, const Word* const* b, size_t count,
                       size_t n, bool add) {
    for_tiles(count, [=, &prime](size_t first, auto size) {
      constexpr size_t kTerms = decltype(size)::value;
      sum_tile<kTerms>(prime, out, n, add || first, Loader<kTerms>(a + first), Loader<kTerms>(b + first));
    });
  }

  // Five vectors of 50-bit residues go into four words w. Their spare bits are chosen so that the fifth residue is the
  // exclusive or of the w[k] >> (50 - 14k).
  static void pack(Word* out, const Word* in, size_t n) {
    for (size_t i = 0; i < n; i += 5 * kLanes, out += 4 * kLanes) {
      Bits rest = Policy::to_bits(Policy::load(in + i + 4 * kLanes)) & kResidueMask;
      for (size_t k = 4; k-- > 0;) {
        const Bits own = Policy::to_bits(Policy::load(in + i + k * kLanes)) & kResidueMask;
        const Bits word = own | (rest >> 14 * k) << 50;
        rest ^= word >> (50 - 14 * k);
        __builtin_memcpy(out + k * kLanes, &word, sizeof word);
      }
    }
  }

  static void packed_products(const Prime& prime, Word* out, const Word* const* a, const Word* const* b, size_t count,
                              size_t n) {
    packed_range(prime, out, a, b, count, 0, n);
  }

  // The points from `begin` to `end`, and no others of a. `out` stands for the start of the first one's group.
  static void packed_range(const Prime& prime, Word* out, const Word* const* a, const Word* const* b, size_t count,
                           size_t begin, size_t end) {
    for_tiles(count, [=, &prime](size_t first, auto size) {
      constexpr size_t kTerms = decltype(size)::value, kGroup = 5 * kLanes;
      constexpr size_t kAhead = 128;  // keys come from main memory
      const Policy p(prime);
      const Loader<kTerms> left(a + first), right(b + first);
      const size_t origin = begin - begin % kPackedGroup;
      const auto group = [&](size_t i, bool carry, auto place) BGV_INLINE {
        Word* const to = out + (i - origin);
        typename Policy::Sum sums[5];
        BGV_UNROLL for (size_t k = 0; k < 5; ++k) {
          sums[k] = Policy::start(carry ? Policy::load(to + k * kLanes) : Policy::kNothing);
        }
        BGV_UNROLL for (size_t term = 0; term < kTerms; ++term) {
          const Word* const packed = right.rows[term] + i / 5 * 4;
          Bits fifth{};
          BGV_UNROLL for (size_t k = 0; k < 4; ++k) {
            if (k * kLanes % 8 == 0) __builtin_prefetch(packed + k * kLanes + kAhead);
            Bits word;
            __builtin_memcpy(&word, packed + k * kLanes, sizeof word);
            fifth ^= word >> (50 - 14 * k);
            Policy::accumulate(sums[k], left(term, place(i + k * kLanes)), Policy::from_bits(word & kResidueMask));
          }
          Policy::accumulate(sums[4], left(term, place(i + 4 * kLanes)), Policy::from_bits(fifth));
        }
        BGV_UNROLL for (size_t k = 0; k < 5; ++k) Policy::store(to + k * kLanes, p.finish(sums[k]));
      };
      for (size_t i = begin - begin % kGroup; i < end; i += kGroup) {
        if (first || i < begin || i + kGroup > end) {
          group(i, first, [=](size_t at) { return at < begin || at >= end ? begin : at; });
        } else {
          group(i, false, [](size_t at) { return at; });
        }
      }
    });
  }

  static void permute(const Prime& prime, Word* out, const Word* in, const std::uint32_t* sources, size_t n,
                      Onto onto) {
    const Policy p(prime);
    Word gathered[kBlock];
    for (size_t first = 0; first < n; first += kBlock) {
      Word* const to = onto == Onto::kReplace ? out + first : gathered;
      BGV_UNROLL for (size_t i = 0; i < kBlock; i += 8) __builtin_prefetch(out + first + i + kStreamAhead, 1, 2);
      BGV_UNROLL for (size_t i = 0; i < kBlock; ++i) to[i] = in[sources[first + i]];
      for (size_t i = 0; onto != Onto::kReplace && i < kBlock; i += kLanes) {
        const Vector a = Policy::load(out + first + i), b = Policy::load(gathered + i);
        Policy::store(out + first + i, onto == Onto::kAdd ? p.reduce(p.add(a, b)) : p.difference(a, b));
      }
    }
  }

  static void subtract(const Prime& prime, Word* out, const Word* a, const Word* b, size_t n) {
    const Policy p(prime);
    for (size_t i = 0; i < n; i += kLanes) {
      if (i % 8 == 0) __builtin_prefetch(out + i + kStreamAhead, 1, 2);
      Policy::store(out + i, p.difference(Policy::load(a + i), Policy::load(b + i)));
    }
  }

  static void quotient(Word* out, const Word* const* rows, const double* reciprocals, size_t count, size_t n) {
    for (size_t i = 0; i < n; i += kLanes) {
      typename Policy::Real sum{};
      for (size_t k = 0; k < count; ++k) sum += Policy::to_real(Policy::load(rows[k] + i)) * reciprocals[k];
      Policy::store(out + i, Policy::nearest(sum));
    }
  }

  static void from_signed(const Prime& prime, Word* out, const Signed* in, size_t n) {
    const Policy p(prime);
    const auto one = Policy::twiddle(prime.one);
    const Word offset = ((Word{1} << 50) / prime.q + 1) * prime.q;
    for (size_t i = 0; i < n; i += kLanes) {
      Bits bits;
      __builtin_memcpy(&bits, in + i, sizeof bits);
      Policy::store(out + i, p.from_signed(bits, offset, one));
    }
  }

  static void to_signed(const Prime& prime, Signed* out, const Word* in, size_t n) {
    const Policy p(prime);
    for (size_t i = 0; i < n; i += kLanes) {
      const Bits bits = p.to_signed(Policy::load(in + i));
      __builtin_memcpy(out + i, &bits, sizeof bits);
    }
  }

  static void centre(Signed* out, const Signed* in, const Signed* coins, Signed t, size_t n) {
    for (size_t i = 0; i < n; ++i) out[i] = in[i] - (2 * in[i] + coins[i] > t ? t : 0);
  }
};

}  // namespace
}  // namespace bgv
