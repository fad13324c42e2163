#include "tirc/ir/interpreter/memory.h"

#include <bit>

namespace tirc::interpreter {

Memory::Memory(Buffer owner, bool isParameter)
    : owner_(std::move(owner)),
      isParameter_(isParameter),
      cellType_(owner_->type.element()),
      cellShift_(std::countr_zero<uint64_t>(cellType_.bytes())) {}

void Memory::attach(const Array& array) {
  array_ = array;
  bytes_ = array.bytes();
  isUnbounded_ = false;
  generations_ = {};
  tolerances_ = {};
  sums_ = {};
}

void Memory::allocate(const Array& form) {
  if (!array_ || form.bytes() != bytes_) attach(form.blank());
  generations_.ensure(firstCell(bytes_));
  isUnbounded_ = false;
  ++generation_;
}

bool Memory::isWritten(int64_t place, DType type) const {
  if (isParameter_ || isUnbounded_) return true;
  for (int64_t cell = firstCell(place); cell <= lastCell(place, type); ++cell) {
    if (generations_[cell] != generation_) return false;
  }
  return true;
}

Value Memory::read(int64_t place, DType type) const {
  Value value{readNumber(type, array_.data() + place), isUnbounded_ ? kUnbounded : 0};
  if (!tolerances_ || isUnbounded_) return value;
  if (type == cellType_) return {value.number, tolerances_[firstCell(place)]};
  for (int64_t cell = firstCell(place); cell <= lastCell(place, type); ++cell) {
    value.tolerance = eitherUnbounded(value.tolerance, tolerances_[cell]);
  }
  return value;
}

void Memory::write(int64_t place, DType type, Value value) {
  writeNumber(type, array_.data() + place, value.number);
  if (value.tolerance != 0) tolerances_.ensure(firstCell(bytes_));
  for (int64_t cell = firstCell(place); cell <= lastCell(place, type); ++cell) {
    if (generations_) generations_[cell] = generation_;
    if (tolerances_)
      tolerances_[cell] = type == cellType_ ? value.tolerance : eitherUnbounded(value.tolerance, 0);
    if (sums_) sums_[cell] = {};
  }
}

Sum Memory::sumAt(int64_t place, DType type) const {
  if (sums_ && type == cellType_ && !isUnbounded_ && sums_[firstCell(place)].terms() > 0) {
    return sums_[firstCell(place)];
  }
  Sum sum;
  sum.add(read(place, type));
  return sum;
}

void Memory::writeSum(int64_t place, DType type, Number total, const Sum& sum) {
  write(place, type, {total, sum.tolerance(type)});
  if (type != cellType_ || (type.isFloat() && !std::isfinite(total.real))) return;
  sums_.ensure(firstCell(bytes_));
  sums_[firstCell(place)] = sum;
}

void View::cover(const Array& form) {
  firstPlace = form.offset * form.type.bytes();
  axes.resize(form.shape.size());
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    axes[axis] = {form.shape[axis], form.strides[axis], 0, form.shape[axis]};
  }
}

}  // namespace tirc::interpreter
