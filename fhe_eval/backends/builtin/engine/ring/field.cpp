#include "ring/field.h"

#include <cmath>
#include <cstring>

#include "kernels/modular.h"

namespace bgv {

Field::Field(Word q, const Shape& shape, const Kernels& kernels)
    : shape_(shape), kernels_(kernels), bits_(std::log2(static_cast<double>(q))) {
  prime_.q = prime_.word_inverse = q;
  for (int i = 0; i < 5; ++i) prime_.word_inverse *= 2 - q * prime_.word_inverse;  // Newton's iteration
  put_twiddle((q + 1) / 2, prime_.half, 1);
  const Word scale = shape.padded ? shape.order : shape.length;
  prime_.unscale = factor(mul_mod(inverse_mod(scale, q), radix(), q));
}

Word Field::radix() const { return static_cast<Word>((Wide{1} << kernels_.radix_bits) % q()); }

Word Field::factor(Word value) const {
  if (kernels_.radix_bits) return static_cast<Word>((Wide{value} << kernels_.radix_bits) % q());
  const double real = static_cast<double>(centred(value < q() ? value : value % q(), q()));
  Word bits;
  std::memcpy(&bits, &real, sizeof bits);
  return bits;
}

void Field::put_twiddle(Word value, Word* at, size_t quotient_offset) const {
  at[0] = kernels_.radix_bits ? value : factor(value);
  if (kernels_.radix_bits) at[quotient_offset] = static_cast<Word>((Wide{value} << kernels_.radix_bits) / q());
}

Roots Field::make_roots(Word root, std::vector<Word>& storage) const {
  std::vector<Word> w(shape_.order / 2, 1);
  for (size_t half = 1; half < w.size(); half *= 2) {
    const Word step = pow_mod(root, shape_.order / (4 * half), q());
    for (size_t j = 0; j < half; ++j) w[half + j] = mul_mod(w[j], step, q());
  }
  const size_t lanes = kernels_.lanes, words = kernels_.radix_bits ? 2 : 1;
  const size_t nodes = w.size() / lanes, first_point = shape_.padded ? 0 : shape_.length;
  constexpr size_t kLine = 8;
  storage.resize((nodes + shape_.points / lanes * (lanes - 1)) * words + kLine);
  Word* const start = storage.data() + (kLine - reinterpret_cast<std::uintptr_t>(storage.data()) / 8 % kLine);
  Word* at = start;
  for (size_t j = 0; j < nodes; ++j, at += words) put_twiddle(w[j], at, 1);
  for (size_t j = first_point / lanes; j < (first_point + shape_.points) / lanes; j += lanes) {
    for (size_t count = 1; count < lanes; count *= 2) {
      for (size_t k = 0; k < count; ++k, at += lanes * words) {
        for (size_t lane = 0; lane < lanes; ++lane) put_twiddle(w[(j + lane) * count + k], at + lane, lanes);
      }
    }
  }
  return {start, start + nodes * words};
}

const Prime& Field::tables() const {
  std::call_once(tables_made_, [this] {
    Word non_square = 2;
    while (pow_mod(non_square, q() / 2, q()) == 1) ++non_square;
    const Word root = pow_mod(non_square, q() / shape_.order, q());
    prime_.forward = make_roots(root, forward_roots_);
    prime_.inverse = make_roots(inverse_mod(root, q()), inverse_roots_);
  });
  return prime_;
}

void Field::forward(const Word* row, Word* spectrum) const {
  ++transforms_;
  kernels_.forward(shape_, tables(), row, spectrum);
}

void Field::inverse(Word* spectrum, Word* row, const Word* addend, Word weight) const {
  ++transforms_;
  kernels_.inverse(shape_, tables(), spectrum, row, addend, factor(weight));
}

void Field::scale(Word* out, Word x, const Word* a) const {
  const Word encoded = factor(x);
  dot(out, &a, &encoded, 1, shape_.stride);
}

void Field::add(Word* out, Word x, const Word* a, Word y, const Word* b) const {
  const Word* const rows[] = {a, b};
  const Word factors[] = {factor(x), factor(y)};
  dot(out, rows, factors, 2, shape_.stride);
}

}  // namespace bgv
