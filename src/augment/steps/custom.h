#pragma once

#include "augment/step.h"
#include "record/schema_rules.h"

namespace stoker {

template <>
struct StepTraits<steps::Custom> {
  using T = steps::Custom;
  static Parameters parameters(T& /*step*/) { throw UsageError("a custom step has no JSON form"); }
  static void check(const T& step) { require(step.apply != nullptr, "apply must be set"); }
  static CommonSize size(const T& /*step*/, CommonSize /*before*/) { return {}; }
  static void configure(const T& step, Settings& settings) {
    settings.whole_records = true;
    settings.schema.fields.insert(settings.schema.fields.end(), step.adds.begin(), step.adds.end());
    check_schema(settings.schema);
  }

  static void apply(const T& step, Draft& draft, Random& random) {
    Canvas canvas = draft.output(true);
    Sample sample{Array(DType::UInt8, {canvas.height, canvas.width, canvas.channels}), {}, random};
    canvas.data = sample.image.values<std::uint8_t>().data();
    draft.finish(canvas);
    sample.record = std::move(draft.record());
    step.apply(sample);

    const Shape& shape = sample.image.shape();
    if (sample.image.dtype() != DType::UInt8 || shape.size() != 3 || shape[2] != canvas.channels ||
        sample.image.size() == 0) {
      throw UsageError(
          cat("a custom step must leave a uint8 image [height, width, ", canvas.channels, "]"));
    }
    check_image_size(shape[1], shape[0]);
    if (shape[0] != canvas.height || shape[1] != canvas.width) draft.mark_combined();
    canvas = canvas.resized(static_cast<int>(shape[1]), static_cast<int>(shape[0]));
    canvas.data = sample.image.values<std::uint8_t>().data();
    draft.replace(canvas);
    sample.record.width = canvas.width;
    sample.record.height = canvas.height;
    check_result(step, sample.record, draft.settings().schema);
    draft.record() = std::move(sample.record);
  }

 private:
  /// Later steps and the collation trust a record's shapes.
  static void check_result(const T& step, const Record& record, const Schema& schema) {
    try {
      for (const auto& entry : record.fields) {
        const Field* field = schema.find(entry.first);
        if (field == nullptr)
          throw DataError(cat("field '", entry.first, "' is not among those that it adds"));
        check_field_of(record, *field, schema);
      }
      for (const Field& field : step.adds) check_field_of(record, field, schema);
    } catch (const DataError& error) {
      throw UsageError(cat("after a custom step on '", record.key, "': ", error.what()));
    }
  }
};

}  // namespace stoker
