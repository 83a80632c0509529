#include "base/errors.h"

#include <system_error>

namespace stoker {

std::string system_message(int code) { return std::generic_category().message(code); }

}  // namespace stoker
