#pragma once

#include "stoker/steps.h"

namespace stoker {

inline constexpr const char* kTokenLabels = "labels";
inline constexpr const char* kPositionIds = "position_ids";
/// PyTorch's losses and Hugging Face's models pass over this label.
constexpr std::int64_t kIgnoredLabel = -100;

/// Writes as many integers of this type as `to` holds.
void widen_integers(const std::uint8_t* from, DType dtype, std::span<std::int64_t> to);
/// The same values as Int64.
Array as_int64(const Array& integers);

enum class TokenKind : std::uint8_t { Word, Continuation, Special };
/// Has an entry for each token of the vocabulary.
using TokenKinds = std::vector<TokenKind>;

TokenKinds kinds_of_tokens(const steps::MaskTokens& step);
/// Throws UsageError for a token beyond the vocabulary.
void mask_tokens(const steps::MaskTokens& step, const TokenKinds& kinds, Record& record,
                 Random& random);

}  // namespace stoker
