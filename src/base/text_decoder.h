#pragma once

#include <iconv.h>

#include <string>
#include <string_view>

namespace metric_bisect {

// Turns a stream of bytes into UTF-8 with no byte order mark. It knows UTF-16 and UTF-32 by their marks, and
// UTF-16 with no mark by its zero bytes. Anything else passes through.
class TextDecoder {
 public:
  TextDecoder() = default;
  TextDecoder(const TextDecoder&) = delete;
  TextDecoder& operator=(const TextDecoder&) = delete;
  ~TextDecoder();

  // The result is valid until the next call. Bytes may be held back until `last`.
  std::string_view decode(std::string_view bytes, bool last);

 private:
  void detect();
  void convert();

  bool detected_ = false;
  iconv_t converter_ = nullptr;
  std::string pending_;
  std::string output_;
};

std::string decode_text(std::string_view bytes);

}  // namespace metric_bisect
