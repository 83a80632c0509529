#pragma once

#include "augment/step.h"
#include "record/schema_rules.h"

namespace stoker {

template <>
struct StepTraits<steps::Custom> {
  using T = steps::Custom;
  static constexpr StepKind kKind = StepKind::Pixels;
  static void check(const T& step) { require(step.apply != nullptr, "apply must be set"); }
  static CommonSize size(const T& /*step*/, CommonSize /*before*/) { return {}; }
  static void configure(const T& step, PipelineSettings& settings) {
    settings.whole_records = true;
    settings.schema.fields.insert(settings.schema.fields.end(), step.adds.begin(), step.adds.end());
    check_schema(settings.schema);
  }

  static void apply(const T& step, WorkingSample& sample, Random& random) {
    Canvas canvas = sample.output(true);
    Sample given{Array(DType::UInt8, {canvas.height, canvas.width, canvas.channels}), {}, random};
    canvas.data = given.image.values<std::uint8_t>().data();
    sample.finish(canvas);
    given.record = std::move(sample.record());
    step.apply(given);

    const Shape& shape = given.image.shape();
    if (given.image.dtype() != DType::UInt8 || shape.size() != 3 || shape[2] != canvas.channels ||
        given.image.size() == 0) {
      throw UsageError(
          cat("a custom step must leave a uint8 image [height, width, ", canvas.channels, "]"));
    }
    check_image_size(shape[1], shape[0]);
    if (shape[0] != canvas.height || shape[1] != canvas.width) sample.mark_combined();
    canvas = canvas.resized(static_cast<int>(shape[1]), static_cast<int>(shape[0]));
    canvas.data = given.image.values<std::uint8_t>().data();
    sample.replace(canvas);
    given.record.width = canvas.width;
    given.record.height = canvas.height;
    check_result(step, given.record, sample.settings().schema);
    sample.record() = std::move(given.record);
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
