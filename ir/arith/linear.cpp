#include "tirc/ir/arith/linear.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "tirc/ir/build.h"

namespace tirc::arith {
namespace {

template <class T>
int order(const T& a, const T& b) {
  return a < b ? -1 : b < a ? 1 : 0;
}

uint64_t payloadOf(const Expr& expr) {
  switch (expr.kind()) {
    case ExprKind::IntImm: return *expr.constant();
    case ExprKind::FloatImm: return std::bit_cast<uint64_t>(expr.as<FloatImm>()->value);
    case ExprKind::Var: return expr.as<VarNode>()->id;
    case ExprKind::Load: return expr.as<Load>()->buffer->id;
    case ExprKind::BufferData: return expr.as<BufferData>()->buffer->id;
    default: return static_cast<uint64_t>(expr.op());
  }
}

int compareExprs(const Expr& a, const Expr& b) {
  if (a.same(b)) return 0;
  auto key = [](const Expr& e) {
    return std::tuple(e.kind(), payloadOf(e), e.type().code, e.type().bits, e.type().lanes,
                      e.operands().size());
  };
  if (int result = order(key(a), key(b))) return result;
  for (size_t index = 0; index < a.operands().size(); ++index) {
    if (int result = compareExprs(a[index], b[index])) return result;
  }
  if (const auto* text = a.as<StringImm>()) return order(text->value, b.as<StringImm>()->value);
  const auto* call = a.as<Call>();
  if (!call) return 0;
  return order(std::tie(call->name, call->selection), std::tie(b.as<Call>()->name, b.as<Call>()->selection));
}

Interval sumOf(const Linear& sum, Interval Atom::* range) {
  Interval total = Interval::point(sum.constant);
  for (const Term& term : sum.terms) total = total + (*term.atom).*range * Interval::point(term.coefficient);
  return total;
}

/// Whether `sum` needs 64 bits for its leaves, its constants or its values.
bool isWide(const Linear& sum) {
  return !sum.nominal().within(Interval::of(kInt32)) || anyLeaf(sum, [](const Expr& leaf) {
    return !Interval::of(leaf.type()).within(Interval::of(kInt32));
  });
}

Expr atomToExpr(const Atom& atom, DType type) {
  if (atom.kind == AtomKind::Leaf) return cast(type.withLanes(atom.leaf.type().lanes), atom.leaf);
  if (atom.kind == AtomKind::Product) {
    Expr product = constantOf(1, type);
    for (const AtomPtr& factor : atom.factors) product = product * atomToExpr(*factor, type);
    return product;
  }
  // Sums and products commute with narrowing; these operators do not.
  DType exact = type.bits < 64 && (isWide(atom.left) || isWide(atom.right)) ? kInt64 : type;
  Expr left = toExpr(atom.left, exact);
  Expr result;
  if (atom.kind == AtomKind::Digit) {
    result = floorDiv(left, atom.divisor);
    if (atom.modulus != 0) result = floorMod(result, atom.modulus);
  } else {
    Op op = atom.kind == AtomKind::Min        ? Op::Min
            : atom.kind == AtomKind::Max      ? Op::Max
            : atom.kind == AtomKind::Quotient ? Op::FloorDiv
                                              : Op::FloorMod;
    result = binary(op, left, toExpr(atom.right, exact));
  }
  return cast(type.withLanes(result.type().lanes), result);
}

}  // namespace

int64_t checkedAdd(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum) || sum <= -Interval::kInfinity || sum == Interval::kInfinity) {
    throw Overflow();
  }
  return sum;
}

int64_t checkedMul(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) throw Overflow();
  return checkedAdd(product, 0);
}

const Atom* Linear::onlyAtom() const {
  return terms.size() == 1 && terms[0].coefficient == 1 && constant == 0 ? terms[0].atom.get() : nullptr;
}

int64_t Linear::coefficientOf(const Atom& atom) const {
  for (const Term& term : terms) {
    if (compare(*term.atom, atom) == 0) return term.coefficient;
  }
  return 0;
}

Interval Linear::bounds() const { return sumOf(*this, &Atom::bounds); }

Interval Linear::nominal() const { return sumOf(*this, &Atom::nominal); }

Congruence Linear::congruence() const {
  Congruence result{0, constant};
  for (const Term& term : terms) {
    result.modulus = std::gcd(result.modulus, checkedMul(term.coefficient, term.atom->congruence.modulus));
    result.remainder =
        checkedAdd(result.remainder, checkedMul(term.coefficient, term.atom->congruence.remainder));
  }
  if (result.modulus != 0) result.remainder = floorMod(result.remainder, result.modulus);
  return result;
}

bool Linear::hasData() const {
  return std::any_of(terms.begin(), terms.end(), [](const Term& term) { return term.atom->isData; });
}

int compare(const Atom& a, const Atom& b) {
  if (&a == &b) return 0;
  if (a.kind != b.kind) return order(a.kind, b.kind);
  if (a.kind == AtomKind::Leaf) {
    const auto* x = a.leaf.as<VarNode>();
    const auto* y = b.leaf.as<VarNode>();
    return x && y ? order(x->id, y->id) : compareExprs(a.leaf, b.leaf);
  }
  if (a.factors.size() != b.factors.size()) return order(b.factors.size(), a.factors.size());
  for (size_t index = 0; index < a.factors.size(); ++index) {
    if (int result = compare(*a.factors[index], *b.factors[index])) return result;
  }
  if (int result = compare(a.left, b.left)) return result;
  if (int result = order(std::pair(b.divisor, b.modulus), std::pair(a.divisor, a.modulus))) return result;
  return compare(a.right, b.right);
}

