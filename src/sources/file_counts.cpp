#include "sources/file_counts.h"

#include <algorithm>

#include "base/errors.h"
#include "io/text.h"

namespace stoker {
namespace {

constexpr std::string_view kKindsOfData =
    ".txt .csv .tsv .json .jsonl .xml .yaml .yml .names .mat .npy .npz .pkl .pts .xlsx .parquet "
    ".arrow .h5 .tar .zip";

bool is_about_the_dataset(const std::string& stem) {
  return std::ranges::any_of(words("readme license licence copying citation notice"),
                             [&](std::string_view word) { return stem.starts_with(word); });
}

void count(const std::string& name, std::map<std::string, FileKind>& kinds) {
  const std::string extension = lower(fs::path(name).extension().string());
  ++kinds.try_emplace(extension, FileKind{extension, 0, name}).first->second.count;
}

}  // namespace

void FileCounts::add(const std::string& name) {
  count(name, all_);
  const fs::path path(lower(name));
  static const auto of_data = words(kKindsOfData);
  if (std::ranges::count(of_data, path.extension().string()) > 0 &&
      !is_about_the_dataset(path.stem().string()))
    count(name, of_data_);
}

std::vector<FileKind> FileCounts::kinds() const {
  std::vector<FileKind> kinds;
  kinds.reserve(all_.size());
  for (const auto& entry : all_) kinds.push_back(entry.second);
  std::ranges::stable_sort(kinds, std::greater(), &FileKind::count);
  return kinds;
}

void FileCounts::warn_as_unread(const PackRequest& request, const fs::path& place,
                                const std::string& remedy) const {
  for (const auto& [extension, kind] : of_data_) {
    const std::string others =
        kind.count > 1 ? cat(", nor are ", kind.count - 1, " more ", extension, " files") : "";
    request.warn(cat(place.string(), ": ", kind.example, " is not read", others, "; ", remedy));
  }
}

}  // namespace stoker
