// The one way in which a command writes a file that the user has named.
#pragma once

#include <string>
#include <string_view>

#include "base/saving.h"
#include "cli/options.h"

namespace metric_bisect {

// What a file holds, and how to know such a file by its start or its end.
struct FileKind {
  const char* name;
  const char* mark;             // a regular expression
  bool took_runs = true;        // so it is saved elsewhere if it cannot be written
  bool may_be_gzipped = false;  // where its name ends in .gz
};

constexpr FileKind kTableFile{
    "table",
    R"(\A(?:device,kernel,grid,block,(?:occurrence|launches),|\{\s*"format": *"metric-bisect/table"))"};
constexpr FileKind kTimelineFile{"timeline", R"(\A\{\s*"format": *"metric-bisect/timeline")", true, true};
constexpr FileKind kReportFile{"report", R"(\A\{\s*"format": *"metric-bisect/report")"};
constexpr FileKind kPageFile{"page", "<title>metric-bisect: "};

// --out, and --overwrite.
void add_out_option(Options& options, const char* help);

class OutputFile {
 public:
  // Refuses a place that cannot be written, or whose file must not be replaced. Make it before any work.
  OutputFile(const Options& options, const Arguments& arguments, FileKind kind, const char* option = "out");

  // In place of standard output, it writes a new file with a name like this one.
  void use_fresh_name(std::string name) { fresh_name_ = std::move(name); }
  // False if it writes to standard output.
  bool is_named() const { return !is_standard_output(path_) || !fresh_name_.empty(); }

  // Returns the path that it wrote, which is beside the named one where that must not be replaced after all.
  std::string write(const Producer& content, bool is_whole = true) const;
  std::string write(std::string_view text, bool is_whole = true) const;

 private:
  // Empty if the file may be replaced, or there is none.
  std::string objection() const;

  std::string path_;
  std::string fresh_name_;
  FileKind kind_;
  bool may_overwrite_;
};

}  // namespace metric_bisect