int compare(const Linear& a, const Linear& b) {
  if (a.terms.size() != b.terms.size()) return order(b.terms.size(), a.terms.size());
  for (size_t index = 0; index < a.terms.size(); ++index) {
    if (int result = compare(*a.terms[index].atom, *b.terms[index].atom)) return result;
    if (int result = order(a.terms[index].coefficient, b.terms[index].coefficient)) return result;
  }
  return order(a.constant, b.constant);
}

Linear addScaled(const Linear& a, const Linear& b, int64_t scale) {
  if (scale == 0) return a;
  Linear sum(checkedAdd(a.constant, checkedMul(b.constant, scale)));
  const Term* x = a.terms.begin();
  const Term* y = b.terms.begin();
  while (x != a.terms.end() || y != b.terms.end()) {
    int first = x == a.terms.end() ? 1 : y == b.terms.end() ? -1 : compare(*x->atom, *y->atom);
    const AtomPtr& atom = first <= 0 ? x->atom : y->atom;
    int64_t coefficient = first <= 0 ? (x++)->coefficient : 0;
    if (first >= 0) coefficient = checkedAdd(coefficient, checkedMul((y++)->coefficient, scale));
    if (coefficient != 0) sum.terms.push_back({atom, coefficient});
  }
  return sum;
}

Linear operator*(const Linear& a, const Linear& b) {
  if (a.isConstant()) return addScaled({}, b, a.constant);
  Linear product = addScaled({}, a, b.constant);
  for (const Term& y : b.terms) {
    product = addScaled(product, y.atom, checkedMul(a.constant, y.coefficient));
    for (const Term& x : a.terms) {
      std::vector<AtomPtr> factors = factorsOf(x.atom);
      for (AtomPtr& factor : factorsOf(y.atom)) factors.push_back(std::move(factor));
      product = addScaled(product, productOf(std::move(factors)), checkedMul(x.coefficient, y.coefficient));
    }
  }
  return product;
}

std::vector<AtomPtr> factorsOf(const AtomPtr& atom) {
  return atom->kind == AtomKind::Product ? atom->factors : std::vector{atom};
}

Linear productOf(std::vector<AtomPtr> factors) {
  if (factors.size() < 2) return factors.empty() ? Linear(1) : Linear(factors[0]);
  std::stable_sort(factors.begin(), factors.end(),
                   [](const AtomPtr& a, const AtomPtr& b) { return compare(*a, *b) < 0; });
  Atom product{.kind = AtomKind::Product, .bounds = Interval::point(1), .nominal = Interval::point(1)};
  for (const AtomPtr& factor : factors) {
    product.bounds = product.bounds * factor->bounds;
    product.nominal = product.nominal * factor->nominal;
    product.isData = product.isData || factor->isData;
  }
  product.factors = std::move(factors);
  return std::make_shared<const Atom>(std::move(product));
}

bool anyLeaf(const Atom& atom, Callback<bool(const Expr&)> test) {
  if (atom.kind == AtomKind::Leaf) return test(atom.leaf);
  return anyLeaf(atom.left, test) || anyLeaf(atom.right, test) ||
         std::any_of(atom.factors.begin(), atom.factors.end(),
                     [&](const AtomPtr& f) { return anyLeaf(*f, test); });
}

bool anyLeaf(const Linear& sum, Callback<bool(const Expr&)> test) {
  return std::any_of(sum.terms.begin(), sum.terms.end(),
                     [&](const Term& t) { return anyLeaf(*t.atom, test); });
}

bool mentions(const Atom& atom, const std::vector<Var>& vars) {
  return anyLeaf(atom, [&](const Expr& leaf) { return usesAny(leaf, vars); });
}

Linear partIn(const Linear& sum, const std::vector<Var>& vars) {
  Linear part;
  for (const Term& term : sum.terms) {
    if (mentions(*term.atom, vars)) part.terms.push_back(term);
  }
  return part;
}

llvm::SmallVector<Term, 3> inPrintedOrder(const Linear& sum) {
  llvm::SmallVector<Term, 3> terms = sum.terms;
  auto key = [](const Term& term) {
    return std::tuple(term.coefficient > 0, term.atom->factors.size(), std::abs(term.coefficient));
  };
  // An insertion sort: stable, and with no allocation for a handful of terms.
  for (Term* next = terms.begin(); next != terms.end(); ++next) {
    Term* place =
        std::upper_bound(terms.begin(), next, *next, [&](auto& a, auto& b) { return key(a) > key(b); });
    std::rotate(place, next, next + 1);
  }
  return terms;
}

Expr toExpr(const Linear& sum, DType type) {
  type = type.element();
  int64_t constant = sum.constant;
  Expr result;
  for (const Term& term : inPrintedOrder(sum)) {
    Expr factor = atomToExpr(*term.atom, type);
    if (!result && term.coefficient < 0) result = intImm(std::exchange(constant, 0), type);
    if (std::abs(term.coefficient) != 1) factor = factor * intImm(std::abs(term.coefficient), type);
    result = !result ? factor : term.coefficient > 0 ? result + factor : result - factor;
  }
  if (!result) return intImm(constant, type);
  if (constant == 0) return result;
  return constant > 0 ? result + intImm(constant, type) : result - intImm(-constant, type);
}

}  // namespace tirc::arith
