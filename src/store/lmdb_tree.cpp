#include "store/lmdb_tree.h"

#include <array>
#include <atomic>
#include <vector>

#include "base/bytes.h"
#include "base/errors.h"
#include "base/wording.h"

namespace stoker {
namespace {

constexpr std::uint32_t kMagic = 0xBEEFC0DE;
constexpr std::size_t kPageHeader = 16;
constexpr std::size_t kNodeHeader = 8;
constexpr std::size_t kMaxPageSize = 65536;
constexpr int kMaxTreeDepth = 32;
constexpr std::uint16_t kBranchPage = 1;
constexpr std::uint16_t kLeafPage = 2;
constexpr std::uint16_t kOverflowNode = 1;

/// A meta page's fields, by their offsets in the page.
struct Meta {
  std::array<std::uint8_t, 152> bytes{};
  template <class T>
  T at(std::size_t offset) const {
    return load<T>(bytes.data() + offset);
  }
  bool valid() const { return at<std::uint32_t>(16) == kMagic && at<std::uint32_t>(20) == 1; }
  std::uint32_t page_size() const { return at<std::uint32_t>(40); }
  std::uint16_t flags() const { return at<std::uint16_t>(92); }
  std::uint16_t depth() const { return at<std::uint16_t>(94); }
  std::uint64_t overflow_pages() const { return at<std::uint64_t>(112); }
  std::uint64_t entries() const { return at<std::uint64_t>(120); }
  std::uint64_t root() const { return at<std::uint64_t>(128); }
  std::uint64_t last_page() const { return at<std::uint64_t>(136); }
  std::uint64_t transaction() const { return at<std::uint64_t>(144); }
};

[[noreturn]] void fail_damaged(std::uint64_t page) {
  throw BadData(cat("LMDB page ", page, " is damaged; copy or pack the dataset again"));
}

[[noreturn]] void fail_truncated(const RandomAccessFile& file) {
  throw BadData(cat("the file is truncated: data in use lies past its ", file.size(),
                    " bytes; copy or download it again"));
}

Meta newest_meta(const RandomAccessFile& file, const ReadContext& context) {
  Meta first;
  file.read(0, std::span(first.bytes).first(std::min<std::size_t>(file.size(), 152)), context);
  if (!has_lmdb_magic(first.bytes)) {
    throw BadData("it is not an LMDB file; make a dataset with " + packer_name());
  }
  if (!first.valid()) {
    throw BadData(
        "it is in the format of LMDB 1.0 (or another that is not 64-bit LMDB 0.9); convert it "
        "with that version's mdb_dump and LMDB 0.9's mdb_load");
  }
  if (file.size() < first.bytes.size()) fail_truncated(file);
  const std::uint32_t size = first.page_size();
  if (size < 512 || size > kMaxPageSize || !std::has_single_bit(size)) fail_damaged(0);
  if (file.size() < 2 * std::uint64_t{size}) fail_truncated(file);
  Meta second;
  file.read(size, second.bytes, context);
  if (!second.valid() || second.page_size() != size) fail_damaged(1);
  return second.transaction() > first.transaction() ? second : first;
}

}  // namespace

bool has_lmdb_magic(ByteSpan head) {
  const auto magic_at = [&](std::size_t at) {
    return head.size() >= at + 4 && load<std::uint32_t>(&head[at]) == kMagic;
  };
  return magic_at(16) || magic_at(24) || magic_at(12);  // 0.9, 1.0, 32-bit 0.9
}

/// A view of a branch or leaf page that checks each offset as it is used.
class LmdbTree::Page {
 public:
  Page(ByteSpan bytes, std::uint64_t number, bool leaf) : bytes_(bytes), number_(number) {
    const std::size_t table_end = u16(12);
    if (load<std::uint64_t>(bytes.data()) != number ||
        (u16(10) & 0x6F) != (leaf ? kLeafPage : kBranchPage) || table_end < kPageHeader + 2 ||
        table_end > bytes.size()) {
      fail_damaged(number);
    }
    count_ = (table_end - kPageHeader) / 2;
  }

  std::size_t count() const { return count_; }
  std::uint64_t number() const { return number_; }
  ByteSpan part(std::size_t offset, std::size_t size) const {
    if (offset + size > bytes_.size()) fail_damaged(number_);
    return bytes_.subspan(offset, size);
  }
  std::uint16_t u16(std::size_t offset) const {
    return load<std::uint16_t>(part(offset, 2).data());
  }
  std::size_t node(std::size_t i) const { return u16(kPageHeader + 2 * i); }
  std::string_view key(std::size_t i) const {
    return text_of(part(node(i) + kNodeHeader, u16(node(i) + 6)));
  }
  std::uint64_t child(std::size_t i) const {
    return load<std::uint64_t>(part(node(i), kNodeHeader).data()) & 0xFFFFFFFFFFFF;
  }
  /// The last node whose key is at most `wanted`, or 0. A branch's first key counts as the lowest.
  std::size_t search(std::string_view wanted) const {
    std::size_t low = 0;
    for (std::size_t high = count_; high - low > 1;) {
      const std::size_t middle = (low + high) / 2;
      (key(middle) <= wanted ? low : high) = middle;
    }
    return low;
  }

