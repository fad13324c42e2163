#include "tirc/ir/verifier.h"

#include <algorithm>
#include <span>

#include "llvm/ADT/DenseMap.h"
#include "llvm/Support/SaveAndRestore.h"
#include "tirc/ir/text/printer.h"
#include "tirc/ir/traverse.h"

namespace tirc {
namespace {

bool isNumeric(DType type) { return type.isInteger() || type.isFloat() || type.isBool(); }

bool isIndexType(DType type) { return type.isInteger() && !type.isVector(); }

bool hasLanes(const Expr& condition, int lanes) { return condition.type() == kBool.withLanes(lanes); }

bool dividesInto(DType whole, DType part) { return whole.lanes % part.lanes == 0; }

bool shuffleIsSound(const Expr& expr) {
  int64_t lanes = 0;
  for (const Expr& vector : expr.operands()) {
    if (vector.type().element() != expr.type().element()) return false;
    lanes += vector.type().lanes;
  }
  return std::ranges::all_of(expr.as<Call>()->selection, [&](int lane) { return lane >= 0 && lane < lanes; });
}

/// Whether the call's operands have the types that ops.def asks for. Their number is right.
bool typesAgree(const Expr& expr) {
  DType type = expr.type();
  const std::vector<Expr>& operands = expr.operands();
  bool isUniform = std::ranges::all_of(operands, [&](const Expr& operand) { return operand.type() == type; });
  Op op = expr.op();
  if (isComparison(op)) return expr[0].type() == expr[1].type() && hasLanes(expr, expr[0].type().lanes);
  if (isMaths(op) || op == Op::MulAdd) return isUniform && type.isFloat();
  if (op >= Op::And && op <= Op::Not) return isUniform && type.isBool();
  if (op == Op::Mod || op == Op::FloorDiv || op == Op::FloorMod ||
      (op >= Op::BitAnd && op <= Op::CountLeadingZeros)) {
    return isUniform && isNumeric(type) && !type.isFloat();
  }
  if (op <= Op::Max) return isUniform && isNumeric(type);
  if (op >= Op::ReduceAdd && op <= Op::ReduceMax) {
    return expr[0].type().element() == type.element() && dividesInto(expr[0].type(), type);
  }
  switch (op) {
    case Op::Cast: return expr[0].type().lanes == type.lanes && isNumeric(type) && isNumeric(expr[0].type());
    case Op::Reinterpret: return expr[0].type().bits * expr[0].type().lanes == type.bits * type.lanes;
    case Op::Select:
    case Op::IfThenElse:
      return (hasLanes(expr[0], 1) || hasLanes(expr[0], type.lanes)) && expr[1].type() == type &&
             expr[2].type() == type;
    case Op::Let: return expr[0].as<VarNode>() && expr[0].type() == expr[1].type() && expr[2].type() == type;
    case Op::Ramp:
      return expr[0].type() == type.element() && expr[1].type() == type.element() && isNumeric(type);
    case Op::Broadcast: return expr[0].type() == type.element();
    case Op::Shuffle: return shuffleIsSound(expr);
    case Op::IsNan: return expr[0].type().isFloat() && hasLanes(expr, expr[0].type().lanes);
    case Op::QMultiplyShift:
    case Op::QMultiplyShiftPerAxis:
      return std::ranges::all_of(operands, [&](const Expr& x) {
        return !x.type().isFloat() && (!x.type().isVector() || x.type().lanes == type.lanes);
      });
    case Op::WideningDot:
      return expr[0].type() == type && type.isInteger() && expr[1].type().isInteger() &&
             expr[2].type().isInteger() && expr[1].type().lanes == expr[2].type().lanes &&
             dividesInto(expr[1].type(), type);
    case Op::Prefetch:
    case Op::AddressOf: return expr[0].as<Load>();
    case Op::Assume: return expr[0].type().isBool();
    case Op::Return: return isIndexType(expr[0].type());
    case Op::AccessPtr:
      return expr[1].type().isHandle() && isIndexType(expr[2].type()) && isIndexType(expr[3].type());
    case Op::CallExtern:
    case Op::CallPureExtern: return !operands.empty() && expr[0].as<StringImm>();
    case Op::CallLlvm:
    case Op::CallPureLlvm: return !operands.empty();
    default: return true;
  }
}

class Verifier {
 public:
  explicit Verifier(const Function& function) : function_(function), span_(function.span) {}

