#include "pack/finished_part.h"

#include "base/wording.h"
#include "dataset/dataset_impl.h"

namespace stoker {

std::optional<Dataset> finished_part(const PackRequest& request) {
  const auto [shard, shards] = request.options.shard;
  std::error_code absent;
  // A program's rows do not say whether they have changed.
  if (shards == 1 || request.options.writer.overwrite || request.rows != nullptr ||
      !fs::is_regular_file(request.output, absent))
    return std::nullopt;
  try {
    Dataset part =
        Dataset::Impl::open(std::make_unique<File>(request.output), request.output,
                            {.on_warning = [](const std::string& /*of no use here*/) {}});
    if (part.info().shard != shard || part.info().shards != shards) return std::nullopt;
    request.files.watch_for_changes_after(request.output);
    return part;
  } catch (const DataError&) {
    return std::nullopt;  // it is refused as any existing output is
  }
}

void check_finished_part(const Dataset& part, ShardSelection& items, std::uint64_t settings) {
  const SourcePlan& plan = items.source().plan();
  FileIndex& files = items.source().request().files;
  for (const auto* planned : {&plan.files, &plan.lists, &plan.mounts}) {
    for (const fs::path& path : *planned) files.watch(path);
  }
  // Frames would have to be decoded, so all the source's files are looked at instead.
  if (items.goes_by_sequences() && files.is_folder(plan.source)) {
    for (const Listing* folder :
         files.folders_below(plan.source, {whole_path(part.path()).parent_path()})) {
      for (const Listing::Entry& file : folder->files) files.watch(folder->path / file.name);
    }
  }
  for (PackTask task; !items.goes_by_sequences() && items.next(task); task = {}) {
    files.watch(task.item.image);
    files.watch(task.item.mask);
    for (const auto& layer : task.item.layers) files.watch(layer.second);
  }
  const bool is_same = impl_of(part).parts()[0].reader->shard_set() == items.shard_set(settings);
  if (is_same && files.changed_file().empty()) return;
  throw Error(cat(part.path().string(), ": it already exists, ",
                  is_same ? cat("and ", files.changed_file().string(), " has changed since")
                          : "from another source, plan or options",
                  "; choose another name, or replace it with ",
                  worded("--force (WriterOptions::overwrite)", "overwrite=True")));
}

}  // namespace stoker
