// Each of these turns the lines of one layout into the records of ncu's CSV, which one reader then reads. It
// passes over the lines of any other layout.
#pragma once

#include <functional>
#include <memory>

#include "base/strings.h"

namespace metric_bisect {

// A header or a row.
using RecordSink = std::function<void(const Strings&)>;

class LayoutTranslator {
 public:
  virtual ~LayoutTranslator() = default;
  virtual void take_line(std::string_view line) = 0;
  virtual void finish() {}
};

// ncu's details page, raw page and summary, as it prints them with no --csv.
std::unique_ptr<LayoutTranslator> translate_ncu_text(RecordSink sink);
// nvprof's tables as text, and its summary of GPU activities as text or CSV.
std::unique_ptr<LayoutTranslator> translate_nvprof_text(RecordSink sink);
// The summary of kernels that `nsys stats` prints, as text or CSV.
std::unique_ptr<LayoutTranslator> translate_nsys_summary(RecordSink sink);
// nsys's tables of launches, cuda_gpu_trace and cuda_kern_exec_trace, likewise.
std::unique_ptr<LayoutTranslator> translate_nsys_trace(RecordSink sink);
// The export of Nsight Compute's window that has a row for each metric and a column for each launch.
std::unique_ptr<LayoutTranslator> translate_transposed_csv(RecordSink sink);

}  // namespace metric_bisect
