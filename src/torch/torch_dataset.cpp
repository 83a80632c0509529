#include <c10/util/ScopeExit.h>
#include <torch/cuda.h>

#include <cstring>
#include <typeinfo>

#include "base/errors.h"
#include "batch/target_of.h"
#include "tensors.h"

namespace stoker {
namespace {

using Example = torch::data::Example<>;

/// While a dataset draws straight into a stack, this thread's memory comes from here.
thread_local const Allocator* stack_memory = nullptr;

[[noreturn]] void throw_cannot_stack(torch::IntArrayRef one, torch::IntArrayRef other,
                                     bool are_images) {
  throw UsageError(cat("cannot stack samples of shapes ", one, " and ", other, "; ",
                       are_images ? "resize them in the pipeline"
                                  : "choose another target or \"none\" with the option target",
                       ", or use stoker::TorchBatchDataset, which pads"));
}

torch::Tensor stack_part(const std::vector<Example>& examples, torch::Tensor Example::* part,
                         const Allocator& allocator) {
  const torch::Tensor& first = examples.at(0).*part;
  std::vector<torch::Tensor> samples;
  bool are_plain = true;
  for (const Example& example : examples) {
    const torch::Tensor& sample = samples.emplace_back(example.*part);
    if (sample.sizes() != first.sizes())
      throw_cannot_stack(first.sizes(), sample.sizes(), part == &Example::data);
    are_plain =
        are_plain && sample.is_cpu() && !sample.requires_grad() && sample.dtype() == first.dtype();
  }
  if (!are_plain || first.numel() == 0) return torch::stack(samples);

  std::vector<std::int64_t> shape = first.sizes().vec();
  shape.insert(shape.begin(), std::ssize(examples));
  const auto bytes = static_cast<std::int64_t>(samples.size() * first.nbytes());
  torch::Tensor out = to_torch(Tensor{DType::UInt8, {bytes}, {1}, allocator(bytes)})
                          .view(first.scalar_type())
                          .view(shape);
  if (first.dim() == 3 && !first.is_contiguous() && first.permute({1, 2, 0}).is_contiguous()) {
    out =
        out.view({shape[0], shape[2], shape[3], shape[1]}).permute({0, 3, 1, 2});  // channels-last
  }
  for (std::int64_t i = 0; i < shape[0]; ++i) {
    const torch::Tensor slot = out[i];
    // copy_() would start LibTorch's own threads in each of the loader's workers.
    if (samples[i].strides() == slot.strides()) {
      std::memcpy(slot.data_ptr(), samples[i].const_data_ptr(), slot.nbytes());
    } else {
      slot.copy_(samples[i]);
    }
  }
  return out;
}

FetchOptions with_seed(FetchOptions options) {
  if (!options.seed) options.seed = seed_from_torch();
  return options;
}

/// The name of an example's target, which must be a tensor.
std::string target_for_examples(const Dataset& dataset, const Pipeline& pipeline,
                                const std::string& asked) {
  const std::string name = detail::target_of(dataset, &pipeline, asked);
  const Field* field = dataset.schema().find(name);
  const bool is_tensor = field == nullptr || field->type == FieldType::Array ||
                         field->type == FieldType::Masks || field->type == FieldType::Layer;
  if (!is_tensor && !asked.empty()) {
    throw UsageError(cat(dataset.path().string(), ": its field '", name,
                         "' makes no tensor, so it cannot be an example's target; use "
                         "stoker::TorchBatchDataset"));
  }
  return is_tensor && !name.empty() ? name : "none";
}

Fetcher fetcher_of_examples(const Dataset& dataset, Pipeline pipeline, FetchOptions options) {
  if (dataset.schema().find(fields::kImage) == nullptr) {
    throw UsageError(dataset.path().string() + ": it has no images; use stoker::TorchBatchDataset");
  }
  bool formats_boxes = false;
  for (const Step& step : pipeline.steps()) {
    require(step.as<steps::EachBox>() == nullptr && step.as<steps::Tiles>() == nullptr,
            "each_box and tiles make several samples of a record; use stoker::make_loader()");
    formats_boxes = formats_boxes || step.as<steps::FormatBoxes>() != nullptr;
  }
  // One sample's boxes are the same either way, and so every tensor has a row for its sample.
  if (formats_boxes)
    pipeline = pipeline.with_changes<steps::FormatBoxes>([](auto& step) { step.flat = false; });
  options.target = target_for_examples(dataset, pipeline, options.target);
  return {dataset, pipeline, with_seed(std::move(options)),
          [own = recycling_allocator()](std::size_t bytes) {
            return (stack_memory != nullptr ? *stack_memory : own)(bytes);
          }};
}

/// A batch would pad targets that differ in shape, and a step that pads sees all of its samples.
bool is_batch_a_stack(const Dataset& dataset, const Pipeline& pipeline,
                      const FetchOptions& options) {
  const std::string name = target_for_examples(dataset, pipeline, options.target);
  const Field* target = dataset.schema().find(name);
  const bool has_one_shape = target == nullptr ? name == "none"
                                               : !target->per_box && !target->optional &&
                                                     std::ranges::count(target->shape, -1) == 0;
  return has_one_shape && std::ranges::none_of(pipeline.steps(), [](const Step& step) {
           return step.as<steps::PadToStride>() != nullptr ||
                  step.as<steps::FormatPatches>() != nullptr ||
                  step.as<steps::FormatPadding>() != nullptr;
         });
}

/// For a request whose records were all skipped.
Batch next_sound_record(const Fetcher& fetcher, std::size_t index, std::size_t size) {
  for (std::size_t step = 1; step < size; ++step) {
    Batch batch = fetcher.fetch({(index + step) % size});
    if (batch.size() > 0) return batch;
  }
  throw DataError("every record of the dataset is damaged; copy or pack it again");
}

Example stack_in(const Batch& batch) {
  if (!batch.views.empty() || batch.labels.shape.size() > 1 ||
      batch.fields.contains("image_grid_thw")) {
    throw UsageError("views, mixing and patches need whole batches; use stoker::TorchBatchDataset");
  }
  return {to_torch(batch.images), batch.target.data ? to_torch(batch.target)
                                                    : torch::empty({std::ssize(batch.indices), 0})};
}

Example example_in(const Batch& batch) {
  const Example stack = stack_in(batch);
  return {stack.data[0], stack.target[0]};
}

}  // namespace

TorchDataset::TorchDataset(const stoker::Dataset& dataset, const Pipeline& pipeline,
                           const FetchOptions& options)
    : size_(dataset.size()),
      scale_(dataset, pipeline, options),
      stacks_directly_(is_batch_a_stack(dataset, pipeline, options)),
      fetcher_(fetcher_of_examples(dataset, pipeline, options)) {}

Example TorchDataset::get(std::size_t index) {
  const Batch batch = fetcher_.fetch({index});
  return example_in(batch.size() > 0 ? batch : next_sound_record(fetcher_, index, size_));
}

std::vector<Example> TorchDataset::get_batch(c10::ArrayRef<std::size_t> indices) {
  // A subclass may have its own get().
  if (typeid(*this) != typeid(TorchDataset))
    return torch::data::datasets::Dataset<TorchDataset>::get_batch(indices);
  std::vector<Example> examples;
  for (const Batch& batch : fetcher_.fetch_each({indices.data(), indices.size()})) {
    if (batch.size() > 0) examples.push_back(example_in(batch));
  }
  if (examples.empty() && !indices.empty())
    examples.push_back(example_in(next_sound_record(fetcher_, indices.back(), size_)));
  return examples;
}

Example TorchDataset::get_stacked(c10::ArrayRef<std::size_t> indices,
                                  const detail::Stacker& stacker) {
  if (!stacks_directly_ || indices.empty()) return stacker.stack(get_batch(indices));
  const auto restore = c10::make_scope_exit(
      [before = std::exchange(stack_memory, &stacker.allocator())] { stack_memory = before; });
  Batch batch = fetcher_.fetch({indices.data(), indices.size()});
  if (batch.size() == 0) batch = next_sound_record(fetcher_, indices.back(), size_);
  const auto shape_of = [&](const Placement& one) {
    return Shape{batch.images.shape[1], one.height, one.width};
  };
  const Shape first = shape_of(batch.placements[0]);
  for (const Placement& placement : batch.placements) {
    if (shape_of(placement) != first) throw_cannot_stack(first, shape_of(placement), true);
  }
  return stack_in(batch);
}

std::optional<std::size_t> TorchDataset::size() const { return size_; }
void TorchDataset::set_epoch(std::uint64_t epoch) const { fetcher_.set_epoch(epoch); }

TorchBatchDataset::TorchBatchDataset(const stoker::Dataset& dataset, const Pipeline& pipeline,
                                     const FetchOptions& options, const Device& pin_for)
    : size_(dataset.size()),
      scale_(dataset, pipeline, options),
      fetcher_(dataset, pipeline, with_seed(options), host_allocator(resolve(pin_for))) {}

TorchBatch TorchBatchDataset::get_batch(c10::ArrayRef<std::size_t> indices) {
  return to_torch(fetcher_.fetch({indices.data(), indices.size()}));
}

std::optional<std::size_t> TorchBatchDataset::size() const { return size_; }
void TorchBatchDataset::set_epoch(std::uint64_t epoch) const { fetcher_.set_epoch(epoch); }

PinnedStack::PinnedStack()
    : PinnedStack(torch::cuda::is_available() ? torch::kCUDA : torch::kCPU) {}
PinnedStack::PinnedStack(const Device& device) : Stacker(resolve(device)) {}

detail::Stacker::Stacker(torch::Device device) : allocator_(host_allocator(device)) {}

Example detail::Stacker::stack(const std::vector<Example>& examples) const {
  return {stack_part(examples, &Example::data, allocator_),
          stack_part(examples, &Example::target, allocator_)};
}

}  // namespace stoker
