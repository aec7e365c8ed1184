#include "base/archives.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <clocale>
#include <ctime>
#include <exception>
#include <filesystem>
#include <memory>
#include <utility>

#include "base/descriptor.h"
#include "base/error.h"
#include "base/files.h"
#include "base/invariant.h"
#include "base/limits.h"

namespace metric_bisect {
namespace {

using Archive = std::unique_ptr<archive, int (*)(archive*)>;
constexpr std::size_t kTarBlockBytes = 512;

// Ends the reading of a whole archive, where a plain UserError skips one of its files.
class PastALimit : public std::runtime_error {
 public:
  explicit PastALimit(const std::string& limit)
      : std::runtime_error(
            fmt::format("it is over the limit of {}. Unpack it, and give the files that matter.", limit)) {}
};

// libarchive gives no name that the locale cannot spell.
class Utf8Locale {
 public:
  Utf8Locale() {
    static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    earlier_ = uselocale(utf8);
  }
  Utf8Locale(const Utf8Locale&) = delete;
  Utf8Locale& operator=(const Utf8Locale&) = delete;
  ~Utf8Locale() { uselocale(earlier_); }

 private:
  locale_t earlier_;
};

// The entries of one stream of bytes. A stream that is no archive has one entry, and is decompressed if need
// be.
class Unpacker {
 public:
  explicit Unpacker(const ByteSource& source) : source_(source) {
    // The calls that add every filter would let libarchive run other programs.
    for (const auto support :
         {archive_read_support_filter_gzip, archive_read_support_filter_bzip2, archive_read_support_filter_xz,
          archive_read_support_filter_zstd, archive_read_support_format_tar, archive_read_support_format_zip,
          archive_read_support_format_raw, archive_read_support_format_empty})
      support(archive_.get());
    check(archive_read_open(archive_.get(), this, nullptr, read_source, nullptr));
  }

  // Null after the last.
  archive_entry* next_entry() {
    archive_entry* entry = nullptr;
    const Utf8Locale names_in_utf8;
    return damage_.empty() && check(archive_read_next_header(archive_.get(), &entry)) ? entry : nullptr;
  }

  std::string_view next_piece() {
    const void* bytes = nullptr;
    std::size_t size = 0;
    la_int64_t offset = 0;
    while (damage_.empty() && check(archive_read_data_block(archive_.get(), &bytes, &size, &offset))) {
      if (size > 0) return {static_cast<const char*>(bytes), size};
    }
    return {};
  }

  bool is_empty() const { return archive_format(archive_.get()) == ARCHIVE_FORMAT_EMPTY; }
  bool is_one_file() const { return archive_format(archive_.get()) == ARCHIVE_FORMAT_RAW; }
  bool is_compressed() const { return archive_filter_count(archive_.get()) > 1; }
  const std::string& damage() const { return damage_; }

 private:
  static la_ssize_t read_source(archive* /*reader*/, void* self, const void** bytes) {
    auto& unpacker = *static_cast<Unpacker*>(self);
    // An exception may not pass through libarchive.
    try {
      const std::string_view piece = unpacker.next_input();
      *bytes = piece.data();
      return static_cast<la_ssize_t>(piece.size());
    } catch (...) {
      unpacker.thrown_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
  }

  // A log that was truncated while it was open starts with zeros, and would pass for an empty tar file.
  std::string_view next_input() {
    for (;;) {
      std::string_view piece = source_();
      if (state_ == State::reading || piece.empty()) return piece;
      const std::size_t zeros = std::min(piece.find_first_not_of('\0'), piece.size());
      if (state_ == State::in_zeros || zeros >= kTarBlockBytes) piece.remove_prefix(zeros);
      state_ = piece.empty() ? State::in_zeros : State::reading;
      if (!piece.empty()) return piece;
    }
  }

  bool check(int status) {
    if (thrown_) std::rethrow_exception(std::exchange(thrown_, nullptr));
    if (status < ARCHIVE_WARN) {
      const char* words = archive_error_string(archive_.get());
      damage_ = words == nullptr ? "it ends early" : words;
    }
    return status == ARCHIVE_OK || status == ARCHIVE_WARN;
  }

  enum class State { at_start, in_zeros, reading };

  const ByteSource& source_;
  Archive archive_{archive_read_new(), archive_read_free};
  State state_ = State::at_start;
  std::exception_ptr thrown_;
  std::string damage_;
};

// Visits what one file on disk holds, and keeps that within the limits.
class FileWalk {
 public:
  explicit FileWalk(const FileVisitor& visitor) : visitor_(visitor) {}

  void visit(const std::string& path, const ByteSource& source, int depth) {
    Unpacker unpacker(source);
    archive_entry* entry = unpacker.next_entry();
    if (unpacker.is_empty() || (entry != nullptr && unpacker.is_one_file())) {
      // The bytes of a plain file in an archive have been counted already.
      const bool counts = unpacker.is_compressed();
      give(path, [&] { return entry == nullptr ? "" : counted(unpacker.next_piece(), counts); });
    } else if (entry != nullptr && depth == limits::kArchiveNesting) {
      visitor_.on_skipped(
          {path,
           fmt::format("it is past the limit of {} archives inside each other. Unpack the outer ones.",
                       limits::kArchiveNesting),
           true});
    } else if (entry == nullptr && unpacker.damage().empty()) {
      visitor_.on_skipped({path, "it is an archive with no files."});
    } else {
      for (; entry != nullptr; entry = unpacker.next_entry()) visit_entry(path, unpacker, entry, depth);
    }
    if (!unpacker.damage().empty())
      visitor_.on_skipped(
          {path, fmt::format("it cannot be read to its end ({}). Ask for the file again.", unpacker.damage()),
           true});
  }

