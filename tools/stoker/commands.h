#pragma once

#include <optional>
#include <string>

#include "stoker/stoker.h"

namespace stoker::cli {

/// The options of all commands; each declares those that it takes.
struct Arguments {
  std::string dataset;
  std::string folder;
  std::string pipeline;
  std::string dtype;
  std::optional<int> workers;
  std::uint64_t seed = 0;
  int batch_size = 64;
  int epochs = 1;
  bool channels_last = false;
  bool cold = false;
  bool json = false;
};

/// Each returns the exit status.
int info(const Arguments& arguments);
int verify(const Arguments& arguments);
int dump(const Arguments& arguments);
int export_files(const Arguments& arguments);
int bench(const Arguments& arguments);

/// A record's JSON with its index in front.
std::string json_line(std::size_t index, const Record& record, const Schema& schema);

/// Reads the records in order, with read-ahead.
void for_each_record(const Dataset& dataset,
                     const std::function<void(std::size_t, const Record&)>& visit);

}  // namespace stoker::cli
