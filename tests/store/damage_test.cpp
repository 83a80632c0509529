// Damages a file in every way and place, and counts what comes of it.

#include <fstream>
#include <iostream>
#include <thread>

#include "base/bytes.h"
#include "dataset/dataset_impl.h"
#include "storage/file.h"
#include "support/files.h"
#include "support/images.h"
#include "support/memory_file.h"

namespace stoker::test {
namespace {

constexpr std::size_t kPage = 4096;

Dataset open_in_memory(const Bytes& bytes) {
  return Dataset::Impl::open(std::make_unique<MemoryFile>(bytes), "damaged.lmdb",
                             {.on_warning = [](const std::string& /*warning*/) {}});
}

class Damage : public testing::Test {
 protected:
  /// Enough records for a branch page, some within their leaves and some on pages of their own.
  static Dataset write(const fs::path& path, int salt) {
    Writer writer(path, {{Field::label(), Field::bytes("blob")}});
    for (std::int64_t i = 0; i < 60; ++i) {
      writer.add(
          {"key-" + std::to_string(i),
           {{"label", Array::scalar(i)}, {"blob", Bytes(i % 6 == 0 ? 6000 : 300, i + salt)}}});
    }
    writer.commit();
    return Dataset::open(path);
  }

  void SetUp() override {
    const Dataset dataset = write(folder / "sound.lmdb", 0);
    for (std::size_t i = 0; i < dataset.size(); ++i) records.push_back(dataset.get(i));
    bytes = read_file(dataset.path());
  }
  void TearDown() override {
    if (refused + noticed + harmless == 0) return;
    std::cout << "faults: " << refused + noticed + harmless + wrong << " tried, " << refused
              << " refused on opening, " << noticed << " gave errors on reading, " << harmless
              << " harmless, " << wrong << " gave other data\n";
  }

  /// Whatever is read must be right; whatever is not must be named, and verify must agree.
  void try_file(const Bytes& damaged) {
    const fs::path path = "damaged.lmdb";
    int errors = 0;
    const auto attempt = [&](const auto& read) {
      try {
        read();
      } catch (const DataError& error) {
        EXPECT_TRUE(std::string_view(error.what()).starts_with(path.native())) << error.what();
        ++errors;
      }
    };
    std::optional<Dataset> opened;
    attempt([&] { opened = open_in_memory(damaged); });
    refused += errors;
    if (!opened) return;
    const Dataset& dataset = *opened;
    ASSERT_EQ(dataset.size(), records.size());
    for (std::size_t i = 0; i < records.size(); ++i)
      attempt([&] { EXPECT_TRUE(dataset.get(i) == records[i]); });
    const int bad_records = errors;
    attempt([&] { EXPECT_EQ(dataset.find("key-41"), 41); });
    attempt([&] { EXPECT_EQ(impl_of(dataset).record_info(59).label, 59); });
    const std::size_t faults = dataset.verify([](const std::string& /*fault*/) {});
    EXPECT_GE(faults, std::max(bad_records, std::min(errors, 1)));
    ++(faults > 0 ? noticed : harmless);
  }

