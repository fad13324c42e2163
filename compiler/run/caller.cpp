#include "tirc/compiler/run/caller.h"

#include <fmt/format.h>
#include <llvm/ADT/Hashing.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SmallVector.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "tirc/compiler/parameters.h"
#include "tirc/ir/traverse.h"

namespace tirc {
namespace {

using Kind = Operand::Kind;

constexpr size_t kMaxPlans = 4096;
constexpr unsigned kUsualSlots = 16;

std::vector<size_t> positionsOf(const std::map<size_t, Array>& constants) {
  const auto keys = llvm::make_first_range(constants);
  return {keys.begin(), keys.end()};
}

bool shapesDependOn(const Function& function, const Var& var) {
  return llvm::any_of(function.params, [&](const Param& param) {
    if (!param.buffer) return false;
    std::vector<Expr> sizes = param.buffer->shape;
    llvm::append_range(sizes, param.buffer->strides);
    if (param.buffer->elemOffset) sizes.push_back(param.buffer->elemOffset);
    return llvm::any_of(sizes, [&](const Expr& size) {
      return anyNode(size, [&](const Expr& node) { return node.same(var); });
    });
  });
}

/// A last dimension that holds the lanes of `type` becomes part of the elements.
Array withLanesOf(DType type, Array array) {
  const bool holdsLanes = type.isVector() && array.type == type.element() && !array.shape.empty() &&
                          array.shape.back() == type.lanes && array.isDense();
  if (!holdsLanes) return array;
  array.type = type;
  array.shape.pop_back();
  array.strides = denseStrides(array.shape);
  return array;
}

bool hasStridesOf(const Array& form, const Array& given) {
  for (const auto& [extent, wanted, stride] : llvm::zip_equal(form.shape, form.strides, given.strides)) {
    if (extent > 1 && wanted != stride) return form.elements() == 0;
  }
  return true;
}

/// False only if each stride steps over everything that the smaller ones reach.
bool mayOverlapItself(const Array& array) {
  std::vector<std::pair<int64_t, int64_t>> axes;
  for (const auto& [stride, extent] : llvm::zip_equal(array.strides, array.shape)) {
    if (extent > 1) axes.emplace_back(stride, extent);
  }
  llvm::sort(axes);
  int64_t reach = 0;
  for (const auto& [stride, extent] : axes) {
    if (stride <= reach) return array.elements() > 0;
    reach += stride * (extent - 1);
  }
  return false;
}

}  // namespace

Array Operand::array(std::string_view name) const {
  // An empty array may have no address, but a null Array is one that was not given.
  static std::byte nothing;
  Array view = Array::borrow(type, {shape.begin(), shape.end()}, data != nullptr ? data : &nothing);
  if (view.elements() == 0) return view;
  if (data == nullptr) throw error("bad-argument", "the array for `{}` has no memory", name);
  for (size_t axis = 0; strides != nullptr && axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    view.strides[axis] = strides[axis] >> strideShift;
    if (view.strides[axis] << strideShift != strides[axis])
      throw error("bad-argument", "the strides of the array for `{}` are not whole elements", name);
  }
  return view;
}

Caller::Caller(const Function& scheduled, const TargetChoice& target,
               const std::map<size_t, Array>& constants)
    : executable_(scheduled, target, positionsOf(constants)),
      entry_(executable_.kernel() != nullptr ? executable_.kernel()->entry() : nullptr) {
  for (const auto& [param, use] : llvm::zip_equal(scheduled.params, parameterUses(scheduled))) {
    const bool isBuffer = static_cast<bool>(param.buffer);
    slots_.push_back({.name = param.name(),
                      .type = isBuffer ? param.buffer->type : param.var.type(),
                      .isBuffer = isBuffer,
                      .isWritten = use.isWritten,
                      .isConstant = constants.contains(slots_.size()),
                      .isSize = !isBuffer && shapesDependOn(scheduled, param.var)});
  }
  for (const Var& size : symbolicSizes(scheduled))
    slots_.push_back({.name = size.name(), .type = size.type(), .isSize = true});
  for (const auto& [position, array] : constants) {
    const Array copy = Array::zeros(array.type, array.shape);
    copy.copyFrom(array);
    constants_[position] = withLanesOf(slots_[position].type, copy);
    ArgumentBinder(scheduled).setArray(position, constants_[position]);
  }
}

size_t Caller::slotNamed(std::string_view name) const {
  const auto found = std::ranges::find(slots_, name, &Slot::name);
  const size_t slot =
      found != slots_.end() ? found - slots_.begin() : findParameter(executable_.signature(), name);
  if (slots_[slot].isConstant)
    throw error("bad-argument", "`{}` is a constant operand, which was given when compiling", name);
  return slot;
}

void Caller::placePositional(size_t count, std::span<const Operand> operands,
                             std::span<size_t> places) const {
  const size_t parameters = parameterCount();
  size_t inputs = 0;
  for (size_t slot = 0; slot < parameters; ++slot) {
    const Slot& known = slots_[slot];
    if (!known.isWritten && !known.isConstant && !known.isSize && operands[slot].kind == Kind::Absent)
      places[inputs++] = slot;
  }
  if (count == inputs) return;
  size_t placed = 0;
  for (size_t slot = 0; slot < parameters && placed < count; ++slot) {
    if (slots_[slot].isConstant) continue;
    if (operands[slot].kind != Kind::Absent)
      throw error("bad-argument", "`{}` is given twice", slots_[slot].name);
    places[placed++] = slot;
  }
  if (placed < count) {
    throw error("bad-argument", "`{}` takes {} arguments, but {} were given", executable_.signature().name,
                placed, count);
  }
}

size_t Caller::KeyHash::operator()(const Key& key) const { return llvm::hash_combine_range(key); }

bool Caller::updateKey(std::span<const Operand> operands) {
  size_t length = 0;
  for (const Operand& operand : operands) length += 2 + 2 * operand.shape.size();
  int64_t difference = length != key_.size() ? 1 : 0;
  key_.resize(length);
  int64_t* next = key_.data();
  const auto put = [&](int64_t word) { difference |= std::exchange(*next++, word) ^ word; };
  for (size_t slot = 0; slot < operands.size(); ++slot) {
    const Operand& operand = operands[slot];
    const int64_t shift = operand.strides != nullptr ? operand.strideShift : 0xff;
    put(std::ssize(operand.shape) << 32 | shift << 24 | static_cast<int64_t>(operand.kind) << 16 |
        static_cast<int64_t>(operand.type.code) << 8 | operand.type.bits);
    put(operand.kind == Kind::Array ? operand.type.lanes : slots_[slot].isSize ? operand.number.integer : 0);
    for (size_t axis = 0; axis < operand.shape.size(); ++axis) {
      put(operand.shape[axis]);
      put(operand.strides != nullptr ? operand.strides[axis] : 0);
    }
  }
  return difference != 0;
}

std::shared_ptr<const Caller::Plan> Caller::plan(std::span<const Operand> operands) {
  if (!updateKey(operands) && latest_) return latest_;
  latest_ = nullptr;
  auto found = plans_.find(key_);
  if (found == plans_.end()) {
    auto made = std::make_shared<const Plan>(makePlan(operands));
    if (plans_.size() == kMaxPlans) plans_.clear();
    found = plans_.emplace(key_, std::move(made)).first;
  }
  return latest_ = found->second;
}

Array Caller::checkedArray(size_t slot, const Operand& operand) const {
  const std::string& name = slots_[slot].name;
  if (operand.kind != Kind::Array) throw error("bad-argument", "`{}` takes an array, not a number", name);
  Array array = withLanesOf(slots_[slot].type, operand.array(name));
  if (llvm::any_of(array.strides, [](int64_t stride) { return stride < 0; })) {
    throw error("bad-argument", "the array for `{}` has a negative stride", name)
        .help("pass a contiguous copy");
  }
  if (slots_[slot].isWritten && mayOverlapItself(array))
    throw error("bad-argument", "the elements of the output `{}` overlap one another", name);
  return array;
}

Number Caller::checkedNumber(size_t slot, const Operand& operand) const {
  const DType type = slots_[slot].type;
  const auto refuse = [&](std::string_view what) {
    return error("bad-argument", "`{}` has type {}, which cannot hold {}", slots_[slot].name, type.name(),
                 what);
  };
  if (operand.kind == Kind::Array) throw refuse("an array");
  const bool isReal = operand.kind == Kind::Real;
  const bool isHuge = operand.type == kUInt64;
  const int64_t integer = operand.number.integer;
  if (type.isFloat() && !type.isVector()) {
    const double whole =
        isHuge ? static_cast<double>(static_cast<uint64_t>(integer)) : static_cast<double>(integer);
    return {.real = roundToType(isReal ? operand.number.real : whole, type)};
  }
  const bool fits = isHuge ? type == kUInt64
                           : !isReal && !type.isHandle() && !type.isVector() &&
                                 wrapToType(integer, type) == integer && (integer >= 0 || type.isSigned());
  if (!fits) throw refuse(toText(isReal ? kFloat64 : isHuge ? kUInt64 : kInt64, operand.number));
  return operand.number;
}

Caller::Plan Caller::makePlan(std::span<const Operand> operands) {
  const Function& function = executable_.signature();
  ArgumentBinder binder(function);
  std::vector<Array> given(slots_.size());
  for (size_t slot = 0; slot < slots_.size(); ++slot) {
    const Slot& known = slots_[slot];
    if (known.isConstant) {
      binder.setArray(slot, constants_.at(slot), "the constant");
    } else if (operands[slot].kind == Kind::Absent) {
      if (known.isWritten || known.isSize) continue;
      throw error("missing-argument", "the input `{}` is missing", known.name)
          .at(function.locate(known.isBuffer ? function.params[slot].buffer->span : Span{}));
    } else if (known.isBuffer) {
      binder.setArray(slot, given[slot] = checkedArray(slot, operands[slot]));
    } else {
      binder.setScalars({{known.name, toText(known.type, checkedNumber(slot, operands[slot]))}});
    }
  }
  Plan plan;
  try {
    plan.forms = binder.forms();
  } catch (Error& refusal) {
    if (refusal.diagnostic().code == "missing-argument") refusal.diagnostic().helps = {"pass it by keyword"};
    throw;
  }
  for (const auto& [form, array, known] : llvm::zip(plan.forms.values, given, slots_)) {
    plan.bytes.push_back(form.elements() == 0 ? 0 : form.bytes() - form.offset * form.type.bytes());
    if (!array || hasStridesOf(form, array)) continue;
    throw error("bad-argument", "`{}` has the strides {}, but the array has {}, counted in elements",
                known.name, shapeText(form.strides), shapeText(array.strides))
        .help(form.isDense() ? "pass a contiguous array, or give the buffer symbolic `strides`" : "");
  }
  addConstants(plan);
  return plan;
}

void Caller::addConstants(Plan& plan) {
  const SplitFunction& split = executable_.split();
  const SizeValues sizes = sizeValuesOf(executable_.signature(), plan.forms);
  for (const Var& size : symbolicSizes(split.kernel)) plan.kernelSizes.push_back(sizes.at(size));
  if (constants_.empty()) return;
  Key key;
  for (const Packing& packing : split.packings) {
    for (const Var& size : symbolicSizes(packing.function)) key.push_back(sizes.at(size));
  }
  for (const size_t position : llvm::make_first_range(constants_))
    llvm::append_range(key, plan.forms.values[position].strides);
  if (!packed_.contains(key)) {
    Arguments arguments = plan.forms;
    for (const auto& [position, array] : constants_) {
      Array& value = arguments.values[position];
      const bool conforms = value.strides == array.strides && value.offset == 0;
      value = conforms ? array : value.blank();
      if (!conforms) value.copyFrom(array);
    }
    packed_[key] = entry_ != nullptr ? executable_.pack(arguments).values : arguments.values;
  }
  plan.constants = packed_.at(key);
}

Array withLanesAsAxis(Array array) {
  const int lanes = array.type.lanes;
  if (lanes == 1) return array;
  array.type = array.type.element();
  array.offset *= lanes;
  for (int64_t& stride : array.strides) stride *= lanes;
  array.shape.push_back(lanes);
  array.strides.push_back(1);
  return array;
}

void Caller::checkMemory(const Plan& plan, std::span<const Operand> operands) const {
  const size_t count = plan.bytes.size();
  for (size_t slot = 0; slot < count; ++slot) {
    const Slot& known = slots_[slot];
    const Operand& operand = operands[slot];
    if (!known.isBuffer || known.isConstant || plan.bytes[slot] == 0) continue;
    if (operand.data == nullptr) throw error("bad-argument", "the array for `{}` has no memory", known.name);
    if ((std::bit_cast<uintptr_t>(operand.data) & (known.type.element().bytes() - 1)) != 0)
      throw error("bad-argument", "the array for `{}` is not aligned to its elements", known.name);
    if (!known.isWritten) continue;
    if (operand.isReadOnly)
      throw error("bad-argument", "the array for the output `{}` is read-only", known.name);
    for (size_t other = 0; other < count; ++other) {
      const std::byte* start = operands[other].data;
      if (other == slot || start == nullptr || plan.bytes[other] == 0) continue;
      if (start < operand.data + plan.bytes[slot] && operand.data < start + plan.bytes[other])
        throw error("bad-argument", "the output `{}` overlaps `{}` in memory", known.name,
                    slots_[other].name);
    }
  }
}

void Caller::run(const Plan& plan, std::span<const Operand> operands) const {
  checkMemory(plan, operands);
  const size_t count = plan.bytes.size();
  llvm::SmallVector<void*, kUsualSlots> addresses;
  llvm::SmallVector<int64_t, kUsualSlots> scalars;
  addresses.resize_for_overwrite(count);
  scalars.resize_for_overwrite(count);
  for (size_t slot = 0; slot < count; ++slot) {
    const Slot& known = slots_[slot];
    const Array& form = plan.forms.values[slot];
    if (known.isConstant) {
      addresses[slot] = plan.constants[slot].data();
    } else if (known.isBuffer) {
      addresses[slot] = operands[slot].data - form.offset * form.type.bytes();
    } else if (known.isSize) {
      addresses[slot] = form.data();
    } else {
      addresses[slot] = &scalars[slot];
      writeNumber(known.type, static_cast<std::byte*>(addresses[slot]), checkedNumber(slot, operands[slot]));
    }
  }
  if (entry_ == nullptr) {
    Arguments arguments = plan.forms;
    for (const auto& [array, address] : llvm::zip_equal(arguments.values, addresses))
      array.memory = {std::shared_ptr<void>(), static_cast<std::byte*>(address)};
    executable_.run(arguments);
    return;
  }
  for (const int64_t& size : plan.kernelSizes) addresses.push_back(const_cast<int64_t*>(&size));
  if (const int status = entry_(addresses.data())) checkStatus(status);
}

}  // namespace tirc
