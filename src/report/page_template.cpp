#include "report/page_template.h"

#include <fmt/args.h>
#include <fmt/format.h>

#include <string_view>

#include "base/error.h"
#include "base/strings.h"
#include "page_assets.h"

namespace metric_bisect {

Html::Html(const std::string& text) : markup_(printable(text)) {
  for (const auto& [from, to] :
       {std::pair{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}})
    markup_ = replace_all(std::move(markup_), from, to);
}

Html Html::as_it_is(std::string markup) {
  Html html;
  html.markup_ = std::move(markup);
  return html;
}

Html& Html::operator+=(const Html& more) {
  markup_ += more.markup_;
  return *this;
}

Html fill(const std::string& part, std::initializer_list<std::pair<const char*, Html>> fields) {
  const std::string_view all = kPageTemplate;
  const std::string heading = fmt::format("<!-- {} -->", part);
  const std::string_view rest = all.substr(all.find(heading)).substr(heading.size());
  fmt::dynamic_format_arg_store<fmt::format_context> values;
  for (const auto& [name, value] : fields) values.push_back(fmt::arg(name, value.markup()));
  return Html::as_it_is(fmt::vformat(trim(rest.substr(0, rest.find("<!--"))), values));
}

Html folded_if_many(std::size_t rows, const std::string& title, const Html& content) {
  constexpr std::size_t kMostOpenRows = 6;
  return rows <= kMostOpenRows ? content : fill("fold", {{"title", title}, {"content", content}});
}

}  // namespace metric_bisect
