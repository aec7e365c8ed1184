#include "model/kernel_name.h"

#include <re2/re2.h>

#include <set>

namespace metric_bisect {

std::string function_name(std::string_view kernel) {
  // Template arguments may hold anything, and may stand in the return type and the namespaces too.
  std::string outside;
  int depth = 0;
  for (const char character : replace_all(std::string(kernel), "(anonymous namespace)", "")) {
    if (character == '(' && depth == 0) break;
    if (character == '<') ++depth;
    if (depth == 0) outside += character;
    if (character == '>' && depth > 0) --depth;
  }
  const Strings words = split(outside, " :");
  return words.empty() ? std::string(kernel) : words.back();
}

Strings function_names(const std::vector<KernelSummary>& kernels) {
  Strings names;
  std::set<std::string> seen;
  for (const KernelSummary& kernel : kernels) {
    std::string name = function_name(kernel.name);
    if (seen.insert(name).second) names.push_back(std::move(name));
  }
  return names;
}

std::uint64_t launches_of(const std::vector<KernelSummary>& kernels, const Strings& functions) {
  std::uint64_t launches = 0;
  for (const KernelSummary& kernel : kernels) {
    if (functions.empty() || contains(functions, function_name(kernel.name))) launches += kernel.calls;
  }
  return launches;
}

Strings available_kernels(std::string_view log) {
  static const RE2 numbered(R"([^\n]*?\b\d+\. ([^\r\n]+)\s*)", RE2::Latin1);
  constexpr std::string_view kHeading = "Available Kernels:";
  const std::size_t heading = log.find(kHeading);
  if (heading == std::string_view::npos) return {};
  const std::string_view list = trim(log.substr(heading + kHeading.size()));
  re2::StringPiece rest(list.data(), list.size());
  Strings names;
  for (std::string name; RE2::Consume(&rest, numbered, &name);) names.push_back(printable(trim(name)));
  return names;
}

std::string any_of_pattern(const Strings& functions) {
  Strings escaped;
  for (const auto& function : functions) escaped.push_back(RE2::QuoteMeta(function));
  return join(escaped, "|");
}

std::string whole_name_pattern(const Strings& functions) {
  return "(^|[ :])(" + any_of_pattern(functions) + ")([<(]|$)";
}

}  // namespace metric_bisect
