#include "codec/jpeg/unstuff.h"

#include "stoker/random.h"
#include "support/files.h"
#include "support/images.h"

namespace stoker::test {
namespace {

TEST(Unstuff, UndoesTheStuffingUpToAMarkerOrTheEnd) {
  const std::vector<Bytes> endings{
      {}, {0xFF}, {0xFF, 0xD9}, {0xFF, 0xFF, 0}, {0xFF, 0xD0, 1, 2, 3}};
  on_every_target([&] {
    Random random{1};
    for (int round = 0; round < 5000; ++round) {
      const double share_of_ones = random.uniform() * random.uniform();
      Bytes plain(random.between(0, 300));
      Bytes stuffed;
      for (std::uint8_t& byte : plain) {
        byte = random.chance(share_of_ones) ? 0xFF : random.between(0, 2);
        stuffed.push_back(byte);
        if (byte == 0xFF) stuffed.push_back(0);
      }
      const std::size_t before_the_ending = stuffed.size();
      append_bytes(stuffed, endings[round % endings.size()]);

      Bytes result(stuffed.size());
      const Unstuffed done = unstuff(stuffed, result.data());
      ASSERT_EQ(done.read, before_the_ending);
      result.resize(done.written);
      ASSERT_EQ(result, plain);
    }
  });
}

}  // namespace
}  // namespace stoker::test
