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
// inside a vector are done on transposed squares, which are left transposed.
#pragma once

#include "kernels.h"

namespace bgv {
namespace {

template <class Policy>
class Transform {
  using Vector = typename Policy::Vector;
  using Twiddle = typename Policy::Twiddle;
  static constexpr size_t kLanes = Policy::kLanes;
  static constexpr size_t kCached = 1024;  // a node this short is finished breadth first
  static constexpr size_t kWays = Policy::kWays;  // independent butterflies in flight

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
    if (children == 2) {
      split2<true>(source, x, child, j);
    } else {
      split4(source, x, child, j, 1);
    }
    if (child > kCached) {
      for (size_t k = 0; k < children; ++k) split(InPlace{}, x + k * child, child, children * j + k);
      return;
    }
    const size_t together = len > kCached ? 1 : children;
    for (size_t k = 0; k < children; k += together) {
      Word* const part = x + k * child;
      size_t first = children * j + k, nodes = together;
      for (size_t size = child; size > kLanes; size /= 4, first *= 4, nodes *= 4) {
        split4(InPlace{}, part, size / 4, first, nodes);
      }
      split_leaves(part, first * kLanes, together * child);
    }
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

  // Calls step(offsets, nodes) on kWays radix-4 butterflies at a time, over `nodes` consecutive nodes from j.
  template <class Step>
  [[gnu::always_inline]] static void for_butterflies(size_t quarter, size_t j, size_t nodes, Step step) {
    size_t at[kWays], node[kWays];
    if (quarter >= kWays * kLanes) {
      for (size_t k = 0; k < nodes; ++k) {
        for (size_t i = 0; i < quarter; i += kWays * kLanes) {
          for (size_t u = 0; u < kWays; ++u) at[u] = 4 * quarter * k + i + u * kLanes, node[u] = j + k;
          step(at, node, quarter);
        }
      }
    } else {
      for (size_t k = 0; k < nodes; k += kWays) {
        for (size_t u = 0; u < kWays; ++u) at[u] = 4 * kLanes * (k + u), node[u] = j + k + u;
        step(at, node, kLanes);
      }
    }
  }

  template <class Source>
  void split4(Source source, Word* x, size_t quarter, size_t j, size_t nodes) const {
    const Policy p(prime_);
    const Word* const w = prime_.forward.nodes;
    for_butterflies(quarter, j, nodes, [=](const size_t* at, const size_t* node, size_t gap) BGV_INLINE {
      Vector v[kWays][4];
      BGV_UNROLL for (size_t u = 0; u < kWays; ++u) {
        v[u][1] = source(x, at[u] + gap), v[u][3] = source(x, at[u] + 3 * gap);
        p.split(v[u][1], v[u][3], root(w, node[u]));
      }
      BGV_UNROLL for (size_t u = 0; u < kWays; ++u) {
        v[u][0] = p.trim(source(x, at[u])), v[u][2] = source(x, at[u] + 2 * gap);
        p.split(v[u][0], v[u][2], root(w, node[u]));
      }
      BGV_UNROLL for (size_t k = 0; k < 4; k += 2) {
        BGV_UNROLL for (size_t u = 0; u < kWays; ++u) {
          p.split(v[u][k], v[u][k + 1], root(w, 2 * node[u] + k / 2));
          Policy::store(x + at[u] + k * gap, v[u][k]);
          Policy::store(x + at[u] + (k + 1) * gap, v[u][k + 1]);
        }
      }
    });
  }

  static constexpr size_t kSquare = kLanes * kLanes;
  static constexpr size_t kLeafVector = kLanes * Policy::kTwiddleWords;
  static constexpr size_t kLeafWords = (kLanes - 1) * kLeafVector;

