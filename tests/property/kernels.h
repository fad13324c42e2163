#pragma once

#include <string>

#include "random.h"

namespace tirc::property {

/// The text of a small kernel that stays in range and reads nothing unwritten, whenever its symbolic size `n`
/// is positive. Its declared iterator kinds may be false.
std::string randomKernel(Random& random);

}  // namespace tirc::property
