#include <doctest/doctest.h>

#include "base/strings.h"
#include "base/text_decoder.h"

namespace metric_bisect {
namespace {

using namespace std::string_literals;

TEST_CASE("text is decoded alike wherever the stream is split") {
  for (const std::string& bytes : {"ab\xc3\xa9 cd\n"s,
                                   "\xef\xbb\xbf"
                                   "ab\xc3\xa9 cd\n"s,
                                   "\xff\xfe"
                                   "a\0b\0\xe9\0 \0c\0d\0\n\0"s,
                                   "\xfe\xff\0a\0b\0\xe9\0 \0c\0d\0\n"s, "a\0b\0\xe9\0 \0c\0d\0\n\0"s}) {
    for (std::size_t cut = 0; cut <= bytes.size(); ++cut) {
      TextDecoder decoder;
      std::string text(decoder.decode(bytes.substr(0, cut), false));
      text += decoder.decode(bytes.substr(cut), true);
      CHECK(text == "ab\xc3\xa9 cd\n");
    }
  }
}

TEST_CASE("words are quoted for the shell only where they have to be") {
  CHECK(shell_quote("dram__bytes.sum,a") == "dram__bytes.sum,a");
  CHECK(shell_quote("") == "''");
  CHECK(shell_quote("$(x) 'y'") == R"('$(x) '\''y'\''')");
}

TEST_CASE("untrusted text cannot steer a terminal") {
  CHECK(printable("a\x1b[31mb\r\n") == "a [31mb \n");
  CHECK(printable("\xff") == "?");
}

TEST_CASE("counts read as English") {
  CHECK(count_of(1, "pass") == "1 pass");
  CHECK(count_of(3650, "pass") == "3,650 passes");
  CHECK(count_of(2, "launch") == "2 launches");
}

}  // namespace
}  // namespace metric_bisect
