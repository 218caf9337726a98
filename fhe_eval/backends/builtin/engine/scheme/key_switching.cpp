// Hybrid key switching.
//
// The last part of a ciphertext is cut into digits, each centred modulo a run of primes. Modulo Q·X, where X is a
// product of special primes, Σ digit·key ≈ X·part·s'. Dividing by X then scales the keys' errors down. The keys hold
// the product P of all special primes, so with X ≠ P the part is first divided by P/X modulo Q.
//
// Automorphisms permute after the switch, so all the elements of a call share the digits' transforms.
#include <algorithm>
#include <cmath>

#include "scheme/engine.h"
#include "kernels/modular.h"

namespace bgv {

// The digits of a polynomial divided by the unused special primes, modulo any prime.
class Engine::Digits {
 public:
  Digits(Engine& engine, const Poly& poly, const SwitchPlan& plan)
      : engine_(engine),
        poly_(poly),
        unused_(engine.chain_.special().begin() + plan.specials, engine.chain_.special().end()) {
    size_t first = 0;
    for (const Basis& primes : plan.digits) {
      const Sharing sharing(primes, engine.kernels_, [&](Word q) { return multiplier(q); });
      digits_.push_back({sharing, first, engine.rns_.rows->take(sharing.count)});
      first += primes.size();
    }
    engine.rns_.for_ranges(digits_.size(), [&](size_t j, size_t begin, size_t n) {
      const Digit& digit = digits_[j];
      const Word* rows[kMaxBasis];
      Word* shares[kMaxBasis];
      for (size_t i = 0; i < digit.sharing.basis.size(); ++i) rows[i] = poly[digit.first + i].get() + begin;
      for (size_t i = 0; i < digit.sharing.count; ++i) shares[i] = digit.shares[i].get() + begin;
      digit.sharing.split(shares, rows, n);
    });
  }

  size_t size() const { return digits_.size(); }

  // The spectrum of digit j modulo `field`, which is prime i of the extended basis.
  void transform(size_t j, const Field& field, size_t i, Word* spectrum) const {
    const Digit& digit = digits_[j];
    const Basis& primes = digit.sharing.basis;
    const Word q = field.q();
    const bool own = contains(primes, &field);
    if (own && unused_.empty()) return field.forward(poly_[i].get(), spectrum);
    // A lone share is a centred double, and the transform takes those up to 2q.
    if (digit.shares.size() == 1 && primes[0]->q() < 4 * q) return field.forward(digit.shares[0].get(), spectrum);
    const Buffer row = engine_.rns_.rows->take();
    if (own) {
      field.scale(row.get(), multiplier(q), poly_[i].get());
    } else {
      const Word* shares[kMaxBasis];
      Word factors[kMaxBasis];
      for (size_t k = 0; k < digit.shares.size(); ++k) {
        shares[k] = digit.shares[k].get();
        factors[k] = field.factor(k < primes.size() ? product_mod(primes, q, primes[k]) : q - product_mod(primes, q));
      }
      field.dot(row.get(), shares, factors, digit.shares.size(), engine_.ring_.shape().stride);
    }
    field.forward(row.get(), spectrum);
  }

 private:
  struct Digit {
    Sharing sharing;
    size_t first;  // its first row
    Poly shares;
  };

  Word multiplier(Word q) const { return inverse_mod(product_mod(unused_, q), q); }

