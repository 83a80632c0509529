#pragma once

// The steps for text. Windows and packs are made in batch/joined_tokens, since they span records.

#include "augment/step.h"
#include "augment/token_masking.h"
#include "record/schema_rules.h"

namespace stoker {

inline const Field& require_tokens(const Schema& schema, const std::string& name) {
  const Field& field = require_column(schema, name);
  if (field.type == FieldType::Array && field.shape.size() == 1 && !field.per_box &&
      !is_floating(field.dtype) && field.dtype != DType::UInt64)
    return field;
  throw UsageError(
      cat("the field '", name, "' is no list of integers; name the tokens as its field"));
}

/// What TokenWindows and PackTokens share.
struct JoinsRecords {
  static constexpr StepKind kKind = StepKind::SeveralPatches;
  static constexpr bool kIsForText = true;
  static void check(const auto& step) { require_within("length", step.length, 1, 1 << 24); }
  static void apply(const auto& /*step*/, WorkingSample& /*sample*/, Random& /*random*/) {}

  static void deliver_only(const auto& step, std::vector<std::string> names,
                           PipelineSettings& settings) {
    require(settings.schema.find(fields::kImage) == nullptr,
            "it joins records, whose images would be lost; pack the tokens by themselves");
    require_tokens(settings.schema, step.field);
    names.insert(names.begin(), {step.field, kTokenLabels});
    settings.schema = {};
    for (const std::string& name : names) {
      if (settings.schema.find(name) != nullptr)
        throw UsageError(cat("it makes '", name, "' by itself; leave that name out"));
      settings.schema.fields.push_back(Field::array(name, DType::Int64, {step.length}));
    }
    settings.joining = step;
    settings.makes_token_labels = true;
  }
};

template <>
struct StepTraits<steps::TokenWindows> : JoinsRecords {
  using T = steps::TokenWindows;
  static Parameters parameters(T& step) {
    return {{"length", &step.length},       {"shift_labels", &step.shift_labels},
            {"vary", &step.vary},           {"end_token", &step.end_token},
            {"pad_token", &step.pad_token}, {"field", &step.field}};
  }
  static void configure(const T& step, PipelineSettings& settings) {
    deliver_only(
        step, step.end_token ? std::vector<std::string>{kPositionIds} : std::vector<std::string>{},
        settings);
  }
};

template <>
struct StepTraits<steps::PackTokens> : JoinsRecords {
  using T = steps::PackTokens;
  static Parameters parameters(T& step) {
    return {{"length", &step.length},
            {"truncate", &step.truncate},
            {"pad_token", &step.pad_token},
            {"field", &step.field},
            {"others", &step.others}};
  }
  static void configure(const T& step, PipelineSettings& settings) {
    for (const std::string& name : step.others) require_tokens(settings.schema, name);
    if (settings.schema.find(kTokenLabels) != nullptr)
      require_tokens(settings.schema, kTokenLabels);
    std::vector<std::string> names = step.others;
    names.emplace_back(kPositionIds);
    deliver_only(step, names, settings);
    settings.whole_records = true;  // the starts are listed as the records are collated
  }
};

template <>
struct StepTraits<steps::MaskTokens> {
  using T = steps::MaskTokens;
  static constexpr StepKind kKind = StepKind::Annotations;
  static constexpr bool kIsForText = true;
  static Parameters parameters(T& step) {
    return {{"mask_token", &step.mask_token},
            {"vocabulary", &step.vocabulary},
            {"special_tokens", &step.special_tokens},
            {"share", &step.share},
            {"max_count", &step.max_count},
            {"mask_share", &step.mask_share},
            {"random_share", &step.random_share},
            {"continuations", &step.continuations},
            {"field", &step.field}};
  }
  static void check(const T& step) {
    require_within("vocabulary", step.vocabulary, 1, 1 << 24);
    require_within("mask_token", step.mask_token, 0, step.vocabulary - 1);
    require_within("share", step.share, 0, 1);
    require_within("max_count", step.max_count, 0, 1 << 24);
    require_within("mask_share", step.mask_share, 0, 1);
    require_within("random_share", step.random_share, 0, 1 - step.mask_share + 1e-9);
    for (const auto* tokens : {&step.special_tokens, &step.continuations}) {
      for (const int token : *tokens) require_within("each token", token, 0, step.vocabulary - 1);
    }
  }
  static TokenKinds prepare(const T& step) { return kinds_of_tokens(step); }
  static void configure(const T& step, PipelineSettings& settings) {
    Field tokens = require_tokens(settings.schema, step.field);
    require(!tokens.optional, "some records lack its field; leave those out with filter()");
    require(settings.joining || settings.schema.find(kTokenLabels) == nullptr,
            "the records have labels already, which it would replace; pack them without those");
    std::erase_if(settings.schema.fields, [&](const Field& field) {
      return field.name == step.field || field.name == kTokenLabels;
    });
    tokens.dtype = DType::Int64;
    settings.schema.fields.push_back(tokens);
    tokens.name = kTokenLabels;
    settings.schema.fields.push_back(tokens);
    settings.makes_token_labels = settings.whole_records = true;
  }
  static void apply(const T& step, const TokenKinds& kinds, WorkingSample& sample, Random& random) {
    mask_tokens(step, kinds, sample.record(), random);
  }
};

template <>
struct StepTraits<steps::FormatTokens> {
  using T = steps::FormatTokens;
  static constexpr StepKind kKind = StepKind::Batch;
  static constexpr bool kIsForText = true;
  static Parameters parameters(T& step) {
    return {{"pad_token", &step.pad_token},
            {"multiple", &step.multiple},
            {"max_length", &step.max_length},
            {"left", &step.left},
            {"field", &step.field}};
  }
  static void check(const T& step) {
    require_within("multiple", step.multiple, 1, 1 << 24);
    require_within("max_length", step.max_length, 0, 1 << 30);
  }
  static void configure(const T& step, PipelineSettings& settings) {
    require(require_tokens(settings.schema, step.field).shape[0] < 0,
            "its field has one length in all records; leave this step out");
    settings.tokens = step;
  }
};

}  // namespace stoker
