#pragma once

#include <cstddef>
#include <functional>
#include <string>

#include "stoker/dataset.h"

namespace stoker {

/// Reads the records in order, with read-ahead, and gives each with its index.
void for_each_record(const Dataset& dataset, bool with_image,
                     const std::function<void(std::size_t, const Record&)>& visit);

/// As Dataset::get(), but tiles of both kinds stay tiles, which decode_image() and decode_samples()
/// take. `with_image` stands for the layers too.
Record stored_record(const Dataset& dataset, std::size_t index, bool with_image);

/// As stored_record(), for a caller that decodes the image with the default options. The
/// segmentation has the values that a loader gives, and what a loader refuses throws UsageError.
Record delivered_record(const Dataset& dataset, std::size_t index);

/// Gives each record's entry of the catalogue with its index, in the order of the files.
void for_each_entry(const Dataset& dataset,
                    const std::function<void(std::size_t, const RecordInfo&)>& visit);

/// Opens each as Dataset::open() does, and all side by side.
std::vector<Dataset> open_datasets(const std::vector<std::filesystem::path>& paths,
                                   const OpenOptions& options);

/// Throws UsageError if the paths lead to several web servers, which must not share a bearer token.
void require_one_web_server(const std::vector<std::filesystem::path>& paths);

}  // namespace stoker
