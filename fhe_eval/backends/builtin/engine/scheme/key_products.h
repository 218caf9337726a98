// A key switch modulo one prime: from the digits' rows to the results'.
#pragma once

#include <array>

#include "ring/rns.h"

namespace bgv {

struct KeyUse {
  std::vector<const Word*> key;  // packed spectra, by part and then digit
  const Positions* permutation;  // null for relinearisation
  std::array<Word*, 2> rows;     // of the result
  Onto onto;
};

// What each part of every product gains before it is permuted. Any pointer may be null.
struct Addends {
  std::array<const Word*, 2> rows;
  Word row_weight;
  std::array<const Word*, 2> spectra;  // only with a single key
  Word spectrum_weight;
};

class KeyProducts {
 public:
  KeyProducts(Rns& rns, const Shape& shape, const Field& field, Poly digits, const Addends& addends);

  // The uses have rows of their own, or are all summed into the first one's.
  void apply(const std::vector<KeyUse>& uses);

 private:
  void in_powers(const KeyUse* uses, size_t count, bool first, bool last);
  void in_periods(const std::vector<KeyUse>& uses, size_t part);

  Rns& rns_;
  const Shape& shape_;
  const Field& field_;
  const Poly digits_;
  const Addends addends_;
  const std::vector<Buffer> buffers_;
  std::vector<Word*> spectra_;
};

}  // namespace bgv
