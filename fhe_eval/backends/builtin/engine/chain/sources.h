// Where a ciphertext's noise comes from, so that a sum modulo 2 can choose its terms' signs.
//
// A *source* is noise that one operation made, under one automorphism. Sums and automorphisms are linear, so the noise
// of their result is a weighted sum of sources. Different sources are taken as uncorrelated; then the inner product of
// two ciphertexts' weights is their covariance. Each term of a sum gets the sign that makes its covariance with the
// terms before it negative, so the sum's variance is at most the sum of the terms'. A term that shares no source with
// them gets a random sign, which makes that true on average even of sources that are correlated.
#pragma once

#include <memory>
#include <vector>

#include "ring/ring.h"

namespace bgv {

class Sources {
 public:
  Sources() = default;  // unknown
  explicit Sources(Word name);

  bool known() const { return entries_ != nullptr; }
  Sources moved(const Ring& ring, size_t element) const;
  // These as a share of a larger bound, of which the rest is a new source.
  Sources within(double share, Word name) const;

 private:
  friend class SignedSum;
  struct Entry {
    Word name;
    std::uint32_t element;
    float weight;  // over the ciphertext's bound
    bool operator<(const Entry& b) const { return name != b.name ? name < b.name : element < b.element; }
  };
  using Entries = std::vector<Entry>;  // sorted

  explicit Sources(Entries entries) : entries_(std::make_shared<const Entries>(std::move(entries))) {}

  std::shared_ptr<const Entries> entries_;
};

class SignedSum {
 public:
  // `coins` decide the random signs. They must owe nothing to the noise.
  explicit SignedSum(Word coins) : coins_(coins) {}

  // Takes a term whose bound is this share of the sum's, and gives its sign. The first one is positive.
  int add(const Sources& term, double share);
  // Unknown if they are too many to follow.
  Sources sources() const { return crowded_ ? Sources() : Sources(sum_); }

 private:
  double covariance(const Sources::Entries& term) const;
  void merge(const Sources::Entries& term, float weight);

  Word coins_;
  Sources::Entries sum_;
  bool started_ = false, crowded_ = false;
};

// A hash of two words.
Word mix(Word a, Word b);

}  // namespace bgv
