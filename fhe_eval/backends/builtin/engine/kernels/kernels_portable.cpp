// Arithmetic on one 64-bit word at a time, for any processor.
#include "kernels/integer_policy.h"
#include "kernels/kernel_table.h"

namespace bgv {
namespace {

struct OneLane {
  using Vector = Word;
  using Real = double;
  using Sum = unsigned __int128;
  static constexpr size_t kLanes = 1;
  static constexpr unsigned kRadixBits = 64;

  static Word low(Word a, Word b) { return a * b; }
  static Word add_low(Word sum, Word a, Word b) { return sum + a * b; }
  static Word high(Word a, Word b) { return high_part(Sum{a} * b); }
  static Sum start(Word carry) { return Sum{carry} << 64; }
  static void accumulate(Sum& sum, Word a, Word b) { sum += Sum{a} * b; }
  static Word low_part(Sum sum) { return static_cast<Word>(sum); }
  static Word high_part(Sum sum) { return static_cast<Word>(sum >> 64); }
  static void transpose(Word*) {}
  static Real to_real(Word x) { return static_cast<double>(static_cast<Signed>(x)); }
  static Word nearest(Real x) { return static_cast<Word>(static_cast<Signed>(x + 0.5)); }
};

constexpr Kernels kKernels = make_kernels<IntegerPolicy<OneLane>>("portable");

}  // namespace

const Kernels* const kPortableKernels = &kKernels;

}  // namespace bgv
