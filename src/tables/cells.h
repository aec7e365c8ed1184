// A row's values, as text in one buffer. A string for each would take 32 bytes before any digit, which is
// 320 MB for 100,000 launches of 100 metrics.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/strings.h"

namespace metric_bisect {

class Cells {
 public:
  Cells() = default;
  explicit Cells(const Strings& values) {
    for (const auto& value : values) push_back(value);
  }

  std::size_t size() const { return ends_.size(); }

  // A cell past the end is empty.
  std::string_view operator[](std::size_t index) const {
    if (index >= size()) return {};
    return std::string_view(text_).substr(begin_of(index), ends_[index] - begin_of(index));
  }

  void push_back(std::string_view value) {
    text_ += value;
    ends_.push_back(static_cast<std::uint32_t>(text_.size()));
  }

  // The row grows to have that cell.
  void set(std::size_t index, std::string_view value) {
    while (size() < index) push_back({});
    if (index == size()) return push_back(value);
    const auto old_length = static_cast<std::uint32_t>((*this)[index].size());
    text_.replace(begin_of(index), old_length, value);
    for (std::size_t i = index; i < size(); ++i)
      ends_[i] += static_cast<std::uint32_t>(value.size()) - old_length;
  }

  void clear() {
    text_.clear();
    ends_.clear();
  }

  void shrink_to_fit() {
    text_.shrink_to_fit();
    ends_.shrink_to_fit();
  }

  Strings strings() const {
    Strings values;
    for (std::size_t i = 0; i < size(); ++i) values.emplace_back((*this)[i]);
    return values;
  }

 private:
  std::size_t begin_of(std::size_t index) const { return index == 0 ? 0 : ends_[index - 1]; }

  std::string text_;
  std::vector<std::uint32_t> ends_;
};

}  // namespace metric_bisect
