#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <list>
#include <tuple>

#include "base/error.h"
#include "profilers/backend.h"

namespace metric_bisect {

// Each is in the file of its name, or in frameworks.cpp.
const Backend& cupti_backend();
const Backend& ncu_backend();
const Backend& nvprof_backend();
const Backend& nsys_backend();
const Backend& torch_backend();
const Backend& jax_backend();
const Backend& proton_backend();
const Backend& command_backend();

std::span<const Backend* const> all_backends() {
  static const std::array all{&cupti_backend(), &ncu_backend(), &nvprof_backend(), &nsys_backend(),
                              &torch_backend(), &jax_backend(), &proton_backend(), &command_backend()};
  return all;
}

const Backend& backend_of(ProfilerKind kind) {
  const auto all = all_backends();
  const auto found =
      std::find_if(all.begin(), all.end(), [&](const Backend* backend) { return backend->kind == kind; });
  INVARIANT(found != all.end());
  return **found;
}

const Backend* backend_named(std::string_view name) {
  const auto all = all_backends();
  const auto found =
      std::find_if(all.begin(), all.end(), [&](const Backend* backend) { return backend->name == name; });
  return found == all.end() ? nullptr : *found;
}

const Backend* framework_that_printed(const std::string& line) {
  static const auto marks = [] {
    std::list<std::pair<const Backend*, RE2>> compiled;
    for (const Backend* backend : all_backends()) {
      if (backend->is_framework)
        compiled.emplace_back(std::piecewise_construct, std::tuple(backend),
                              std::tuple(backend->framework_mark, RE2::Latin1));
    }
    return compiled;
  }();
  for (const auto& [backend, mark] : marks) {
    if (RE2::PartialMatch(line, mark)) return backend;
  }
  return nullptr;
}

const Backend& printed_backend(const Target& target) {
  return backend_of(target).command_line ? backend_of(target) : ncu_backend();
}

const CommandLine& command_line_of(const Backend& backend) {
  if (!backend.command_line) broken_invariant("only a program has a command line", __FILE__, __LINE__);
  return *backend.command_line;
}

Version parse_version(std::string_view text) {
  Strings parts = split(text, ". ");
  parts.resize(2);
  return {parse_integer(parts[0]).value_or(0), parse_integer(parts[1]).value_or(0)};
}

void require_single_words(const Strings& spellings) {
  for (const auto& name : spellings) {
    const bool splits =
        name.empty() || name.find_first_of(" \n\"'") != std::string::npos || printable(name) != name;
    if (splits || name.find_first_of("-@#") == 0 || contains(name, ":-") || contains(name, ":@")) {
      throw UserError("'" + printable(clip(name, 60)) +
                      "' cannot be a metric of ncu or nvprof. Take it out of the list.");
    }
  }
}

}  // namespace metric_bisect
