#include "base/unicode.h"

#include <utf8proc.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <memory>

#include "base/bytes.h"
#include "stoker/error.h"

namespace stoker {
namespace {

std::string mapped(std::string_view text, int options) {
  utf8proc_uint8_t* out = nullptr;
  const auto size = utf8proc_map(bytes_of(text).data(), std::ssize(text), &out,
                                 static_cast<utf8proc_option_t>(options));
  const std::unique_ptr<void, void (*)(void*)> owner(out, std::free);
  return std::string(size < 0 ? text : text_of({out, static_cast<std::size_t>(size)}));
}

/// Those that drive a terminal, and those that make it show text in another order.
bool is_control(utf8proc_int32_t code) {
  return utf8proc_category(code) == UTF8PROC_CATEGORY_CC || (code >= 0x202A && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

}  // namespace

std::string detail::printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    utf8proc_int32_t code = 0;
    auto length = utf8proc_iterate(bytes_of(text).data(), std::ssize(text), &code);
    if (length < 0) {  // a byte that is not UTF-8, which a terminal may take for Latin-1
      code = bytes_of(text)[0];
      length = 1;
    }
    if (is_control(code)) {
      std::array<char, 16> escape{};
      std::snprintf(escape.data(), escape.size(), "\\u%04x", static_cast<unsigned>(code));
      shown += escape.data();
    } else {
      shown += text.substr(0, length);
    }
    text.remove_prefix(length);
  }
  return shown;
}

std::string composed(std::string_view text) { return mapped(text, UTF8PROC_COMPOSE); }
std::string decomposed(std::string_view text) { return mapped(text, UTF8PROC_DECOMPOSE); }
std::string folded_for_comparison(std::string_view text) {
  return mapped(text, UTF8PROC_COMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD);
}

}  // namespace stoker
