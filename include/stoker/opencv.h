#pragma once

/// A pipeline step that works on a cv::Mat. The program links OpenCV itself.

#include <opencv2/core.hpp>
#include <utility>
#include <vector>

#include "stoker/steps.h"

namespace stoker {

/// `apply(cv::Mat& image, Record& record, Random& random)` gets a view of the sample's pixels, in
/// the pipeline's colour order: RGB unless it says otherwise. It may draw into the view, or assign
/// another 8-bit image with as many channels. See steps::Custom for the rest.
template <class Apply>
steps::Custom opencv_step(Apply apply, std::vector<Field> adds = {}) {
  auto on_sample = [apply = std::move(apply)](Sample& sample) {
    const Shape& shape = sample.image.shape();
    const cv::Mat view(static_cast<int>(shape[0]), static_cast<int>(shape[1]),
                       CV_8UC(static_cast<int>(shape[2])),
                       sample.image.values<std::uint8_t>().data());
    cv::Mat image = view;
    apply(image, sample.record, sample.random);
    if (image.type() != view.type() || image.dims != 2) {
      throw UsageError("an OpenCV step must leave an 8-bit image with the channels that it got");
    }
    if (image.data == view.data && image.size() == view.size() && image.isContinuous()) return;
    const cv::Mat dense = image.isContinuous() ? image : image.clone();
    sample.image = Array(DType::UInt8, {dense.rows, dense.cols, dense.channels()},
                         {dense.data, dense.total() * dense.elemSize()});
  };
  return {std::move(on_sample), std::move(adds)};
}

}  // namespace stoker
