#include "kernels/dispatch.h"

#include <stdexcept>

namespace bgv {
namespace {

std::vector<const Kernels*> usable_kernels() {
  bool ifma = false, avx2 = false;
#ifdef __x86_64__
  ifma = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512ifma");
  avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#endif
#ifdef BGV_EMULATE_IFMA
  ifma = true;
#endif
  std::vector<const Kernels*> usable;
  if (ifma && kIfmaKernels) usable.push_back(kIfmaKernels);
  if (avx2 && kAvx2Kernels) usable.push_back(kAvx2Kernels);
  usable.push_back(kPortableKernels);
  return usable;
}

}  // namespace

std::vector<std::string> instruction_sets() {
  std::vector<std::string> names;
  for (const Kernels* kernels : usable_kernels()) names.emplace_back(kernels->name);
  return names;
}

const Kernels& kernels_named(const std::string& name) {
  for (const Kernels* kernels : usable_kernels()) {
    if (name == kernels->name) return *kernels;
  }
  throw std::invalid_argument("the instruction set " + name + " is not available here");
}

}  // namespace bgv
