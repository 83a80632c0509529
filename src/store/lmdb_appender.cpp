#include "store/lmdb_appender.h"

#include <lmdb.h>

#include <bit>

#include "base/bytes.h"
#include "base/errors.h"

static_assert(MDB_VERSION_MAJOR == 0 && MDB_VERSION_MINOR == 9 && MDB_VERSION_PATCH < 90,
              "Stoker writes the LMDB 0.9 format; build it against LMDB 0.9");

namespace stoker {
namespace {

/// LMDB holds a transaction's pages in memory, so transactions end by size.
constexpr std::size_t kTransactionBytes = 4 << 20;

/// The two meta pages of an empty database with pages of 4 KiB. LMDB would give a new file the
/// system's page size, and with 32 KiB a record wastes 16 on average. It keeps that of a file.
Bytes empty_database() {
  constexpr std::uint32_t kPageBytes = 4096;
  constexpr std::uint64_t kNoRoot = UINT64_MAX;
  Bytes pages(2UL * kPageBytes);
  for (const std::uint64_t number : {0, 1}) {
    std::uint8_t* page = &pages[number * kPageBytes];
    store(page, number);
    store<std::uint16_t>(page + 10, 8);  // a meta page
    store<std::uint32_t>(page + 16, 0xBEEFC0DE);
    store<std::uint32_t>(page + 20, 1);        // the version
    store<std::uint64_t>(page + 32, 1 << 20);  // the map's size
    store(page + 40, kPageBytes);
    store<std::uint16_t>(page + 44, MDB_NOSUBDIR | MDB_INTEGERKEY);
    store(page + 80, kNoRoot);  // of the free pages
    store(page + 128, kNoRoot);
    store<std::uint64_t>(page + 136, 1);  // the last page
  }
  return pages;
}

}  // namespace

void LmdbAppender::Close::operator()(MDB_env* env) const { mdb_env_close(env); }
void LmdbAppender::Close::operator()(MDB_txn* txn) const { mdb_txn_abort(txn); }

LmdbAppender::LmdbAppender(const fs::path& path, bool overwrite,
                           const std::function<void()>& rescue)
    : file_(path, overwrite, rescue) {
  file_.write_start(empty_database());
  MDB_env* env = nullptr;
  check(mdb_env_create(&env));
  env_.reset(env);
  // No one can see the file before it is published, so it needs no locks and only one sync.
  check(mdb_env_open(env, file_.temporary_path().c_str(), MDB_NOSUBDIR | MDB_NOLOCK | MDB_NOSYNC,
                     0666));
}

void LmdbAppender::check(int code) {
  if (code == MDB_SUCCESS) return;
  txn_.reset();
  env_.reset();  // records are lost, so the file must never be published
  throw Error(cat(file_.path().string(), ": cannot write it (", mdb_strerror(code),
                  "); check the free space and the quota of its disk"));
}

void LmdbAppender::begin(std::size_t value_bytes) {
  if (!env_) throw UsageError(file_.path().string() + ": it was already committed, or has failed");
  MDB_envinfo info{};
  MDB_stat stat{};
  check(mdb_env_info(env_.get(), &info));
  check(mdb_env_stat(env_.get(), &stat));
  // The map cannot grow inside a transaction, so leave room for the most wasteful one.
  const std::size_t needed =
      info.me_last_pgno * stat.ms_psize + value_bytes + 8 * kTransactionBytes;
  if (needed > info.me_mapsize) check(mdb_env_set_mapsize(env_.get(), std::bit_ceil(needed)));
  MDB_txn* txn = nullptr;
  check(mdb_txn_begin(env_.get(), nullptr, 0, &txn));
  txn_.reset(txn);
  check(mdb_dbi_open(txn, nullptr, 0, &dbi_));
}

void LmdbAppender::put(std::string_view key, ByteSpan value) {
  const std::size_t bytes = key.size() + value.size() + 16;
  if (uncommitted_ + bytes > kTransactionBytes) commit();
  if (!txn_) begin(bytes);
  MDB_val mdb_key{key.size(), const_cast<char*>(key.data())};
  MDB_val mdb_value{value.size(), const_cast<std::uint8_t*>(value.data())};
  int code = mdb_put(txn_.get(), dbi_, &mdb_key, &mdb_value, MDB_APPEND);
  if (code == MDB_KEYEXIST) code = mdb_put(txn_.get(), dbi_, &mdb_key, &mdb_value, MDB_NOOVERWRITE);
  check(code);
  uncommitted_ += bytes;
}

void LmdbAppender::commit() {
  if (!txn_) return;
  check(mdb_txn_commit(txn_.release()));
  uncommitted_ = 0;
  file_.start_writeback();
}

void LmdbAppender::keep() {
  if (txn_) mdb_txn_commit(txn_.release());  // if it fails, fewer records can be taken over
  file_.keep();
}

std::uint64_t LmdbAppender::publish() {
  if (!txn_) begin(0);
  commit();
  const std::uint64_t size = fs::file_size(file_.temporary_path());
  // LMDB's descriptors stay open until the end: on NFS, closing one would drop our lock.
  const auto env = std::move(env_);
  file_.publish();
  return size;
}

}  // namespace stoker
