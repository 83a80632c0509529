#include "augment/token_masking.h"

#include "augment/step.h"
#include "base/bytes.h"
#include "record/field_kinds.h"

namespace stoker {
namespace {

template <class T>
void widen(const std::uint8_t* from, std::span<std::int64_t> to) {
  // NOLINTNEXTLINE(bugprone-signed-char-misuse): they are numbers
  for (std::size_t i = 0; i < to.size(); ++i) to[i] = load<T>(from + i * sizeof(T));
}

/// A first token, and those that continue it.
struct Word {
  std::size_t begin;
  std::size_t end;
};

/// The values of a field that has one for each token. It is empty without such a field.
std::vector<std::int64_t> beside_tokens(Record& record, const char* name, std::size_t count) {
  const Array* values = find_field<Array>(record, name);
  if (values == nullptr || values->size() != count || is_floating(values->dtype())) return {};
  return as_int64(*values).values<std::int64_t>();
}

/// Also returns the length without the padding.
std::pair<std::vector<Word>, std::size_t> words_in(std::span<const std::int64_t> tokens,
                                                   const TokenKinds& kinds, Record& record) {
  const auto attended = beside_tokens(record, "attention_mask", tokens.size());
  const auto special = beside_tokens(record, "special_tokens_mask", tokens.size());
  // A window or a pack has labels, which are ignored all over its padding.
  const auto labels = beside_tokens(record, kTokenLabels, tokens.size());
  std::size_t end = tokens.size();
  while (!labels.empty() && end > 0 && labels[end - 1] == kIgnoredLabel) --end;
  std::vector<Word> words;
  words.reserve(end);
  std::size_t length = 0;
  for (std::size_t i = 0; i < end; ++i) {
    if (!attended.empty() && attended[i] == 0) continue;
    ++length;
    if (tokens[i] < 0 || tokens[i] >= std::ssize(kinds)) {
      throw UsageError(
          cat("mask_tokens: '", record.key, "' has the token ", tokens[i],
              ", beyond the vocabulary of ", kinds.size(),
              "; give the step your tokenizer's vocabulary, mask_token and special_tokens"));
    }
    const TokenKind kind = kinds[tokens[i]];
    if (kind == TokenKind::Special || (!special.empty() && special[i] != 0)) continue;
    if (kind == TokenKind::Continuation && !words.empty() && words.back().end == i) {
      ++words.back().end;
    } else {
      words.push_back({i, i + 1});
    }
  }
  return {std::move(words), length};
}

std::vector<Word> choose(const steps::MaskTokens& step, std::vector<Word> words, std::size_t length,
                         Random& random) {
  std::vector<Word> chosen;
  if (step.max_count == 0) {
    for (const Word& word : words) {
      if (random.chance(step.share)) chosen.push_back(word);
    }
    return chosen;
  }
  auto left = static_cast<std::size_t>(
      std::clamp(round_even(step.share * static_cast<double>(length)), 1, step.max_count));
  for (; left > 0 && !words.empty(); words.pop_back()) {
    std::swap(words[random.bits() % words.size()], words.back());
    const std::size_t count = words.back().end - words.back().begin;
    if (count > left) continue;
    left -= count;
    chosen.push_back(words.back());
  }
  return chosen;
}

}  // namespace

void widen_integers(const std::uint8_t* from, DType dtype, std::span<std::int64_t> to) {
  switch (dtype) {
    case DType::Bool:
    case DType::UInt8: return widen<std::uint8_t>(from, to);
    case DType::Int8: return widen<std::int8_t>(from, to);
    case DType::UInt16: return widen<std::uint16_t>(from, to);
    case DType::Int16: return widen<std::int16_t>(from, to);
    case DType::UInt32: return widen<std::uint32_t>(from, to);
    case DType::Int32: return widen<std::int32_t>(from, to);
    default: return widen<std::int64_t>(from, to);
  }
}

Array as_int64(const Array& integers) {
  Array wide(DType::Int64, integers.shape());
  widen_integers(integers.bytes().data(), integers.dtype(), wide.values<std::int64_t>());
  return wide;
}

TokenKinds kinds_of_tokens(const steps::MaskTokens& step) {
  TokenKinds kinds(step.vocabulary, TokenKind::Word);
  for (const int token : step.continuations) kinds[token] = TokenKind::Continuation;
  for (const int token : step.special_tokens) kinds[token] = TokenKind::Special;
  return kinds;
}

void mask_tokens(const steps::MaskTokens& step, const TokenKinds& kinds, Record& record,
                 Random& random) {
  const Array* stored = find_field<Array>(record, step.field);
  if (stored == nullptr) throw BadData("its tokens are missing; pack the dataset again");
  Array masked = as_int64(*stored);
  Array labels(DType::Int64, masked.shape());
  const auto tokens = masked.values<std::int64_t>();
  const auto answers = labels.values<std::int64_t>();
  std::ranges::fill(answers, kIgnoredLabel);
  auto [words, length] = words_in(tokens, kinds, record);
  for (const Word& word : choose(step, std::move(words), length, random)) {
    for (std::size_t i = word.begin; i < word.end; ++i) {
      answers[i] = tokens[i];
      const double fate = random.uniform();
      if (fate < step.mask_share) {
        tokens[i] = step.mask_token;
      } else if (fate < step.mask_share + step.random_share) {
        tokens[i] = random.between(0, step.vocabulary - 1);
      }
    }
  }
  record.fields[step.field] = std::move(masked);
  record.fields[kTokenLabels] = std::move(labels);
}

}  // namespace stoker
