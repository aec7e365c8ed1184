#include "base/text_decoder.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <utility>

#include "base/error.h"

namespace metric_bisect {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t kBytesToDetect = 8;

struct Mark {
  std::string_view bytes;
  const char* encoding;
};

constexpr std::array kByteOrderMarks = {Mark{"\xEF\xBB\xBF"sv, nullptr}, Mark{"\xFF\xFE\0\0"sv, "UTF-32LE"},
                                        Mark{"\0\0\xFE\xFF"sv, "UTF-32BE"}, Mark{"\xFF\xFE"sv, "UTF-16LE"},
                                        Mark{"\xFE\xFF"sv, "UTF-16BE"}};

const char* unmarked_encoding(std::string_view start) {
  if (start.size() < 4) return nullptr;
  if (start[0] != 0 && start[1] == 0 && start[2] != 0 && start[3] == 0) return "UTF-16LE";
  if (start[0] == 0 && start[1] != 0 && start[2] == 0 && start[3] != 0) return "UTF-16BE";
  return nullptr;
}

}  // namespace

TextDecoder::~TextDecoder() {
  if (converter_ != nullptr) iconv_close(converter_);
}

std::string_view TextDecoder::decode(std::string_view bytes, bool last) {
  if (detected_ && converter_ == nullptr) return bytes;
  pending_ += bytes;
  if (!detected_) {
    if (pending_.size() < kBytesToDetect && !last) return {};
    detect();
  }
  if (converter_ == nullptr) {
    output_ = std::exchange(pending_, {});
  } else {
    convert();
  }
  return output_;
}

void TextDecoder::detect() {
  detected_ = true;
  const char* encoding = unmarked_encoding(pending_);
  for (const auto& mark : kByteOrderMarks) {
    if (!pending_.starts_with(mark.bytes)) continue;
    encoding = mark.encoding;
    pending_.erase(0, mark.bytes.size());
    break;
  }
  if (encoding == nullptr) return;
  iconv_t opened = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(opened) == -1) {
    throw UserError(std::string("this system cannot decode ") + encoding + ". Save the file as UTF-8.");
  }
  converter_ = opened;
}

void TextDecoder::convert() {
  output_.resize(pending_.size() * 2);
  char* in = pending_.data();
  char* out = output_.data();
  std::size_t in_left = pending_.size();
  std::size_t out_left = output_.size();
  while (iconv(converter_, &in, &in_left, &out, &out_left) == static_cast<std::size_t>(-1) &&
         errno == EILSEQ) {
    const auto damaged = std::min<std::size_t>(2, in_left);
    in += damaged;
    in_left -= damaged;
  }
  output_.resize(output_.size() - out_left);
  pending_.erase(0, pending_.size() - in_left);
}

std::string decode_text(std::string_view bytes) { return std::string(TextDecoder().decode(bytes, true)); }

}  // namespace metric_bisect
