// STOKER_AVX512=0 keeps the kernels to 256 bits, to compare the two on one machine.

#include <hwy/targets.h>

#include <cstdlib>
#include <string_view>

namespace stoker {
namespace {

[[gnu::constructor]] void choose_targets() {
  const char* wanted = std::getenv("STOKER_AVX512");
  // Highway gives the better targets the lower bits.
  if (wanted != nullptr && std::string_view(wanted) == "0") hwy::DisableTargets(HWY_AVX2 - 1);
}

}  // namespace
}  // namespace stoker
