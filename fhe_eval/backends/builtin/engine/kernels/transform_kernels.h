// The truncated number-theoretic transform, over any arithmetic policy.
//
// Node j of a binary tree holds a polynomial modulo X^len - w[j]², where w lists the powers of the root of unity in
// bit-reversed order. A butterfly splits it between the children 2j and 2j + 1, modulo X^(len/2) ∓ w[j]. Node 0 is
// X^len - 1 and node 1 is X^len + 1, so the negacyclic transform is the right half of the cyclic one.
//
// A padded transform computes only the first `points` leaves, which determine a product of lower degree (van der
// Hoeven's truncated Fourier transform). Its input fills at most half of the root, so the first layer is skipped.
//
// The recursion is depth first, two layers a pass, so all but the first passes run in the first-level cache. The layers
// inside a vector are done on transposed squares, which are left transposed. Their twiddle factors outweigh the data
// and are read in bursts, so the butterflies before them fetch them ahead.
#pragma once

#include "kernels/kernels.h"

namespace bgv {
namespace {

// end(i, begin(i)) for each i < count, with begin one step ahead. The two together are a longer chain of dependent
// instructions than a processor can look past.
template <class Begin, class End>
inline BGV_INLINE void pipeline(size_t count, Begin begin, End end) {
  auto current = begin(0);
  for (size_t i = 1; i < count; ++i) {
    const auto next = begin(i);
    end(i - 1, current);
    current = next;
  }
  end(count - 1, current);
}

template <class Policy>
class Transform {
  using Vector = typename Policy::Vector;
  using Twiddle = typename Policy::Twiddle;
  static constexpr size_t kLanes = Policy::kLanes;
  static constexpr size_t kCached = 2048;  // a node this short is finished breadth first
  static constexpr size_t kSquare = kLanes * kLanes;
  static constexpr size_t kLeafVector = kLanes * Policy::kTwiddleWords;
  static constexpr size_t kLeafWords = (kLanes - 1) * kLeafVector;

  // Called once for each radix-4 butterfly of a cached node, it fetches about as many leaves as that node has.
  struct Ahead {
    const Word* next;
    BGV_INLINE void operator()() {
      constexpr size_t kWords = kLanes > 1 ? kLeafVector : 0;
      BGV_UNROLL for (size_t i = 0; i < kWords; i += 8) __builtin_prefetch(next + i, 0, 2);
      next += kWords;
    }
  };
  struct InPlace {
    Vector operator()(const Word* x, size_t i) const { return Policy::load(x + i); }
  };
  struct ZeroPadded {
    const Word* row;
    size_t stride;
    Vector operator()(const Word*, size_t i) const { return i < stride ? Policy::load(row + i) : Vector{}; }
  };

 public:
  static void forward(const Shape& shape, const Prime& prime, const Word* row, Word* spectrum) {
    const Transform transform(shape, prime);
    const ZeroPadded source{row, shape.stride};
    const size_t half = shape.order / 2;
    if (shape.padded) {
      transform.split(source, spectrum, half, 0);
      transform.split_truncated(source, spectrum + half, half, 1, shape.points - half);
    } else {
      transform.split(source, spectrum, half, 1);
    }
  }

  static void inverse(const Shape& shape, const Prime& prime, Word* x, Word* row, const Word* addend, Word factor) {
    const Transform transform(shape, prime);
    if (shape.padded) {
      transform.join_root(x, shape.order / 2, shape.points - shape.order / 2);
    } else {
      transform.join(x, shape.length, 1);
    }
    const Policy p(prime);
    const Vector unscale = Policy::broadcast(prime.unscale), weight = Policy::broadcast(factor);
    const Shape s = shape;
    for (size_t i = 0; i < s.stride; i += kLanes) {
      Vector value = Policy::load(x + i);
      if (s.padded) {
        const Vector wrapped = Policy::load(x + s.length + i);
        value = s.negacyclic ? p.sub(value, wrapped) : p.add(value, wrapped);
      }
      auto sum = Policy::start(Vector{});
      Policy::accumulate(sum, value, unscale);
      if (addend) Policy::accumulate(sum, Policy::load(addend + i), weight);
      Policy::store(row + i, p.finish(sum));
    }
    for (size_t i = s.length; i < s.stride; ++i) row[i] = 0;
  }

