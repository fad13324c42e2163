#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tirc/ir/diagnostic.h"

namespace tirc {

/// `-` is standard input. Refuses more than `maxBytes`, so an endless stream cannot exhaust memory.
std::string readFile(const std::string& path, int64_t maxBytes);
/// A kernel, script, trace or golden file, without a byte order mark and with its lines ending in `\n`.
Source readSource(const std::string& path);
/// `name` stands for the path in messages.
Source textSource(std::string name, std::string text);

/// "a/b" and ".c" for "a/b.c"
std::string withoutExtension(const std::string& path);
std::string extensionOf(const std::string& path);
bool isSameFile(const std::string& a, const std::string& b);

/// The results of a command. Nothing is written until `commit`, which replaces each file in one step and
/// only once all of them are safely on disk.
class OutputFiles {
 public:
  /// An empty path or `-` is standard output.
  void add(const std::string& path, std::string bytes);
  void commit();

 private:
  std::vector<std::pair<std::string, std::string>> files_;
};

void writeFile(const std::string& path, std::string bytes);
/// For long work: refuses now a path that `writeFile` would refuse for its directory.
void requireWritable(const std::string& path);

}  // namespace tirc
