#include "base/gzip.h"

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <exception>
#include <memory>
#include <utility>

#include "base/error.h"

namespace metric_bisect {
namespace {

// An exception may not pass through libarchive, so it waits here.
struct PackedOutput {
  const ByteSink& sink;
  std::exception_ptr failure;

  static la_ssize_t take(archive* /*writer*/, void* self, const void* bytes, std::size_t size) {
    auto& output = *static_cast<PackedOutput*>(self);
    try {
      if (!output.failure) output.sink({static_cast<const char*>(bytes), size});
    } catch (...) {
      output.failure = std::current_exception();
    }
    return output.failure ? -1 : static_cast<la_ssize_t>(size);
  }
};

void write_gzipped(const Producer& produce, const ByteSink& sink) {
  PackedOutput output{sink, nullptr};
  const std::unique_ptr<archive, decltype(&archive_write_free)> writer(archive_write_new(),
                                                                       archive_write_free);
  const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> entry(archive_entry_new(),
                                                                            archive_entry_free);
  const auto check = [&](la_ssize_t result) {
    if (output.failure) std::rethrow_exception(output.failure);
    if (result < 0)
      throw UserError("the file cannot be compressed. Give it a name that does not end in .gz.");
  };
  archive_entry_set_filetype(entry.get(), AE_IFREG);
  check(archive_write_add_filter_gzip(writer.get()));
  check(archive_write_set_format_raw(writer.get()));
  check(archive_write_set_filter_option(writer.get(), "gzip", "compression-level", "1"));
  check(archive_write_set_bytes_in_last_block(writer.get(), 1));
  check(archive_write_open(writer.get(), &output, nullptr, PackedOutput::take, nullptr));
  check(archive_write_header(writer.get(), entry.get()));
  produce(
      [&](std::string_view bytes) { check(archive_write_data(writer.get(), bytes.data(), bytes.size())); });
  check(archive_write_close(writer.get()));
}

}  // namespace

Producer gzipped(Producer produce) {
  return [produce = std::move(produce)](const ByteSink& sink) { write_gzipped(produce, sink); };
}

std::string start_of_unpacked(const std::string& path, std::size_t bytes) {
  const std::unique_ptr<archive, decltype(&archive_read_free)> reader(archive_read_new(), archive_read_free);
  archive_read_support_filter_gzip(reader.get());
  archive_read_support_format_raw(reader.get());
  archive_entry* entry = nullptr;
  if (archive_read_open_filename(reader.get(), path.c_str(), bytes) != ARCHIVE_OK ||
      archive_read_next_header(reader.get(), &entry) != ARCHIVE_OK)
    return {};
  std::string text(bytes, '\0');
  text.resize(
      static_cast<std::size_t>(std::max<la_ssize_t>(archive_read_data(reader.get(), text.data(), bytes), 0)));
  return text;
}

}  // namespace metric_bisect
