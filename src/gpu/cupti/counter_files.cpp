#include "gpu/cupti/counter_files.h"

#include <zstd.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <iterator>
#include <list>

#include "gpu/cupti/counter_sum.h"
#include "gpu/cupti/libraries.h"

namespace metric_bisect::gpu {
namespace {

constexpr int kFastestLevel = 1;

Bytes load_counter_data(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  const std::string packed(std::istreambuf_iterator<char>(file), {});
  const auto size = ZSTD_getFrameContentSize(packed.data(), packed.size());
  const bool has_size = size != ZSTD_CONTENTSIZE_ERROR && size != ZSTD_CONTENTSIZE_UNKNOWN;
  Bytes image(has_size ? size : 0);
  if (!has_size || ZSTD_decompress(image.data(), image.size(), packed.data(), packed.size()) != size)
    throw CallFailed("cannot read the counters in " + path + ": the file is missing or cut short");
  return image;
}

// Launches come in much the same order in each pass, so one file for each pass is open at a time.
class RecentFiles {
 public:
  explicit RecentFiles(const std::vector<std::string>& paths) : paths_(paths) {}

  const Bytes& get(std::size_t file, std::size_t room) {
    const auto found =
        std::find_if(open_.begin(), open_.end(), [&](const auto& each) { return each.first == file; });
    if (found != open_.end()) {
      open_.splice(open_.begin(), open_, found);
    } else {
      if (open_.size() >= room) open_.pop_back();
      open_.emplace_front(file, load_counter_data(paths_.at(file)));
    }
    return open_.front().second;
  }

 private:
  const std::vector<std::string>& paths_;
  std::list<std::pair<std::size_t, Bytes>> open_;
};

}  // namespace

std::string pack_counter_data(const Bytes& counter_data) {
  const std::size_t room = ZSTD_compressBound(counter_data.size());
  const auto packed = std::make_unique_for_overwrite<char[]>(room);
  const std::size_t size =
      ZSTD_compress(packed.get(), room, counter_data.data(), counter_data.size(), kFastestLevel);
  if (ZSTD_isError(size) != 0)
    throw CallFailed(std::string("cannot compress counters: ") + ZSTD_getErrorName(size));
  return {packed.get(), size};
}

std::vector<LaunchRecord> combine_passes(const WorkerRequest& request) {
  Host host(request);
  RecentFiles files(request.counter_files);
  std::vector<LaunchRecord> launches;
  for (const auto& sources : request.sources) {
    std::optional<CounterSum> sum;
    for (const CounterSource& source : sources) {
      const Bytes& counter_data = files.get(source.file, sources.size() + 1);
      if (!sum) sum.emplace(counter_data);
      sum->average_in(counter_data, source.range);
    }
    launches.push_back({.values = sum ? host.evaluate(sum->counter_data(), 0) : Values{}});
  }
  return launches;
}

}  // namespace metric_bisect::gpu
