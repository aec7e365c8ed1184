// The stated limits on input. docs/formats.md lists them.
#pragma once

#include <cstddef>

namespace metric_bisect::limits {

constexpr std::size_t kMebibyte = std::size_t{1} << 20;

constexpr std::size_t kListBytes = 64 * kMebibyte;
constexpr std::size_t kListNames = 500'000;
constexpr std::size_t kNameBytes = 1024;
constexpr std::size_t kLogBytes = kMebibyte * 1024 * 16;
constexpr std::size_t kCsvBytes = kMebibyte * 1024 * 16;
constexpr std::size_t kCsvLineBytes = 64 * kMebibyte;
constexpr std::size_t kCsvColumns = 500'000;
constexpr std::size_t kTableCells = 1'000'000'000;
constexpr std::size_t kReportBytes = kMebibyte * 1024 * 4;
constexpr std::size_t kJournalBytes = kMebibyte * 1024 * 4;
constexpr std::size_t kRuleFileBytes = kMebibyte;
constexpr std::size_t kImageBytes = kMebibyte;
constexpr int kNesting = 32;
// For each archive or compressed file, with all that is inside it.
constexpr std::size_t kUnpackedBytes = kMebibyte * 1024;
constexpr std::size_t kPackedFiles = 100'000;
constexpr int kArchiveNesting = 4;
constexpr std::size_t kBundledLogBytes = 64 * kMebibyte;

}  // namespace metric_bisect::limits