  void run();

 private:
  /// Ends the scope of what was declared during its life.
  class Scope {
   public:
    explicit Scope(Verifier& verifier) : verifier_(verifier), mark_(verifier.open_.size()) {}
    ~Scope() {
      for (; verifier_.open_.size() > mark_; verifier_.open_.pop_back())
        verifier_.isVisible_[verifier_.open_.back()] = false;
    }

   private:
    Verifier& verifier_;
    size_t mark_;
  };

  [[noreturn]] void fail(Error&& failure) const { throw std::move(failure).at(function_.locate(span_)); }
  /// With `mayRepeat`, another declaration whose scope has ended is no fault.
  void declare(NodeId id, std::string_view name, bool mayRepeat = false);
  void declare(const Var& var, bool mayRepeat = false) { declare(var.id(), var.name(), mayRepeat); }
  void declare(const Buffer& buffer, bool bindsVariables);
  void checkVisible(const Buffer& buffer) const;
  void checkTyped(const Expr& expr, DType type, std::string_view role);
  void checkIndex(const Expr& expr, std::string_view role);
  void checkAnnotations(const Annotations& annotations);
  void checkValue(const AttrValue& value);
  void check(const Expr& expr);
  void checkCall(const Expr& expr);
  DType checkAccess(const Buffer& buffer, std::span<const Expr> indices, const Expr& mask);
  void check(const Region& region);
  void checkMatch(const MatchBuffer& match);
  void checkBlock(const Block& block);
  void check(const Stmt& stmt);

