// Reads through folders, archives and compressed files in memory, and writes a .tar.gz.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace metric_bisect {

// Gives the next piece, which is valid until the next call. It gives an empty one at the end.
using ByteSource = std::function<std::string_view()>;

struct SkippedFile {
  std::string path;
  std::string reason;
  bool is_fault = false;  // it should have been read, and could not be
};

// The reason, with the path in front unless the reason has it.
std::string to_text(const SkippedFile& file);

struct FileVisitor {
  // The visitor need not read to the end. A UserError that it throws makes the file a skipped one.
  std::function<void(const std::string& path, const ByteSource& source)> on_file;
  std::function<void(SkippedFile)> on_skipped;
};

// Visits each file at or under `path`, which is "-" for standard input. A folder's files come in the order of
// their names, and a file in an archive has the path ARCHIVE/NAME.
void visit_files(const std::string& path, const FileVisitor& visitor);

struct PackedFile {
  std::string name;
  std::string bytes;
};

// The files are in a folder of this name, with no owner. gzip's header has the name too, so that the archive
// can be known by its first bytes.
std::string tar_gz_of(const std::string& name, const std::vector<PackedFile>& files);

}  // namespace metric_bisect
