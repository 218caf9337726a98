// The choice of kernels at run time.
#pragma once

#include <string>
#include <vector>

#include "kernels/kernels.h"

namespace bgv {

// The instruction sets that this build has and this processor runs, best first.
std::vector<std::string> instruction_sets();

const Kernels& kernels_named(const std::string& name);

}  // namespace bgv
