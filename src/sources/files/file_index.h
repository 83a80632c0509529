#pragma once

// Every file of a source is listed, found and read through one FileIndex. It lists a folder once,
// shows an archive as a folder, and notes which files went into the dataset. Paths are absolute.

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "sources/files/members.h"
#include "stoker/plan.h"
#include "storage/file.h"
#include "text/line_reader.h"

namespace stoker {

/// Hidden files and folders, and what macOS adds to archives.
bool is_hidden(std::string_view name);
/// A path as a key: forward slashes, and no leading "./".
std::string key_of(std::string_view path);
/// An absolute path without dots or a last slash. An empty one stays empty.
fs::path whole_path(const fs::path& path);
/// The part of a name from its last dot on, in lower case.
std::string extension_of(std::string_view name);
std::string_view without_extension(std::string_view name);
bool lies_within(const fs::path& path, const fs::path& folder);
/// For a path that lies within the folder.
std::string path_within(const fs::path& path, const fs::path& folder);

/// The names in one folder, each sorted bytewise. Links count as what they lead to.
struct Listing {
  struct Entry {
    std::string name;
    bool is_image = false;
    bool was_read = false;
  };

  fs::path path{};
  std::vector<Entry> files{};
  std::vector<std::string> folders{};
  std::vector<std::string> hidden_folders{};
  std::size_t images = 0;
};

using WantedFile = bool (*)(const Listing::Entry&);
inline bool is_an_image(const Listing::Entry& file) { return file.is_image; }
/// An image, or a NumPy array.
bool is_a_picture(const Listing::Entry& file);

/// Only read(), watch() and stamp() may be called from several threads.
class FileIndex {
 public:
  /// Archives are unpacked in `scratch` where they must be.
  explicit FileIndex(fs::path scratch) : scratch_(std::move(scratch)) {}
  /// Throws UsageError if there is no such encoding.
  void set_encoding(const std::string& encoding);
  const std::string& encoding() const { return encoding_; }

  /// Makes a folder of an archive or a dataset, or of each tar in a folder.
  void mount(const fs::path& path, const WarningHandler& on_warning);
  bool is_mounted(const fs::path& path) const { return members_.contains(path.native()); }

  bool is_file(const fs::path& path) const;
  bool is_folder(const fs::path& path) const;
  /// Leaves out hidden files. Throws DataError if the folder cannot be read.
  const Listing& list(const fs::path& folder);
  /// The root and the folders below it, in ImageFolder's order. Throws DataError for a loop of
  /// links.
  std::vector<const Listing*> folders_below(const fs::path& root,
                                            const std::vector<fs::path>& left_out = {});

  /// The file that a source names, which may lack its extension.
  /// If there is none, it is where the file would be. Throws DataError if several fit.
  fs::path locate(const FileRule& rule, std::string_view name, WantedFile wanted = is_an_image);
  /// The files that belong to the one at `path`, whose key this is.
  std::vector<fs::path> companions(const FileRule& rule, std::string_view key, const fs::path& path,
                                   WantedFile wanted);

  /// Their errors leave out the file's name.
  Bytes read(const fs::path& path, std::uint64_t limit = UINT64_MAX) const;
  std::uint64_t size(const fs::path& path) const {
    return is_mounted(path) ? members_.at(path.native()).size : fs::file_size(path);
  }
  /// A number that changes with the file. It is 0 if there is none.
  std::uint64_t stamp(const fs::path& path) const;
  LineReader lines(const fs::path& path, const std::string& encoding) const;
  LineReader lines(const fs::path& path) const { return lines(path, encoding_); }
  std::string text(const fs::path& path) const { return read_text(lines(path)); }

  /// Notes that the file went into the dataset.
  void mark_as_read(const fs::path& path);

  /// From now on, a file that is read or watched is compared with the time when this one was
  /// written.
  void watch_for_changes_after(const fs::path& written);
  void watch(const fs::path& path) const;
  /// One of those that has changed since then, or an empty path.
  const fs::path& changed_file() const { return changed_file_; }

 private:
  struct Folder : Listing {
    /// Tells the folder from all others, whatever link leads to it.
    std::pair<std::uint64_t, std::uint64_t> identity{};
  };

  Folder& folder_at(const fs::path& path);
  void list_on_disk(Folder& folder) const;
  void add_member(const fs::path& root, const std::string& name, const Member& member);
  void finish_listing(Folder& folder) const;
  bool holds_an_image(const fs::path& file) const;
  void add_files_of_stem(const std::string& stem, WantedFile wanted, std::vector<fs::path>& found);
  /// The paths, without an extension, that the name may stand for, the likeliest first.
  std::vector<std::string> places(const FileRule& rule, std::string_view name,
                                  const fs::path& from);

  std::string encoding_;
  fs::path scratch_;
  std::unordered_map<std::string, Folder> folders_;
  std::unordered_map<std::string, Member> members_;
  std::uint64_t mounts_stamp_ = 0;
  std::optional<std::uint64_t> watched_time_;
  mutable std::once_flag found_change_;
  mutable fs::path changed_file_;
  /// For a root, the folders that hold a file of each name, by that name up to its first dot.
  std::map<fs::path, std::unordered_multimap<std::string_view, const Listing*>> homes_;
};

}  // namespace stoker
