#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "stoker/array.h"
#include "stoker/error.h"
#include "stoker/schema.h"

#pragma GCC visibility push(default)
namespace stoker {

/// A value per pixel, run-length coded down each column in turn, as COCO does.
struct Mask {
  int width = 0;
  int height = 0;
  /// Adds up to width * height.
  std::vector<std::uint32_t> runs{};
  /// The value of each run. Empty for a binary mask, whose runs are 0, 1, 0, 1, ...
  std::vector<std::uint32_t> values{};

  /// From [height, width] integers. With `binary`, all but 0 count as 1. Throws UsageError.
  static Mask from_pixels(const Array& pixels, bool binary);
  /// int32 [height, width].
  Array pixels() const;

  bool operator==(const Mask&) const = default;
};

using Value = std::variant<Array, std::string, std::vector<std::string>, std::vector<Mask>, Bytes>;

/// One sample as it is stored.
struct Record {
  /// Any bytes, of any length; usually the image's path in its source.
  std::string key{};
  std::map<std::string, Value, std::less<>> fields{};
  /// The upright image's size, or 0 without an image. A Writer fills these in by itself.
  int width = 0;
  int height = 0;

  bool has(std::string_view name) const { return fields.contains(name); }

  /// The field's value. Throws UsageError if it is absent or not a T.
  template <class T>
  const T& get(std::string_view name) const {
    const auto found = fields.find(name);
    const T* value = found == fields.end() ? nullptr : std::get_if<T>(&found->second);
    if (value == nullptr) {
      throw UsageError("record '" + key + "' has no field '" + std::string(name) +
                       "' of that type; see the dataset's schema");
    }
    return *value;
  }

  /// The image file's bytes.
  const Bytes& image() const { return get<Bytes>(fields::kImage); }
  std::optional<std::int64_t> label() const;
  /// One line with the key, the size, the class names and every field but the image.
  std::string to_json(const Schema& schema) const;

  bool operator==(const Record&) const = default;
};

}  // namespace stoker
#pragma GCC visibility pop