 private:
  ByteSpan bytes_;
  std::uint64_t number_;
  std::size_t count_ = 0;
};

struct LmdbTree::Branch {
  Branch(Bytes&& memory, const Page& view)
      : bytes(std::move(memory)), page(view), children(view.count()) {}
  ~Branch() {
    for (auto& child : children) delete child.load();
  }
  Bytes bytes;
  Page page;
  /// Owned. Atomic rather than locked, so that a fork cannot catch a lock held.
  mutable std::vector<std::atomic<Branch*>> children;
  mutable std::atomic<bool> are_children_asked_for = false;
  /// An earlier copy of the page with other bytes, in which another thread may still be searching.
  std::unique_ptr<Branch> replaced;
};

LmdbTree::LmdbTree(std::unique_ptr<RandomAccessFile> file, const ReadContext& context)
    : file_(std::move(file)) {
  const Meta meta = newest_meta(*file_, context);
  if (meta.flags() != 0) {
    throw BadData(
        "its keys are reversed, integer or duplicated, as no known dataset layout's "
        "are; export the samples as files and pack those");
  }
  page_size_ = meta.page_size();
  depth_ = meta.depth();
  entries_ = meta.entries();
  // The allowance is for tables that stand beside many small records.
  values_in_leaves_ = meta.overflow_pages() < entries_ / 64;
  root_page_ = meta.root();
  last_page_ = meta.last_page();
  if (depth_ > kMaxTreeDepth || last_page_ > UINT64_MAX / kMaxPageSize) fail_damaged(0);
  if (depth_ > 1) read_branch(root_page_, root_, context);
}

LmdbTree::~LmdbTree() { delete root_.load(); }

LmdbTree::Page LmdbTree::read_page(std::uint64_t number, bool leaf, std::uint8_t* memory,
                                   const ReadContext& context) const {
  if (number > last_page_) fail_damaged(number);
  if (number >= file_->size() / page_size_) fail_truncated(*file_);
  file_->read(number * page_size_, {memory, page_size_}, context);
  return {{memory, page_size_}, number, leaf};
}

const LmdbTree::Branch* LmdbTree::read_branch(std::uint64_t number, std::atomic<Branch*>& slot,
                                              const ReadContext& context) const {
  Bytes memory(page_size_);
  const Page page = read_page(number, false, memory.data(), context);
  auto read = std::make_unique<Branch>(std::move(memory), page);
  for (Branch* kept = slot.load();;) {
    if (kept != nullptr && kept->bytes == read->bytes) return kept;
    if (!slot.compare_exchange_strong(kept, read.get())) continue;
    read->replaced.reset(kept);
    return read.release();
  }
}

std::uint64_t LmdbTree::leaf_for(std::string_view key, bool reads_ahead,
                                 const ReadContext& context) const {
  if (depth_ == 1) return root_page_;
  // No checksum covers a page, so one that came damaged may have been kept.
  const bool reads_again = context.second_fetch != nullptr;
  const Branch* branch = reads_again ? read_branch(root_page_, root_, context) : root_.load();
  for (int level = 2;; ++level) {
    const std::size_t i = branch->page.search(key);
    if (level == depth_) return branch->page.child(i);
    const Branch* child = branch->children[i].load();
    if (child == nullptr || reads_again) {
      if (reads_ahead && file_->distance() != Distance::Near &&
          !branch->are_children_asked_for.exchange(true)) {
        for (std::size_t sibling = 0; sibling < branch->page.count(); ++sibling)
          file_->prefetch(branch->page.child(sibling) * page_size_, page_size_, context);
      }
      child = read_branch(branch->page.child(i), branch->children[i], context);
    }
    branch = child;
  }
}

Extent LmdbTree::value_extent(const Page& leaf, std::size_t node) const {
  const std::size_t at = leaf.node(node);
  const std::size_t value_at = at + kNodeHeader + leaf.key(node).size();
  const auto size = load<std::uint32_t>(leaf.part(at, 4).data());
  if ((leaf.u16(at + 4) & kOverflowNode) == 0) {
    leaf.part(value_at, size);
    return {leaf.number() * page_size_ + value_at, size, true};
  }
  const auto first = load<std::uint64_t>(leaf.part(value_at, 8).data());
  const std::uint64_t more_pages = (kPageHeader - 1 + size) / page_size_;
  if (first > last_page_ || more_pages > last_page_ - first) fail_damaged(leaf.number());
  if (first > file_->size() / page_size_) fail_truncated(*file_);
  const Extent extent{first * page_size_ + kPageHeader, size};
  if (extent.offset + size > file_->size()) fail_truncated(*file_);
  return extent;
}

std::optional<Extent> LmdbTree::find(std::string_view key, std::uint8_t* memory,
                                     const ReadContext& context) const {
  if (depth_ == 0) return std::nullopt;
  return find_in(read_page(leaf_for(key, false, context), true, memory, context), key);
}

std::optional<Extent> LmdbTree::find(std::string_view key, Leaf& last,
                                     const ReadContext& context) const {
  if (depth_ == 0) return std::nullopt;
  const std::uint64_t number = leaf_for(key, false, context);
  if (last.page.empty() || last.number != number) {
    last.page.resize(page_size_);
    read_page(number, true, last.page.data(), context);
    last.number = number;
  }
  return find_in(Page(last.page, number, true), key);
}

std::optional<Extent> LmdbTree::find_in(const Page& leaf, std::string_view key) const {
  const std::size_t node = leaf.search(key);
  if (leaf.key(node) != key) return std::nullopt;
  return value_extent(leaf, node);
}

std::optional<Extent> LmdbTree::find(std::string_view key, const ReadContext& context) const {
  std::array<std::uint8_t, kMaxPageSize> memory;
  return find(key, memory.data(), context);
}

std::optional<Extent> LmdbTree::find(std::string_view key, Scratch<std::uint8_t>& memory,
                                     const ReadContext& context) const {
  return find(key, memory.get(page_size_), context);
}

ByteSpan LmdbTree::read_start(const Extent& value, std::size_t bytes, Scratch<std::uint8_t>& memory,
                              const ReadContext& context) const {
  if (value.in_leaf) return {memory.get(page_size_) + value.offset % page_size_, bytes};
  const std::span start(memory.get(bytes), bytes);
  file_->read(value.offset, start, context);
  return start;
}

std::optional<ByteSpan> LmdbTree::get(std::string_view key, Scratch<std::uint8_t>& memory,
                                      const ReadContext& context) const {
  const auto extent = find(key, memory, context);
  if (!extent) return std::nullopt;
  return read_start(*extent, extent->size, memory, context);
}

std::optional<Bytes> LmdbTree::get(std::string_view key, const ReadContext& context) const {
  Scratch<std::uint8_t> memory;
  const auto value = get(key, memory, context);
  if (!value) return std::nullopt;
  return Bytes(value->begin(), value->end());
}

RangeAhead LmdbTree::range_ahead(std::string_view key, const ReadContext& context) const {
  if (values_in_leaves_ && depth_ > 0)
    return {leaf_for(key, true, context) * page_size_, page_size_, file_->size() / entries_};
  const Extent value = find(key, context).value_or(Extent{});
  return {value.offset, value.in_leaf ? 0 : value.size, value.size};
}

void LmdbTree::prefetch_leaf(std::string_view key, const ReadContext& context) const {
  if (!values_in_leaves_ && depth_ > 0)
    file_->prefetch(leaf_for(key, true, context) * page_size_, page_size_, context);
}

bool is_lmdb_file(const fs::path& path) {
  std::error_code absent;
  return fs::is_regular_file(path, absent) && has_lmdb_magic(read_head(path, 48));
}

void LmdbTree::verify() const {
  std::uint64_t count = 0;
  for_each([&](std::string_view /*key*/, Extent /*value*/) { return ++count > 0; }, {});
  if (count != entries_) {
    throw BadData(cat("its LMDB tree holds ", count, " entries where its header says ", entries_,
                      "; copy or pack the dataset again"));
  }
}

void LmdbTree::for_each(const std::function<bool(std::string_view, Extent)>& visit,
                        const ReadContext& context) const {
  // Keys must rise, which also ends the walk of a damaged tree that leads to one page twice.
  std::string previous;
  const std::function<bool(std::uint64_t, int)> walk = [&](std::uint64_t number, int level) {
    Bytes memory(page_size_);
    const Page page = read_page(number, level == depth_, memory.data(), context);
    if (level < depth_) {
      for (std::size_t i = 0; i < page.count(); ++i)
        file_->prefetch(page.child(i) * page_size_, page_size_, context);
    }
    for (std::size_t i = 0; i < page.count(); ++i) {
      if (level < depth_) {
        if (!walk(page.child(i), level + 1)) return false;
        continue;
      }
      if (page.key(i) <= previous) fail_damaged(number);
      previous = page.key(i);
      if (!visit(previous, value_extent(page, i))) return false;
    }
    return true;
  };
  if (depth_ > 0) walk(root_page_, 1);
}

}  // namespace stoker
