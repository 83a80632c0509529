#include "base/hash.h"

#include <xxhash.h>
#ifdef STOKER_XXH_DISPATCH
#include <xxh_x86dispatch.h>  // renames the function below to one that picks AVX2 at run time
#endif

namespace stoker {

std::uint64_t hash(ByteSpan bytes, std::uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

}  // namespace stoker
