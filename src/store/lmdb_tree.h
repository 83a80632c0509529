#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>

#include "base/scratch.h"
#include "storage/file.h"

namespace stoker {

/// Where a value lies in its file.
struct Extent {
  std::uint64_t offset = 0;
  std::uint32_t size = 0;
  /// Small values lie in their key's leaf page.
  bool in_leaf = false;
};

/// What to read ahead for one value.
struct RangeAhead {
  std::uint64_t offset = 0;
  /// It is 0 if the value has come with its leaf.
  std::uint64_t length = 0;
  /// What the value counts for in a window of bytes.
  std::size_t weight = 0;
};

/// Finds values in the main database of an LMDB 0.9 file that no one is writing. Thread-safe.
///
/// liblmdb reads through a memory map and trusts its pages, so a damaged file or a failing mount
/// kills the process. This reads the tree with pread and checks every offset. It also knows a key's
/// leaf page before touching it, which read-ahead needs. Errors leave out the file's name.
class LmdbTree {
 public:
  LmdbTree(std::unique_ptr<RandomAccessFile> file, const ReadContext& context);
  explicit LmdbTree(const fs::path& path) : LmdbTree(open_in_storage(path, {path.string()}), {}) {}
  ~LmdbTree();

  const RandomAccessFile& file() const { return *file_; }
  std::uint64_t entries() const { return entries_; }
  /// Whether the file is shorter than its header says. Rarely, a valid file is.
  bool looks_truncated() const { return file_->size() / page_size_ <= last_page_; }

  /// The extent lies within the file.
  std::optional<Extent> find(std::string_view key, const ReadContext& context) const;
  std::optional<Bytes> get(std::string_view key, const ReadContext& context) const;
  /// The same into reusable memory.
  std::optional<ByteSpan> get(std::string_view key, Scratch<std::uint8_t>& memory,
                              const ReadContext& context) const;
  /// These are the two halves of that. The second reads the first `bytes` of the value, and needs
  /// the memory as the first has left it.
  std::optional<Extent> find(std::string_view key, Scratch<std::uint8_t>& memory,
                             const ReadContext& context) const;
  ByteSpan read_start(const Extent& value, std::size_t bytes, Scratch<std::uint8_t>& memory,
                      const ReadContext& context) const;
  /// The leaf page that a search has read, which serves again for its neighbours.
  struct Leaf {
    Bytes page;
    std::uint64_t number = 0;
    ByteSpan value_at(const Extent& value) const {
      return ByteSpan(page).subspan(value.offset % page.size(), value.size);
    }
  };
  std::optional<Extent> find(std::string_view key, Leaf& last, const ReadContext& context) const;
  /// Visits every entry in key order, until `visit` returns false.
  void for_each(const std::function<bool(std::string_view key, Extent value)>& visit,
                const ReadContext& context) const;

  /// Walks every page, and throws at the first fault.
  void verify() const;

  /// Read-ahead takes two steps, since the key's leaf page says where its value lies. In a file
  /// whose values nearly all lie in their leaves, the second gives the leaf and is the only one.
  void prefetch_leaf(std::string_view key, const ReadContext& context) const;
  /// The weight is the value's size; in such a file, the mean.
  RangeAhead range_ahead(std::string_view key, const ReadContext& context) const;

 private:
  class Page;
  struct Branch;

  Page read_page(std::uint64_t number, bool leaf, std::uint8_t* memory,
                 const ReadContext& context) const;
  /// Reads a branch page, and keeps it in `slot` unless that holds the same bytes.
  const Branch* read_branch(std::uint64_t number, std::atomic<Branch*>& slot,
                            const ReadContext& context) const;
  /// If it `reads_ahead` on slow storage, a branch that it lacks is fetched with its siblings.
  std::uint64_t leaf_for(std::string_view key, bool reads_ahead, const ReadContext& context) const;
  /// Leaves the key's leaf page in `memory`.
  std::optional<Extent> find(std::string_view key, std::uint8_t* memory,
                             const ReadContext& context) const;
  std::optional<Extent> find_in(const Page& leaf, std::string_view key) const;
  Extent value_extent(const Page& leaf, std::size_t node) const;

  std::unique_ptr<RandomAccessFile> file_;
  std::uint32_t page_size_ = 0;
  int depth_ = 0;
  std::uint64_t entries_ = 0;
  bool values_in_leaves_ = false;
  std::uint64_t root_page_ = 0;
  std::uint64_t last_page_ = 0;
  /// Branch pages stay in memory once read: about one for 200 leaves. It is owned.
  mutable std::atomic<Branch*> root_ = nullptr;
};

/// Whether the bytes start as an LMDB file of any version does. 48 bytes are enough.
bool has_lmdb_magic(ByteSpan head);
/// Whether the path is a file that starts so. Throws DataError if it cannot be read.
bool is_lmdb_file(const fs::path& path);

}  // namespace stoker
