#pragma once

// The canonical forms of a step's arguments, in which a trace records them however they were given.

#include <string>
#include <vector>

#include "tirc/ir/function.h"
#include "tirc/schedule/primitive.h"

namespace tirc {

/// The first field of type T, or null.
template <class T>
T* findField(const std::vector<Field>& fields) {
  for (const Field& field : fields) {
    if (auto* const* found = std::get_if<T*>(&field.pointer)) return *found;
  }
  return nullptr;
}

/// The list in which a buffer field must be, if it has no choice.
std::optional<Side> requiredSide(const Field& field);
/// The buffer whose indices a step's map takes; null if the map takes the block's iterators.
BufferRef* mappedBuffer(const std::vector<Field>& fields);
/// "read" or "write"
std::string_view nameOf(Side side);

/// Fills in all of `buffer`'s members. As in TVM, a buffer that is in both lists is the written one when it
/// is given by name, and the read one when it is given as an object.
void resolveBuffer(const Function& function, const Block& block, BufferRef& buffer,
                   std::optional<Side> required);

/// Gives a constant the new indices as inputs, and a plain number or an undefined value the buffer's type.
void completePadValue(PadValue& padding, const Buffer& buffer, const IndexMap& layout);

/// The same value as every form of trace can hold it: bools are integers, and constants have no type.
AttrValue canonicalAnnotation(const AttrValue& value);

/// "`a`, `b` and `c`", cut short if there are many.
std::string listNames(const std::vector<std::string>& names);

/// The map with its inputs renamed if a trace could not hold their names. Steps name loops after a map's
/// inputs, so they must see the names that a replay will see.
IndexMap withFreeNames(IndexMap map);

}  // namespace tirc
