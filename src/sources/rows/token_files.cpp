// Files of tokens. Megatron's index gives a record for each document. The others are bare streams,
// which are cut into records that fill whole pages.
#include "base/bytes.h"
#include "base/errors.h"
#include "base/file_in_memory.h"
#include "base/scratch.h"
#include "sources/rows/rows.h"

namespace stoker {
namespace {

/// With its key and LMDB's header, a record of this many bytes of tokens takes four pages.
constexpr std::uint64_t kBytesOfABlock = 16256;
constexpr std::uint64_t kLlmcHeaderBytes = 1024;
constexpr std::uint64_t kLargestDocument = 1 << 30;

using OpenFile = std::shared_ptr<const RandomAccessFile>;

template <class Work>
auto in_token_file(const fs::path& path, const Work& work) {
  return with_error_prefix([&] { return path.string(); }, work);
}

OpenFile open_tokens(FileIndex& files, const fs::path& path) {
  files.mark_as_read(path);
  return in_token_file(path, [&]() -> OpenFile {
    if (files.is_mounted(path)) return std::make_shared<FileInMemory>(files.read(path));
    return std::make_shared<File>(path);
  });
}

template <class T>
T value_at(const RandomAccessFile& file, std::uint64_t offset) {
  std::array<std::uint8_t, sizeof(T)> bytes{};
  if (offset > file.size() || file.size() - offset < sizeof(T))
    throw BadData("it is cut short; copy it again");
  file.read(offset, bytes, {});
  return load<T>(bytes.data());
}

/// `type` is NumPy's, such as "u2".
Row tokens_in(const RandomAccessFile& file, std::string_view type, std::uint64_t begin,
              std::uint64_t end, Arena& arena) {
  const auto width = static_cast<std::uint64_t>(type[1] - '0');
  if (begin > end || end > file.size() || (end - begin) % width != 0)
    throw BadData("its tokens lie beyond the end of the .bin file; copy both files again");
  if (end - begin > kLargestDocument)
    throw BadData("it is past the limit of 1 GiB for a document; split it");
  std::string bytes(end - begin, 0);
  file.read(begin, {reinterpret_cast<std::uint8_t*>(bytes.data()), bytes.size()}, {});
  const Object& count = arena.add_integer(static_cast<std::int64_t>(bytes.size() / width));
  return {{"input_ids", &arena.add_array(type, {&count}, arena.keep(std::move(bytes)))}};
}

/// The arrays of a Megatron index.
struct MegatronIndex {
  explicit MegatronIndex(OpenFile opened) : file(std::move(opened)) {
    static constexpr std::array<std::string_view, 9> kTypes{"",   "u1", "i1", "i2", "i4",
                                                            "i8", "",   "",   "u2"};
    const auto code = value_at<std::uint8_t>(*file, 17);
    if (value_at<std::uint64_t>(*file, 9) != 1 || code >= kTypes.size() || kTypes[code].empty())
      throw BadData("it is no Megatron index of integers in version 1; check it");
    type = kTypes[code];
    sequences = value_at<std::uint64_t>(*file, 18);
    bounds = value_at<std::uint64_t>(*file, 26);
    if (bounds == 0 || std::max(sequences, bounds) > file->size() ||
        kHeader + 12 * sequences + 8 * bounds > file->size())
      throw BadData("it is shorter than its header says; copy it again");
  }

  /// The bytes of a document in the other file.
  std::pair<std::uint64_t, std::uint64_t> range_of(std::uint64_t document) const {
    const auto [first, end] =
        value_at<std::array<std::uint64_t, 2>>(*file, kHeader + 12 * sequences + 8 * document);
    if (first > end || end > sequences) throw BadData("the index is damaged; copy it again");
    if (first == end) return {};
    const auto offset_of = [&](std::uint64_t sequence) {
      return value_at<std::uint64_t>(*file, kHeader + 4 * sequences + 8 * sequence);
    };
    const std::uint64_t last_length = value_at<std::uint32_t>(*file, kHeader + 4 * (end - 1));
    return {offset_of(first), offset_of(end - 1) + last_length * (type[1] - '0')};
  }

  static constexpr std::uint64_t kHeader = 34;
  OpenFile file;
  std::string_view type;
  std::uint64_t sequences = 0;
  std::uint64_t bounds = 0;
};

}  // namespace

Table megatron_rows(FileIndex& files, const fs::path& file) {
  const fs::path path = fs::path(file).replace_extension(".idx");
  const OpenFile opened = open_tokens(files, path);
  const MegatronIndex index = in_token_file(path, [&] { return MegatronIndex(opened); });
  const OpenFile tokens = open_tokens(files, fs::path(file).replace_extension(".bin"));
  return numbered_rows(path, static_cast<std::int64_t>(index.bounds - 1),
                       [=](const RawRow& raw, Arena& arena) {
                         const auto [begin, end] = index.range_of(raw.number);
                         return tokens_in(*tokens, index.type, begin, end, arena);
                       });
}

Table token_stream_rows(FileIndex& files, const fs::path& file, const std::string& format) {
  const OpenFile tokens = open_tokens(files, file);
  const std::uint64_t start = format == "llmc" ? kLlmcHeaderBytes : 0;
  const std::uint64_t width = in_token_file(file, [&] {
    const bool is_wide =
        start == 0 ? format == "tokens32" : value_at<std::uint32_t>(*tokens, 0) == kWideLlmcMagic;
    const std::uint64_t bytes = is_wide ? 4 : 2;
    if (start == 0 ? tokens->size() % bytes != 0
                   : tokens->size() != start + bytes * value_at<std::uint32_t>(*tokens, 8))
      throw BadData("its length is not that of its tokens; copy it again");
    return bytes;
  });
  const auto blocks = static_cast<std::int64_t>(divide_up(tokens->size() - start, kBytesOfABlock));
  return numbered_rows(file, blocks, [=](const RawRow& raw, Arena& arena) {
    const std::uint64_t begin = start + raw.number * kBytesOfABlock;
    return tokens_in(*tokens, width == 4 ? "i4" : "u2", begin,
                     std::min(begin + kBytesOfABlock, tokens->size()), arena);
  });
}

}  // namespace stoker
