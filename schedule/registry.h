#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tirc/schedule/step.h"

namespace tirc {

struct Primitive {
  const PrimitiveInfo* info;
  /// A step whose optional arguments have their defaults.
  std::unique_ptr<Step> (*make)();
  /// An empty value of the kind that the step returns, if it returns any.
  Output result;
};

/// Every primitive, in order of method name.
const std::vector<Primitive>& allPrimitives();

/// By the name that any TVM release gives it in a JSON trace, or in a script. Null if there is none.
const Primitive* findPrimitiveByKind(std::string_view kind);
const Primitive* findPrimitiveByMethod(std::string_view method);

/// Each primitive's signature and summary, or one primitive's with its arguments explained.
std::string describePrimitives();
std::string describePrimitive(std::string_view method);

}  // namespace tirc