  TempFolder folder;
  std::vector<Record> records;
  Bytes bytes;
  int refused = 0;
  int noticed = 0;
  int harmless = 0;
  int wrong = 0;
};

TEST_F(Damage, TruncationAtEveryPageIsRefused) {
  for (std::size_t size = 0; size < bytes.size(); size += kPage / 2)
    try_file(Bytes(bytes.data(), bytes.data() + size));
  EXPECT_EQ(noticed + harmless, 0);
}

TEST_F(Damage, ZeroedRangesGiveRightDataOrAnError) {
  for (const std::size_t length : {kPage / 8, kPage, 4 * kPage, 16 * kPage}) {
    for (std::size_t start = 0; start < bytes.size(); start += std::min(length, kPage)) {
      Bytes damaged = bytes;
      std::fill_n(&damaged[start], std::min(length, bytes.size() - start), 0);
      try_file(damaged);
    }
  }
  EXPECT_GT(noticed, harmless);
}

TEST_F(Damage, FlippedBitsInEveryRegionGiveRightDataOrAnError) {
  const auto flip = [&](std::size_t bit) {
    Bytes damaged = bytes;
    damaged[bit / 8] ^= 1 << bit % 8;
    try_file(damaged);
  };
  Random random{1};
  for (std::size_t page = 0; page < bytes.size(); page += kPage) {
    if (page < 2 * kPage) {
      for (std::size_t byte = 0; byte < 152; ++byte)
        flip(8 * (page + byte) + random.between(0, 7));  // a meta page
    }
    for (int i = 0; i < 8; ++i) {
      flip(8 * page + random.between(0, 8 * 48 - 1));         // the header and the table of nodes
      flip(8 * (page + kPage) - random.between(1, 8 * 100));  // the nodes
      flip(8 * page + random.between(0, 8 * kPage - 1));
    }
  }
  EXPECT_GT(noticed, 300);
}

TEST_F(Damage, AFileReplacedInUseGivesTheOldDataOrAnError) {
  const fs::path path = folder / "sound.lmdb";
  const Dataset in_use = Dataset::open(path);
  const Bytes other = read_file(write(folder / "other.lmdb", 1).path());
  fs::last_write_time(path, fs::last_write_time(path) - std::chrono::hours(1));
  EXPECT_TRUE(in_use.get(7) == records[7]);  // a touch is no change

  fs::create_hard_link(path, folder / "link.lmdb");
  fs::rename(folder / "other.lmdb", path);
  EXPECT_TRUE(in_use.get(7) == records[7]);
  folder.write("link.lmdb", other);  // as cp does, into the very file
  EXPECT_THAT([&] { in_use.get(7); },
              fails_with<DataError>("sound.lmdb", "record 7", "overwritten"));
}

TEST_F(Damage, AnUnfinishedCopyOverAFileGivesNoRecordOfTheNewOne) {
  const Bytes other = read_file(write(folder / "other.lmdb", 1).path());
  ASSERT_EQ(other.size(), bytes.size());
  for (std::size_t copied = kPage; copied < other.size(); copied += kPage) {
    const fs::path path = folder.write("in-use.lmdb", bytes);
    const auto written = fs::last_write_time(path);
    const Dataset in_use = Dataset::open(path);
    std::this_thread::sleep_for(std::chrono::milliseconds(20));  // a file's times move in ticks
    std::fstream(path, std::ios::in | std::ios::out | std::ios::binary)
        << text_of(ByteSpan(other).first(copied));  // as dd conv=notrunc does
    fs::last_write_time(path, written);
    std::size_t errors = 0;
    for (std::size_t i = 0; i < records.size(); ++i) {
      try {
        EXPECT_TRUE(in_use.get(i) == records[i]) << copied;
      } catch (const DataError&) {
        ++errors;
      }
    }
    ++(errors > 0 ? noticed : harmless);
  }
  EXPECT_GT(noticed, 5 * harmless);
}

TEST_F(Damage, AMixOfTwoDatasetsIsFoundAndItsOwnRecordsAreSaved) {
  const Bytes other = read_file(write(folder / "other.lmdb", 1).path());
  Bytes mixed = bytes;
  std::copy_n(other.begin(), other.size() / 2 / kPage * kPage, mixed.begin());
  const fs::path path = folder.write("mixed.lmdb", mixed);
  std::string report;
  const std::size_t faults =
      Dataset::open(path).verify([&](const std::string& fault) { report += fault; });
  EXPECT_THAT(report, testing::HasSubstr("record 0: it belongs to another dataset"));

  pack(path, folder / "saved.lmdb",
       {.on_error = OnError::Skip, .on_warning = [](const std::string& /*warning*/) {}});
  const Dataset saved = Dataset::open(folder / "saved.lmdb");
  EXPECT_EQ(saved.size() + faults, records.size());
  for (std::size_t i = 0; i < saved.size(); ++i)
    EXPECT_TRUE(saved.get(i) == records.at(impl_of(saved).record_info(i).label));
}

TEST_F(Damage, AFailedReadIsAnotherKindOfErrorAndLeavesNoTrace) {
  auto owned = std::make_unique<MemoryFile>(bytes);
  MemoryFile& file = *owned;
  const Dataset dataset = Dataset::Impl::open(std::move(owned), "far.lmdb", {});
  file.fails = true;
  EXPECT_THAT([&] { dataset.get(7); }, fails_with<ReadError>("far.lmdb", "record 7"));
  file.fails = false;
  EXPECT_TRUE(dataset.get(7) == records[7]);

  Bytes damaged = bytes;
  damaged[text_of(bytes).find("key-7") + 20] ^= 1;
  const auto is_read_error = [](const DataError& error) {
    return dynamic_cast<const ReadError*>(&error) != nullptr;
  };
  EXPECT_THAT([&] { open_in_memory(damaged).get(7); },
              testing::Throws<DataError>(testing::ResultOf(is_read_error, false)));
}

/// Each trial reads all of a fixture of format 3, with one bit flipped.
class DamageInFormat3 : public Damage {
 protected:
  using Contents = std::tuple<std::vector<Record>, std::vector<Sequence>, std::vector<std::string>,
                              std::vector<std::optional<Value>>>;

