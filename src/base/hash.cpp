#include "base/hash.h"

#include <xxhash.h>
#ifdef STOKER_XXH_DISPATCH
#include <xxh_x86dispatch.h>  // renames the function below to one that picks AVX2 at run time
#endif

namespace stoker {

std::uint64_t hash(ByteSpan bytes, std::uint64_t seed) {
  const std::uint64_t value = XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
#ifdef STOKER_XXH_DISPATCH
  // xxHash 0.8.1 leaves the upper halves of the vector registers in use. Until they are cleared,
  // Intel's processors run the code that was compiled for 128 bits several times slower.
  if (__builtin_cpu_supports("avx")) asm volatile("vzeroupper");
#endif
  return value;
}

}  // namespace stoker
