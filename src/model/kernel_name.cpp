#include "model/kernel_name.h"

#include <re2/re2.h>

#include <set>

namespace metric_bisect {

namespace {

// The template arguments of the function or class that the name stands for, and not those of its return type
// or its namespaces.
Strings template_arguments(const std::string& name) {
  Strings arguments;
  int depth = 0;
  for (const char character : name) {
    if (character == '(' && depth == 0) break;
    if (contains(">)}", std::string(1, character)) && depth > 0) {
      if (--depth == 0) continue;
    }
    if (depth == 0 && character != ' ') arguments.clear();
    if ((depth == 0 && character == '<') || (depth == 1 && character == ',')) {
      arguments.emplace_back();
    } else if (depth > 0) {
      arguments.back() += character;
    }
    if (character == '<' || (depth > 0 && (character == '(' || character == '{'))) ++depth;
  }
  return arguments;
}

std::string shortened(const std::string& name, int levels) {
  static const RE2 constant(R"(-?\d+\w*|true|false|\(.*\)-?\d+)");
  Strings arguments = levels == 0 ? Strings{} : template_arguments(name);
  for (auto& argument : arguments) argument = trim(argument);
  if (arguments.empty()) return function_name(name);
  const auto type = std::find_if(arguments.begin(), arguments.end(), [](const std::string& argument) {
    return !RE2::FullMatch(argument, constant);
  });
  const std::string& first = type == arguments.end() ? arguments.front() : *type;
  const bool is_plain = type == arguments.end() || first.find_first_of(":<") == std::string::npos;
  return function_name(name) + '<' + (is_plain ? first : shortened(first, levels - 1)) + '>';
}

}  // namespace

std::string short_name(std::string_view kernel) {
  // PyTorch names the operation in the template argument of a template argument.
  constexpr int kLevels = 2;
  // These are not the names of functions, as in "[graph] first".
  if (kernel.starts_with('[')) return std::string(kernel);
  return shortened(replace_all(std::string(kernel), "(anonymous namespace)", ""), kLevels);
}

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
