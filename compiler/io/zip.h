#pragma once

// The part of the ZIP format that .npz files use.

#include <string>
#include <string_view>
#include <vector>

namespace tirc {

struct ZipEntry {
  std::string name;
  std::string bytes;
};

/// Reads stored and deflated entries, ZIP64 included, and checks their checksums. `path` is for messages.
std::vector<ZipEntry> decodeZip(std::string_view archive, const std::string& path);
/// Stores the entries uncompressed and undated, in at most 4 GiB.
std::string encodeZip(const std::vector<ZipEntry>& entries);

}  // namespace tirc
