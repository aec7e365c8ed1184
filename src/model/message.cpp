#include "model/message.h"

namespace metric_bisect {

std::string to_text(const Message& message) {
  return message.command.empty() ? message.sentence : message.sentence + " " + shell_join(message.command);
}

Strings to_text(const Messages& messages) {
  Strings texts;
  for (const Message& message : messages) texts.push_back(to_text(message));
  return texts;
}

std::string as_paragraph(const Messages& messages) { return join(to_text(messages), " "); }

Message redacted(const Message& message) {
  return {message.public_sentence, message.public_sentence,
          message.command.empty() ? Strings{} : Strings{kRedacted}};
}

Messages redacted(Messages messages) {
  for (Message& message : messages) message = redacted(message);
  return messages;
}

}  // namespace metric_bisect
