// The words for notes, fixes and reasons.
#pragma once

#include "model/stop.h"

namespace metric_bisect {

// Without its command.
std::string sentence_of(const Message& message);
// With its command, if it has one, at the end.
std::string to_text(const Message& message);
Strings to_text(const Messages& messages);
std::string as_paragraph(const Messages& messages);
std::string to_text(const Stop& stop);

// Without its private arguments.
Message redacted(Message message);
Messages redacted(Messages messages);
Stop redacted(Stop stop);

}  // namespace metric_bisect
