#include "tirc/compiler/io/numpy.h"

#include <llvm/ADT/StringRef.h>
#include <llvm/Support/Endian.h>

#include <algorithm>
#include <cstring>

#include "tirc/compiler/io/files.h"
#include "tirc/compiler/io/zip.h"

namespace tirc {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr int64_t kMaxFileBytes = int64_t{64} << 30;
constexpr size_t kMaxRank = 64;

Error malformed(const std::string& path, std::string_view why) {
  return error("bad-array-file", "{} {}", path, why);
}

/// The text after `'key':` in the header, which is a Python dict.
llvm::StringRef valueOf(llvm::StringRef header, llvm::StringRef key, const std::string& path) {
  const size_t at = header.find(key);
  if (at == llvm::StringRef::npos) throw malformed(path, fmt::format("has no `{}` in its header", key.str()));
  return header.substr(at).split(':').second.ltrim();
}

DType parseType(llvm::StringRef descriptor, const std::string& path) {
  if (descriptor == "b1") return kBool;
  if (descriptor == "V2") return kBFloat16;
  const char kind = descriptor.empty() ? '?' : descriptor.front();
  const char* family = kind == 'i' ? "int" : kind == 'u' ? "uint" : kind == 'f' ? "float" : nullptr;
  unsigned bytes = 0;
  if (family != nullptr && !descriptor.drop_front().getAsInteger(10, bytes) && bytes <= 8) {
    if (const std::optional<DType> type = DType::parse(fmt::format("{}{}", family, bytes * 8))) return *type;
  }
  const char* what = kind == 'O'                  ? "Python objects"
                     : kind == 'c'                ? "complex numbers"
                     : kind == 'U' || kind == 'S' ? "strings"
                                                  : "elements of a type that no kernel has";
  throw malformed(path, fmt::format("holds {}", what))
      .help("convert the array with `.astype` before saving it");
}

std::vector<int64_t> parseShape(llvm::StringRef text, const std::string& path) {
  std::vector<int64_t> shape;
  bool isValid = text.consume_front("(");
  while (isValid && !(text = text.ltrim(" ,L")).starts_with(")")) {
    isValid = shape.size() < kMaxRank && !text.consumeInteger(10, shape.emplace_back()) && shape.back() >= 0;
  }
  if (!isValid) throw malformed(path, "has a damaged shape in its header");
  return shape;
}

Array decodeNpy(std::string_view bytes, const std::string& path) {
  using llvm::support::endian::read16le;
  using llvm::support::endian::read32le;
  if (!bytes.starts_with(kMagic))
    throw malformed(path, bytes.empty() ? "is empty" : "is not a NumPy file")
        .help("write it with `numpy.save` or `numpy.savez`");
  constexpr size_t kLengthAt = 8;
  if (bytes.size() < kLengthAt + 4) throw malformed(path, "is truncated");
  const bool isVersion1 = bytes[kMagic.size()] == 1;
  const size_t headerAt = kLengthAt + (isVersion1 ? 2 : 4);
  const size_t dataAt = headerAt + (isVersion1 ? read16le(&bytes[kLengthAt]) : read32le(&bytes[kLengthAt]));
  if (bytes.size() < dataAt) throw malformed(path, "is truncated");
  const llvm::StringRef header = bytes.substr(headerAt, dataAt - headerAt);

  const llvm::StringRef descriptor =
      valueOf(header, "descr", path).substr(1).take_until([](char c) { return c == '\'' || c == '"'; });
  Array stored = Array::borrow(parseType(descriptor.ltrim("<>|="), path),
                               parseShape(valueOf(header, "shape", path), path),
                               const_cast<char*>(bytes.data() + dataAt));
  if (std::ssize(bytes.substr(dataAt)) < stored.bytes()) {
    throw malformed(path, fmt::format("is truncated: it has {} of the {} bytes of its data",
                                      bytes.size() - dataAt, stored.bytes()));
  }
  if (valueOf(header, "fortran_order", path).starts_with("True")) {
    stored.strides = denseStrides({stored.shape.rbegin(), stored.shape.rend()});
    std::reverse(stored.strides.begin(), stored.strides.end());
  }
  Array array = Array::zeros(stored.type, stored.shape);
  array.copyFrom(stored);
  const int64_t width = array.type.bytes();
  if (descriptor.starts_with(">")) {
    for (int64_t at = 0, end = array.bytes(); at < end; at += width)
      std::reverse(array.data() + at, array.data() + at + width);
  }
  if (array.type.isBool()) {
    for (int64_t at = 0, end = array.bytes(); at < end; ++at)
      array.data()[at] = std::min(array.data()[at], std::byte{1});
  }
  return array;
}

}  // namespace

std::vector<NamedArray> decodeArrays(std::string_view bytes, const std::string& path) {
  if (!bytes.starts_with("PK")) return {{"", decodeNpy(bytes, path)}};
  std::vector<NamedArray> arrays;
  for (const ZipEntry& entry : decodeZip(bytes, path)) {
    llvm::StringRef name = entry.name;
    name.consume_back(".npy");
    arrays.push_back({name.str(), decodeNpy(entry.bytes, fmt::format("`{}` in {}", entry.name, path))});
  }
  return arrays;
}

std::vector<NamedArray> readArrays(const std::string& path) {
  return decodeArrays(readFile(path, kMaxFileBytes), path);
}

Array readArray(const std::string& path) {
  const std::vector<NamedArray> arrays = readArrays(path);
  if (arrays.size() != 1) throw malformed(path, fmt::format("holds {} arrays instead of one", arrays.size()));
  return arrays[0].array;
}

std::string encodeNpy(const Array& array) {
  const DType type = array.type.element();
  std::vector<int64_t> shape = array.shape;
  if (array.type.isVector()) shape.push_back(array.type.lanes);
  const char kind = type.isBool() ? 'b' : type.isSigned() ? 'i' : type.code == TypeCode::Float ? 'f' : 'u';
  std::string header = fmt::format("{{'descr': '{}{}{}', 'fortran_order': False, 'shape': {}, }}",
                                   type.bytes() == 1 ? '|' : '<', kind, type.bytes(), shapeText(shape));
  // The format asks for data that starts at a multiple of 64 bytes.
  constexpr size_t kPrefixBytes = 10;
  header.append(63 - (kPrefixBytes + header.size()) % 64, ' ') += '\n';
  std::string bytes(kMagic);
  bytes += {1, 0, static_cast<char>(header.size()), static_cast<char>(header.size() >> 8)};
  bytes += header;
  const size_t dataAt = bytes.size();
  bytes.resize(dataAt + array.elements() * array.type.bytes());
  Array::borrow(array.type, array.shape, bytes.data() + dataAt).copyFrom(array);
  return bytes;
}

std::string encodeNpz(const std::vector<NamedArray>& arrays) {
  std::vector<ZipEntry> entries;
  for (const auto& [name, array] : arrays) entries.push_back({name + ".npy", encodeNpy(array)});
  return encodeZip(entries);
}

Array fromNumpyForm(const Array& array, DType type) {
  const bool hasElements =
      array.type == type.element() || (array.type == kUInt16 && type.element() == kBFloat16);
  const bool hasLanes = !type.isVector() || (!array.shape.empty() && array.shape.back() == type.lanes &&
                                             array.isDense() && array.offset == 0);
  if (!hasElements || !hasLanes) return array;
  Array view = array;
  view.type = type;
  if (type.isVector()) {
    view.shape.pop_back();
    view.strides = denseStrides(view.shape);
  }
  return view;
}

}  // namespace tirc
