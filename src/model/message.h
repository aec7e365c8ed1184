// A note, a fix or a reason: one or more sentences, and maybe a command to run.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/strings.h"

namespace metric_bisect {

constexpr const char* kRedacted = "REDACTED";

// A value in a sentence.
struct Argument {
  std::string text;
  // What --redact puts in its place. Nothing for a public argument.
  std::optional<std::string> redacted;

  bool operator==(const Argument&) const = default;
};

// For a path, a kernel's name, or anything else of the user's.
inline Argument private_text(std::string text) { return {std::move(text), kRedacted}; }

struct Message {
  std::string sentence;
  std::string public_sentence;  // what --redact makes of it
  Strings command;              // for the user to run. It is private.

  Message with_command(Strings words) const { return {sentence, public_sentence, std::move(words)}; }
  bool operator==(const Message&) const = default;
};
using Messages = std::vector<Message>;

inline std::string_view full_form(std::string_view text) { return text; }
inline std::string_view full_form(const Argument& argument) { return argument.text; }
inline std::string_view public_form(std::string_view text) { return text; }
inline std::string_view public_form(const Argument& argument) {
  return argument.redacted ? *argument.redacted : argument.text;
}

template <class>
using TextOf = std::string_view;

// The compiler checks the arguments against the words. Each is text, or an Argument.
template <class... Arguments>
Message say(fmt::format_string<TextOf<Arguments>...> words, const Arguments&... arguments) {
  return {fmt::format(words, full_form(arguments)...), fmt::format(words, public_form(arguments)...)};
}

inline void append(Messages& messages, const Messages& more) {
  messages.insert(messages.end(), more.begin(), more.end());
}

inline void add_once(Messages& messages, const Message& message) {
  if (std::find(messages.begin(), messages.end(), message) == messages.end()) messages.push_back(message);
}

// With its command, if it has one, at the end.
std::string to_text(const Message& message);
Strings to_text(const Messages& messages);
std::string as_paragraph(const Messages& messages);

// Without its private parts.
Message redacted(const Message& message);
Messages redacted(Messages messages);

}  // namespace metric_bisect
