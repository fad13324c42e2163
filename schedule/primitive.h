#pragma once

// What a schedule primitive is made of. A primitive is a struct that is at once the argument of
// Schedule::run, a step of a trace, and the declaration from which every textual form derives:
//
//   struct Split {
//     static constexpr PrimitiveInfo kInfo{"Split", "split", "Replace a loop with a nest of shorter loops."};
//     LoopRef loop;
//     std::vector<IntArg> factors;
//     bool preserveUnitIters = true;
//
//     void describe(FieldVisitor& v) {
//       v.input("loop", &loop, "the loop to replace");
//       v.input("factors", &factors, "extents, outermost first; one may be None", Field::Spread);
//       v.attr("preserve_unit_iters", &preserveUnitIters, "keep loops of extent 1", Field::Optional);
//     }
//     std::vector<LoopRef> apply(Edit& edit) const;
//   };
//
// `describe` lists the fields in the order of the Python signature. `apply` returns void, BlockRef, LoopRef,
// IntArg or a vector of one of them, and refuses by throwing an Error.

#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "tirc/ir/index_map.h"
#include "tirc/ir/stmt.h"

namespace tirc {

class Edit;

struct PrimitiveInfo {
  /// The instruction kind in a JSON trace.
  std::string_view kind;
  /// The method in a script.
  std::string_view method;
  std::string_view summary;
  /// False for a step that only tirc has.
  bool inTvm = true;
};

/// Handles are node ids. `variable` is the trace variable that produced one, set by the Schedule.
struct LoopRef {
  NodeId id = 0;
  int variable = -1;
};

/// A handle, or a name that the Schedule turns into a handle before `apply` runs.
struct BlockRef {
  NodeId id = 0;
  int variable = -1;
  std::string name;

  BlockRef() = default;
  explicit BlockRef(NodeId block) : id(block) {}
  BlockRef(std::string blockName) : name(std::move(blockName)) {}
  BlockRef(const char* blockName) : name(blockName) {}
};

using BlockOrLoop = std::variant<BlockRef, LoopRef>;
using LoopOrBlocks = std::variant<LoopRef, std::vector<BlockRef>>;

/// An integer that is given or sampled, or `None`.
struct IntArg {
  std::optional<int64_t> value;
  int variable = -1;

  IntArg() = default;
  IntArg(int64_t number) : value(number) {}
};
/// The factor that a split works out for itself.
inline constexpr IntArg kInferred;

/// An annotation's value, which may be a sampled integer.
struct AnnotationArg {
  AttrValue value;
  int variable = -1;
};

enum class Side : uint8_t { Read, Write };

/// One of a block's buffers: by name, by object, or by position. Before `apply` runs, the Schedule fills in
/// all four members against the block field that was described before it.
struct BufferRef {
  std::optional<Side> side;
  int index = -1;
  std::string name;
  Buffer buffer;

  BufferRef() = default;
  BufferRef(int position) : index(position) {}
  BufferRef(Side list, int position) : side(list), index(position) {}
  BufferRef(std::string bufferName) : name(std::move(bufferName)) {}
  BufferRef(const char* bufferName) : name(bufferName) {}
  BufferRef(Buffer object) : buffer(std::move(object)) {}
};

/// What `transform_layout` puts in padding: a function of the new indices. A constant has no inputs, and an
/// undefined value is Op::Undef.
struct PadValue {
  std::optional<IndexMap> function;
};

struct Field {
  enum Flags : unsigned {
    None = 0,
    /// A script may leave it out, and so may the shorter rows of older traces.
    Optional = 1,
    /// A list that is spread flat in a JSON row.
    Spread = 2,
    /// A list that is spread in a JSON row and in a Python call alike.
    Variadic = 4,
    /// A BufferRef that must be among the reads, or the writes. Its JSON form is the index alone.
    ReadBuffer = 8,
    WriteBuffer = 16,
    /// A flag that a JSON row holds as true or false rather than as 1 or 0.
    JsonBool = 32,
    /// The Python form gives it by position.
    Positional = 64,
    /// A string that names the function to which the step applies.
    FunctionName = 128,
    /// An IndexMap whose outputs are begin, end, begin, end... In a script each result is a pair or one
    /// index.
    Ranges = 256,
  };
  enum class Role : uint8_t { Input, Attr, Decision };
  using Pointer =
      std::variant<BlockRef*, LoopRef*, BlockOrLoop*, LoopOrBlocks*, std::vector<BlockRef>*,
                   std::vector<LoopRef>*, std::vector<IntArg>*, BufferRef*, AnnotationArg*, IndexMap*,
                   PadValue*, Side*, bool*, int64_t*, std::string*, std::vector<int64_t>*,
                   std::vector<double>*, std::optional<int64_t>*, std::optional<std::vector<int64_t>>*>;

  std::string_view name;
  Role role;
  Pointer pointer;
  std::string_view help;
  unsigned flags = None;
};

/// Implemented once each by the JSON and Python readers and writers and by the help text.
class FieldVisitor {
 public:
  virtual ~FieldVisitor() = default;
  virtual void visit(const Field& field) = 0;

  void input(std::string_view name, Field::Pointer pointer, std::string_view help, unsigned flags = 0) {
    visit({name, Field::Role::Input, pointer, help, flags});
  }
  void attr(std::string_view name, Field::Pointer pointer, std::string_view help, unsigned flags = 0) {
    visit({name, Field::Role::Attr, pointer, help, flags});
  }
  void decision(Field::Pointer pointer, std::string_view help) {
    visit({"decision", Field::Role::Decision, pointer, help, Field::Optional});
  }
};

}  // namespace tirc
