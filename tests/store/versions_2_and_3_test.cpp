// What users stored with versions 2 and 3 of the format must open for good. These files are never
// made again: a change that fails here needs a migration, not new expectations.

#include "base/errors.h"
#include "storage/file.h"
#include "support/files.h"
#include "text/line_reader.h"

namespace stoker::test {
namespace {

/// The type, the shape and a checksum that NumPy can work out too.
std::string summary_of_samples(const Array& samples) {
  std::uint64_t sum = 0;
  std::uint64_t place = 0;
  for (const std::uint8_t byte : samples.bytes()) sum += byte * (place++ % 251 + 1);
  return cat(name_of(samples.dtype()), " [", join(samples.shape()), "] ", sum);
}

/// verify() also confirms each JPEG that coefficient tiles give back by its hash.
void expect_their_samples(int version, const std::vector<std::string>& names) {
  const fs::path folder = fs::path(STOKER_FIXTURES) / cat("v", version);
  std::string lines;
  for (const std::string& name : names) {
    const Dataset dataset = Dataset::open(folder / name);
    EXPECT_EQ(dataset.info().format_version, version);
    EXPECT_EQ(dataset.verify(), 0);
    for (std::size_t i = 0; i < dataset.size(); ++i) {
      const Record record = dataset.get(i);
      for (const auto& [field, value] : record.fields) {
        const auto* file = std::get_if<Bytes>(&value);
        const Array samples = file != nullptr ? decode_samples(*file)
                                              : std::get<std::vector<Mask>>(value).front().pixels();
        lines += cat(record.key, " ", field, " ", summary_of_samples(samples), "\n");
      }
    }
  }
  EXPECT_EQ(lines, read_text(folder / "samples.txt"));
}

TEST(Version2, DatabasesGiveTheirSamples) {
  expect_their_samples(2, {"tiles.lmdb", "layers.lmdb"});
}

TEST(Version3, DatabasesGiveTheirSamples) { expect_their_samples(3, {"bitmaps.lmdb"}); }

}  // namespace
}  // namespace stoker::test