  Engine& engine_;
  const Poly& poly_;
  const Basis unused_;
  std::vector<Digit> digits_;
};

// `in` has room for two rows.
void Engine::permute(const Field& field, Word* out, Word* in, const std::vector<std::uint32_t>& sources) const {
  const size_t stride = ring_.shape().stride;
  const std::uint32_t* const source = sources.data();
  if (ring_.shape().negacyclic) field.scale(in + stride, field.q() - 1, in);
  BGV_UNROLL for (size_t i = 0; i < stride; ++i) out[i] = in[source[i]];
}

// One result for each key, or their sum. A null key is the identity, and may only be a later term of a sum.
std::vector<Ciphertext> Engine::switch_keys(const Ciphertext& given, const std::vector<const SwitchingKey*>& keys,
                                            bool sum) {
  const SwitchPlan& plan = planner_.plan(given.level(), given.capacity, keys.size());
  const size_t level = plan.level;
  const Ciphertext a = at_level(given, level);
  const Basis basis = chain_.extended(level, plan.specials), extension(basis.begin() + level, basis.end());

  const double terms = sum ? std::log2(static_cast<double>(keys.size())) : 0;
  const double capacity = add_capacities(a.capacity, plan.capacity) - terms;
  std::vector<Ciphertext> results(sum ? 1 : keys.size(), {rns_.rows, {}, a.t, a.factor, capacity});
  for (Ciphertext& result : results) result.parts = rns_.new_parts(2, basis.size());
  const Digits digits(*this, *a.parts.back(), plan);
  rns_.threads.run(basis.size(), [&](size_t i) {
    const Field& field = *basis[i];
    const size_t key_prime = i < level ? i : i - level + chain_.levels();
    const Word raise = product_mod(extension, field.q());
    const std::vector<Buffer> spectra = rns_.spectra.take(digits.size());
    rns_.threads.run(digits.size(), [&](size_t j) { digits.transform(j, field, i, spectra[j].get()); });
    rns_.threads.run(2, [&](size_t part) {
      const Word* const own = i < level ? (*a.parts[part])[i].get() : nullptr;
      const Word* const addend = part + 1 < a.parts.size() ? own : nullptr;
      const Buffer product = rns_.spectra.take(), unpermuted = rns_.spectra.take();
      for (size_t k = 0; k < keys.size(); ++k) {
        Word* const row = (*results[sum ? 0 : k].parts[part])[i].get();
        if (!keys[k]) {
          if (own) field.add(row, 1, row, raise, own);
          continue;
        }
        const Word *left[kMaxBasis], *right[kMaxBasis];
        for (size_t j = 0; j < plan.key_digits; ++j) {
          left[j] = spectra[j / plan.merged].get(), right[j] = keys[k]->rows[key_row(key_prime, part, j)].get();
        }
        field.packed_products(product.get(), left, right, plan.key_digits);
        const bool permuted = !keys[k]->permutation.empty(), added = sum && k > 0;
        field.inverse(product.get(), permuted ? unpermuted.get() : row, addend, raise);
        if (permuted) permute(field, added ? product.get() : row, unpermuted.get(), keys[k]->permutation);
        if (added) field.add(row, 1, row, 1, product.get());
      }
    });
  });
  for (Ciphertext& result : results) result = settle(result, basis, level);
  return results;
}

// The keys of the elements other than the identity.
std::vector<const Engine::SwitchingKey*> Engine::keys_for(const std::vector<size_t>& elements) const {
  std::vector<const SwitchingKey*> keys;
  for (const size_t element : elements) {
    if (element % ring_.m() == 1) continue;
    const auto key = automorphism_keys_.find(element % ring_.m());
    if (key == automorphism_keys_.end()) {
      throw std::invalid_argument("no key was made for X -> X^" + std::to_string(element));
    }
    keys.push_back(&key->second);
  }
  return keys;
}

Ciphertext Engine::relinearize(const Ciphertext& a) {
  check(a, 3);
  return a.parts.size() == 2 ? a : switch_keys(a, {&relinearization_key_}, false)[0];
}

std::vector<Ciphertext> Engine::automorphisms(const Ciphertext& a, const std::vector<size_t>& elements) {
  check(a, 2);
  const std::vector<const SwitchingKey*> keys = keys_for(elements);
  std::vector<Ciphertext> results = keys.empty() ? std::vector<Ciphertext>{} : switch_keys(a, keys, false);
  for (size_t k = 0; k < elements.size(); ++k) {
    if (elements[k] % ring_.m() == 1) results.insert(results.begin() + k, a);
  }
  return results;
}

Ciphertext Engine::automorphism_sum(const Ciphertext& a, const std::vector<size_t>& elements) {
  check(a, 2);
  std::vector<const SwitchingKey*> keys = keys_for(elements);
  if (keys.empty()) return combine({&a}, {static_cast<Signed>(elements.size())});
  keys.resize(elements.size(), nullptr);
  return switch_keys(a, keys, true)[0];
}

}  // namespace bgv
