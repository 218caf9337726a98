// Hybrid key switching.
//
// The last part of a ciphertext is cut into digits, each centred modulo a run of primes. Modulo Q·X, where X is a
// product of special primes, Σ digit·key ≈ X·part·s'. Dividing by X then scales the keys' errors down. The keys hold
// the product P of all special primes, so with X ≠ P the part is first divided by P/X modulo Q.
//
// Automorphisms permute after the switch, so all the elements of a call share the digits' transforms. Where spectra
// can be permuted, a sum of automorphisms shares the inverse transforms too (double hoisting).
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

  // Their spectra modulo `field`, which is prime i of the extended basis.
  std::vector<Buffer> transform(const Field& field, size_t i) const {
    std::vector<Buffer> spectra = engine_.rns_.spectra.take(digits_.size());
    engine_.rns_.threads.run(digits_.size(), [&](size_t j) { transform(j, field, i, spectra[j].get()); });
    return spectra;
  }

 private:
  void transform(size_t j, const Field& field, size_t i, Word* spectrum) const {
    const Digit& digit = digits_[j];
    const Basis& primes = digit.sharing.basis;
    const Word q = field.q();
    const bool own = contains(primes, &field);
    if (own && unused_.empty()) return field.forward(poly_[i].get(), spectrum);
    // A lone share is a centred double, and the transform takes those up to 2q, or 3q/4 for a tensor.
    if (digit.shares.size() == 1 && primes[0]->q() < (engine_.ring_.shape().tensor ? 1.5 : 4) * q) {
      return field.forward(digit.shares[0].get(), spectrum);
    }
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

// One part of a switch, modulo one prime of the extended basis.
class Engine::KeyProducts {
 public:
  // The results are to gain raise·addend, if there is an addend.
  KeyProducts(Engine& engine, const SwitchPlan& plan, const Field& field, size_t i, size_t part,
              const std::vector<Buffer>& digits, const Word* addend, Word raise)
      : engine_(engine),
        plan_(plan),
        field_(field),
        first_key_row_(engine.key_row(i < plan.level ? i : i - plan.level + engine.chain_.levels(), part, 0)),
        digits_(digits),
        addend_(addend),
        raise_(raise),
        product_(engine.rns_.spectra.take()),
        spare_(engine.rns_.spectra.take()) {}

  // The row also gains weight times the product whose spectrum is `pending`, if there is one.
  void relinearize(Word* row, const Word* pending, Word weight) {
    multiply(engine_.relinearization_key_);
    if (pending) field_.add_spectra(product_.get(), weight, pending);
    field_.inverse(product_.get(), row, addend_, raise_);
  }

  // On top of what the row holds if `add`.
  void apply(const SwitchingKey& key, Word* row, bool add) {
    if (key.permutation.empty()) return relinearize(row, nullptr, 0);
    multiply(key);
    const Shape& shape = engine_.ring_.shape();
    field_.inverse(product_.get(), spare_.get(), addend_, raise_);
    if (shape.negacyclic) field_.scale(spare_.get() + shape.stride, field_.q() - 1, spare_.get());
    field_.permute(row, spare_.get(), key.permutation, add);
  }

  void apply_all(const std::vector<const SwitchingKey*>& keys, Word* row) {
    const bool sums_spectra = engine_.ring_.shape().tensor && keys.size() > 1;
    for (size_t k = 0; k < keys.size(); ++k) {
      if (sums_spectra) {
        multiply(*keys[k]);
        field_.permute(spare_.get(), product_.get(), keys[k]->permutation, k > 0);
        if (addend_) field_.permute(row, addend_, keys[k]->permutation, k > 0);
      } else {
        apply(*keys[k], row, k > 0);
      }
    }
    if (sums_spectra) field_.inverse(spare_.get(), row, addend_ ? row : nullptr, raise_);
  }

 private:
  // Summation by parts: the key holds running sums, so each of those meets a difference of two digits.
  void multiply(const SwitchingKey& key) {
    const Word *left[kMaxBasis], *right[kMaxBasis];
    for (size_t j = 0; j < digits_.size(); ++j) {
      left[j] = digits_[j].get(), right[j] = key.rows[first_key_row_ + plan_.last_key_digits[j]].get();
    }
    field_.packed_products(product_.get(), left, right, digits_.size());
  }

  Engine& engine_;
  const SwitchPlan& plan_;
  const Field& field_;
  const size_t first_key_row_;
  const std::vector<Buffer>& digits_;
  const Word* const addend_;
  const Word raise_;
  const Buffer product_, spare_;
};

// One result for each key, or their sum with `identities` times the ciphertext itself.
std::vector<Ciphertext> Engine::switch_keys(const Ciphertext& given, const std::vector<const SwitchingKey*>& keys,
                                            bool sum, size_t identities) {
  const SwitchPlan& plan = planner_.plan(given.level(), given.capacity, keys.size(), sum);
  const size_t level = plan.level;
  const Ciphertext a = at_level(given, level);
  const Basis basis = chain_.extended(level, plan.specials), extension(basis.begin() + level, basis.end());

  const double terms = sum ? std::log2(static_cast<double>(keys.size() + identities)) : 0;
  const double capacity = add_capacities(a.capacity, plan.capacity) - terms;
  std::vector<Ciphertext> results(sum ? 1 : keys.size(), {rns_.rows, {}, a.t, a.factor, capacity});
  for (Ciphertext& result : results) result.parts = rns_.new_parts(2, basis.size());
  const Digits digits(*this, *a.parts.back(), plan);
  rns_.threads.run(basis.size(), [&](size_t i) {
    const Field& field = *basis[i];
    const Word raise = product_mod(extension, field.q());
    const std::vector<Buffer> spectra = digits.transform(field, i);
    rns_.threads.run(2, [&](size_t part) {
      const Word* const own = i < level ? (*a.parts[part])[i].get() : nullptr;
      const Word* const addend = part + 1 < a.parts.size() ? own : nullptr;
      KeyProducts products(*this, plan, field, i, part, spectra, addend, raise);
      if (sum) {
        Word* const row = (*results[0].parts[part])[i].get();
        products.apply_all(keys, row);
        if (own && identities) field.add(row, 1, row, mul_mod(raise, identities, field.q()), own);
      } else {
        for (size_t k = 0; k < keys.size(); ++k) products.apply(*keys[k], (*results[k].parts[part])[i].get(), false);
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
    if (ring_.automorphism(element) == 1) continue;
    const auto key = automorphism_keys_.find(ring_.automorphism(element));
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

// The first two parts go straight to the extended basis. Modulo the primes that it shares with the product's, they stay
// spectra until the switch's own inverse transforms.
Ciphertext Engine::product(const Ciphertexts& left, const Ciphertexts& right) {
  const std::optional<Products> products = plan_products(left, right);
  if (!products) return relinearize(multiply(left, right));
  const Basis& from = products->basis;
  const Word t = products->t;
  const size_t level = chain_.resting_level(products->capacity, t, 3, chain_.levels());
  const Basis& resting = chain_.prefix(level);
  const double capacity = from == resting ? products->capacity : chain_.capacity_at(level, products->capacity, t, 3);
  const SwitchPlan& plan = planner_.plan(level, capacity, 1, false);
  const Basis basis = chain_.extended(plan.level, plan.specials);

  std::vector<Poly> pending;
  std::vector<Part> parts = tensor(*products, basis, pending);
  const Part last =
      rns_.switch_modulus(rns_.switch_modulus({parts[2]}, from, resting, t), resting, chain_.prefix(plan.level), t)[0];
  parts = rns_.switch_modulus({parts[0], parts[1]}, from, basis, t);
  const Digits digits(*this, *last, plan);
  rns_.threads.run(basis.size(), [&](size_t i) {
    const Field& field = *basis[i];
    const Word weight = contains(from, &field) ? Rns::kept_weight(from, basis, field.q()) : 0;
    const std::vector<Buffer> spectra = digits.transform(field, i);
    rns_.threads.run(2, [&](size_t part) {
      Word* const row = (*parts[part])[i].get();
      KeyProducts(*this, plan, field, i, part, spectra, row, 1).relinearize(row, pending[part][i].get(), weight);
    });
  });
  return settle({rns_.rows, parts, t, products->factor, add_capacities(capacity, plan.capacity)}, basis, plan.level);
}

std::vector<Ciphertext> Engine::automorphisms(const Ciphertext& a, const std::vector<size_t>& elements) {
  check(a, 2);
  const std::vector<const SwitchingKey*> keys = keys_for(elements);
  std::vector<Ciphertext> results = keys.empty() ? std::vector<Ciphertext>{} : switch_keys(a, keys, false);
  for (size_t k = 0; k < elements.size(); ++k) {
    if (ring_.automorphism(elements[k]) == 1) results.insert(results.begin() + k, a);
  }
  return results;
}

Ciphertext Engine::automorphism_sum(const Ciphertext& a, const std::vector<size_t>& elements) {
  check(a, 2);
  const std::vector<const SwitchingKey*> keys = keys_for(elements);
  if (keys.empty()) return combine({&a}, {static_cast<Signed>(elements.size())});
  return switch_keys(a, keys, true, elements.size() - keys.size())[0];
}

}  // namespace bgv
