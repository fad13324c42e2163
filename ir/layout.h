#pragma once

// Data layouts by name: strings such as "NCHW16c", pairs of them, and Hexagon's "nhwc-8h2w32c2w-2d".

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tirc/ir/index_map.h"

namespace tirc {

/// An upper-case letter is a primal axis. Its lower case is the subordinate axis that was split off it.
class LayoutAxis {
 public:
  /// Refuses anything but an ASCII letter.
  LayoutAxis(char letter);

  char letter() const { return letter_; }
  bool isPrimal() const { return letter_ <= 'Z'; }
  LayoutAxis dual() const { return static_cast<char>(letter_ ^ ('a' - 'A')); }
  LayoutAxis primal() const { return isPrimal() ? *this : dual(); }
  LayoutAxis subordinate() const { return isPrimal() ? dual() : *this; }
  friend bool operator==(LayoutAxis, LayoutAxis) = default;

 private:
  char letter_;
};

/// An order of axes, outermost first. In "NCHW16c", `c` has 16 elements and `C` counts those groups.
class Layout {
 public:
  /// The undefined layout, which has no axes and converts to nothing.
  Layout() = default;
  /// "" is the layout of a scalar, and "__undef__" the undefined one.
  explicit Layout(std::string_view name);

  bool isDefined() const { return isDefined_; }
  std::string name() const;
  size_t rank() const { return dimensions_.size(); }
  size_t primalRank() const;
  /// A negative position counts from the end.
  LayoutAxis operator[](int64_t position) const;

  std::optional<size_t> indexOf(LayoutAxis axis) const;
  bool contains(LayoutAxis axis) const { return indexOf(axis).has_value(); }
  /// The extent of the subordinate axis, given either it or its primal; nothing if the axis is not split.
  std::optional<int64_t> factorOf(LayoutAxis axis) const;

  /// Up to `count` axes from `position`; undefined if that is past the end.
  Layout subLayout(size_t position, size_t count) const;
  /// Splits `factor` elements off a primal axis, and puts the new axis at `position`.
  Layout split(LayoutAxis axis, size_t position, int64_t factor) const;
  /// Puts in front the primal axes of `other` that this layout lacks.
  Layout expandPrimal(const Layout& other) const;

  friend bool operator==(const Layout&, const Layout&) = default;

 private:
  struct Dimension {
    LayoutAxis axis;
    /// 0 for a primal axis.
    int64_t factor = 0;
    friend bool operator==(const Dimension&, const Dimension&) = default;
  };
  explicit Layout(std::vector<Dimension> dimensions);

  std::vector<Dimension> dimensions_;
  bool isDefined_ = false;
};

/// The conversion between two layouts of the same primal axes. Indices and shapes may be symbolic.
class BijectiveLayout {
 public:
  BijectiveLayout(Layout source, Layout target);

  const Layout& source() const { return source_; }
  const Layout& target() const { return target_; }

  std::vector<Expr> forwardIndex(const std::vector<Expr>& index) const;
  std::vector<Expr> backwardIndex(const std::vector<Expr>& index) const;
  /// Rounds up, so the result holds padding where a factor does not divide its axis.
  std::vector<Expr> forwardShape(const std::vector<Expr>& shape) const;
  std::vector<Expr> backwardShape(const std::vector<Expr>& shape) const;
  IndexMap indexMap() const;

 private:
  Layout source_;
  Layout target_;
};

/// The map that a name such as "nhwc-8h2w32c2w-2d" spells out.
IndexMap hexagonLayout(std::string_view text);

/// The map of a layout pair such as "NCHW->NCHW16c", or of a Hexagon layout such as "nhwc-8h2w32c2w-2d".
/// Its inputs are int32; `IndexMap::apply` widens them as needed.
IndexMap indexMapFromString(std::string_view text);

}  // namespace tirc
