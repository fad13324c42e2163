#pragma once

#include <string>

#include "random.h"
#include "tirc/schedule/registry.h"

namespace tirc::property {

/// Any primitive, with the common ones more likely.
const Primitive& randomPrimitive(Random& random);

/// A line of a script that applies the primitive somewhere, legally or not, and needs no other line. Its
/// arguments follow from the primitive's declaration, and it makes only promises that are true.
std::string randomStep(Random& random, const Function& function, const Primitive& primitive);

}  // namespace tirc::property
