#pragma once

#include <string>
#include <vector>

#include "support/files.h"
#include "support/images.h"

namespace stoker::test {

/// A folder to build a source in, and ways to pack it.
class Packing : public testing::Test {
 protected:
  /// 64x48 JPEGs.
  void add_images(const std::vector<std::string>& names) const {
    for (const std::string& name : names)
      folder.write(name, make_jpeg(draw_scene(64, 48, 3, name.size())));
  }

  Dataset packed(const fs::path& source, PackOptions options = {}) {
    warnings.clear();
    options.writer.overwrite = true;
    options.on_warning = [&](const std::string& warning) { warnings += warning + "\n"; };
    summary = pack(folder / source, output / "out.lmdb", options);
    return Dataset::open(output / "out.lmdb");
  }

  /// Each record's JSON on a line, without its size and without quotation marks.
  std::string dump(const fs::path& source, const PackOptions& options = {}) {
    const Dataset dataset = packed(source, options);
    std::string text;
    for (std::size_t i = 0; i < dataset.size(); ++i) {
      Record record = dataset.get(i);
      record.width = 0;
      const std::string json = record.to_json(dataset.schema());
      text += json.substr(1, json.size() - 2) + "\n";
    }
    std::erase(text, '"');
    return text;
  }

  TempFolder folder;
  TempFolder output;
  PackSummary summary;
  std::string warnings;
};

}  // namespace stoker::test
