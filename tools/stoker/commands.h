#pragma once

#include <optional>
#include <string>

#include "dataset/records.h"
#include "record/json.h"
#include "stoker/stoker.h"

namespace stoker::cli {

/// The options of all commands; each declares those that it takes.
struct Arguments {
  std::string dataset;
  std::optional<double> read_timeout;
  std::string output;
  std::string pipeline;
  LoaderOptions loader{.batch_size = 64, .seed = 0, .ranks = {0, 1}};
  int epochs = 1;
  int count = 16;
  std::vector<std::string> records;
  std::vector<std::string> keys;
  std::optional<int> side;
  std::string against;
  std::string html;
  std::optional<double> step_ms;
  double seconds = 20;
  std::optional<double> memory_gib;
  std::string order = "full";
  BlockOrder blocks;
  double window_mib = 1024;
  bool balance = false;
  std::string weights;
  std::string indices;
  std::int64_t epoch = 0;
  std::int64_t start = 0;
  bool channels_last = false;
  bool cold = false;
  bool json = false;
};

/// Each returns the exit status.
int info(const Arguments& arguments);
int verify(const Arguments& arguments);
int dump(const Arguments& arguments);
int manifest(const Arguments& arguments);
int print_stats(const Arguments& arguments);
int export_files(const Arguments& arguments);
int show(const Arguments& arguments);
int order(const Arguments& arguments);
int bench(const Arguments& arguments);
int doctor(const Arguments& arguments);

/// Opens a dataset with --read-timeout.
Dataset open_dataset(const std::string& path, const Arguments& arguments);
/// The options that the flags of `order` give.
LoaderOptions order_options(const Arguments& arguments, const Dataset& dataset);
/// --pipeline, or else imagenet-train, or the preset for boxes, for pairs or for no images.
std::string pipeline_name(const Arguments& arguments, const Dataset& dataset);

/// Throws UsageError if writing `path` would replace a dataset, or a file that the command reads.
void check_output(const std::string& path, const Arguments& arguments);
/// Throws Error.
void write_file(const std::string& path, std::string_view content);

}  // namespace stoker::cli
