#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tirc {

/// A private directory that is removed with all that it holds.
class TemporaryDirectory {
 public:
  TemporaryDirectory();
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory();

  std::string pathOf(std::string_view name) const;
  /// Gives the file's path.
  std::string write(std::string_view name, std::string_view bytes) const;
  std::string read(std::string_view name) const;

 private:
  std::string path_;
};

/// These link an ELF object with lld, in this process. `libraries` are sonames, which need not be installed.
std::string linkSharedLibrary(const std::string& object, const std::vector<std::string>& libraries);
std::string linkExecutable(const std::string& object);

}  // namespace tirc
