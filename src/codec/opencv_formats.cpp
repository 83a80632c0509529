// The only use of OpenCV's codecs, so that a JPEG-only build can leave them out.

#include "base/errors.h"
#include "base/exit_gate.h"
#include "codec/other_formats.h"
#include "io/text.h"
#include "stoker/image.h"

#ifdef STOKER_WITH_OPENCV
#include <dlfcn.h>

#include <opencv2/core.hpp>
#include <opencv2/imgcodecs.hpp>

namespace stoker {
namespace {

/// OpenCV's codecs bring in over a hundred libraries, which would add a tenth of a second to the
/// start of every process. So they load when an image first needs them, and their functions are
/// found by their mangled names.
template <class Function>
Function* codec_function(const char* name) {
  static void* const library = [] {
    void* opened = dlopen(STOKER_IMGCODECS_FILE, RTLD_LAZY);
    if (opened == nullptr) {
      throw Error(
          cat("cannot load OpenCV's codecs (", dlerror(), "); install libopencv-imgcodecs"));
    }
    return opened;
  }();
  void* function = dlsym(library, name);
  if (function == nullptr) throw Error(cat(dlerror(), "; build Stoker against OpenCV 4 or 5"));
  return reinterpret_cast<Function*>(function);
}

auto* load_decoder() {
  auto* imdecode =
      codec_function<cv::Mat(cv::InputArray, int)>("_ZN2cv8imdecodeERKNS_11_InputArrayEi");
  // OpenCV makes its static objects on first use, and the gate must close before they go.
  constexpr std::string_view kOnePixel = "P5 1 1 255 x";
  imdecode({kOnePixel.data(), static_cast<int>(kOnePixel.size())}, cv::IMREAD_UNCHANGED);
  close_gate_at_exit();
  return imdecode;
}

/// Copies the first three channels in reverse order, or the first alone.
void swap_channels(const cv::Mat& from, cv::Mat& to) {
  const int reversed[] = {0, 2, 1, 1, 2, 0};
  const int first[] = {0, 0};
  cv::mixChannels(&from, 1, &to, 1, to.channels() == 3 ? reversed : first, to.channels());
}

cv::Mat view_of(const Array& pixels) {
  const Shape& shape = pixels.shape();
  return {static_cast<int>(shape[0]), static_cast<int>(shape[1]),
          CV_MAKETYPE(CV_8U, static_cast<int>(shape[2])),
          const_cast<std::uint8_t*>(pixels.bytes().data())};
}

}  // namespace

Array decode_with_opencv(ByteSpan file, bool may_scale) {
  const InsideGate gate;
  static auto* const imdecode = load_decoder();
  cv::Mat image;
  Bytes narrowed;  // ours, so that a lack of memory for it is a std::bad_alloc
  std::string cause = "it is truncated, corrupt or of an unsupported kind";
  try {
    image = imdecode({file.data(), static_cast<int>(file.size())}, cv::IMREAD_UNCHANGED);
  } catch (const cv::Exception& error) {
    if (error.code == cv::Error::StsNoMem) throw std::bad_alloc();
    if (error.err.find("CV_IO_MAX_IMAGE") != std::string::npos) {
      throw DataError(
          "the image is past the limit of 2^30 pixels, or 2^20 a side; shrink or tile it");
    }
    cause = trim(error.err);
  }
  if (image.empty()) {
    throw DataError(cat("the ", image_extension(file).substr(1), " image cannot be decoded (",
                        cause, "); replace or remove it"));
  }
  if (image.depth() == CV_16U && !may_scale)
    throw DataError("its samples have 16 bits; convert it to PNG");
  if (image.depth() == CV_16U) {
    narrowed.resize(image.total() * image.channels());
    cv::Mat bytes(image.size(), CV_8UC(image.channels()), narrowed.data());
    image.convertTo(bytes, CV_8U, 1.0 / 257);
    image = bytes;
  }
  if (image.depth() != CV_8U) {
    throw DataError("the image's samples are signed or floating-point; convert it to 8 or 16 bits");
  }
  Array pixels(DType::UInt8, {image.rows, image.cols, image.channels() < 3 ? 1 : 3});
  cv::Mat out = view_of(pixels);
  swap_channels(image, out);
  return pixels;
}

Bytes encode_png(const Array& pixels) {
  check_pixels(pixels);
  static auto* const imencode = codec_function<bool(const std::string&, cv::InputArray, Bytes&,
                                                    const std::vector<int>&)>(
      "_ZN2cv8imencodeERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEERKNS_11_InputArrayER"
      "St6vectorIhSaIhEERKSB_IiSaIiEE");
  const cv::Mat rgb = view_of(pixels);
  cv::Mat bgr(rgb.size(), rgb.type());
  swap_channels(rgb, bgr);
  Bytes file;
  if (!imencode(".png", bgr, file, {})) throw Error("OpenCV cannot encode a PNG of this size");
  return file;
}

}  // namespace stoker
#else
namespace stoker {

Array decode_with_opencv(ByteSpan file, bool /*may_scale*/) {
  throw DataError(cat("this build cannot read ", image_extension(file),
                      " images; build Stoker with STOKER_WITH_OPENCV=ON"));
}

Bytes encode_png(const Array& /*pixels*/) {
  throw Error("this build cannot write PNG; build Stoker with STOKER_WITH_OPENCV=ON");
}

}  // namespace stoker
#endif
