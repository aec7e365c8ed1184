// The layouts of NVTX's payload extension, as far as the collector reads them. They are spelt out because the
// headers of CUDA 12 lack them, while the programs that run under that build do not.
#pragma once

#include <cstdint>

namespace metric_bisect::gpu::payload {

constexpr std::uint16_t kModuleId = 2;

enum Slot : std::size_t { kRegisterSchema = 0, kPush = 3, kPop = 4, kStart = 5, kEnd = 6 };

struct Segment {
  std::size_t id;
  std::size_t slot_count;
  std::intptr_t* slots;
};

struct Module {
  std::uint16_t nvtx_version;
  std::uint16_t size;
  std::uint16_t id;
  std::uint16_t compatibility;
  std::size_t segment_count;
  Segment* segments;
};

// An entry's flags, and its types.
constexpr std::uint64_t kIsArray = 7 << 4;
constexpr std::uint64_t kIsMessage = 1 << 10;
constexpr std::uint64_t kText = 75;
constexpr std::uint64_t kUtf8Text = 76;
constexpr std::uint64_t kRegisteredText = 80;

struct Entry {
  std::uint64_t flags;
  std::uint64_t type;
  const char* name;
  const char* description;
  std::uint64_t length;
  std::uint64_t offset;
  const void* semantics;
  const void* reserved;
};

// Which of a schema's fields are set.
constexpr std::uint64_t kHasEntryCount = 1 << 5;
constexpr std::uint64_t kHasId = 1 << 8;

struct Schema {
  std::uint64_t fields;
  const char* name;
  std::uint64_t type;
  std::uint64_t flags;
  const Entry* entries;
  std::size_t entry_count;
  std::size_t static_size;
  std::size_t alignment;
  std::uint64_t id;
};

struct Data {
  std::uint64_t schema;
  std::size_t size;
  const char* bytes;
};

}  // namespace metric_bisect::gpu::payload
