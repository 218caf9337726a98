// A view of an engine's insides, for tests and benchmarks.
#pragma once

#include "scheme/engine.h"

namespace bgv {

class Probe {
 public:
  explicit Probe(Engine& engine) : engine_(engine) {}

  // The ciphertext primes and then the special ones.
  std::vector<Word> primes() const;
  Coefficients secret() const;  // as it was drawn
  // The centred residues of one part modulo one of the primes.
  Coefficients ciphertext_row(const Ciphertext& a, size_t part, size_t prime) const;
  Coefficients public_key_row(size_t part, size_t prime) const;
  // The sum of the samples up to that digit. Element 0 is the relinearisation key.
  Coefficients switching_key_row(size_t element, size_t digit, size_t part, size_t prime) const;
  // Decrypts with no check, under this engine's secret, a ciphertext of any engine with the same parameters.
  Coefficients decrypt_unchecked(const Ciphertext& a) const;
  // The processor time of one forward and of one inverse transform, in seconds: the least of `repeats` tries.
  std::pair<double, double> time_transforms(size_t repeats) const;

 private:
  const Field& field(size_t prime) const;
  Buffer spectrum_of_one(const Field& field) const;
  Coefficients from_row(const Field& field, const Word* row) const;
  Coefficients from_product(const Field& field, Word* spectrum) const;

  Engine& engine_;
};

}  // namespace bgv
