#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// What makes a piece of text a secret: the name in front of it, its place in a URL, or its own shape.
namespace metric_bisect {

struct TextSpan {
  std::size_t begin = 0;
  std::size_t length = 0;
};

// `name` is that of a variable, an option or a header.
bool is_secret(std::string_view name, std::string_view value);
// Where a secret starts in a word of a command, if the words before it say that it ends in one.
std::optional<std::size_t> secret_in_argument(const std::vector<std::string_view>& words, std::size_t place);
// Whether it is unlike a word, a number or a path, as a generated token is.
bool looks_generated(std::string_view value);
// In the order of their beginnings. They may overlap.
std::vector<TextSpan> secrets_in(const std::string& text);

}  // namespace metric_bisect