  static Contents contents_of(const Dataset& dataset) {
    std::vector<Record> all;
    for (std::size_t i = 0; i < dataset.size(); ++i) all.push_back(dataset.get(i));
    const bool has_number = dataset.schema().find("number") != nullptr;
    return {all, dataset.sequences(), dataset.keys(),
            dataset.column(has_number ? "number" : "key")};
  }

  void flip_bits(const Bytes& sound, int trials, const std::function<Dataset(const Bytes&)>& open) {
    const Contents expected = contents_of(open(sound));
    // Most of a small file is empty, so the bits are drawn from the bytes that are not 0.
    Random random{3};
    while (trials > 0) {
      const std::size_t at = random.bits() % sound.size();
      if (sound[at] == 0) continue;
      --trials;
      Bytes damaged = sound;
      damaged[at] ^= 1 << random.between(0, 7);
      int* outcome = &refused;
      try {
        const Dataset dataset = open(damaged);
        outcome = &noticed;
        outcome = contents_of(dataset) == expected ? &harmless : &wrong;
      } catch (const DataError& error) {
        EXPECT_THAT(error.what(), testing::ContainsRegex("lmdb|manifest"));
      }
      ++*outcome;
    }
    EXPECT_EQ(wrong, 0);
  }

  const fs::path fixtures = fs::path(STOKER_FIXTURES) / "v3";
};

TEST_F(DamageInFormat3, TilesAndBitmapsGiveRightDataOrAnError) {
  flip_bits(read_file(fixtures / "bitmaps.lmdb"), 200, open_in_memory);
  EXPECT_GT(noticed, 100);
}

TEST_F(DamageInFormat3, CamerasSequencesAndColumnsGiveRightDataOrAnError) {
  for (const char* name : {"sequences.lmdb", "columns.lmdb"})
    flip_bits(read_file(fixtures / name), 200, open_in_memory);
  EXPECT_GT(noticed, 100);
}

TEST_F(DamageInFormat3, AManifestGivesRightDataOrAnError) {
  fs::copy(fixtures / "parts", folder / "parts");
  flip_bits(read_file(fixtures / "parts/stoker-manifest.json"), 400, [&](const Bytes& manifest) {
    folder.write("parts/stoker-manifest.json", manifest);
    return Dataset::open(folder / "parts");
  });
  EXPECT_GT(refused, 200);
}

/// Such a file has no checksums, so some damage reads as other data. Converting it ends that.
TEST_F(Damage, InAnotherToolsFileIsBoundedByTheFileButMayGoUnseen) {
  const Bytes foreign = read_file(fs::path(STOKER_FIXTURES) / "pyarrow-11.lmdb");
  const auto all_of = [](const Dataset& dataset) {
    std::vector<Record> all;
    for (std::size_t i = 0; i < dataset.size(); ++i) all.push_back(dataset.get(i));
    return all;
  };
  const std::vector<Record> sound = all_of(open_in_memory(foreign));
  Random random{2};
  for (int trial = 0; trial < 600; ++trial) {
    Bytes damaged = foreign;
    const std::size_t page =
        kPage * random.between(0, static_cast<int>(foreign.size() / kPage) - 1);
    damaged[page + random.between(0, trial % 2 == 0 ? 160 : 4095)] = random.bits();
    if (trial % 10 == 0) damaged.resize(page);
    std::optional<Dataset> dataset;
    try {
      dataset = open_in_memory(damaged);
    } catch (const DataError&) {
      ++refused;
      continue;
    }
    if (dataset->verify([](const std::string& /*fault*/) {}) > 0) {
      ++noticed;
    } else if (all_of(*dataset) == sound) {
      ++harmless;
    } else {
      ++wrong;
      EXPECT_NE(trial % 10, 0) << "a cut is always noticed";
    }
  }
  EXPECT_GT(refused, 60);
  EXPECT_THAT(wrong, testing::AllOf(testing::Gt(0), testing::Lt(harmless / 5)));
}

}  // namespace
}  // namespace stoker::test