 private:
  const Prime& prime_;
  const size_t first_point_;  // where the leaf tables start

  Transform(const Shape& shape, const Prime& prime) : prime_(prime), first_point_(shape.padded ? 0 : shape.length) {}

  static Twiddle root(const Word* nodes, size_t j) { return Policy::twiddle(nodes + j * Policy::kTwiddleWords); }
  const Word* leaves_at(const Roots& roots, size_t point) const {
    return roots.leaves + (point - first_point_) / kSquare * kLeafWords;
  }
  static bool odd_layers(size_t len) { return __builtin_ctzll(len / kLanes) % 2; }

  template <class Source>
  void split_truncated(Source source, Word* x, size_t len, size_t j, size_t wanted) const {
    if (wanted == len) return split(source, x, len, j);
    const size_t half = len / 2;
    if (wanted <= half) {
      split2<false>(source, x, half, j);
      return split_truncated(InPlace{}, x, half, 2 * j, wanted);
    }
    split2<true>(source, x, half, j);
    split(InPlace{}, x, half, 2 * j);
    split_truncated(InPlace{}, x + half, half, 2 * j + 1, wanted - half);
  }

  template <class Source>
  void split(Source source, Word* x, size_t len, size_t j) const {
    const size_t children = odd_layers(len) ? 2 : 4, child = len / children;
    Ahead ahead{leaves_at(prime_.forward, j * len)};
    if (children == 2) {
      split2<true>(source, x, child, j);
    } else if (len > kCached) {
      split4(source, x, child, j, 1, [] {});
    } else {
      split4(source, x, child, j, 1, ahead);
    }
    if (len > kCached) {
      for (size_t k = 0; k < children; ++k) split(InPlace{}, x + k * child, child, children * j + k);
    } else {
      split_cached(x, len, j, child, ahead);
    }
  }

  // Finishes node j, which has been split into nodes of the given size.
  void split_cached(Word* x, size_t len, size_t j, size_t size, Ahead ahead) const {
    for (; size > 4 * kLanes; size /= 4) split4(InPlace{}, x, size / 4, j * (len / size), len / size, ahead);
    if (size > kLanes) split4(InPlace{}, x, kLanes, j * (len / size), len / size, ahead);
    split_leaves(x, j * len, len);
  }

  template <bool kRightChild, class Source>
  void split2(Source source, Word* x, size_t half, size_t j) const {
    const Policy p(prime_);
    const Twiddle w = root(prime_.forward.nodes, j);
    for (size_t i = 0; i < half; i += kLanes) {
      Vector a = p.trim(source(x, i)), b = source(x, half + i);
      p.split(a, b, w);
      Policy::store(x + i, a);
      if (kRightChild) Policy::store(x + half + i, b);
    }
  }

  template <size_t kCount>
  struct Vectors {
    Vector v[kCount];
  };

  // Runs begin(offset, w) and end(offset, w, values) on the radix-4 butterflies of `nodes` consecutive nodes from j.
  // w(0) is the node's twiddle factor, and w(1) and w(2) are its children's.
  template <class Begin, class End>
  static BGV_INLINE void for_butterflies(const Word* roots, size_t quarter, size_t j, size_t nodes, Begin begin,
                                         End end) {
    const auto twiddles_of = [roots](size_t node) {
      return [roots, node](size_t k) { return root(roots, k ? 2 * node + k - 1 : node); };
    };
    if (quarter >= 16 * kLanes) {
      for (size_t k = 0; k < nodes; ++k) {
        const auto table = twiddles_of(j + k);
        const Twiddle held[] = {table(0), table(1), table(2)};
        const auto w = [&held](size_t i) { return held[i]; };
        pipeline(
            quarter / kLanes, [&](size_t i) BGV_INLINE { return begin(4 * quarter * k + i * kLanes, w); },
            [&](size_t i, Vectors<4> x) BGV_INLINE { end(4 * quarter * k + i * kLanes, w, x); });
      }
      return;
    }
    const int shift = __builtin_ctzll(quarter / kLanes);
    const auto offset = [=](size_t i) { return i * kLanes + 3 * quarter * (i >> shift); };
    pipeline(
        nodes << shift, [&](size_t i) BGV_INLINE { return begin(offset(i), twiddles_of(j + (i >> shift))); },
        [&](size_t i, Vectors<4> x) BGV_INLINE { end(offset(i), twiddles_of(j + (i >> shift)), x); });
  }

