// Packing a torch::data::Dataset.

#include <algorithm>

#include "base/errors.h"
#include "stoker/torch.h"

namespace stoker {
namespace {

using Examples = std::vector<torch::data::Example<>>;

/// These many examples, spread over the dataset, settle how all are stored.
constexpr std::size_t kSurveyed = 16;

bool is_channel_count(std::int64_t length) { return length == 1 || length == 3 || length == 4; }

bool is_picture(const torch::Tensor& tensor) {
  return tensor.dim() == 3 &&
         (is_channel_count(tensor.size(0)) || is_channel_count(tensor.size(2)));
}

/// How the pictures of one part of the examples become samples [H, W, C].
class PictureForm {
 public:
  PictureForm(const Examples& surveyed, torch::Tensor torch::data::Example<>::* part) {
    const auto all = [&](const auto& test) {
      return std::ranges::all_of(surveyed,
                                 [&](const auto& example) { return test(example.*part); });
    };
    channels_first_ = all(
        [](const torch::Tensor& one) { return one.dim() == 3 && is_channel_count(one.size(0)); });
    for (const double factor : {255, 1}) {
      if (factor_ == 0 &&
          all([&](const torch::Tensor& one) { return as_bytes(one, factor).defined(); }))
        factor_ = factor;
    }
  }

  Array samples_of(const torch::Tensor& picture) const {
    if (picture.dim() != 2 && !is_picture(picture)) {
      throw DataError(cat("its shape ", picture.sizes(),
                          " is no image's; write such data with a stoker::Writer"));
    }
    const torch::Tensor pixels = channels_first_ ? picture.permute({1, 2, 0}) : picture;
    if (factor_ == 0)
      return to_array(pixels.scalar_type() == torch::kUInt16 ? pixels : pixels.to(torch::kFloat32));
    const torch::Tensor bytes = as_bytes(pixels, factor_);
    if (!bytes.defined()) {
      throw DataError(
          "its pixels are not on the scale of the others, which are stored as bytes; give all as "
          "torch::kUInt8");
    }
    return to_array(bytes);
  }

 private:
  /// Undefined unless the pixels times `factor` are bytes. Integers are never scaled.
  static torch::Tensor as_bytes(const torch::Tensor& pixels, double factor) {
    if (pixels.scalar_type() == torch::kUInt16) return {};
    const torch::Tensor scaled =
        pixels.to(torch::kFloat32) * (pixels.is_floating_point() ? factor : 1);
    const torch::Tensor whole = scaled.round().clamp(0, 255);
    return (scaled - whole).abs().lt(1e-3).all().item<bool>() ? whole.to(torch::kUInt8)
                                                              : torch::Tensor();
  }

  bool channels_first_;
  /// 0 if the samples stay as they are.
  double factor_ = 0;
};

/// Empty if the examples have no target.
std::optional<Field> field_of_target(const Examples& surveyed) {
  const auto& [image, target] = surveyed[0];
  const auto all = [&](const auto& test) {
    return std::ranges::all_of(
        surveyed, [&](const auto& example) { return test(example.data, example.target); });
  };
  if (!target.defined() || all([](const auto& /*image*/, const auto& one) {
        return one.numel() == 0 && one.dim() == 1;
      }))
    return std::nullopt;
  const bool is_integer = !target.is_floating_point();
  if (is_integer && target.dim() <= 1 &&
      all([](const auto& /*image*/, const auto& one) { return one.numel() == 1; }))
    return Field::label();
  const auto covers = [](const torch::Tensor& picture, const torch::Tensor& one) {
    const Shape sides = one.squeeze().sizes().vec();
    const Shape shape = picture.sizes().vec();
    return sides.size() == 2 && !std::ranges::search(shape, sides).empty();
  };
  if (is_integer && all(covers)) return Field::segmentation();
  if (is_picture(target) || all(covers)) return Field::layer("target");
  Shape shape = target.sizes().vec();
  const bool has_one_shape =
      all([&](const auto& /*image*/, const auto& one) { return one.sizes() == shape; });
  if (!shape.empty() && (!has_one_shape || shape.size() > 1)) shape[0] = -1;
  return Field::array("target", Conversion<torch::ScalarType>::convert(target.scalar_type()),
                      shape);
}

Value value_of_target(const Field& field, const torch::Tensor& target,
                      const std::optional<PictureForm>& layer) {
  if (layer) return layer->samples_of(target);
  if (field.name == fields::kLabel) return Array::scalar(target.item<std::int64_t>());
  if (field.name == fields::kSegmentation)
    return std::vector{Mask::from_pixels(to_array(target.squeeze()), false)};
  return to_array(target);
}

}  // namespace

std::size_t detail::pack_examples(std::optional<std::size_t> size,
                                  const std::function<torch::data::Example<>(std::size_t)>& get,
                                  const std::filesystem::path& output,
                                  const std::vector<std::string>& classes,
                                  const WriterOptions& options) {
  const std::size_t count = size.value_or(0);
  if (count == 0)
    throw UsageError(output.string() + ": the dataset to pack is empty, or has no size()");
  Examples surveyed;
  for (std::size_t i = 0; i < kSurveyed; ++i) {
    const auto& first = surveyed.emplace_back(get(i * count / kSurveyed));
    const torch::Tensor again = get(i * count / kSurveyed).data;
    if (again.sizes() != first.data.sizes() || !(to_array(again) == to_array(first.data))) {
      throw UsageError(output.string() +
                       ": the dataset gives another image each time, and one draw would be stored "
                       "for good; pack it without its random transforms");
    }
  }
  const PictureForm images(surveyed, &torch::data::Example<>::data);
  const std::optional<Field> target = field_of_target(surveyed);
  std::optional<PictureForm> layer;
  Schema schema{{Field::image()}, classes};
  if (target) schema.fields.push_back(*target);
  if (target && target->type == FieldType::Layer)
    layer.emplace(surveyed, &torch::data::Example<>::target);

  Writer writer(output, schema, options);
  for (std::size_t i = 0; i < count; ++i) {
    const torch::data::Example<> example = get(i);
    Record record{std::to_string(i)};
    try {
      record.fields[fields::kImage] = images.samples_of(example.data);
      if (target) record.fields[target->name] = value_of_target(*target, example.target, layer);
    } catch (const DataError& error) {
      throw DataError(cat(output.string(), ": example ", i, ": ", error.what()));
    }
    writer.add(std::move(record));
  }
  writer.commit();
  return count;
}

}  // namespace stoker
