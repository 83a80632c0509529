#pragma once

// Pickles, JSON and tables come without a schema, but a dataset needs one. A FieldGuess is shown
// the values of one field and keeps only a summary: which kinds of value occurred, and the shape
// that they share, with -1 where their lengths differ. The Field follows from that summary, and
// to_value() then converts each value to it.

#include <optional>
#include <set>

#include "stoker/record.h"
#include "untyped/object.h"

namespace stoker {

/// Finds the narrowest field that holds every value that it is shown. What fits no field, such as a
/// dictionary or a ragged list, becomes JSON text.
class FieldGuess {
 public:
  void see(const Object& value);
  /// How many values other than None it has seen.
  std::size_t count() const { return count_; }
  /// Optional unless it had a value for each of `records`. Lists have a fixed length only within
  /// other lists; arrays have one wherever they all agree.
  Field field(std::string name, std::size_t records) const;

 private:
  /// Checks that a value is a box of numbers or texts, and gives its shape.
  bool measure(const Object& value, std::size_t depth, Shape& shape, std::size_t& leaf_depth);

  std::size_t count_ = 0;
  std::optional<Shape> shape_;
  std::optional<DType> dtype_;
  /// The type that all of its single numbers declare, if they have one.
  std::optional<DType> declared_;
  bool has_one_type_ = true;
  bool bools_ = false;
  bool integers_ = false;
  bool floats_ = false;
  bool gaps_ = false;
  bool texts_ = false;
  bool bytes_ = false;
  bool lists_ = false;
  bool scalars_ = false;
  bool irregular_ = false;
};

/// A value of the field's type. It also reads what to_json() writes. Throws DataError.
Value to_value(const Object& object, const Field& field);

/// `name`, with underscores added while it is reserved or taken, in which case it warns. The result
/// is added to `taken`.
std::string free_name(std::string name, std::set<std::string>& taken,
                      const WarningHandler& on_warning);

}  // namespace stoker
