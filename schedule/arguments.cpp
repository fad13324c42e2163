#include "tirc/schedule/arguments.h"

#include <algorithm>
#include <cmath>

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "tirc/ir/build.h"
#include "tirc/ir/text/printer.h"
#include "tirc/ir/traverse.h"

namespace tirc {
namespace {

/// Whether a map's input can be written under its own name: an identifier that means nothing else in a trace.
bool isFreeName(llvm::StringRef name) {
  static const llvm::StringSet<> kTaken = {
      "and",    "as",   "assert", "async",  "await",    "break", "class", "continue", "def",
      "del",    "elif", "else",   "except", "finally",  "for",   "from",  "global",   "if",
      "import", "in",   "is",     "lambda", "nonlocal", "not",   "or",    "pass",     "raise",
      "return", "try",  "tvm",    "while",  "with",     "yield"};
  bool isTraceVariable =
      name.size() > 1 && name.find_first_of("blv") == 0 && llvm::all_of(name.drop_front(), llvm::isDigit);
  return !name.empty() && llvm::isLower(name.front()) && !isTraceVariable && !kTaken.contains(name) &&
         llvm::all_of(name, [](char letter) { return llvm::isAlnum(letter) || letter == '_'; });
}

const std::vector<Region>& regionsOn(const Block& block, Side side) {
  return side == Side::Read ? block.reads : block.writes;
}

Side opposite(Side side) { return side == Side::Read ? Side::Write : Side::Read; }

/// "reads 0: `A`, 1: `B`"
std::string describeSide(const Block& block, Side side) {
  std::string text = fmt::format("{}s", nameOf(side));
  const std::vector<Region>& regions = regionsOn(block, side);
  for (size_t index = 0; index < regions.size(); ++index) {
    text += fmt::format("{} {}: `{}`", index > 0 ? "," : "", index, regions[index].buffer->name);
  }
  return regions.empty() ? text + " nothing" : text;
}

class BufferLookup {
 public:
  BufferLookup(const Function& function, const Block& block) : function_(function), block_(block) {}

  void byPosition(BufferRef& ref, std::optional<Side> required) const {
    if (!ref.side) ref.side = required;
    if (!ref.side) {
      throw withBuffers(error("buffer-side", "buffer {} could be a read or a write", ref.index))
          .help(fmt::format("give its name, (\"read\", {0}) or (\"write\", {0})", ref.index));
    }
    if (required && ref.side != required) {
      throw withBuffers(error("buffer-side",
                              "this step takes a buffer that the block {}s, not one that it {}s",
                              nameOf(*required), nameOf(*ref.side)));
    }
    if (ref.index < 0 || ref.index >= regionsOn(block_, *ref.side).size()) {
      throw withBuffers(
          error("buffer-index", "block `{}` has no {} buffer {}", block_.name, nameOf(*ref.side), ref.index));
    }
  }

  void byIdentity(BufferRef& ref, std::optional<Side> required) const {
    std::vector<Side> sides = {ref.buffer ? Side::Read : Side::Write};
    if (required) sides = {*required};
    if (!required) sides.push_back(opposite(sides.front()));
    Buffer found;
    for (Side side : sides) {
      const std::vector<Region>& regions = regionsOn(block_, side);
      for (size_t index = 0; index < regions.size(); ++index) {
        if (!denotes(ref, regions[index]) || regions[index].buffer == found) continue;
        if (found) {
          throw withBuffers(
              error("ambiguous-buffer", "block `{}` uses two buffers called `{}`", block_.name, ref.name))
              .help("give the one you mean as (\"read\", index) or (\"write\", index)");
        }
        found = regions[index].buffer;
        ref.side = side;
        ref.index = static_cast<int>(index);
      }
    }
    if (!found) throw missing(ref, required);
  }

 private:
  static bool denotes(const BufferRef& ref, const Region& region) {
    return ref.buffer ? region.buffer == ref.buffer : region.buffer->name == ref.name;
  }

  Error missing(const BufferRef& ref, std::optional<Side> required) const {
    const std::string& name = ref.buffer ? ref.buffer->name : ref.name;
    if (required && std::ranges::any_of(regionsOn(block_, opposite(*required)),
                                        [&](const Region& region) { return denotes(ref, region); })) {
      return withBuffers(error("buffer-side", "block `{}` {}s `{}`, but this step takes a buffer that it {}s",
                               block_.name, nameOf(opposite(*required)), name, nameOf(*required)));
    }
    std::vector<std::string> names;
    for (Side side : {Side::Read, Side::Write}) {
      for (const Region& region : regionsOn(block_, side)) names.push_back(region.buffer->name);
    }
    bool isStale = std::ranges::count(names, name) > 0;
    return withBuffers(error("unknown-buffer", "block `{}` does not use {} `{}`", block_.name,
                             isStale ? "this" : "a buffer called", name))
        .help(isStale ? "an earlier step may have replaced the buffer; get it again, or give its name"
                      : suggestName(name, names));
  }

