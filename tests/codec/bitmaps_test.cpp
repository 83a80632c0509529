#include "codec/bitmaps/numbers.h"
#include "stoker/random.h"
#include "support/files.h"
#include "support/images.h"

namespace stoker::test {
namespace {

using Numbers = std::vector<std::int16_t>;

void append_bitmap(const std::vector<bool>& bits, Bytes& out) {
  for (std::size_t i = 0; i < bits.size(); ++i) {
    if (i % 8 == 0) out.push_back(0);
    if (bits[i]) out.back() |= 1 << i % 8;
  }
}

/// A list of numbers as docs/format.md words it.
Bytes as_specified(const Numbers& numbers) {
  Bytes out;
  std::vector<bool> bits;
  std::vector<int> magnitudes;
  for (const int number : numbers) {
    bits.push_back(number < 0);
    magnitudes.push_back(std::abs(number));
  }
  while (!magnitudes.empty()) {
    append_bitmap(std::exchange(bits, {}), out);
    std::vector<bool> above_one;
    for (const int magnitude : std::exchange(magnitudes, {})) {
      above_one.push_back(magnitude > 1);
      if (magnitude == 1) continue;
      bits.push_back(magnitude % 2 == 1);
      magnitudes.push_back(magnitude / 2);
    }
    append_bitmap(above_one, out);
  }
  return out;
}

/// Up to 3,000, whose sizes spread up to a random number of bits.
Numbers random_numbers(Random& random, int most_bits, bool with_zeros) {
  Numbers numbers(random.between(1, random.uniform() < 0.5 ? 70 : 3000));
  const int bits = random.between(1, most_bits);
  for (std::int16_t& number : numbers) {
    const int magnitude = random.between(with_zeros ? 0 : 1, (1 << random.between(1, bits)) - 1);
    number = static_cast<std::int16_t>(random.uniform() < 0.5 ? -magnitude : magnitude);
  }
  return numbers;
}

/// The bytes that `append` writes, and after them those that a reader may touch.
Bytes written_by(decltype(&append_numbers) append, Numbers numbers) {
  const std::size_t count = numbers.size();
  numbers.resize(count + kBitmapOverread, 77);
  Bytes out;
  append({numbers.data(), count}, out);
  out.resize(out.size() + kBitmapOverread, 0xFF);
  return out;
}

ByteSpan without_overread(const Bytes& bytes) {
  return {bytes.data(), bytes.size() - kBitmapOverread};
}

TEST(Bitmaps, NumbersAreAsSpecifiedAndAnySliceIsReadAlone) {
  on_every_target([] {
    Scratch<std::int16_t> memory;
    for (std::uint64_t seed = 0; seed < 200; ++seed) {
      Random random{seed};
      const Numbers numbers = random_numbers(random, 15, false);
      const Bytes bytes = written_by(append_numbers, numbers);
      ByteSpan rest = without_overread(bytes);
      ASSERT_TRUE(std::ranges::equal(rest, as_specified(numbers))) << seed;
      const auto count = static_cast<int>(numbers.size());
      const int begin = random.between(0, count - 1);
      const int end = random.between(begin, count);
      const Slice slice{static_cast<unsigned>(begin), static_cast<unsigned>(end),
                        static_cast<unsigned>(count)};
      ASSERT_TRUE(std::equal(numbers.begin() + begin, numbers.begin() + end,
                             read_numbers(rest, slice, memory)))
          << seed;
    }
  });
}

TEST(Bitmaps, ValuesComeBackInEachForm) {
  on_every_target([] {
    Scratch<std::int16_t> memory;
    std::array<int, 3> forms{};
    for (std::uint64_t seed = 0; seed < 300; ++seed) {
      Random random{seed, 1};
      const Numbers values = random_numbers(random, 14, true);
      const Bytes bytes = written_by(append_values, values);
      ++forms[std::min<int>(bytes[0], 2)];
      ByteSpan rest = without_overread(bytes);
      Numbers read(values.size() + kBitmapOverread);
      read_values(rest, {read.data(), values.size()}, memory);
      read.resize(values.size());
      ASSERT_EQ(read, values) << seed;
      ASSERT_TRUE(rest.empty()) << seed;
    }
    EXPECT_THAT(forms, testing::Each(testing::Gt(5)));
  });
}

TEST(Bitmaps, AListThatIsCutShortOrNeverEndsIsRefused) {
  Scratch<std::int16_t> memory;
  const Bytes bytes = written_by(append_numbers, {5, -300, 1, 2});
  const auto read = [&](ByteSpan rest) { read_numbers(rest, {0, 4, 4}, memory); };
  for (std::size_t size = 0; size < without_overread(bytes).size(); ++size)
    EXPECT_THAT([&] { read({bytes.data(), size}); }, fails_with<DataError>("shorter"));
  EXPECT_THAT([&] { read(without_overread(Bytes(200, 0xFF))); },
              fails_with<DataError>("too large"));
}

}  // namespace
}  // namespace stoker::test
