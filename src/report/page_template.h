// page.html holds all of the page's markup, in named parts with {fields}. Text in a field is always escaped.
#pragma once

#include <initializer_list>
#include <string>
#include <utility>

namespace metric_bisect {

class Html {
 public:
  Html() = default;
  // Any text converts by being escaped, so there is no escaping to forget.
  // NOLINTBEGIN(google-explicit-constructor)
  Html(const std::string& text);
  Html(const char* text) : Html(std::string(text)) {}
  // NOLINTEND(google-explicit-constructor)
  static Html as_it_is(std::string markup);

  Html& operator+=(const Html& more);
  bool empty() const { return markup_.empty(); }
  const std::string& markup() const { return markup_; }

 private:
  std::string markup_;
};

// The part of page.html that has this name, with its fields filled in.
Html fill(const std::string& part, std::initializer_list<std::pair<const char*, Html>> fields = {});

// Many rows that each take the keyboard's focus go behind one title, so that a reader can pass them.
Html folded_if_many(std::size_t rows, const std::string& title, const Html& content);

}  // namespace metric_bisect
