#include "base/permutation.h"

#include <map>
#include <set>

#include "support/files.h"

namespace stoker::test {
namespace {

TEST(Permutation, VisitsEverythingOnce) {
  for (const std::uint64_t size : {1, 2, 3, 255, 256, 257, 10007}) {
    const Permutation permutation(size, {5, 1});
    std::set<std::uint64_t> seen;
    for (std::uint64_t i = 0; i < size; ++i) seen.insert(permutation(i));
    EXPECT_EQ(seen.size(), size);
    EXPECT_EQ(*seen.rbegin(), size - 1);
  }
}

TEST(Permutation, MakesAllOrdersEquallyLikely) {
  std::map<std::uint64_t, double> counts;
  for (std::uint64_t epoch = 0; epoch < 12000; ++epoch) {
    const Permutation p(5, {0, epoch});
    ++counts[((p(0) * 5 + p(1)) * 5 + p(2)) * 5 + p(3)];
  }
  double chi_square = 0;
  for (const auto& entry : counts) chi_square += (entry.second - 100) * (entry.second - 100) / 100;
  EXPECT_EQ(counts.size(), 120);
  EXPECT_LT(chi_square, 173);  // the 99.9th percentile for 119 degrees of freedom
}

TEST(Permutation, KeepsSeedAndEpochApart) {
  EXPECT_NE(Permutation(1 << 30, {1, 0})(0), Permutation(1 << 30, {0, 1})(0));
}

}  // namespace
}  // namespace stoker::test
