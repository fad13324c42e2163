#include "tirc/ir/text/expr_printer.h"

#include <fmt/format.h>

#include <cmath>

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"
#include "tirc/ir/build.h"
#include "tirc/ir/text/lexer.h"
#include "tirc/ir/text/library.h"
#include "tirc/ir/text/printer.h"

namespace tirc {
namespace {

enum Precedence : uint8_t { OrLevel = 1, AndLevel, NotLevel, CompareLevel, SumLevel, ProductLevel };

struct Infix {
  std::string_view symbol;
  int precedence = 0;
};

Infix infixOf(Op op) {
  switch (op) {
    case Op::Add: return {" + ", SumLevel};
    case Op::Sub: return {" - ", SumLevel};
    case Op::Mul: return {" * ", ProductLevel};
    case Op::Div: return {" / ", ProductLevel};
    case Op::FloorDiv: return {" // ", ProductLevel};
    case Op::FloorMod: return {" % ", ProductLevel};
    case Op::Eq: return {" == ", CompareLevel};
    case Op::Ne: return {" != ", CompareLevel};
    case Op::Lt: return {" < ", CompareLevel};
    case Op::Le: return {" <= ", CompareLevel};
    case Op::Gt: return {" > ", CompareLevel};
    case Op::Ge: return {" >= ", CompareLevel};
    case Op::And: return {" and ", AndLevel};
    case Op::Or: return {" or ", OrLevel};
    default: return {};
  }
}

Expr laneOf(const Expr& expr) { return expr.op() == Op::Broadcast ? expr[0] : expr; }

/// Whether reading the operator back, in tirc or in TVM, would fold it to something else.
bool wouldFold(const Expr& expr) {
  auto isZero = [](const Expr& operand) {
    return operand.as<FloatImm>() && operand.as<FloatImm>()->value == 0;
  };
  if (isZero(expr[0]) || isZero(expr[1])) return expr.op() <= Op::Div;
  std::optional<int64_t> left = laneOf(expr[0]).constant();
  std::optional<int64_t> right = laneOf(expr[1]).constant();
  if (right == 0 && expr.op() >= Op::Div && expr.op() <= Op::FloorMod) return true;
  auto isIdentity = [](std::optional<int64_t> value) { return value == 0 || value == 1; };
  if (!(left && right) && !isIdentity(left) && !isIdentity(right)) return false;
  return !equal(binary(expr.op(), expr[0], expr[1]), expr);
}

/// The fewest digits that read back as this value of its type.
double shortestFor(double value, DType type) {
  for (int digits = type.bits == 16 ? 1 : 6; type.bits < 64 && digits <= 9; ++digits) {
    double rounded = std::strtod(fmt::format("{:.{}g}", value, digits).c_str(), nullptr);
    // TVM refuses a literal beyond the type's largest value, even one that rounds to it.
    if (roundToType(rounded, type) == value && std::abs(rounded) <= highestValue(type).as<FloatImm>()->value)
      return rounded;
  }
  return value;
}

}  // namespace

std::string floatText(double value) {
  std::string text = fmt::format("{}", std::isnan(value) ? std::abs(value) : value);
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

std::string quoted(std::string_view text) {
  const auto* begin = reinterpret_cast<const llvm::UTF8*>(text.data());
  bool isUnicode = llvm::isLegalUTF8String(&begin, begin + text.size());
  std::string result = "\"";
  for (char c : text) {
    if (c == '"' || c == '\\' || c == '\n') {
      result.append("\\").push_back(c == '\n' ? 'n' : c);
    } else if (llvm::isPrint(c) || (isUnicode && !llvm::isASCII(c))) {
      result += c;
    } else {
      result += fmt::format("\\u{:04x}", static_cast<unsigned char>(c));
    }
  }
  return result += '"';
}

std::string identifierFor(std::string_view wanted) {
  std::string name = wanted.empty() || llvm::isDigit(wanted.front()) ? "v" : "";
  while (!wanted.empty()) {
    size_t bytes = python::nameCharacterBytes(wanted);
    name.append(bytes == 0 ? "_" : wanted.substr(0, bytes));
    wanted.remove_prefix(std::max<size_t>(bytes, 1));
  }
  bool isNeeded = name == "T" || name == "range" || name == "float" || python::isKeyword(name);
  return isNeeded ? name + "_" : name;
}

const std::string* NameTable::find(NodeId id) const {
  auto found = names_.find(id);
  return found == names_.end() ? nullptr : &found->second;
}

const std::string& NameTable::declare(NodeId id, std::string_view wanted) {
  std::string stem = identifierFor(wanted);
  std::string name = stem;
  auto [entry, isFree] = taken_.try_emplace(stem, 0);
  int& lastSuffix = entry->second;
  int suffix = 0;
  while (!isFree) {
    name = fmt::format("{}_{}", stem, suffix = ++lastSuffix);
    isFree = taken_.try_emplace(name, 0).second;
  }
  scoped_.push_back({id, std::move(stem), suffix});
  return names_[id] = std::move(name);
}

const std::string& NameTable::declareForGood(NodeId id, std::string_view wanted) {
  const std::string& name = declare(id, wanted);
  scoped_.pop_back();
  return name;
}

void NameTable::endScope(size_t mark) {
  for (; scoped_.size() > mark; scoped_.pop_back()) {
    const Declaration& last = scoped_.back();
    if (auto name = names_.extract(last.id)) taken_.erase(name.mapped());
    if (auto stem = last.suffix == 0 ? taken_.end() : taken_.find(last.stem); stem != taken_.end()) {
      stem->second = std::min(stem->second, last.suffix - 1);
    }
  }
}

void ExprPrinter::print(const Expr& expr, int context) {
  if (!expr) {
    out += "None";
    return;
  }
  switch (expr.kind()) {
    case ExprKind::IntImm:
    case ExprKind::FloatImm: printConstant(expr); break;
    case ExprKind::StringImm: out += quoted(expr.as<StringImm>()->value); break;
    case ExprKind::Var: printVariable(Var::from(expr)); break;
    case ExprKind::Load: printLoad(expr); break;
    case ExprKind::BufferData:
      printName(expr.as<BufferData>()->buffer);
      out += ".data";
      break;
    case ExprKind::Call: printCall(expr, context); break;
  }
}

void ExprPrinter::printList(const std::vector<Expr>& exprs) {
  for (const Expr& expr : exprs) {
    if (&expr != exprs.data()) out += ", ";
    print(expr);
  }
}

void ExprPrinter::printTuple(const std::vector<Expr>& exprs) {
  out += '(';
  printList(exprs);
  out += exprs.size() == 1 ? ",)" : ")";
}

void ExprPrinter::printType(DType type) { out.append("\"").append(type.name()).append("\""); }

void ExprPrinter::printConstant(const Expr& expr) {
  DType type = expr.type();
  std::optional<int64_t> integer = expr.constant();
  bool isBare = type == kInt32 || (integer && style_ == Style::Message);
  if (!isBare) out.append("T.").append(type.name()).append("(");
  if (!integer) {
    double value = expr.as<FloatImm>()->value;
    out += std::isfinite(value) ? floatText(shortestFor(value, type)) : quoted(floatText(value));
  } else if (type.isBool()) {
    out += *integer != 0 ? "True" : "False";
  } else {
    out += type.isUnsigned() ? fmt::format_int(static_cast<uint64_t>(*integer)).c_str()
                             : fmt::format_int(*integer).c_str();
  }
  if (!isBare) out += ')';
}

void ExprPrinter::printVariable(const Var& var) {
  if (const std::string* name = names_.find(var.id())) {
    out += *name;
  } else if (style_ == Style::Function) {
    out += names_.declareForGood(var.id(), var.name());
    freeVariables_.push_back(var);
  } else {
    out += style_ == Style::Message ? var.name() : identifierFor(var.name());
  }
}

void ExprPrinter::printName(const Buffer& buffer) {
  const std::string* name = names_.find(buffer->id);
  out += name ? *name : buffer->name;
}

void ExprPrinter::printElement(const Buffer& buffer, const std::vector<Expr>& indices, size_t count) {
  printName(buffer);
  out += count == 0 ? "[()" : "[";
  for (size_t axis = 0; axis < count; ++axis) {
    if (axis != 0) out += ", ";
    print(indices[axis]);
  }
  out += ']';
}

void ExprPrinter::printLoad(const Expr& expr) {
  const Load& access = *expr.as<Load>();
  if (!access.mask()) {
    printElement(access.buffer, access.operands, access.operands.size());
  } else if (dialect_.release >= 27) {
    out += "T.masked_load(";
    printType(expr.type());
    out += ", ";
    printName(access.buffer);
    out += ", ";
    printList(access.operands);
    out += ')';
  } else {
    printName(access.buffer);
    out += ".vload([";
    printList(access.indices());
    out += "], predicate=";
    print(access.mask());
    out += ')';
  }
}

/// Writes the end from which the reader works out this very extent.
void ExprPrinter::printEnd(const Range& range) {
  const auto& [min, extent] = range;
  if (min.is(0)) {
    print(extent);
  } else if (extent.op() == Op::Sub && equal(python::extentBetween(min, extent[0]), extent)) {
    print(extent[0]);
  } else {
    DType type = extent.constant() ? min.type() : commonType(min.type(), extent.type());
    print(cast(type, min) + cast(type, extent));
  }
}

void ExprPrinter::printRegion(const Region& region) {
  printName(region.buffer);
  out += region.ranges.empty() ? "[()" : "[";
  for (const Range& range : region.ranges) {
    if (&range != region.ranges.data()) out += ", ";
    bool isPoint = range.extent.is(1);
    print(!isPoint && range.min.constant()
              ? cast(commonType(range.min.type(), range.extent.type()), range.min)
              : range.min);
    if (isPoint) continue;
    out += ':';
    printEnd(range);
  }
  out += ']';
}

void ExprPrinter::printValue(const AttrValue& value) {
  std::visit(Overloaded{
                 [&](bool flag) { out += flag ? "True" : "False"; },
                 [&](int64_t integer) { out += std::to_string(integer); },
                 [&](double real) {
                   out +=
                       std::isfinite(real) ? floatText(real) : fmt::format("float(\"{}\")", floatText(real));
                 },
                 [&](const std::string& text) { out += quoted(text); },
                 [&](const Expr& expr) { print(expr); },
                 [&](const Annotations& entries) { printAnnotations(entries); },
                 [&](const std::vector<AttrValue>& items) {
                   out += '[';
                   for (const AttrValue& item : items) {
                     if (&item != items.data()) out += ", ";
                     printValue(item);
                   }
                   out += ']';
                 },
             },
             value.value);
}

void ExprPrinter::printAnnotations(const Annotations& annotations) {
  out += '{';
  for (const auto& entry : annotations.entries()) {
    if (&entry != annotations.entries().data()) out += ", ";
    out.append(quoted(entry.key)).append(": ");
    printValue(entry.value);
  }
  out += '}';
}

bool ExprPrinter::printInfix(const Expr& expr, int context) {
  bool isNot = expr.op() == Op::Not && !expr[0].constant();
  Infix infix = isNot ? Infix{"not ", NotLevel} : infixOf(expr.op());
  bool dividesIntegers = expr.op() == Op::Div && !expr.type().isFloat();
  if (infix.symbol.empty() || dividesIntegers || (!isNot && style_ != Style::Message && wouldFold(expr)))
    return false;
  if (infix.precedence < context) out += '(';
  // Comparisons would chain, so one inside another is bracketed on either side.
  if (!isNot) print(expr[0], infix.precedence + (infix.precedence == CompareLevel ? 1 : 0));
  out += infix.symbol;
  print(expr.operands().back(), infix.precedence + (isNot ? 0 : 1));
  if (infix.precedence < context) out += ')';
  return true;
}

std::string_view ExprPrinter::calleeOf(const Expr& expr) const {
  int release = dialect_.release;
  switch (expr.op()) {
    case Op::Min: return wouldFold(expr) ? "Min" : "min";
    case Op::Max: return wouldFold(expr) ? "Max" : "max";
    case Op::Mod: return wouldFold(expr) ? "Mod" : "truncmod";
    case Op::Pow: return release == 11 ? "power" : "pow";
    case Op::Ramp: return isOldest() ? "ramp" : "Ramp";
    case Op::Broadcast: return isOldest() ? "broadcast" : "Broadcast";
    case Op::LoadMatrix:
      return release >= 27 ? "ptx_legacy.ldmatrix" : release >= 25 ? "ptx.ldmatrix_legacy" : "ptx_ldmatrix";
    case Op::MmaStore:
      return release >= 26 ? "cuda.mma_store_legacy" : release >= 25 ? "mma_store_legacy" : "mma_store";
    case Op::Unknown: return expr.as<Call>()->name;
    default: return opInfo(expr.op()).name;
  }
}

bool ExprPrinter::printSpecial(const Expr& expr) {
  if (expr.op() == Op::Unknown && calleeOf(expr).ends_with('=')) {
    out += calleeOf(expr);
    print(expr[0]);
  } else if (expr.op() == Op::Shuffle) {
    out += "T.Shuffle([";
    printList(expr.operands());
    if (Expr padding = python::shufflePadding(expr.operands(), expr.type())) {
      out += ", ";
      print(padding);
    }
    out += fmt::format("], [{}])", fmt::join(expr.as<Call>()->selection, ", "));
  } else if (expr.op() == Op::Let && !isOldest()) {
    out += "T.Let(";
    print(expr[2]);
    out += ", where={";
    print(expr[0]);
    out += ": ";
    print(expr[1]);
    out += "})";
  } else if (expr.op() == Op::Let) {
    out += "T.let(";
    printList(expr.operands());
    out += ')';
  } else if (expr.op() == Op::Cast && isOldest()) {
    out += "T.cast(";
    print(expr[0]);
    out += ", ";
    printType(expr.type());
    out += ')';
  } else {
    return false;
  }
  return true;
}

void ExprPrinter::printCall(const Expr& expr, int context) {
  if (printInfix(expr, context) || printSpecial(expr)) return;
  Op op = expr.op();
  const OpInfo& info = opInfo(op);
  bool isOwn = info.syntax == OpSyntax::Own;
  bool namesType = isOwn || info.syntax == OpSyntax::TypeFirst || op == Op::TypeAnnotation;
  // The oldest releases take the type of any call that is no node of their own as a keyword.
  bool isIntrinsic =
      op >= Op::BitAnd && op != Op::Cast && op != Op::Select && op != Op::Ramp && op != Op::Broadcast;
  bool typeIsKeyword = op == Op::Unknown
                           ? expr.type() != python::unknownCallType(calleeOf(expr), expr.operands())
                           : (isOldest() && isIntrinsic) || (op == Op::Undef && expr.type() != kInt32);
  out.append("T.").append(isOwn ? "call_pure_extern" : calleeOf(expr)).append("(");
  auto separate = [&] { out += out.back() == '(' ? "" : ", "; };
  if (namesType && !typeIsKeyword) printType(expr.type());
  if (isOwn) {
    separate();
    out.append("\"tirc.").append(info.name).append("\"");
  }
  if (!expr.operands().empty()) separate();
  printList(expr.operands());
  if (op == Op::Ramp || op == Op::Broadcast) out.append(", ").append(std::to_string(expr.type().lanes));
  if (typeIsKeyword) {
    separate();
    out += "dtype=";
    printType(expr.type());
  }
  out += ')';
}

std::string toText(const Expr& expr) { return toText(std::vector{expr}); }

std::string toText(const std::vector<Expr>& exprs) {
  ExprPrinter printer({}, ExprPrinter::Style::Message);
  printer.printList(exprs);
  return std::move(printer.out);
}

std::string printExpr(const Expr& expr, Dialect dialect) {
  ExprPrinter printer(dialect, ExprPrinter::Style::Fragment);
  printer.print(expr);
  return std::move(printer.out);
}

}  // namespace tirc
