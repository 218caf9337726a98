// The ring Z[X]/Φ_m, held modulo X^m - 1 for odd m and modulo X^(m/2) + 1 for even m.
//
// A class modulo Φ_m has many representatives. The canonical one is in the powerful basis: for each odd prime power
// u^e of m it has no term X^i with i mod u^e ≥ (u - 1)·u^(e-1).
#pragma once

#include <vector>

#include "kernels/kernels.h"

namespace bgv {

using Coefficients = std::vector<Signed>;

class Ring {
 public:
  explicit Ring(size_t m);

  size_t m() const { return m_; }
  size_t phi() const { return basis_.size(); }
  bool power_of_two() const { return factors_.empty(); }
  const Shape& shape() const { return shape_; }
  // The exponents of the powerful basis.
  const std::vector<std::uint32_t>& basis() const { return basis_; }
  // Whether the basis is so much shorter than a row that it pays to round, and to take constants, in canonical form.
  bool redundant() const { return 20 * shape_.length > 27 * phi(); }
  // No coefficient in the powerful basis exceeds this many times the largest canonical embedding.
  double basis_constant() const;

  // Reduces centred residues modulo q to the canonical representative.
  void make_canonical(Signed* coefficients, Word q) const;
  // Where each coefficient of a(X^k) is found in the row of a followed by the row of -a.
  std::vector<std::uint32_t> permutation(size_t k) const;
  // The largest |a(ζ)| over the primitive m-th roots of unity ζ.
  double embedding_norm(const std::vector<double>& a) const;

 private:
  struct Factor {
    size_t prime;
    std::vector<std::uint32_t> pivots;  // for each class modulo length/prime, its one term outside the basis
  };

  size_t m_;
  Shape shape_;
  std::vector<Factor> factors_;  // the odd ones
  std::vector<std::uint32_t> basis_;
};

}  // namespace bgv