  void split_leaves(Word* x, size_t point, size_t count) const {
    const Policy p(prime_);
    const Word* w = prime_.forward.leaves + (point - first_point_) / kSquare * kLeafWords;
    for (Word* const end = x + count; x < end; x += kWays * kSquare, w += kWays * kLeafWords) {
      Vector v[kWays][kLanes];
      BGV_UNROLL for (size_t u = 0; u < kWays; ++u) Policy::load_transposed(v[u], x + u * kSquare);
      BGV_UNROLL for (size_t nodes = 1; nodes < kLanes; nodes *= 2) {
        const size_t half = kLanes / nodes / 2;
        BGV_UNROLL for (size_t b = kLanes / 2; b > 0; --b) {
          const size_t node = (b - 1) / half, i = b - 1 + node * half;
          BGV_UNROLL for (size_t u = 0; u < kWays; ++u) {
            p.split(v[u][i], v[u][i + half], Policy::twiddles(w + u * kLeafWords + (nodes - 1 + node) * kLeafVector));
          }
        }
      }
      BGV_UNROLL for (size_t u = 0; u < kWays; ++u) {
        BGV_UNROLL for (size_t i = 0; i < kLanes; ++i) Policy::store(x + u * kSquare + i * kLanes, p.reduce(v[u][i]));
      }
    }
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
    if (len > kCached) {
      for (size_t k = 0; k < children; ++k) join(x + k * child, child, children * j + k);
    } else {
      join_leaves(x, j * len, len);
      for (size_t size = 4 * kLanes; size <= child; size *= 4) join4(x, size / 4, j * (len / size), len / size);
    }
    if (children == 2) {
      join2(x, child, j, child);
    } else {
      join4(x, child, j, 1);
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

  void join4(Word* x, size_t quarter, size_t j, size_t nodes) const {
    const Policy p(prime_);
    const Word* const w = prime_.inverse.nodes;
    for_butterflies(quarter, j, nodes, [=](const size_t* at, const size_t* node, size_t gap) BGV_INLINE {
      Vector v[kWays][4];
      BGV_UNROLL for (size_t k = 0; k < 4; k += 2) {
        BGV_UNROLL for (size_t u = 0; u < kWays; ++u) {
          v[u][k] = Policy::load(x + at[u] + k * gap), v[u][k + 1] = Policy::load(x + at[u] + (k + 1) * gap);
          p.join(v[u][k], v[u][k + 1], root(w, 2 * node[u] + k / 2));
        }
      }
      BGV_UNROLL for (size_t k = 0; k < 2; ++k) {
        BGV_UNROLL for (size_t u = 0; u < kWays; ++u) {
          p.join(v[u][k], v[u][k + 2], root(w, node[u]));
          Policy::store(x + at[u] + k * gap, p.trim(v[u][k]));
          Policy::store(x + at[u] + (k + 2) * gap, v[u][k + 2]);
        }
      }
    });
  }

  void join_leaves(Word* x, size_t point, size_t count) const {
    if (kLanes == 1) return;
    const Policy p(prime_);
    const Word* w = prime_.inverse.leaves + (point - first_point_) / kSquare * kLeafWords;
    for (Word* const end = x + count; x < end; x += kWays * kSquare, w += kWays * kLeafWords) {
      Vector v[kWays][kLanes];
      BGV_UNROLL for (size_t u = 0; u < kWays; ++u) {
        BGV_UNROLL for (size_t i = 0; i < kLanes; ++i) v[u][i] = Policy::load(x + u * kSquare + i * kLanes);
      }
      BGV_UNROLL for (size_t half = 1; half < kLanes; half *= 2) {
        const size_t nodes = kLanes / half / 2;
        BGV_UNROLL for (size_t b = 0; b < kLanes / 2; ++b) {
          const size_t node = b / half, i = b + node * half;
          BGV_UNROLL for (size_t u = 0; u < kWays; ++u) {
            p.join(v[u][i], v[u][i + half], Policy::twiddles(w + u * kLeafWords + (nodes - 1 + node) * kLeafVector));
            if (half > 1) v[u][i] = p.trim(v[u][i]);
          }
        }
      }
      BGV_UNROLL for (size_t u = 0; u < kWays; ++u) Policy::store_transposed(x + u * kSquare, v[u]);
    }
  }
};

}  // namespace
}  // namespace bgv
