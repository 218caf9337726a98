// Fourier transforms of any length over the complex numbers, for canonical embeddings.
#pragma once

#include <complex>
#include <vector>

namespace bgv {

using Complex = std::complex<double>;
constexpr double kPi = 3.14159265358979323846;

// In place, along one axis of an array: the axis has `length` entries, which lie `span` apart.
void fourier(std::vector<Complex>& x, std::size_t length, std::size_t span);

}  // namespace bgv
