#pragma once

// The interpreter's memory, which knows what has been written, how exactly, and what a sample needs of it.

#include <vector>

#include "tirc/ir/expr.h"
#include "tirc/ir/interpreter/tolerance.h"

namespace tirc::interpreter {

/// The storage of one parameter or scratch buffer. Places in it are offsets in bytes.
class Memory {
 public:
  explicit Memory(Buffer owner, bool isParameter);

  const Buffer& owner() const { return owner_; }
  bool isParameter() const { return isParameter_; }
  const Array& array() const { return array_; }
  int64_t bytes() const { return bytes_; }

  /// Takes a parameter's array, all of which counts as written.
  void attach(const Array& array);
  /// Makes room for a scratch array of this form, none of which counts as written.
  void allocate(const Array& form);

  bool isWritten(int64_t place, DType type) const;
  Value read(int64_t place, DType type) const;
  void write(int64_t place, DType type, Value value);
  /// The terms that have been added into a place; a value that was simply stored is a single term.
  Sum sumAt(int64_t place, DType type) const;
  void writeSum(int64_t place, DType type, Number total, const Sum& sum);
  /// After a write that may or may not happen, or whose place is in doubt.
  void loseTrack() { isUnbounded_ = true; }

  /// A sample needs the elements all of whose indices are marked here. With no lists it needs every one.
  std::vector<std::vector<bool>> needed;
  bool canBeSampled = false;
  bool isStoredTo = false;

 private:
  /// One entry for each lane of the owner's elements, allocated on first use.
  template <class Entry>
  struct Shadow {
    std::shared_ptr<std::byte> entries;

    explicit operator bool() const { return entries != nullptr; }
    Entry& operator[](int64_t cell) const { return reinterpret_cast<Entry*>(entries.get())[cell]; }
    void ensure(int64_t cells) {
      if (!entries) entries = allocateZeros(cells * static_cast<int64_t>(sizeof(Entry)));
    }
  };

  int64_t firstCell(int64_t place) const { return place >> cellShift_; }
  int64_t lastCell(int64_t place, DType type) const { return firstCell(place + type.bytes() - 1); }

  Buffer owner_;
  bool isParameter_;
  DType cellType_;
  int cellShift_;
  Array array_;
  int64_t bytes_ = 0;
  bool isUnbounded_ = false;
  /// A cell is written if it holds this number, so a new allocation forgets them all at once.
  uint32_t generation_ = 0;
  Shadow<uint32_t> generations_;
  Shadow<double> tolerances_;
  Shadow<Sum> sums_;
};

/// How a buffer's indices reach a memory.
struct View {
  struct Axis {
    int64_t extent = 0;
    /// In elements.
    int64_t stride = 0;
    /// The indices that are in range, in this buffer and in those that it is a window on.
    int64_t begin = 0;
    int64_t end = 0;
  };

  Memory* memory = nullptr;
  int64_t firstPlace = 0;
  std::vector<Axis> axes;

  /// Covers all of an array's elements.
  void cover(const Array& form);
};

}  // namespace tirc::interpreter
