#include "untyped/serializers.h"

#include "base/bytes.h"

namespace stoker {

const Serializer* find_serializer(ByteSpan bytes) {
  static constexpr Serializer kPickle{"pickle", parse_pickle};
  static constexpr Serializer kMsgpack{"msgpack", parse_msgpack};
  static constexpr Serializer kArrow{"pyarrow", parse_legacy_arrow};
  if (bytes.empty()) return nullptr;
  if (bytes.size() > 2 && bytes[0] == 0x80 && bytes[1] >= 2 && bytes[1] <= 5) return &kPickle;
  // pyarrow starts with small counts of tensors.
  if (bytes.size() > 64 && bytes[0] < 0x80 && load<std::uint32_t>(bytes.data()) < 0x80)
    return &kArrow;
  const int first = bytes[0];
  const bool container = (first > 0x80 && first < 0xA0) || (first >= 0xDC && first <= 0xDF);
  return container || (first >= 0xC4 && first <= 0xC6) ? &kMsgpack : nullptr;
}

}  // namespace stoker
