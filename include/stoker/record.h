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
  /// The lengths of the runs add up to width * height.
  std::vector<std::uint32_t> runs{};
  /// Holds the value of each run. It is empty for a binary mask, whose runs are 0, 1, 0, 1, ...
  std::vector<std::uint32_t> values{};

  /// Encodes an array of integers, [height, width]. With `binary`, every value but 0 counts as 1.
  /// Throws UsageError for any other array, and for a value that does not fit in 32 bits.
  static Mask from_pixels(const Array& pixels, bool binary);
  /// Returns the mask as int32 [height, width].
  Array pixels() const;

  bool operator==(const Mask&) const = default;
};

/// The value of one field. FieldType says which alternative a field uses.
using Value = std::variant<Array, std::string, std::vector<std::string>, std::vector<Mask>, Bytes>;

/// One sample as it is stored.
struct Record {
  /// The key may be any bytes, of any length. Usually it is the image's path in its source.
  std::string key{};
  std::map<std::string, Value, std::less<>> fields{};
  /// The size is that of the upright image, or 0 without an image. A Writer fills it in by itself.
  int width = 0;
  int height = 0;

  bool has(std::string_view name) const { return fields.contains(name); }

  /// Returns the field's value. Throws UsageError if it is absent or not a T. A temporary record
  /// gives a copy, which cannot dangle.
  template <class T>
  const T& get(std::string_view name) const& {
    const auto found = fields.find(name);
    const T* value = found == fields.end() ? nullptr : std::get_if<T>(&found->second);
    if (value == nullptr) {
      throw UsageError("record '" + key + "' has no field '" + std::string(name) +
                       "' of that type; see the dataset's schema");
    }
    return *value;
  }
  template <class T>
  T get(std::string_view name) && {
    return get<T>(name);
  }

  /// Returns the bytes of the image file.
  const Bytes& image() const& { return get<Bytes>(fields::kImage); }
  Bytes image() && { return image(); }
  /// Returns the label, or nothing if the record has none.
  std::optional<std::int64_t> label() const;
  /// Returns one line of JSON with the key, the size, the class names and every field but the
  /// image and the layers.
  std::string to_json(const Schema& schema) const;

  bool operator==(const Record&) const = default;
};

}  // namespace stoker
#pragma GCC visibility pop
