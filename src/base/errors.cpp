#include "base/errors.h"

#include <iostream>
#include <system_error>

namespace stoker {

std::string system_message(int code) { return std::generic_category().message(code); }

void warn(const WarningHandler& handler, const std::string& message) {
  if (handler) {
    handler(message);
  } else {
    std::cerr << "warning: " + message + "\n";
  }
}

}  // namespace stoker