 private:
  void visit_entry(const std::string& archive_path, Unpacker& unpacker, archive_entry* entry, int depth) {
    if (++entries_ > limits::kPackedFiles) throw PastALimit(fmt::format("{} files", limits::kPackedFiles));
    if (static_cast<std::size_t>(archive_entry_size(entry)) > limits::kUnpackedBytes)
      count(limits::kUnpackedBytes + 1);
    const char* stored_name = archive_entry_pathname(entry);
    std::string_view name = stored_name == nullptr ? "(no name)" : stored_name;
    if (name.starts_with("./")) name.remove_prefix(2);
    const std::string path = fmt::format("{}/{}", archive_path, name);
    const ByteSource source = [&] { return counted(unpacker.next_piece(), true); };
    if (archive_entry_is_encrypted(entry) != 0) {
      return visitor_.on_skipped({path, "it is encrypted. Unpack it with its password.", true});
    }
    if (archive_entry_filetype(entry) == AE_IFREG && archive_entry_hardlink(entry) == nullptr) {
      visit(path, source, depth + 1);
    } else if (archive_entry_filetype(entry) != AE_IFDIR) {
      visitor_.on_skipped({path, "it is a link or a device."});
    }
    // libarchive would unpack the rest too, in order to pass it, and would not count it.
    while (!source().empty()) {
    }
  }

  void give(const std::string& path, const ByteSource& source) const {
    try {
      visitor_.on_file(path, source);
    } catch (const UserError& error) {
      visitor_.on_skipped({path, error.what(), true});
    }
  }

  std::string_view counted(std::string_view piece, bool counts) {
    if (counts) count(piece.size());
    return piece;
  }

  void count(std::size_t bytes) {
    unpacked_ += bytes;
    if (unpacked_ > limits::kUnpackedBytes)
      throw PastALimit(fmt::format("{} MiB when it is unpacked", limits::kUnpackedBytes / limits::kMebibyte));
  }

  const FileVisitor& visitor_;
  std::size_t entries_ = 0;
  std::size_t unpacked_ = 0;
};

void visit_file(const std::string& path, const FileVisitor& visitor) {
  try {
    InputFile file(path, "log", limits::kLogBytes);
    FileWalk(visitor).visit(
        path, [&] { return file.next_piece(); }, 0);
  } catch (const UserError& error) {
    visitor.on_skipped({path, error.what(), true});
  } catch (const PastALimit& error) {
    visitor.on_skipped({path, error.what(), true});
  }
}

void visit_folder(const std::filesystem::path& folder, const FileVisitor& visitor) {
  std::error_code error;
  std::vector<std::filesystem::directory_entry> entries;
  for (std::filesystem::directory_iterator entry(folder, error), end; entry != end; entry.increment(error))
    entries.push_back(*entry);
  if (error)
    visitor.on_skipped(
        {folder, fmt::format("cannot read this folder: {}. Check its permissions.", error.message()), true});
  std::sort(entries.begin(), entries.end());
  for (const auto& entry : entries) {
    if (entry.is_regular_file(error)) {
      visit_file(entry.path(), visitor);
    } else if (entry.is_directory(error) && !entry.is_symlink(error)) {
      visit_folder(entry.path(), visitor);
    } else {
      // A pipe would block, and a link to a folder may lead in a circle.
      visitor.on_skipped({entry.path(), "it is a device, a pipe, or a link that leads to no file."});
    }
  }
}

}  // namespace

std::string to_text(const SkippedFile& file) {
  return file.reason.find(" " + file.path) == std::string::npos ? file.path + ": " + file.reason
                                                                : file.reason;
}

void visit_files(const std::string& path, const FileVisitor& visitor) {
  std::error_code ignored;
  if (path != "-" && std::filesystem::is_directory(path, ignored)) return visit_folder(path, visitor);
  visit_file(path, visitor);
}

std::string tar_gz_of(const std::string& name, const std::vector<PackedFile>& files) {
  std::string packed;
  const Archive writer(archive_write_new(), archive_write_free);
  archive_write_add_filter_gzip(writer.get());
  archive_write_set_format_ustar(writer.get());
  archive_write_set_bytes_in_last_block(writer.get(), 1);
  const auto keep = [](archive* /*writer*/, void* text, const void* bytes, std::size_t size) {
    static_cast<std::string*>(text)->append(static_cast<const char*>(bytes), size);
    return static_cast<la_ssize_t>(size);
  };
  bool is_whole = archive_write_open(writer.get(), &packed, nullptr, keep, nullptr) == ARCHIVE_OK;
  for (const PackedFile& file : files) {
    const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(),
                                                                         archive_entry_free);
    const auto size = static_cast<la_ssize_t>(file.bytes.size());
    archive_entry_set_pathname(entry.get(), (name + "/" + file.name).c_str());
    archive_entry_set_mode(entry.get(), AE_IFREG | 0644);
    archive_entry_set_mtime(entry.get(), std::time(nullptr), 0);
    archive_entry_set_size(entry.get(), size);
    is_whole = is_whole && archive_write_header(writer.get(), entry.get()) == ARCHIVE_OK &&
               archive_write_data(writer.get(), file.bytes.data(), file.bytes.size()) == size;
  }
  is_whole = archive_write_close(writer.get()) == ARCHIVE_OK && is_whole;
  INVARIANT(is_whole);
  // libarchive can write the name only from 3.8.
  constexpr std::size_t kFlagsAt = 3;
  constexpr std::size_t kNameAt = 10;
  constexpr char kHasName = 8;
  packed[kFlagsAt] = kHasName;
  return packed.insert(kNameAt, name + ".tar" + '\0');
}

}  // namespace metric_bisect
