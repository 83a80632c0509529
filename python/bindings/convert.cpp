#include "convert.h"

#include <numeric>

#include "image/masks.h"
#include "record/field_kinds.h"

namespace stoker::python {
namespace {

nb::dlpack::dtype dlpack_type(DType dtype) {
  using Code = nb::dlpack::dtype_code;
  const char initial = name_of(dtype)[0];
  const Code code = dtype == DType::Bool ? Code::Bool
                    : initial == 'f'     ? Code::Float
                    : initial == 'i'     ? Code::Int
                                         : Code::UInt;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * size_of(dtype)), 1};
}

nb::object view_of(std::shared_ptr<void> data, DType dtype, const Shape& shape,
                   const std::int64_t* strides) {
  void* first = data.get();
  const nb::capsule owner(new std::shared_ptr<void>(std::move(data)), [](void* kept) noexcept {
    delete static_cast<std::shared_ptr<void>*>(kept);
  });
  const std::vector<std::size_t> lengths(shape.begin(), shape.end());
  return nb::ndarray<nb::numpy>(first, lengths.size(), lengths.data(), owner, strides,
                                dlpack_type(dtype))
      .cast();
}

Array as_booleans(const Mask& mask) {
  if (std::reduce(mask.runs.begin(), mask.runs.end(), std::int64_t{0}) !=
      std::int64_t{mask.width} * mask.height)
    throw UsageError("the mask's runs do not add up to its size");
  Array pixels(DType::Bool, {mask.height, mask.width});
  paint_mask(mask, reinterpret_cast<std::uint8_t*>(pixels.values<bool>().data()), mask.width);
  return pixels;
}

struct ValueToPython {
  nb::object operator()(Array& array) const {
    if (!array.shape().empty()) return to_numpy(std::move(array));
    if (array.dtype() == DType::Bool) return nb::bool_(array.integer() != 0);
    if (array.dtype() == DType::UInt64) return nb::int_(array.values<std::uint64_t>()[0]);
    return is_floating(array.dtype()) ? nb::cast(array.number()) : nb::cast(array.integer());
  }
  nb::object operator()(const std::string& text) const { return to_text(text); }
  nb::object operator()(const Bytes& bytes) const { return nb::bytes(bytes.data(), bytes.size()); }
  nb::object operator()(const std::vector<std::string>& texts) const { return nb::cast(texts); }
  nb::object operator()(const std::vector<Mask>& masks) const {
    nb::list pictures;
    for (const Mask& mask : masks)
      pictures.append(to_numpy(mask.values.empty() ? as_booleans(mask) : mask.pixels()));
    return pictures;
  }
};

}  // namespace

nb::str to_text(std::string_view bytes) {
  return nb::steal<nb::str>(
      PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "surrogateescape"));
}

std::string from_text(nb::handle text) {
  const auto bytes = nb::cast<nb::bytes>(text.attr("encode")("utf-8", "surrogateescape"));
  return {bytes.c_str(), bytes.size()};
}

nb::object to_numpy(const Tensor& tensor) {
  return view_of(tensor.data, tensor.dtype, tensor.shape, tensor.strides.data());
}

nb::object to_numpy(Array array) {
  const auto kept = std::make_shared<Array>(std::move(array));
  void* data = kept->size() > 0 ? const_cast<std::uint8_t*>(kept->bytes().data())
                                : static_cast<void*>(kept.get());
  return view_of({kept, data}, kept->dtype(), kept->shape(), nullptr);
}

nb::object to_numpy(std::vector<double> values) {
  const auto kept = std::make_shared<std::vector<double>>(std::move(values));
  return view_of({kept, kept->data()}, DType::Float64, {std::ssize(*kept)}, nullptr);
}

Array from_numpy(nb::handle array) {
  const DType dtype = parse_dtype(nb::cast<std::string>(array.attr("dtype").attr("name")));
  auto shape = nb::cast<Shape>(array.attr("shape"));
  if (nb::ndarray<nb::ro, nb::c_contig> view; nb::try_cast(array, view, false))
    return {
        dtype, std::move(shape), {static_cast<const std::uint8_t*>(view.data()), view.nbytes()}};
  const auto bytes = nb::cast<nb::bytes>(array.attr("tobytes")());
  return {dtype, std::move(shape), {static_cast<const std::uint8_t*>(bytes.data()), bytes.size()}};
}

nb::object to_python(std::string_view name, Value value) {
  const nb::object converted = std::visit(ValueToPython{}, value);
  return name == fields::kSegmentation ? nb::object(converted[0]) : converted;
}

nb::dict to_python(Record record) {
  nb::dict all;
  all["key"] = to_text(record.key);
  if (record.width != 0) all["width"] = record.width, all["height"] = record.height;
  for (auto& [name, value] : record.fields) all[to_text(name)] = to_python(name, std::move(value));
  return all;
}

Value value_from_python(const std::string& name, nb::handle value) {
  if (nb::isinstance<nb::bytes>(value)) {
    const auto bytes = nb::borrow<nb::bytes>(value);
    return Bytes(bytes.c_str(), bytes.c_str() + bytes.size());
  }
  if (nb::isinstance<nb::str>(value)) return from_text(value);
  if (!nb::isinstance<nb::list>(value)) return from_numpy(value);
  if (motion_of(name) != Motion::Masks) return nb::cast<std::vector<std::string>>(value);
  std::vector<Mask> masks;
  for (const nb::handle picture : value)
    masks.push_back(Mask::from_pixels(from_numpy(picture), name == fields::kMasks));
  return masks;
}

Record record_from_python(std::string key, const nb::dict& values) {
  Record record{std::move(key)};
  for (const auto& [name, value] : values)
    record.fields[from_text(name)] = value_from_python(from_text(name), value);
  return record;
}

void warn_in_python(const std::string& message) {
  const WithGil gil;
  call_python(nb::module_::import_("stoker._base.warnings").attr("warn"), to_text(message));
}

}  // namespace stoker::python