  const Function& function_;
  Span span_;
  /// Holds everything that has been declared so far.
  llvm::DenseMap<NodeId, bool> isVisible_;
  std::vector<NodeId> open_;
};

void Verifier::declare(NodeId id, std::string_view name, bool mayRepeat) {
  auto [entry, isNew] = isVisible_.try_emplace(id, true);
  if (!isNew && (entry->second || !mayRepeat)) fail(error("declared-twice", "`{}` is declared twice", name));
  entry->second = true;
  open_.push_back(id);
}

void Verifier::declare(const Buffer& buffer, bool bindsVariables) {
  llvm::SaveAndRestore place(span_, buffer->span ? buffer->span : span_);
  auto checkSize = [&](const Expr& size) {
    if (bindsVariables && size.as<VarNode>() && !isVisible_.lookup(Var::from(size).id()))
      declare(Var::from(size), true);
    checkIndex(size, "a buffer's size");
  };
  std::ranges::for_each(buffer->shape, checkSize);
  std::ranges::for_each(buffer->strides, checkSize);
  if (buffer->elemOffset) checkSize(buffer->elemOffset);
  if (buffer->type.isVoid()) fail(error("wrong-type", "the buffer `{}` cannot hold void", buffer->name));
  if (std::ranges::any_of(buffer->shape,
                          [](const Expr& extent) { return extent.constant().value_or(0) < 0; })) {
    fail(error("bad-shape", "`{}` has a negative extent in its shape ({})", buffer->name,
               toText(buffer->shape)));
  }
  if (!buffer->strides.empty() && buffer->strides.size() != buffer.rank()) {
    fail(error("wrong-rank", "`{}` has {} dimensions, but {} strides", buffer->name, buffer.rank(),
               buffer->strides.size()));
  }
  const std::vector<int>& separators = buffer->axisSeparators;
  if (!std::ranges::is_sorted(separators) ||
      (!separators.empty() &&
       (separators.front() < 0 || separators.back() > static_cast<int>(buffer.rank())))) {
    fail(error("bad-shape", "the axis separators of `{}` must rise, within its {} dimensions", buffer->name,
               buffer.rank()));
  }
  declare(buffer->id, buffer->name);
}

void Verifier::checkVisible(const Buffer& buffer) const {
  if (!isVisible_.lookup(buffer->id))
    fail(error("undefined-name", "the buffer `{}` is not declared here", buffer->name));
}

void Verifier::checkTyped(const Expr& expr, DType type, std::string_view role) {
  check(expr);
  if (expr.type() != type) {
    fail(error("wrong-type", "{} must be {}, but `{}` is {}", role, type.name(), toText(expr),
               expr.type().name()));
  }
}

void Verifier::checkIndex(const Expr& expr, std::string_view role) {
  check(expr);
  if (!isIndexType(expr.type())) {
    fail(
        error("wrong-type", "{} must be an integer, but `{}` is {}", role, toText(expr), expr.type().name()));
  }
}

void Verifier::checkAnnotations(const Annotations& annotations) {
  for (const auto& entry : annotations.entries()) checkValue(entry.value);
}

void Verifier::checkValue(const AttrValue& value) {
  if (const auto* expr = value.as<Expr>()) check(*expr);
  if (const auto* entries = value.as<Annotations>()) checkAnnotations(*entries);
  if (const auto* items = value.as<std::vector<AttrValue>>()) {
    for (const AttrValue& item : *items) checkValue(item);
  }
}

void Verifier::check(const Expr& expr) {
  TIRC_CHECK(expr);
  if (const auto* var = expr.as<VarNode>(); var && !isVisible_.lookup(var->id)) {
    fail(error("undefined-name", "nothing gives `{}` a value here", var->name)
             .help(isVisible_.contains(var->id) ? ""
                                                : "a symbolic size must appear in the shape of a parameter"));
  } else if (const auto* access = expr.as<Load>()) {
    llvm::SaveAndRestore place(span_, access->span ? access->span : span_);
    size_t count = access->operands.size() - (access->mask() ? 1 : 0);
    checkAccess(access->buffer, std::span(access->operands).first(count), access->mask());
  } else if (const auto* data = expr.as<BufferData>()) {
    checkVisible(data->buffer);
  } else if (expr.as<Call>()) {
    checkCall(expr);
  }
}

void Verifier::checkCall(const Expr& expr) {
  const OpInfo& info = opInfo(expr.op());
  if (info.arity >= 0 && static_cast<size_t>(info.arity) != expr.operands().size()) {
    fail(error("bad-argument", "`{}` takes {} operands, but has {}", info.name, info.arity,
               expr.operands().size()));
  }
  if (!typesAgree(expr)) {
    std::string types;
    for (const Expr& operand : expr.operands()) types += (types.empty() ? "" : ", ") + operand.type().name();
    fail(error("wrong-type", "`{}` cannot make {} from ({})", info.name, expr.type().name(), types)
             .note("in " + toText(expr)));
  }
  if (expr.op() != Op::Let) {
    for (const Expr& operand : expr.operands()) check(operand);
    return;
  }
  check(expr[1]);
  Scope scope(*this);
  declare(Var::from(expr[0]), true);
  check(expr[2]);
}

/// Gives the type of the value that is read or written.
DType Verifier::checkAccess(const Buffer& buffer, std::span<const Expr> indices, const Expr& mask) {
  checkVisible(buffer);
  if (indices.size() != buffer.rank()) {
    fail(error("wrong-rank", "`{}` has {} dimensions, but is given {} indices", buffer->name, buffer.rank(),
               indices.size()));
  }
  for (const Expr& index : indices) {
    if (&index == &indices.back() && index.type().isInteger()) {
      check(index);
    } else {
      checkIndex(index, "an index");
    }
  }
  DType type =
      buffer->type.withLanes(buffer->type.lanes * (indices.empty() ? 1 : indices.back().type().lanes));
  if (mask) checkTyped(mask, kBool.withLanes(type.lanes), "the mask");
  return type;
}

void Verifier::check(const Region& region) {
  checkVisible(region.buffer);
  if (region.ranges.size() != region.buffer.rank()) {
    fail(error("wrong-rank", "`{}` has {} dimensions, but its region has {}", region.buffer->name,
               region.buffer.rank(), region.ranges.size()));
  }
  for (const Range& range : region.ranges) {
    checkIndex(range.min, "a region's bound");
    checkIndex(range.extent, "a region's bound");
  }
}

void Verifier::checkMatch(const MatchBuffer& match) {
  const auto& [view, source] = match;
  llvm::SaveAndRestore place(span_, view->span ? view->span : span_);
  check(source);
  declare(view, true);
  if (view->type != source.buffer->type) {
    fail(error("wrong-type", "`{}` holds {}, but the buffer that it matches holds {}", view->name,
               view->type.name(), source.buffer->type.name()));
  }
  if (view.rank() > source.ranges.size()) {
    fail(error("wrong-rank", "`{}` has more dimensions than the region that it matches", view->name));
  }
  size_t dropped = source.ranges.size() - view.rank();
  for (size_t axis = 0; axis < source.ranges.size(); ++axis) {
    std::optional<int64_t> extent = source.ranges[axis].extent.constant();
    std::optional<int64_t> wanted = axis < dropped ? 1 : view->shape[axis - dropped].constant();
    if (extent && wanted && extent != wanted) {
      fail(error("bad-shape", "`{}` needs {} elements along axis {} of `{}`, but the region has {}",
                 view->name, *wanted, axis, source.buffer->name, *extent));
    }
  }
}

void Verifier::checkBlock(const Block& block) {
  declare(block.id, block.name);
  if (block.predicate) checkTyped(block.predicate, kBool, "`T.where`");
  for (const BlockIter& iter : block.iters) {
    checkIndex(iter.binding, "an iterator's value");
    checkTyped(iter.binding, iter.var.type(), "the iterator's value");
  }
  for (const BlockIter& iter : block.iters) {
    checkIndex(iter.domain.min, "an iterator's bound");
    checkIndex(iter.domain.extent, "an iterator's bound");
    declare(iter.var);
  }
  for (const Buffer& buffer : block.allocations) declare(buffer, false);
  for (const MatchBuffer& match : block.matches) checkMatch(match);
  for (const Region& region : block.reads) check(region);
  for (const Region& region : block.writes) check(region);
  checkAnnotations(block.annotations);
}

void Verifier::check(const Stmt& stmt) {
  TIRC_CHECK(stmt);
  llvm::SaveAndRestore place(span_, stmt.span() ? stmt.span() : span_);
  Scope scope(*this);
  match(
      stmt, [](const Seq&) {},
      [&](const For& loop) {
        checkIndex(loop.min, "a loop's bound");
        checkTyped(loop.min, loop.var.type(), "the loop's start");
        checkTyped(loop.extent, loop.var.type(), "the loop's extent");
        declare(loop.id, loop.var.name());
        declare(loop.var);
        checkAnnotations(loop.annotations);
      },
      [&](const Block& block) { checkBlock(block); },
      [&](const Store& store) {
        checkTyped(store.value, checkAccess(store.buffer, store.indices, store.mask), "the stored value");
      },
      [&](const If& branch) { checkTyped(branch.condition, kBool, "a condition"); },
      [&](const Let& let) {
        checkTyped(let.value, let.var.type(), "the bound value");
        declare(let.var);
      },
      [&](const While& loop) { checkTyped(loop.condition, kBool, "a condition"); },
      [&](const Assert& assertion) { checkTyped(assertion.condition, kBool, "a condition"); },
      [&](const Evaluate& evaluate) { check(evaluate.value); },
      [&](const Allocate& allocate) {
        for (const Buffer& buffer : allocate.buffers) declare(buffer, false);
      },
      [&](const DeclBuffer& declaration) {
        checkVisible(declaration.source);
        declare(declaration.view, false);
      },
      [&](const Attr& attr) {
        if (attr.node) check(attr.node);
        check(attr.value);
      });
  forEachChild(stmt, [&](const Stmt& child) { check(child); });
}

void Verifier::run() {
  for (const Param& param : function_.params) {
    if (!param.buffer) declare(param.var);
  }
  for (const Var& size : symbolicSizes(function_)) declare(size);
  for (const Param& param : function_.params) {
    if (!param.buffer) continue;
    declare(param.buffer, false);
    for (const Expr& extent : param.buffer->shape) {
      if (readsMemory(extent))
        fail(error("bad-shape", "the shape of the parameter `{}` reads memory", param.name()));
    }
  }
  checkAnnotations(function_.attrs);
  check(function_.body);
}

}  // namespace

void verifyWellFormed(const Function& function) { Verifier(function).run(); }

}  // namespace tirc
