#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/array.h"

namespace stoker {

/// Without leading and trailing white space, no-break spaces included.
std::string_view trim(std::string_view text);
/// The pieces between separators, empty ones included.
std::vector<std::string_view> split(std::string_view text, char separator);
/// The non-empty pieces between any of the separators.
std::vector<std::string_view> words(std::string_view text, std::string_view separators = " \t");
/// Whether the word is one of those in a list with spaces between them.
bool is_among(std::string_view word, std::string_view list);
/// ASCII only.
std::string lower(std::string_view text);

/// A number with leading zeros.
std::string padded(std::size_t number, std::size_t digits);

/// Counts through the first range such as {000..127}. Empty if the text has none. Throws DataError.
std::vector<std::string> numbered_names(const std::string& text);

/// The whole text as a decimal integer.
std::optional<std::int64_t> parse_integer(std::string_view text);
/// The whole text as a finite decimal number.
std::optional<double> parse_number(std::string_view text);
/// Two lower-case hexadecimal digits for each byte.
std::string in_hex(ByteSpan bytes);
/// Sixteen such digits, from the highest on.
std::string in_hex(std::uint64_t hash);
/// The same as parse_integer(), but "3.0" counts too.
std::optional<std::int64_t> parse_whole_number(std::string_view text);

}  // namespace stoker
