// How a convolution over a product of cyclic groups is laid out and cut into passes.
#pragma once

#include "ring/ring.h"

namespace bgv {

class TensorLayout {
 public:
  explicit TensorLayout(const RingPlan& plan);
  TensorLayout(const TensorLayout&) = delete;

  const Tensor& tensor() const { return tensor_; }
  size_t words() const { return tensor_.height * tensor_.width; }
  // In a row, of the i-th member of the group. The last axis varies fastest.
  std::uint32_t position(size_t i) const;
  // The order of the root of unity that the passes need, and the factor by which they scale there and back.
  size_t root_order() const { return root_order_; }
  size_t scale() const { return tensor_.outer * tensor_.extent / tensor_.middle; }
  // The constants of all passes, modulo q.
  std::vector<Word> twiddles(Word q, Word root) const;

 private:
  void add_passes(const std::vector<size_t>& lengths, size_t last_span);

  Tensor tensor_{};
  size_t inner_ = 1, root_order_ = 1, constants_ = 0;
  std::vector<Pass> passes_;
  std::vector<size_t> lengths_;  // of each pass's axis
  Positions places_, wraps_;
};

}  // namespace bgv
