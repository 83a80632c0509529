#pragma once

// One table for each struct of options. The Python bindings read a dictionary by it, the programs
// declare their flags by it, and a test holds the manual and Python's signatures to it.

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "stoker/image.h"
#include "stoker/loader_options.h"
#include "stoker/pack_options.h"

namespace stoker {

struct Option {
  /// Its name in Python.
  std::string_view name;
  /// What --help says of its flag. Empty: it has no flag.
  std::string_view help{};
  /// The least and the most that its flag takes.
  std::optional<std::int64_t> least{};
  std::int64_t most = INT64_MAX;
  /// The flag's spellings, where it is not the name with dashes. That of a bool turns its default.
  std::string_view spellings{};

  std::string flag() const {
    if (!spellings.empty()) return std::string(spellings);
    std::string flag = "--";
    for (const char letter : name) flag += letter == '_' ? '-' : letter;
    return flag;
  }
};

// The names of each enum's values, in their order.
constexpr auto names_of(Tail /*any*/) {
  return std::array{"exact", "drop", "pad", "even", "equal"};
}
constexpr auto names_of(OnError /*any*/) { return std::array{"fail", "skip"}; }
constexpr auto names_of(OutputLayout /*any*/) { return std::array{"stoker", "pickle"}; }
constexpr auto names_of(Color /*any*/) { return std::array{"rgb", "bgr", "gray"}; }
constexpr auto names_of(MemoryFormat /*any*/) {
  return std::array{"channels_first", "channels_last"};
}

// Each of these calls `option(Option, member)` for each option of the struct.

void for_each_option(DecodeOptions& all, const auto& option) {
  option({"color"}, all.color);
  option({"apply_exif"}, all.apply_exif);
  option({"exact"}, all.exact);
  option({"samples"}, all.samples);
  option({"channels"}, all.channels);
}

void for_each_option(Iterations& all, const auto& option) {
  option({"start"}, all.start);
  option({"max"}, all.max);
}

void for_each_option(BlockOrder& all, const auto& option) {
  option({"window_bytes"}, all.window_bytes);
  option({"lanes", "Block order's lanes"}, all.lanes);
  option({"block_records", "The records in a block, in place of --window-mib", 1},
         all.block_records);
  option({"allow_sorted", "Accept block order on records that are sorted by class"},
         all.allow_sorted);
}

void for_each_option(LoaderOptions& all, const auto& option) {
  option({"batch_size", "Samples per batch and rank", 1}, all.batch_size.value);
  option({"shuffle"}, all.shuffle);
  option({"seed", "Fixes the order and the random steps"}, all.seed);
  option({"blocks"}, all.order.blocks);
  option({"indices"}, all.order.indices);
  option({"weights"}, all.order.weights);
  option({"samples", "Samples per epoch", 1}, all.order.samples);
  option({"repeats", "Copies of each sample"}, all.order.repeats);
  option({"aspect_buckets", "Batch images of like shape"}, all.order.aspect_buckets);
  option({"bucket_sizes", "Batch images by the nearest of these shapes: 1024x1024,1216x832"},
         all.order.bucket_sizes);
  option({"rank", "This process's number, from 0", 0}, all.ranks.rank);
  option({"world_size", "The number of processes", 1}, all.ranks.world_size);
  option({"tail", "By default equal for a shuffle, and otherwise even"}, all.tail);
  option({"workers", "Threads; by default up to one per CPU", 0}, all.workers);
  option({"prefetch", "Batches in the making", 1}, all.prefetch);
  option({"read_ahead_bytes"}, all.read_ahead_bytes);
  option({"read_timeout"}, all.read_timeout);
  option({"epochs"}, all.epochs);
  option({"iterations"}, all.iterations);
  option({"on_error"}, all.on_error);
  option({"max_skipped"}, all.max_skipped);
  option({"dtype", "uint8, float32, float16 or bfloat16"}, all.dtype.value);
  option({"memory_format"}, all.memory_format.value);
  option({"target"}, all.target);
  option({"window"}, all.window);
  option({"cameras"}, all.cameras);
  option({"keep_records"}, all.keep_records);
  option({"trace", "Write a trace that Perfetto opens"}, all.trace);
}

void for_each_option(WriterOptions& all, const auto& option) {
  option({.name = "overwrite", .help = "Replace OUTPUT if it exists", .spellings = "--force"},
         all.overwrite);
  option({.name = "index",
          .help = "Store JPEGs as plain files: smaller, but slower to load",
          .spellings = "--no-index"},
         all.index);
  option({"fast", "Store the same pixels in the form that loads fastest"}, all.fast);
  option({"baseline", "Losslessly rewrite progressive JPEGs to index them"}, all.baseline);
  option({"max_side", "Lossy: shrink longer images to this", 1}, all.max_side);
  option({"quality", "Lossy: store every image as a JPEG of this quality", 1, 100}, all.quality);
}

void for_each_option(PackOptions& all, const auto& option) {
  option({"format", "The source's format; detected if left out"}, all.format);
  option({.name = "split",
          .help = "The part of the source to pack, such as train, or all",
          .spellings = "-s,--split"},
         all.split);
  option({"images", "The folder that image paths are relative to"}, all.images);
  option({"masks", "The folder of segmentation masks"}, all.masks);
  option({.name = "layers",
          .help = "NAME=DIR pairs each image with a file in DIR; NAME alone names a column",
          .spellings = "--layer"},
         all.layers);
  option({"encoding", "The encoding of the source's text, such as GBK; by default UTF-8"},
         all.encoding);
  option({"columns", "The values after each path: x1,y1,x2,y2,label"}, all.columns);
  option({"gather", "Make one record of the rows that name the same image"}, all.gather);
  option({"map", "Rename a table's columns: image=Foto,label=Art"}, all.map);
  option({"box_format", "A table's boxes: xyxy, xywh or cxcywh; add n for fractions"},
         all.box_format);
  option({"decimal", "A CSV file's decimal mark: . or ,"}, all.decimal);
  option({"annotated", "Where EXIF turns an image, what was annotated: stored or upright"},
         all.annotated);
  option({"trust_size", "Where a declared size is wrong, what was annotated: declared or image"},
         all.trust_size);
  option({"classes", "Take the classes from a text file or a dataset"}, all.classes);
  option({"keep_classes", "Pack only these classes, and rename some: person,truck=car"},
         all.keep_classes);
  option({"semantic", "Store polygons and masks as one segmentation"}, all.semantic);
  option({"keypoint_pairs", "The keypoints that swap in a flip, by name or number: 1=2,3=4"},
         all.keypoint_pairs);
  option({"layout", "pickle writes (bytes, label) for Python readers"}, all.layout);
  option({"shuffle", "Store the records in a mixed order, as block order needs"}, all.shuffle);
  option({"shard", "I/N packs part I, from 0, of N; env takes both from torchrun, srun or mpirun"},
         all.shard);
  for_each_option(all.writer, option);
  option({.name = "workers",
          .help = "Threads; by default one per CPU",
          .least = 0,
          .spellings = "-p,--workers,--procs"},
         all.workers);
  option({"resume", "Go on with an interrupted pack"}, all.resume);
  option({"on_error", "Stop at a bad record, or list it and go on"}, all.on_error);
}

/// T, or the value's type if T is a std::optional.
template <class T>
struct WithoutOptional {
  using Type = T;
};
template <class T>
struct WithoutOptional<std::optional<T>> {
  using Type = T;
};

}  // namespace stoker