  template <class Source, class Fetch>
  BGV_INLINE void split4(Source source, Word* x, size_t quarter, size_t j, size_t nodes, Fetch&& fetch) const {
    const Policy p(prime_);
    const auto begin = [&](size_t at, auto w) BGV_INLINE {
      fetch();
      Vectors<4> y;
      BGV_UNROLL for (size_t k = 0; k < 4; ++k) y.v[k] = source(x, at + k * quarter);
      y.v[0] = p.trim(y.v[0]);
      p.split(y.v[1], y.v[3], w(0));
      p.split(y.v[0], y.v[2], w(0));
      return y;
    };
    const auto end = [&](size_t at, auto w, Vectors<4> y) BGV_INLINE {
      p.split(y.v[0], y.v[1], w(1));
      p.split(y.v[2], y.v[3], w(2));
      BGV_UNROLL for (size_t k = 0; k < 4; ++k) Policy::store(x + at + k * quarter, y.v[k]);
    };
    for_butterflies(prime_.forward.nodes, quarter, j, nodes, begin, end);
  }

  // The layer of a transposed square in which each column is `nodes` nodes.
  template <bool kForward>
  static BGV_INLINE void leaf_layer(const Policy& p, Vector* v, const Word* w, size_t nodes) {
    const size_t half = kLanes / nodes / 2;
    BGV_UNROLL for (size_t b = 0; b < kLanes / 2; ++b) {
      const size_t node = b / half, i = b + node * half;
      const Twiddle twiddle = Policy::twiddles(w + (nodes - 1 + node) * kLeafVector);
      if (kForward) {
        p.split(v[i], v[i + half], twiddle);
      } else {
        p.join(v[i], v[i + half], twiddle);
        if (half > 1) v[i] = p.trim(v[i]);
      }
    }
  }

  void split_leaves(Word* x, size_t point, size_t count) const {
    const Policy p(prime_);
    const Word* const w = leaves_at(prime_.forward, point);
    const auto begin = [&](size_t square) BGV_INLINE {
      Vectors<kLanes> y;
      Policy::load_transposed(y.v, x + square * kSquare);
      if constexpr (kLanes > 1) leaf_layer<true>(p, y.v, w + square * kLeafWords, 1);
      return y;
    };
    const auto end = [&](size_t square, Vectors<kLanes> y) BGV_INLINE {
      BGV_UNROLL for (size_t nodes = 2; nodes < kLanes; nodes *= 2) {
        leaf_layer<true>(p, y.v, w + square * kLeafWords, nodes);
      }
      BGV_UNROLL for (size_t i = 0; i < kLanes; ++i) Policy::store(x + square * kSquare + i * kLanes, p.reduce(y.v[i]));
    };
    pipeline(count / kSquare, begin, end);
  }

  // The root, whose coefficients from half + extra on are zero. The results are scaled by the node's length.
  void join_root(Word* x, size_t half, size_t extra) const {
    const Policy p(prime_);
    join(x, half, 0);
    for (size_t i = extra; i < half; i += kLanes) {
      const Vector left = Policy::load(x + i);
      Policy::store(x + half + i, left);
      Policy::store(x + i, p.trim(p.add(left, left)));
    }
    join_truncated(x + half, half, 1, extra);
    for (size_t i = 0; i < extra; i += kLanes) {
      const Vector left = Policy::load(x + i), right = Policy::load(x + half + i);
      Policy::store(x + i, p.trim(p.add(left, right)));
      Policy::store(x + half + i, p.trim(p.sub(left, right)));
    }
  }

