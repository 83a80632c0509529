#pragma once

// The ways in which Python programs put values into LMDB. Each reads untrusted bytes as plain data,
// runs nothing, and throws DataError. The result points into `bytes`.

#include "untyped/object.h"

namespace stoker {

/// Protocols 2 to 5: numbers, strings, containers and NumPy arrays.
const Object& parse_pickle(ByteSpan bytes, Arena& arena);
/// With msgpack-numpy's arrays.
const Object& parse_msgpack(ByteSpan bytes, Arena& arena);
/// pyarrow.serialize, 0.8 to 11.
const Object& parse_legacy_arrow(ByteSpan bytes, Arena& arena);
/// An array as numpy.save writes it. No LMDB layout uses this one, but tar shards do.
const Object& parse_npy(ByteSpan bytes, Arena& arena);

struct Serializer {
  std::string_view name;
  const Object& (*parse)(ByteSpan, Arena&);
};

/// Null if the bytes do not start as a container from any of the first three does.
const Serializer* find_serializer(ByteSpan bytes);

}  // namespace stoker
