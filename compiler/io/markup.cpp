#include "tirc/compiler/io/markup.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/JSON.h>

namespace tirc {

std::string escapeMarkup(std::string_view text) {
  std::string valid = llvm::json::isUTF8(text) ? std::string(text) : llvm::json::fixUTF8(text);
  for (size_t at = 0; at < valid.size(); ++at) {
    const auto byte = static_cast<unsigned char>(valid[at]);
    const bool isNonCharacter = valid.compare(at, 3, "\uFFFE") == 0 || valid.compare(at, 3, "\uFFFF") == 0;
    if (isNonCharacter || (byte < ' ' && byte != '\n' && byte != '\t' && byte != '\r'))
      valid.replace(at, isNonCharacter ? 3 : 1, "\uFFFD");
  }
  std::string escaped;
  llvm::raw_string_ostream stream(escaped);
  llvm::printHTMLEscaped(valid, stream);
  return escaped;
}

}  // namespace tirc
