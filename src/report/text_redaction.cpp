#include "report/text_redaction.h"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <re2/re2.h>

#include <functional>
#include <set>

#include "model/kernel_name.h"
#include "model/message.h"

namespace metric_bisect {
namespace {

// Replaces what the pattern's one group captures.
void replace_captures(std::string& text, const RE2& pattern,
                      const std::function<std::string(const std::string&)>& replacement) {
  std::string result;
  const char* done = text.data();
  re2::StringPiece rest(text);
  for (re2::StringPiece found; RE2::FindAndConsume(&rest, pattern, &found);
       done = found.data() + found.size())
    result.append(done, found.data()).append(replacement({found.data(), found.size()}));
  text = result + text.substr(static_cast<std::size_t>(done - text.data()));
}

// The system's, NVIDIA's and a package's own files are the same for everybody.
std::string redacted_path(const std::string& path) {
  static const RE2 public_path(
      R"(/(?:dev|proc|sys|dvs|usr/lib\w*|usr/local/cuda[-.\d]*|opt/nvidia|etc/modprobe\.d|tmp/(?:nvidia|nsight[\w-]*))(?:/.*|\W*))"
      R"(|(?:torch|jax\w*|triton|tensorflow|xla|external|third_party)/.*)",
      RE2::Latin1);
  static const RE2 public_end(
      R"(.*[/\\]((?:site|dist)-packages[/\\](?:torch|jax\w*|triton|tensorflow|vllm|nvidia)[/\\].*|torch/csrc/.*|(?:stubs/)?lib(?:cu|nv|Tools|kineto|proton|torch|nccl)\w*\.so.*|(?:ncu|nsys|nvprof|nvcc|stubs|nsight_systems)\W*))",
      RE2::Latin1);
  static const RE2 report(R"(.*(\.(?:ncu-rep|nsys-rep|qdstrm|sqlite)\W*))", RE2::Latin1);
  std::string kept;
  if (RE2::FullMatch(path, public_path)) return path;
  if (RE2::FullMatch(path, public_end, &kept)) return fmt::format("{}/{}", kRedacted, kept);
  return kRedacted + (RE2::FullMatch(path, report, &kept) ? kept : "");
}

// The colons may as well be those of a name in C++.
std::string redacted_ipv6(const std::string& word) {
  in6_addr address{};
  return word.size() > 3 && inet_pton(AF_INET6, word.c_str(), &address) == 1 ? kRedacted : word;
}

// The names that the profilers' and the schedulers' own lines show to be the user's.
std::set<std::string> names_in(const std::string& text) {
  static const RE2 naming(
      R"re((?:Profiling|Replaying kernel|Failed to profile(?: kernel)?) "([^"]+)"|Kernel: (.+)|^(.*) \(\d+, \d+, \d+\)x\()re"
      R"re(|(?:Connected to process \d+ \(|command: |Profiling application: )(?:\S*[/\\])?([\w.-]+))re"
      R"re(|([\w.-]+@[\w.-]+)|srun: error: ([\w.-]+): task|(?:/(?:home|Users)/|\bpid=\d+, name=|\b(?:JOB|STEP) [\d.]+ ON )([\w.-]+))re"
      R"re(|([\w.-]+)(?::\d+:\d+ \[\d+\] |\s+kernel: \[|\s+kernel: NVRM))re",
      RE2::Latin1);
  // pdsh starts each line with its host, and Open MPI names the host beside a process id.
  static const RE2 host(
      R"(^([A-Za-z][\w.-]*\d[\w.-]*): ==|\[([A-Za-z][\w.-]*):\d{3,}\]|\bPID \d+ on node ([\w.-]*\w))",
      RE2::Latin1);
  std::set<std::string> names;
  for (const auto& kernel : available_kernels(text)) names.insert(function_name(kernel));
  for (const std::string_view line : split_views(text, "\n")) {
    re2::StringPiece rest(line.data(), line.size());
    if (Strings found(3); RE2::PartialMatch(rest, host, found.data(), &found[1], &found[2]))
      names.insert(join(found, ""));
    for (Strings found(8); RE2::FindAndConsume(&rest, naming, found.data(), &found[1], &found[2], &found[3],
                                               &found[4], &found[5], &found[6], &found[7]);) {
      names.insert(function_name(found[0] + found[1] + found[2]));
      for (const auto& name : split(found[3] + found[4] + found[5] + found[6] + found[7], "@"))
        names.insert(name);
    }
  }
  return names;
}

// Taking one of these out would hide nothing, and would spoil the profilers' messages.
bool is_everybodys(const std::string& name) {
  static const RE2 common(
      R"((?i).{0,2}|root|user|localhost|kernels?|app|test|main|run|profiler?|device|error|cuda|gpu|ncu|nsys|nvprof|nvidia(?:-smi)?|python[\d.]*|(?:nccl|nvshmem).*)",
      RE2::Latin1);
  return RE2::FullMatch(name, common);
}

}  // namespace

std::string redacted_text(std::string text, const Strings& names) {
  static const RE2 command(R"((?:NVPROF is profiling process \d+, command|Profiling application): ([^\n]+))",
                           RE2::Latin1);
  static const RE2 path(
      R"((?m)(?:^|[\s"'`(=:,\[<])((?:\.{0,2}/|~/|[A-Za-z]:\\)[^/\s"'`:,()<>\[\]][^\s"'`:,()<>\[\]]*))",
      RE2::Latin1);
  static const RE2 quoted_path(R"re(["'(]((?:/|[A-Za-z]:\\)[^\n"'()]* [^\n"'()]*[/\\][^\n"'() ]*)["')])re",
                               RE2::Latin1);
  static const RE2 relative_path(
      R"((?m)(?:^|[\s"'`(=,\[<])(\.?[A-Za-z_][\w.-]*[/\\](?:(?:[\w.-]+[/\\])+[\w.-]+|[\w.-]+\.[A-Za-z][\w-]*)|[\w.-]+\.(?:ncu-rep|nsys-rep|qdstrm|sqlite)))",
      RE2::Latin1);
  static const RE2 kernel(R"re((?:Profiling|Replaying kernel|Failed to profile(?: kernel)?) "([^"\n]+)")re",
                          RE2::Latin1);
  static const RE2 program(R"(Connected to process \d+ \(([^\n]+)\))", RE2::Latin1);
  static const RE2 url(R"(\b[a-z]+://([^\s"'`<>)]+))", RE2::Latin1);
  static const RE2 public_site(R"(^(?:\w+\.)*(?:nvidia\.com|pytorch\.org|tensorflow\.org)(?:/|$))",
                               RE2::Latin1);
  static const RE2 colons(R"(((?:\w+:)*\w*::(?:\w+:)*\w*|(?:\w+:){7}\w+))", RE2::Latin1);
  static const RE2 address(R"(\b((?:\d{1,3}\.){3}\d{1,3})\b)", RE2::Latin1);
  static const RE2 word(R"((\w(?:[\w.-]*\w)?))", RE2::Latin1);
  std::set<std::string> own = names_in(text);
  own.insert(names.begin(), names.end());
  std::erase_if(own, is_everybodys);

  replace_captures(text, command, [](const std::string&) { return kRedacted; });
  replace_captures(text, program, [](const std::string&) { return kRedacted; });
  // A template's arguments are as private as its name.
  replace_captures(text, kernel, [](const std::string& found) {
    return is_everybodys(function_name(found)) ? function_name(found) : kRedacted;
  });
  replace_captures(text, url, [](const std::string& found) {
    return RE2::PartialMatch(found, public_site) ? found : kRedacted;
  });
  replace_captures(text, relative_path, redacted_path);
  replace_captures(text, quoted_path, redacted_path);
  replace_captures(text, path, redacted_path);
  replace_captures(text, colons, redacted_ipv6);
  replace_captures(text, address,
                   [](const std::string& found) { return found.starts_with("127.") ? found : kRedacted; });
  replace_captures(text, word, [&](const std::string& found) {
    return own.contains(found) || own.contains(found.substr(0, found.find('.'))) ? kRedacted : found;
  });
  return text;
}

}  // namespace metric_bisect