  // x holds `known` values and then the remaining coefficients; on return it starts with `known` coefficients.
  void join_truncated(Word* x, size_t len, size_t j, size_t known) const {
    if (known == 0) return;
    if (known == len) return join(x, len, j);
    const Policy p(prime_);
    const size_t half = len / 2;
    const Twiddle w = root(prime_.forward.nodes, j);
    if (known >= half) {
      join(x, half, 2 * j);
      for (size_t i = known - half; i < half; i += kLanes) {
        const Vector left = Policy::load(x + i), right = p.trim(p.sub(left, p.mul(Policy::load(x + half + i), w)));
        Policy::store(x + i, p.trim(p.add(left, right)));
        Policy::store(x + half + i, right);
      }
      join_truncated(x + half, half, 2 * j + 1, known - half);
      join2(x, half, j, known - half);
      return;
    }
    const Twiddle one_half = Policy::twiddle(prime_.half);
    for (size_t i = known; i < half; i += kLanes) {
      Policy::store(x + i, p.mul(p.add(Policy::load(x + i), p.mul(Policy::load(x + half + i), w)), one_half));
    }
    join_truncated(x, half, 2 * j, known);
    for (size_t i = 0; i < known; i += kLanes) {
      const Vector left = Policy::load(x + i);
      Policy::store(x + i, p.trim(p.sub(p.add(left, left), p.mul(Policy::load(x + half + i), w))));
    }
  }

  void join(Word* x, size_t len, size_t j) const {
    const size_t children = odd_layers(len) ? 2 : 4, child = len / children;
    Ahead ahead{leaves_at(prime_.inverse, (j + 1) * len)};  // those of the next node
    if (len > kCached) {
      for (size_t k = 0; k < children; ++k) join(x + k * child, child, children * j + k);
    } else {
      join_leaves(x, j * len, len);
      join4(x, kLanes, j * (len / (4 * kLanes)), len / (4 * kLanes), ahead);
      for (size_t size = 16 * kLanes; size <= child; size *= 4) join4(x, size / 4, j * (len / size), len / size, ahead);
    }
    if (children == 2) {
      join2(x, child, j, child);
    } else if (len > kCached) {
      join4(x, child, j, 1, [] {});
    } else {
      join4(x, child, j, 1, ahead);
    }
  }

  void join2(Word* x, size_t half, size_t j, size_t count) const {
    const Policy p(prime_);
    const Twiddle w = root(prime_.inverse.nodes, j);
    for (size_t i = 0; i < count; i += kLanes) {
      Vector a = Policy::load(x + i), b = Policy::load(x + half + i);
      p.join(a, b, w);
      Policy::store(x + i, p.trim(a));
      Policy::store(x + half + i, b);
    }
  }

  template <class Fetch>
  BGV_INLINE void join4(Word* x, size_t quarter, size_t j, size_t nodes, Fetch&& fetch) const {
    const Policy p(prime_);
    const auto begin = [&](size_t at, auto w) BGV_INLINE {
      fetch();
      Vectors<4> y;
      BGV_UNROLL for (size_t k = 0; k < 4; ++k) y.v[k] = Policy::load(x + at + k * quarter);
      p.join(y.v[0], y.v[1], w(1));
      p.join(y.v[2], y.v[3], w(2));
      return y;
    };
    const auto end = [&](size_t at, auto w, Vectors<4> y) BGV_INLINE {
      p.join(y.v[0], y.v[2], w(0));
      p.join(y.v[1], y.v[3], w(0));
      BGV_UNROLL for (size_t k = 0; k < 4; ++k) Policy::store(x + at + k * quarter, k < 2 ? p.trim(y.v[k]) : y.v[k]);
    };
    for_butterflies(prime_.inverse.nodes, quarter, j, nodes, begin, end);
  }

  void join_leaves(Word* x, size_t point, size_t count) const {
    if constexpr (kLanes > 1) {
      const Policy p(prime_);
      const Word* const w = leaves_at(prime_.inverse, point);
      const auto begin = [&](size_t square) BGV_INLINE {
        Vectors<kLanes> y;
        BGV_UNROLL for (size_t i = 0; i < kLanes; ++i) y.v[i] = Policy::load(x + square * kSquare + i * kLanes);
        leaf_layer<false>(p, y.v, w + square * kLeafWords, kLanes / 2);
        return y;
      };
      const auto end = [&](size_t square, Vectors<kLanes> y) BGV_INLINE {
        BGV_UNROLL for (size_t nodes = kLanes / 4; nodes > 0; nodes /= 2) {
          leaf_layer<false>(p, y.v, w + square * kLeafWords, nodes);
        }
        Policy::store_transposed(x + square * kSquare, y.v);
      };
      pipeline(count / kSquare, begin, end);
    }
  }
};

}  // namespace
}  // namespace bgv
