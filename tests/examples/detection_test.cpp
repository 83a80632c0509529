#include "support/files.h"
#include "training/average_precision.h"

namespace stoker::test {
namespace {

Record with_boxes(const std::vector<float>& edges, const std::vector<std::int64_t>& labels) {
  return {"",
          {{"boxes", Array::of(edges, {std::ssize(labels), 4})}, {"box_labels", Array::of(labels)}},
          64,
          64};
}

TEST(Detection, AveragePrecisionIgnoresDifficultBoxesAndCountsARepeatAsAMiss) {
  Record truth = with_boxes(
      {0, 0, 10, 10, 20, 0, 30, 10, 40, 0, 50, 10, 0, 20, 10, 30, 0, 40, 9, 49}, {0, 0, 0, 0, 1});
  truth.fields["difficult"] = Array::of(std::vector<std::int64_t>{0, 0, 1, 0, 0});
  std::vector<example::Outcome> outcomes;
  example::judge({{0, 0.9, {40, 0, 50, 10}},
                  {0, 0.8, {0, 0, 10, 10}},
                  {0, 0.7, {1, 0, 10, 10}},
                  {0, 0.6, {22, 0, 32, 10}},
                  {2, 0.5, {0, 40, 9, 49}}},
                 truth, outcomes);
  // Class 0 has a hit, a miss and a hit for three boxes; class 1 has nothing; class 2 has no boxes.
  EXPECT_DOUBLE_EQ(example::mean_average_precision(outcomes), (1 + 2.0 / 3) / 3 / 2);
}

TEST(Detection, MatchedPriorsDecodeToTheirBoxes) {
  const example::Priors priors(64);
  Sample sample{{}, with_boxes({3, 5, 6, 9, 20, 22, 60, 50}, {1, 0}), {0}};
  priors.matching_step().apply(sample);
  std::vector<float> output;
  const auto offsets = sample.record.get<Array>("prior_offsets").values<float>();
  for (const std::int64_t label : sample.record.get<Array>("prior_labels").values<std::int64_t>()) {
    const auto own = offsets.subspan(output.size() / 7 * 4, 4);
    output.insert(output.end(), own.begin(), own.end());
    for (int column = 0; column < 3; ++column) output.push_back(column == label ? 1 : 0);
  }
  const auto found = priors.detect(output);
  ASSERT_EQ(found.size(), 2);
  for (const example::Detection& one : found) {
    EXPECT_GT(example::overlap(one.box, one.label == 1 ? example::Box{3, 5, 6, 9}
                                                       : example::Box{20, 22, 60, 50}),
              0.999);
  }
}

}  // namespace
}  // namespace stoker::test
