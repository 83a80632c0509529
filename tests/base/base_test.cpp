#include <cmath>

#include "base/half.h"
#include "support/files.h"

namespace stoker::test {
namespace {

TEST(Errors, ShowControlCharactersAsEscapes) {
  EXPECT_STREQ(DataError("é\x1B[2J\n\x7F\xC2\x9B\x9B.jpg").what(),
               R"(é\u001b[2J\u000a\u007f\u009b\u009b.jpg)");
}

TEST(Half, RoundsToNearestEven) {
  for (std::uint16_t bits = 0; bits < 0x7BFF; ++bits) {
    const float middle = (from_float16(bits) + from_float16(bits + 1)) / 2;
    ASSERT_EQ(to_float16(-from_float16(bits)), bits | 0x8000);
    ASSERT_EQ(to_float16(middle), bits + bits % 2);
    ASSERT_EQ(to_float16(std::nextafter(middle, 0.0F)), bits);
  }
  EXPECT_EQ(from_float16(0x3C00), 1.0F);
  EXPECT_EQ(to_float16(1e6F), 0x7C00);
}

TEST(Array, WithNoElementsCannotClaimAnySize) {
  EXPECT_EQ(Array(DType::UInt8, {0, 3000, 4000}).size(), 0);
  EXPECT_EQ(Array(DType::UInt8, {5000, 0}).size(), 0);
  EXPECT_THROW(Array(DType::UInt8, {1 << 24, 0}, {}), UsageError);
  EXPECT_THROW(Array(DType::UInt8, {0, 1 << 20, 1 << 20}), UsageError);
}

TEST(Array, RefusesTheWrongTypeOrShape) {
  const Array array = Array::of(std::vector<std::int16_t>{1, -2});
  EXPECT_EQ(array.integer(1), -2);
  EXPECT_THAT([&] { array.values<float>(); }, fails_with<UsageError>("int16"));
  EXPECT_THROW(array.number(2), UsageError);
  EXPECT_THROW(Array(DType::Int32, {3}, array.bytes()), UsageError);
}

}  // namespace
}  // namespace stoker::test
