#pragma once

// The parts of DLPack 1.x's binary interface that tirc reads, and that nanobind does not declare.

#include <nanobind/ndarray.h>

namespace tirc::binding::dlpack {

using nanobind::dlpack::dltensor;

inline constexpr uint32_t kMajorVersion = 1;
inline constexpr uint32_t kMinorVersion = 2;
inline constexpr uint64_t kReadOnly = 1;
inline constexpr uint64_t kIsCopied = 2;

struct Version {
  uint32_t major;
  uint32_t minor;
};

/// DLManagedTensorVersioned. The older DLManagedTensor starts with its tensor.
struct VersionedTensor {
  Version version;
  void* context;
  void (*deleter)(VersionedTensor*);
  uint64_t flags;
  dltensor tensor;
};

/// DLPackExchangeAPI, through which a type lends its tensors without running any Python.
struct ExchangeApi {
  Version version;
  const ExchangeApi* previous;
  void* allocate;
  void* exportOwned;
  void* importOwned;
  /// May be null. Returns 0, or -1 with a Python exception set.
  int (*lend)(void* object, dltensor* tensor);
};

}  // namespace tirc::binding::dlpack
