#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace tirc {

/// An object file, linked into this process for as long as this lives.
class LoadedObject {
 public:
  /// `resolve` gives the address of each symbol that the object needs, or null.
  LoadedObject(const std::string& object, void* (*resolve)(const std::string& symbol));
  ~LoadedObject();

  void* find(std::string_view symbol) const;

 private:
  struct Session;
  std::unique_ptr<Session> session_;
};

}  // namespace tirc
