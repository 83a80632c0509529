#pragma once

// What the templates of stoker/torch.h hand on to its compiled part.

#include <torch/data.h>

#include <concepts>
#include <functional>

#include "stoker/loader_options.h"
#include "stoker/pack_options.h"

#pragma GCC visibility push(default)
namespace stoker::detail {

LoaderOptions options_like(const torch::data::DataLoaderOptions& stock);

template <class Source>
concept DatasetOfExamples = requires(Source& source, c10::ArrayRef<std::size_t> indices) {
  { source.get_batch(indices).at(0).data } -> std::convertible_to<torch::Tensor>;
};

std::size_t pack_examples(std::optional<std::size_t> size,
                          const std::function<torch::data::Example<>(std::size_t)>& get,
                          const std::filesystem::path& output,
                          const std::vector<std::string>& classes, const WriterOptions& options);

}  // namespace stoker::detail
#pragma GCC visibility pop
