#pragma once

#include <string>

#include "tirc/schedule/step.h"

namespace tirc {

struct TraceStyle {
  /// The release whose spelling is used.
  Dialect dialect;
  /// Refuse a step that this release cannot replay, instead of writing it in a form that only tirc reads.
  bool forTvm = false;
};

/// TVM's `[instructions, decisions]`, with an instruction on each line.
std::string traceToJson(const Trace& trace, const TraceStyle& style = {});
/// A function `apply_trace(sch)`, as TVM prints it.
std::string traceToPython(const Trace& trace, const TraceStyle& style = {});
/// One line of that function, such as `l2, l3 = sch.split(loop=l1, ...)`.
std::string instructionToPython(const Instruction& instruction, const TraceStyle& style = {});

/// One argument of such a line, without its keyword.
std::string argumentToPython(const Field& field, Dialect dialect = {});

}  // namespace tirc
