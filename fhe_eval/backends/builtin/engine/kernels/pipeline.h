// Software pipelining.
#pragma once

#include "kernels/kernels.h"

namespace bgv {
namespace {

// end(i, begin(i)) for each i < count, with begin one step ahead. The two together are a longer chain of dependent
// instructions than a processor can look past.
template <class Begin, class End>
inline BGV_INLINE void pipeline(size_t count, Begin begin, End end) {
  auto current = begin(0);
  for (size_t i = 1; i < count; ++i) {
    const auto next = begin(i);
    end(i - 1, current);
    current = next;
  }
  end(count - 1, current);
}

}  // namespace
}  // namespace bgv