  Error withBuffers(Error refusal) const {
    return std::move(refusal)
        .at(function_.locate(block_.span))
        .note(fmt::format("`{}` {}; it {}", block_.name, describeSide(block_, Side::Read),
                          describeSide(block_, Side::Write)));
  }

  const Function& function_;
  const Block& block_;
};

/// Python's numbers have no type of their own, and become int32 or float32 when nothing gives them one.
Expr padValueAs(DType type, const Expr& value) {
  if (value.op() == Op::Undef) return call(Op::Undef, type, {});
  bool fits = value.type() == kInt32 && value.constant() && !type.isFloat() &&
              wrapToType(*value.constant(), type.element()) == *value.constant();
  bool isPlainFloat = value.type() == kFloat32 && value.as<FloatImm>() && type.isFloat();
  return fits || isPlainFloat ? cast(type, value) : value;
}

}  // namespace

std::optional<Side> requiredSide(const Field& field) {
  if (field.flags & Field::ReadBuffer) return Side::Read;
  if (field.flags & Field::WriteBuffer) return Side::Write;
  return std::nullopt;
}

BufferRef* mappedBuffer(const std::vector<Field>& fields) {
  for (const Field& field : fields) {
    auto* const* buffer = std::get_if<BufferRef*>(&field.pointer);
    if (buffer && !requiredSide(field)) return *buffer;
  }
  return nullptr;
}

std::string_view nameOf(Side side) { return side == Side::Read ? "read" : "write"; }

void resolveBuffer(const Function& function, const Block& block, BufferRef& buffer,
                   std::optional<Side> required) {
  BufferLookup lookup(function, block);
  if (!buffer.side && (buffer.buffer || !buffer.name.empty())) {
    lookup.byIdentity(buffer, required);
  } else {
    lookup.byPosition(buffer, required);
  }
  buffer.buffer = regionsOn(block, *buffer.side)[buffer.index].buffer;
  buffer.name = buffer.buffer->name;
}

IndexMap withFreeNames(IndexMap map) {
  auto isWritable = [&](const Var& input) {
    return isFreeName(input.name()) && std::ranges::count(map.inputs, input.name(), &Var::name) == 1;
  };
  if (std::ranges::all_of(map.inputs, isWritable)) return map;
  VarMap<Expr> renamed;
  for (Var& input : map.inputs) {
    Var fresh(fmt::format("i{}", renamed.size()), input.type());
    renamed[std::exchange(input, fresh)] = fresh;
  }
  map.outputs = substitute(map.outputs, renamed);
  return map;
}

void completePadValue(PadValue& padding, const Buffer& buffer, const IndexMap& layout) {
  if (!padding.function) return;
  IndexMap& function = *padding.function;
  if (function.inputs.empty()) {
    DType type = buffer.rank() > 0 ? buffer->shape.front().type() : kInt32;
    for (size_t axis = 0; axis < layout.outputs.size(); ++axis) {
      function.inputs.emplace_back(fmt::format("axis{}", axis), type);
    }
  }
  for (Expr& value : function.outputs) value = padValueAs(buffer->type, value);
}

AttrValue canonicalAnnotation(const AttrValue& value) {
  if (std::optional<int64_t> integer = value.integer()) return {*integer};
  if (const auto* items = value.as<std::vector<AttrValue>>()) {
    std::vector<AttrValue> canonical;
    for (const AttrValue& item : *items) canonical.push_back(canonicalAnnotation(item));
    return {std::move(canonical)};
  }
  if (const auto* entries = value.as<Annotations>()) {
    Annotations canonical;
    for (const auto& [key, entry] : entries->entries()) canonical.set(key, canonicalAnnotation(entry));
    return {std::move(canonical)};
  }
  if (const auto* expr = value.as<Expr>()) {
    if (const auto* text = expr->as<StringImm>()) return {text->value};
    if (const auto* real = expr->as<FloatImm>()) return canonicalAnnotation({real->value});
    throw error("bad-argument", "a trace can hold only constant annotations, and `{}` is not one",
                toText(*expr));
  }
  if (const auto* real = value.as<double>(); real && !std::isfinite(*real)) {
    throw error("bad-argument", "a trace can hold only finite numbers as annotations, and {} is not one",
                *real);
  }
  return value;
}

std::string listNames(const std::vector<std::string>& names) {
  constexpr size_t kMostShown = 24;
  size_t shown = std::min(names.size(), kMostShown);
  std::string text;
  for (size_t index = 0; index < shown; ++index) {
    text += fmt::format("{}`{}`", index == 0 ? "" : index + 1 == names.size() ? " and " : ", ", names[index]);
  }
  return shown < names.size() ? fmt::format("{} and {} more", text, names.size() - shown) : text;
}

}  // namespace tirc
