#include "ring/fourier.h"

#include <algorithm>

#include "kernels/modular.h"

namespace bgv {
namespace {

constexpr size_t kLongestDirect = 32;

Complex turn(size_t part, size_t whole) {
  return std::polar(1.0, 2 * kPi * static_cast<double>(part % whole) / static_cast<double>(whole));
}

// The tree of transform_kernels.h. Going back scales by the length.
void tree(Complex* x, size_t len, size_t node, const std::vector<Complex>& roots, bool back) {
  const size_t half = len / 2;
  if (half == 0) return;
  const Complex w = roots[node];
  for (size_t i = 0; !back && i < half; ++i) {
    const Complex product = w * x[half + i];
    x[half + i] = x[i] - product, x[i] += product;
  }
  tree(x, half, 2 * node, roots, back);
  tree(x + half, half, 2 * node + 1, roots, back);
  for (size_t i = 0; back && i < half; ++i) {
    const Complex difference = x[i] - x[half + i];
    x[i] += x[half + i], x[half + i] = difference * std::conj(w);
  }
}

template <class Visit>
void for_lines(std::vector<Complex>& x, size_t length, size_t span, Visit visit) {
  for (size_t block = 0; block < x.size(); block += length * span) {
    for (size_t first = block; first < block + span; ++first) visit(&x[first]);
  }
}

void direct(std::vector<Complex>& x, size_t length, size_t span) {
  std::vector<Complex> matrix(length * length), in(length);
  for (size_t i = 0; i < matrix.size(); ++i) matrix[i] = turn(i / length * (i % length), length);
  for_lines(x, length, span, [&](Complex* line) {
    for (size_t i = 0; i < length; ++i) in[i] = std::exchange(line[i * span], 0);
    for (size_t i = 0; i < length; ++i) {
      for (size_t k = 0; k < length; ++k) line[k * span] += in[i] * matrix[i * length + k];
    }
  });
}

// Bluestein's identity 2ik = i² + k² - (k - i)² makes the values a convolution.
void chirped(std::vector<Complex>& x, size_t length, size_t span) {
  const size_t size = power_of_two_from(2 * length - 1);
  std::vector<Complex> roots(size / 2, 1), chirp(length), signal(size), filter(size);
  for (size_t half = 1; half < size / 2; half *= 2) {
    const Complex step = turn(1, 4 * half);
    for (size_t j = 0; j < half; ++j) roots[half + j] = roots[j] * step;
  }
  for (size_t i = 0; i < length; ++i) {
    chirp[i] = turn(i * i, 2 * length);
    filter[i] = filter[(size - i) % size] = std::conj(chirp[i]) / static_cast<double>(size);
  }
  tree(filter.data(), size, 0, roots, false);
  for_lines(x, length, span, [&](Complex* line) {
    for (size_t i = 0; i < size; ++i) signal[i] = i < length ? line[i * span] * chirp[i] : 0;
    tree(signal.data(), size, 0, roots, false);
    for (size_t i = 0; i < size; ++i) signal[i] *= filter[i];
    tree(signal.data(), size, 0, roots, true);
    for (size_t k = 0; k < length; ++k) line[k * span] = signal[k] * chirp[k];
  });
}

}  // namespace

void fourier(std::vector<Complex>& x, size_t length, size_t span) {
  (length <= kLongestDirect ? direct : chirped)(x, length, span);
}

}  // namespace bgv
