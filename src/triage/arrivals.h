// Tells apart the files that reach a support engineer.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/archives.h"
#include "model/triage.h"

namespace metric_bisect {

// The files of a bundle that say nothing which its others do not.
constexpr const char* kBundleListName = "contents.txt";
constexpr const char* kBundleListOpening = "A bundle of metric-bisect ";
constexpr const char* kBundleImageName = "availability-image.bin";

struct ArrivalVisitor {
  std::function<void(const std::string& path, const ByteSource& source)> on_log;
  std::function<void(const std::string& path, Report)> on_report;
  std::function<void(const std::string& path, std::vector<Checkup>)> on_checkups;
  std::function<void(SkippedFile)> on_skipped;
};

// `path` is as for visit_files.
void visit_arrivals(const std::string& path, const ArrivalVisitor& visitor);

}  // namespace metric_bisect
