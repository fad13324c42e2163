#pragma once

// The normal form of index arithmetic, private to ir/arith: a sum of atoms with constant coefficients, over
// the mathematical integers. normalizer.h decides when an expression of a wrapping type may be read so.

#include <memory>
#include <vector>

#include "llvm/ADT/SmallVector.h"
#include "tirc/ir/arith/interval.h"
#include "tirc/ir/traverse.h"

namespace tirc::arith {

/// Thrown when a coefficient leaves int64. The public entry points catch it and claim nothing.
struct Overflow {};
int64_t checkedAdd(int64_t a, int64_t b);
int64_t checkedMul(int64_t a, int64_t b);

struct Atom;
using AtomPtr = std::shared_ptr<const Atom>;

struct Term {
  AtomPtr atom;
  int64_t coefficient = 0;
};

/// Terms are in the order of `compare`, and no coefficient is zero.
struct Linear {
  llvm::SmallVector<Term, 3> terms;
  int64_t constant = 0;

  Linear() = default;
  Linear(int64_t value) : constant(value) {}
  Linear(AtomPtr atom) : terms{{std::move(atom), 1}} {}

  bool isConstant() const { return terms.empty(); }
  /// The atom, if the sum is nothing else.
  const Atom* onlyAtom() const;
  int64_t coefficientOf(const Atom& atom) const;
  /// From the atoms' own bounds.
  Interval bounds() const;
  Interval nominal() const;
  Congruence congruence() const;
  bool hasData() const;
};

enum class AtomKind : uint8_t {
  Product,    ///< Of two or more atoms that are not products, in order.
  Quotient,   ///< `left // right`, by a divisor that is not constant.
  Remainder,  ///< `left % right`, likewise.
  Digit,      ///< `left // divisor % modulus`; a modulus of 0 is none.
  Leaf,       ///< A variable or an opaque expression.
  Min,
  Max,
};

struct Atom {
  AtomKind kind = AtomKind::Leaf;
  Expr leaf;
  Linear left;
  Linear right;
  int64_t divisor = 1;
  int64_t modulus = 0;
  std::vector<AtomPtr> factors;

  // The rest is knowledge about the atom, and no part of its identity.
  Interval bounds;
  /// The bounds for symbolic sizes of a modest magnitude, by which arithmetic is judged not to wrap.
  Interval nominal;
  Congruence congruence;
  /// Whether it depends on values that the program is given or loads, rather than on loops and sizes.
  bool isData = false;
};

/// Total orders that depend on structure and on the order of declaration, never on addresses.
int compare(const Atom& a, const Atom& b);
int compare(const Linear& a, const Linear& b);
inline bool operator==(const Linear& a, const Linear& b) { return compare(a, b) == 0; }

/// `a + scale * b`
Linear addScaled(const Linear& a, const Linear& b, int64_t scale);
inline Linear operator+(const Linear& a, const Linear& b) { return addScaled(a, b, 1); }
inline Linear operator-(const Linear& a, const Linear& b) { return addScaled(a, b, -1); }
Linear operator*(const Linear& a, const Linear& b);

/// The factors of a product, or the atom alone.
std::vector<AtomPtr> factorsOf(const AtomPtr& atom);
Linear productOf(std::vector<AtomPtr> factors);

bool anyLeaf(const Atom& atom, Callback<bool(const Expr&)> test);
bool anyLeaf(const Linear& sum, Callback<bool(const Expr&)> test);
bool mentions(const Atom& atom, const std::vector<Var>& vars);
/// The terms that mention any of `vars`.
Linear partIn(const Linear& sum, const std::vector<Var>& vars);

/// The terms as they are printed: added before subtracted, and larger steps first.
llvm::SmallVector<Term, 3> inPrintedOrder(const Linear& sum);
Expr toExpr(const Linear& sum, DType type);

}  // namespace tirc::arith
