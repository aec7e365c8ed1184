#pragma once

#include <stdexcept>

namespace metric_bisect {

class Interrupted : public std::runtime_error {
 public:
  Interrupted() : std::runtime_error("interrupted") {}
};

// From now on SIGINT, SIGTERM and SIGHUP make every wait for a child throw Interrupted.
void catch_interrupts();
void throw_if_interrupted();
// Readable once interrupted; -1 before catch_interrupts.
int interrupt_descriptor();

}  // namespace metric_bisect
