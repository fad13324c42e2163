#include "tirc/compiler/io/zip.h"

#define ZLIB_CONST
#include <llvm/ADT/ScopeExit.h>
#include <zlib.h>

#include <array>
#include <cstring>

#include "tirc/ir/diagnostic.h"

namespace tirc {
namespace {

// Signatures and offsets are those of PKWARE's APPNOTE, section 4.3.
constexpr std::string_view kLocalHeader = "PK\3\4";
constexpr std::string_view kDirectoryEntry = "PK\1\2";
constexpr std::string_view kDirectoryEnd = "PK\5\6";

/// A 32-bit field whose value is in the ZIP64 extra field.
constexpr uint64_t kSeeZip64 = 0xffffffff;
constexpr uint64_t kMaxUnpackedBytes = uint64_t{16} << 30;

uint32_t checksum(std::string_view bytes) {
  return crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

class Reader {
 public:
  Reader(std::string_view archive, const std::string& path) : archive_(archive), path_(path) {}

  std::vector<ZipEntry> entries() {
    const size_t end = archive_.rfind(kDirectoryEnd);
    if (end == std::string_view::npos) throw damaged();
    uint64_t at = number(end + 16, 4);
    // The ZIP64 locator stands just before the end, and leads to a record with the whole offset.
    if (at == kSeeZip64) at = number(number(end - 12, 8) + 48, 8);
    std::vector<ZipEntry> entries;
    for (; slice(at, 4) == kDirectoryEntry;
         at += 46 + number(at + 28, 2) + number(at + 30, 2) + number(at + 32, 2)) {
      entries.push_back(entryAt(at));
    }
    return entries;
  }

 private:
  Error damaged() const { return error("bad-array-file", "{} is truncated or damaged", path_); }

  std::string_view slice(uint64_t at, uint64_t count) const {
    if (at > archive_.size() || count > archive_.size() - at) throw damaged();
    return archive_.substr(at, count);
  }

  uint64_t number(uint64_t at, size_t width) const {
    uint64_t value = 0;
    std::memcpy(&value, slice(at, width).data(), width);
    return value;
  }

  ZipEntry entryAt(uint64_t at) {
    uint64_t size = number(at + 24, 4);
    uint64_t packedSize = number(at + 20, 4);
    uint64_t header = number(at + 42, 4);
    const uint64_t extras = at + 46 + number(at + 28, 2);
    for (uint64_t extra = extras; extra < extras + number(at + 30, 2); extra += 4 + number(extra + 2, 2)) {
      if (number(extra, 2) != 1) continue;
      uint64_t next = extra + 4;
      for (uint64_t* field : {&size, &packedSize, &header}) {
        if (*field != kSeeZip64) continue;
        *field = number(next, 8);
        next += 8;
      }
    }
    if (size > room_)
      throw error("too-large", "{} unpacks to more than the limit of {} GiB", path_, kMaxUnpackedBytes >> 30);
    room_ -= size;
    const std::string_view packed =
        slice(header + 30 + number(header + 26, 2) + number(header + 28, 2), packedSize);
    ZipEntry entry{std::string(slice(at + 46, number(at + 28, 2))),
                   number(at + 10, 2) == Z_DEFLATED ? inflated(packed, size) : std::string(packed)};
    if (entry.bytes.size() != size || checksum(entry.bytes) != number(at + 16, 4)) throw damaged();
    return entry;
  }

  /// Grows the result as data arrives, since a damaged file may claim any size.
  std::string inflated(std::string_view packed, uint64_t size) const {
    z_stream stream{};
    if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
    const llvm::scope_exit finish([&] { inflateEnd(&stream); });
    std::string bytes;
    std::array<char, 1 << 16> chunk;
    for (int status = Z_OK; status != Z_STREAM_END;) {
      stream.next_in = reinterpret_cast<const Bytef*>(packed.data()) + stream.total_in;
      stream.avail_in = std::min<uint64_t>(packed.size() - stream.total_in, UINT32_MAX);
      stream.next_out = reinterpret_cast<Bytef*>(chunk.data());
      stream.avail_out = chunk.size();
      status = inflate(&stream, Z_NO_FLUSH);
      if ((status != Z_OK && status != Z_STREAM_END) || stream.total_out > size) throw damaged();
      bytes.append(chunk.data(), chunk.size() - stream.avail_out);
    }
    return bytes;
  }

  std::string_view archive_;
  const std::string& path_;
  uint64_t room_ = kMaxUnpackedBytes;
};

std::string littleEndian(uint64_t value, size_t width) {
  return {reinterpret_cast<const char*>(&value), width};
}

}  // namespace

std::vector<ZipEntry> decodeZip(std::string_view archive, const std::string& path) {
  return Reader(archive, path).entries();
}

std::string encodeZip(const std::vector<ZipEntry>& entries) {
  constexpr uint64_t kVersion = 20;
  constexpr uint64_t kUtf8Names = 0x800;
  constexpr uint64_t kFirstDate = 0x21;
  std::string archive;
  std::string directory;
  for (const auto& [name, bytes] : entries) {
    const std::string size = littleEndian(bytes.size(), 4);
    const std::string fields = littleEndian(kVersion, 2) + littleEndian(kUtf8Names, 6) +
                               littleEndian(kFirstDate, 2) + littleEndian(checksum(bytes), 4) + size + size +
                               littleEndian(name.size(), 4);
    directory.append(kDirectoryEntry) +=
        littleEndian(kVersion, 2) + fields + std::string(10, '\0') + littleEndian(archive.size(), 4) + name;
    archive.append(kLocalHeader).append(fields).append(name).append(bytes);
    if (archive.size() >= kSeeZip64)
      throw error("too-large", "an .npz file that tirc writes holds at most 4 GiB")
          .help("write each array to an .npy file");
  }
  const std::string count = littleEndian(entries.size(), 2);
  const std::string end = std::string(kDirectoryEnd) + littleEndian(0, 4) + count + count +
                          littleEndian(directory.size(), 4) + littleEndian(archive.size(), 6);
  return archive += directory + end;
}

}  // namespace tirc
