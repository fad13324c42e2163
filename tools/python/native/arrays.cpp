#include "arrays.h"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>
#include <numpy/arrayscalars.h>

#include <algorithm>
#include <bit>

#include "dlpack.h"

namespace tirc::binding {
namespace {

using Code = nb::dlpack::dtype_code;

constexpr std::pair<Code, TypeCode> kTypeCodes[] = {{Code::Float, TypeCode::Float},
                                                    {Code::Int, TypeCode::Int},
                                                    {Code::UInt, TypeCode::UInt},
                                                    {Code::Bfloat, TypeCode::BFloat},
                                                    {Code::Bool, TypeCode::Bool}};

Error unknownType(nb::handle object, const std::string& name) {
  return error("bad-argument", "the array for `{}` has dtype {}, which no kernel takes", name,
               textOf(nb::getattr(object, "dtype", nb::str("unknown"))));
}

/// Reading the array's own fields takes a tenth of the time of `__dlpack__`.
void readNumPy(nb::handle object, const std::string& name, Operand& operand) {
  auto* array = reinterpret_cast<PyArrayObject*>(object.ptr());
  const PyArray_Descr* element = PyArray_DESCR(array);
  const auto bytes = static_cast<unsigned>(PyArray_ITEMSIZE(array));
  const auto bits = static_cast<uint8_t>(bytes * 8);
  if (bytes > sizeof(int64_t) || !PyArray_ISNOTSWAPPED(array)) throw unknownType(object, name);
  if (element->type_num >= NPY_USERDEF) {
    if (!std::string_view(element->typeobj->tp_name).ends_with("bfloat16")) throw unknownType(object, name);
    operand.type = kBFloat16;
  } else {
    switch (element->kind) {
      case 'f': operand.type = {TypeCode::Float, bits}; break;
      case 'i': operand.type = {TypeCode::Int, bits}; break;
      case 'u': operand.type = {TypeCode::UInt, bits}; break;
      case 'b': operand.type = kBool; break;
      default: throw unknownType(object, name);
    }
  }
  operand.data = static_cast<std::byte*>(PyArray_DATA(array));
  operand.shape = {PyArray_DIMS(array), static_cast<size_t>(PyArray_NDIM(array))};
  operand.strides = PyArray_STRIDES(array);
  operand.strideShift = std::countr_zero(bytes);
  operand.isReadOnly = !PyArray_ISWRITEABLE(array);
}

void readTensor(const dlpack::dltensor& tensor, nb::handle object, const std::string& name,
                Operand& operand) {
  const int device = tensor.device.device_type;
  if (device != nb::device::cpu::value && device != nb::device::cuda_host::value &&
      device != nb::device::rocm_host::value)
    throw error("bad-argument", "the array for `{}` is not in the CPU's memory", name);
  const auto* code =
      std::ranges::find(kTypeCodes, static_cast<Code>(tensor.dtype.code), &std::pair<Code, TypeCode>::first);
  if (code == std::end(kTypeCodes)) throw unknownType(object, name);
  operand.type = {code->second, code->second == TypeCode::Bool ? uint8_t{1} : tensor.dtype.bits,
                  tensor.dtype.lanes};
  operand.data = static_cast<std::byte*>(tensor.data) + tensor.byte_offset;
  operand.shape = {tensor.shape, static_cast<size_t>(tensor.ndim)};
  operand.strides = tensor.strides;
}

/// Null if the type has no such interface of a version that tirc knows.
const dlpack::ExchangeApi* exchangeApiOf(nb::handle type) {
  // The references are never given up, so no other type can come to have one of these addresses.
  static std::vector<std::pair<PyObject*, const dlpack::ExchangeApi*>> known;
  for (const auto& [candidate, api] : known) {
    if (candidate == type.ptr()) return api;
  }
  constexpr const char* kName = "dlpack_exchange_api";
  const nb::object capsule = nb::getattr(type, "__dlpack_c_exchange_api__", nb::none());
  if (PyCapsule_IsValid(capsule.ptr(), kName) == 0) return nullptr;
  const auto* api = static_cast<const dlpack::ExchangeApi*>(PyCapsule_GetPointer(capsule.ptr(), kName));
  while (api != nullptr && api->version.major != dlpack::kMajorVersion) api = api->previous;
  if (api != nullptr && api->lend == nullptr) api = nullptr;
  return known.emplace_back(type.inc_ref().ptr(), api).second;
}

nb::object requestCapsule(nb::handle object, const std::string& name) {
  const nb::object method = nb::getattr(object, "__dlpack__", nb::none());
  if (method.is_none()) {
    throw error("bad-argument", "`{}` takes an array that has `__dlpack__`, not an object of type {}", name,
                nb::inst_name(object).c_str());
  }
  try {
    return method("max_version"_a = nb::make_tuple(dlpack::kMajorVersion, dlpack::kMinorVersion));
  } catch (const nb::python_error& failure) {
    // The protocol's way to tell a producer from before DLPack 1.0.
    if (!failure.matches(PyExc_TypeError)) throw;
  }
  return method();
}

/// The capsule is left unconsumed, so its own destructor releases the tensor.
void readCapsule(nb::handle capsule, nb::handle object, const std::string& name, Operand& operand) {
  const auto contents = [&](const char* kind) {
    return PyCapsule_IsValid(capsule.ptr(), kind) != 0 ? PyCapsule_GetPointer(capsule.ptr(), kind) : nullptr;
  };
  if (const auto* tensor = static_cast<const dlpack::dltensor*>(contents("dltensor")))
    return readTensor(*tensor, object, name, operand);
  const auto* managed = static_cast<const dlpack::VersionedTensor*>(contents("dltensor_versioned"));
  if (managed == nullptr || managed->version.major != dlpack::kMajorVersion)
    throw error("bad-argument", "the array for `{}` gave no tensor of DLPack 0.x or 1.x", name);
  readTensor(managed->tensor, object, name, operand);
  // What a kernel wrote to a copy would be lost.
  operand.isReadOnly = (managed->flags & (dlpack::kReadOnly | dlpack::kIsCopied)) != 0;
}

/// PyTorch negates `z.conj().imag` only on reading, and DLPack cannot say so. No such view has a unit stride.
void refuseNegatedView(nb::handle object, const std::string& name, const Operand& operand) {
  if (!operand.shape.empty() &&
      (operand.strides == nullptr || operand.strides[operand.shape.size() - 1] == 1))
    return;
  if (nb::hasattr(object, "is_neg") && nb::cast<bool>(object.attr("is_neg")()))
    throw error("bad-argument", "the tensor for `{}` is a negated view", name)
        .help("pass `tensor.resolve_neg()`");
}

bool isPyTorch(nb::handle object) {
  if (!object.is_valid() || PyArray_Check(object.ptr())) return false;
  const nb::object torch = nb::steal(PyImport_GetModule(nb::str("torch").ptr()));
  return torch.is_valid() && nb::isinstance(object, torch.attr("Tensor"));
}

template <class Framework>
nb::object exportAs(const Array& array, DType type) {
  const nb::capsule owner(new std::shared_ptr<std::byte>(array.memory), [](void* memory) noexcept {
    delete static_cast<std::shared_ptr<std::byte>*>(memory);
  });
  const std::vector<size_t> shape(array.shape.begin(), array.shape.end());
  const Code code = std::ranges::find(kTypeCodes, type.code, &std::pair<Code, TypeCode>::second)->first;
  const nb::dlpack::dtype element{static_cast<uint8_t>(code), static_cast<uint8_t>(type.bytes() * 8), 1};
  return nb::ndarray<Framework>(array.data() + array.offset * type.bytes(), shape.size(), shape.data(), owner,
                                array.strides.data(), element)
      .cast();
}

}  // namespace

void prepareArrays() {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
}

nb::object readArray(nb::handle object, const std::string& name, Operand& operand) {
  operand.kind = Operand::Kind::Array;
  nb::object capsule;
  try {
    if (const dlpack::ExchangeApi* api =
            PyArray_CheckExact(object.ptr()) ? nullptr : exchangeApiOf(object.type())) {
      dlpack::dltensor tensor;
      if (api->lend(object.ptr(), &tensor) != 0) throw nb::python_error();
      readTensor(tensor, object, name, operand);
      refuseNegatedView(object, name, operand);
    } else if (PyArray_Check(object.ptr())) {
      readNumPy(object, name, operand);
    } else {
      capsule = PyCapsule_CheckExact(object.ptr()) ? nb::borrow(object) : requestCapsule(object, name);
      readCapsule(capsule, object, name, operand);
    }
  } catch (const nb::python_error& failure) {
    if (!failure.matches(PyExc_Exception)) throw;
    const std::string reason = textOf(failure.value());
    throw error("bad-argument", "the array for `{}` cannot be shared: {}", name,
                reason.substr(0, reason.find('\n')));
  }
  return capsule;
}

void readNumber(nb::handle object, const std::string& name, Operand& operand) {
  PyObject* raw = object.ptr();
  operand.kind = Operand::Kind::Integer;
  if (PyArray_IsScalar(raw, Bool)) {
    operand.number.integer = PyArrayScalar_VAL(raw, Bool);
    return;
  }
  if (const nb::object whole = nb::steal(PyFloat_Check(raw) ? nullptr : PyNumber_Index(raw));
      whole.is_valid()) {
    int overflow = 0;
    operand.number.integer = PyLong_AsLongLongAndOverflow(whole.ptr(), &overflow);
    if (overflow == 0) return;
    operand.type = kUInt64;
    operand.number.integer = static_cast<int64_t>(PyLong_AsUnsignedLongLong(whole.ptr()));
    if (PyErr_Occurred() == nullptr) return;
  }
  PyErr_Clear();
  operand = {.kind = Operand::Kind::Real, .number = {.real = PyFloat_AsDouble(raw)}};
  if (PyErr_Occurred() == nullptr) return;
  PyErr_Clear();
  throw error("bad-argument", "`{}` takes a number, not an object of type {}", name,
              nb::inst_name(object).c_str());
}

nb::object exportArray(const Array& given, nb::handle model) {
  const Array array = withLanesAsAxis(given);
  if (array.type.isHandle()) throw error("bad-argument", "Python has no array of {}", array.type.name());
  if (isPyTorch(model)) return exportAs<nb::pytorch>(array, array.type);
  if (array.type != kBFloat16) return exportAs<nb::numpy>(array, array.type);
  try {
    return exportAs<nb::numpy>(array, kUInt16).attr("view")("bfloat16");
  } catch (const nb::python_error&) {
    throw error("bad-argument", "NumPy has no bfloat16 of its own")
        .help("use PyTorch's tensors, or import `ml_dtypes`");
  }
}

}  // namespace tirc::binding
