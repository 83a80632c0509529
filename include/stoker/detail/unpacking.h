#pragma once

// A structured binding, as in `auto [width, height] = resize`, must name every member of a plain
// struct, so a new member would break it. A struct that has grown since it was released is listed
// here, and then unpacks into the members that it had.

#include <cstddef>
#include <tuple>
#include <type_traits>
#include <utility>

#pragma GCC visibility push(default)
namespace stoker {

struct DecodeOptions;
struct Diagnosis;
struct DoctorOptions;
struct Field;
struct LoaderOptions;
struct LoaderStats;
struct OpenOptions;
struct OrderOptions;
struct PackOptions;
struct PackSummary;
struct Placement;
struct Sample;
struct SweepOptions;
struct WriterOptions;

namespace steps {
struct BoxCrop;
struct CenterCrop;
struct Custom;
struct DropBoxes;
struct Letterbox;
struct Mix;
struct Mosaic;
struct Pad;
struct RandomCrop;
struct RandomErasing;
struct RandomResizedCrop;
struct RandomShortSide;
struct Resize;
struct ResizeShortSide;
struct ScaleJitter;
}  // namespace steps

namespace detail {

template <class T>
inline constexpr auto kUnpack = nullptr;

template <>
inline constexpr auto kUnpack<DecodeOptions> =
    [](auto& s) { return std::tie(s.color, s.apply_exif); };
template <>
inline constexpr auto kUnpack<Diagnosis> = [](auto& s) {
  return std::tie(s.machine, s.fits_in_memory, s.cold_reads, s.sequential_reads, s.warm_reads,
                  s.sweep, s.warm, s.cold, s.images_per_second, s.wait_share, s.bottleneck,
                  s.workers, s.prefetch, s.block_order, s.advice);
};
template <>
inline constexpr auto kUnpack<DoctorOptions> =
    [](auto& s) { return std::tie(s.batch_size, s.step_ms, s.seconds, s.memory_bytes); };
template <>
inline constexpr auto kUnpack<Field> =
    [](auto& s) { return std::tie(s.name, s.type, s.dtype, s.shape, s.per_box, s.optional); };
template <>
inline constexpr auto kUnpack<LoaderOptions> = [](auto& s) {
  return std::tie(s.batch_size, s.shuffle, s.seed, s.order, s.ranks, s.tail, s.workers, s.prefetch,
                  s.read_ahead_bytes, s.epochs, s.iterations, s.on_error, s.max_skipped, s.dtype,
                  s.memory_format, s.keep_records, s.device, s.trace, s.on_warning);
};
template <>
inline constexpr auto kUnpack<LoaderStats> = [](auto& s) {
  return std::tie(s.batches, s.samples, s.wait_seconds, s.step_seconds, s.queue_depth,
                  s.read_seconds, s.decode_seconds, s.augment_seconds, s.copy_seconds, s.bytes_read,
                  s.active_workers, s.skipped);
};
template <>
inline constexpr auto kUnpack<OpenOptions> =
    [](auto& s) { return std::tie(s.split, s.on_warning); };
template <>
inline constexpr auto kUnpack<OrderOptions> = [](auto& s) {
  return std::tie(s.blocks, s.indices, s.weights, s.samples, s.repeats, s.aspect_buckets);
};
template <>
inline constexpr auto kUnpack<PackOptions> = [](auto& s) {
  return std::tie(s.format, s.images, s.masks, s.split, s.columns, s.map, s.box_format, s.decimal,
                  s.classes, s.on_error, s.workers, s.layout, s.shuffle, s.shard, s.resume,
                  s.writer, s.on_progress, s.on_warning);
};
template <>
inline constexpr auto kUnpack<PackSummary> = [](auto& s) {
  return std::tie(s.output, s.format, s.schema, s.records, s.skipped, s.resumed, s.indexed, s.boxes,
                  s.file_bytes);
};
template <>
inline constexpr auto kUnpack<Placement> = [](auto& s) {
  return std::tie(s.source_width, s.source_height, s.width, s.height, s.transform, s.region,
                  s.flipped);
};
template <>
inline constexpr auto kUnpack<Sample> =
    [](auto& s) { return std::tie(s.image, s.record, s.random); };
template <>
inline constexpr auto kUnpack<SweepOptions> =
    [](auto& s) { return std::tie(s.workers, s.batch_sizes, s.seconds_per_trial, s.dtype); };
template <>
inline constexpr auto kUnpack<WriterOptions> =
    [](auto& s) { return std::tie(s.overwrite, s.index, s.baseline, s.max_side, s.quality); };
template <>
inline constexpr auto kUnpack<steps::BoxCrop> =
    [](auto& s) { return std::tie(s.width, s.height, s.scale, s.shift, s.fill); };
template <>
inline constexpr auto kUnpack<steps::CenterCrop> =
    [](auto& s) { return std::tie(s.width, s.height, s.fill); };
template <>
inline constexpr auto kUnpack<steps::Custom> = [](auto& s) { return std::tie(s.apply, s.adds); };
template <>
inline constexpr auto kUnpack<steps::DropBoxes> =
    [](auto& s) { return std::tie(s.min_size, s.min_area, s.difficult, s.crowd, s.flags); };
template <>
inline constexpr auto kUnpack<steps::Letterbox> =
    [](auto& s) { return std::tie(s.width, s.height, s.fill, s.center); };
template <>
inline constexpr auto kUnpack<steps::Mix> =
    [](auto& s) { return std::tie(s.mixup_alpha, s.cutmix_alpha, s.classes, s.probability); };
template <>
inline constexpr auto kUnpack<steps::Mosaic> =
    [](auto& s) { return std::tie(s.width, s.height, s.center, s.fill, s.probability); };
template <>
inline constexpr auto kUnpack<steps::Pad> =
    [](auto& s) { return std::tie(s.left, s.top, s.right, s.bottom, s.fill); };
template <>
inline constexpr auto kUnpack<steps::RandomCrop> =
    [](auto& s) { return std::tie(s.width, s.height, s.padding, s.fill); };
template <>
inline constexpr auto kUnpack<steps::RandomErasing> =
    [](auto& s) { return std::tie(s.probability, s.scale, s.ratio, s.fill, s.noise); };
template <>
inline constexpr auto kUnpack<steps::RandomResizedCrop> =
    [](auto& s) { return std::tie(s.width, s.height, s.scale, s.ratio); };
template <>
inline constexpr auto kUnpack<steps::RandomShortSide> =
    [](auto& s) { return std::tie(s.sizes, s.max_size); };
template <>
inline constexpr auto kUnpack<steps::Resize> = [](auto& s) { return std::tie(s.width, s.height); };
template <>
inline constexpr auto kUnpack<steps::ResizeShortSide> =
    [](auto& s) { return std::tie(s.size, s.max_size); };
template <>
inline constexpr auto kUnpack<steps::ScaleJitter> =
    [](auto& s) { return std::tie(s.width, s.height, s.scale); };

template <class T>
concept Grown = !std::is_null_pointer_v<decltype(kUnpack<T>)>;

template <class T>
using Unpacked = decltype(kUnpack<T>(std::declval<T&>()));

// The language looks for this function in the struct's own namespace.
template <std::size_t Place, class T>
  requires Grown<std::remove_cvref_t<T>>
constexpr auto&& get(T&& whole) {  // NOLINT(cppcoreguidelines-missing-std-forward)
  auto& member = std::get<Place>(kUnpack<std::remove_cvref_t<T>>(whole));
  if constexpr (std::is_lvalue_reference_v<T>) {
    return member;
  } else {
    return std::move(member);
  }
}

}  // namespace detail

using detail::get;
namespace steps {
using detail::get;
}  // namespace steps

}  // namespace stoker

template <stoker::detail::Grown T>
struct std::tuple_size<T> : std::tuple_size<stoker::detail::Unpacked<T>> {};

template <std::size_t Place, stoker::detail::Grown T>
struct std::tuple_element<Place, T>
    : std::remove_reference<std::tuple_element_t<Place, stoker::detail::Unpacked<T>>> {};
#pragma GCC visibility pop
