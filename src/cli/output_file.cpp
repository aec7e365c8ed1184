#include "cli/output_file.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <filesystem>
#include <fstream>

#include "base/error.h"
#include "base/gzip.h"
#include "cli/terminal.h"

namespace metric_bisect {
namespace {

bool is_gzipped(const std::string& path, const FileKind& kind) {
  return kind.may_be_gzipped && lower(path).ends_with(".gz");
}

// The file's first and last few thousand bytes. Empty if there is no such file.
std::string ends_of_file(const std::string& path, const FileKind& kind) {
  constexpr std::streamsize kBytes = 4096;
  if (is_gzipped(path, kind)) return start_of_unpacked(path, kBytes);
  std::ifstream file(path, std::ios::binary);
  std::string text(2 * kBytes, '\0');
  const std::streamsize first = file.read(text.data(), kBytes).gcount();
  const std::streamsize last = file.seekg(-kBytes, std::ios::end).read(text.data() + first, kBytes).gcount();
  text.resize(static_cast<std::size_t>(first + last));
  return text;
}

bool holds_a_whole_result(const std::string& path, const FileKind& kind) {
  static const RE2 partial(R"((?m)^ "(?:verdict": "inconclusive"|problems": \[$))", RE2::Latin1);
  const std::string text = ends_of_file(path, kind);
  return !text.empty() && !RE2::PartialMatch(text, partial);
}

// Every part of the command that may be a file's name, as in --data=FILE, @FILE or ncu's -o NAME.
Strings names_in_command(const Options& options, const Arguments& arguments, std::string_view own_option) {
  Strings words = arguments.program;
  append(words, options.operands());
  for (const char* name : {"out", "collect", "timeline", "journal", "like", "plan", "availability", "stdin",
                           "run", "launcher"}) {
    if (name != own_option) words.push_back(options.text(name));
  }
  append(words, options.texts("rules"));
  for (const char* name : {"metrics", "keep-together"}) {
    for (const auto& item : split(join(options.texts(name), ","), ",")) {
      if (item.starts_with('@')) words.push_back(item.substr(1));
    }
  }
  Strings names{"/proc/self/fd/0"};
  for (const auto& word : words) {
    append(names, {word, word.substr(word.find_first_of("=@") + 1), word + ".ncu-rep", word + ".nsys-rep"});
    append(names, split(word, " \t\n=@,:;<>|&()'\""));
  }
  return names;
}

bool is_named_by(const std::string& name, const std::string& path) {
  std::error_code ignored;
  return name.starts_with("/proc/") ? std::filesystem::equivalent(name, path, ignored)
                                    : same_file(name, path);
}

}  // namespace

void add_out_option(Options& options, const char* help) {
  options.add_value("out", "FILE", help);
  options.add_flag("overwrite", "replace an output file even if it is not one of metric-bisect's");
}

OutputFile::OutputFile(const Options& options, const Arguments& arguments, FileKind kind, const char* option)
    : path_(options.text(option).empty() ? "-" : options.text(option)),
      kind_(kind),
      may_overwrite_(options.has("overwrite")) {
  require_writable(path_);
  if (is_stream(path_)) return;
  for (const auto& name : names_in_command(options, arguments, option)) {
    if (is_named_by(name, path_))
      throw UserError(
          fmt::format("--{} {} is also an input or another output of this command, and would be lost. Choose "
                      "another name.",
                      option, path_));
  }
  if (const std::string why = objection(); !why.empty())
    throw UserError(fmt::format("--{} {} {}", option, path_, why));
}

std::string OutputFile::objection() const {
  if (is_write_protected(path_)) return "is write-protected. Choose another name, or make it writable.";
  std::error_code missing;
  const bool is_empty = std::filesystem::file_size(path_, missing) == 0 || missing;
  if (is_empty || may_overwrite_ ||
      RE2::PartialMatch(ends_of_file(path_, kind_), RE2(kind_.mark, RE2::Latin1)))
    return {};
  return fmt::format(
      "exists, and is not a {} that metric-bisect wrote. Choose another name, or add --overwrite.",
      kind_.name);
}

std::string OutputFile::write(const Producer& content, bool is_whole) const {
  const Producer produce = is_gzipped(path_, kind_) ? gzipped(content) : content;
  if (!fresh_name_.empty()) {
    // With no folder to take it, the data is still not thrown away.
    if (std::string saved = save_anywhere(fresh_name_, produce); !saved.empty()) return saved;
  }
  std::filesystem::path beside = is_stream(path_) ? fmt::format("metric-bisect-{}.txt", kind_.name) : path_;
  const bool would_lose_a_whole = !is_stream(path_) && !is_whole && holds_a_whole_result(path_, kind_);
  // The program may have made the file since it was checked.
  if (would_lose_a_whole || (!is_stream(path_) && !objection().empty())) {
    if (would_lose_a_whole) beside.replace_extension(".partial" + beside.extension().string());
    std::string saved = save_anywhere(beside, produce);
    if (saved.empty())
      throw UserError(fmt::format(
          "{} must not be replaced, and no folder can take another file. Free some space.", path_));
    tell(fmt::format("{} was kept as it is, because {}. The new {} is {}.", path_,
                     would_lose_a_whole ? "this result is not whole" : "it changed during the run",
                     kind_.name, saved));
    return saved;
  }
  if (kind_.took_runs) {
    replace_or_rescue(path_, produce, beside);
  } else {
    replace_file(path_, produce);
  }
  return path_;
}

std::string OutputFile::write(std::string_view text, bool is_whole) const {
  return write([&](const ByteSink& sink) { sink(text); }, is_whole);
}

}  // namespace metric_bisect
