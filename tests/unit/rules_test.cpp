#include <doctest/doctest.h>
#include <fmt/format.h>

#include <set>

#include "base/error.h"
#include "rules/advice.h"
#include "rules/classifier.h"
#include "rules/rule_file.h"
#include "support/planted.h"

namespace metric_bisect {
namespace {

using planted::stock_rules;

std::string verdict_of(const std::string& log) {
  const auto matches = classify(stock_rules(), log);
  return matches.empty() ? "ok" : std::string(name_of(matches[0].category));
}

std::string wrap(const std::string& line, std::size_t width, bool at_spaces, const std::string& prefix) {
  std::string text;
  for (std::size_t at = 0; at < line.size();) {
    std::size_t end = std::min(at + width, line.size());
    if (at_spaces) end = std::min(line.find(' ', end), line.size());
    text += prefix + line.substr(at, end - at) + "\n";
    at = end + (at_spaces ? 1 : 0);
  }
  return text;
}

TEST_CASE("every stock rule is whole, and holds on its own examples") {
  CHECK(join(check_examples(stock_rules()), "\n") == "");
  std::set<Category> categories;
  for (const Rule& rule : stock_rules().rules()) {
    CAPTURE(rule.id);
    CHECK(
        (!rule.cause.empty() && !rule.source.empty() && !rule.matches.empty() && !rule.non_matches.empty()));
    categories.insert(rule.category);
    for (const auto& subject : rule.clue_for)
      CHECK((subject == "any" || parse_category(subject) || stock_rules().find(subject) != nullptr));
  }
  CHECK(categories.size() == category_names().size());
}

TEST_CASE("the root cause comes before follow-on lines and hints") {
  CHECK(
      verdict_of(
          "==ERROR== An error was reported by the driver\n==ERROR== Profiling failed because a driver "
          "resource was unavailable.\n"
          "==ERROR== The application returned an error code (9).\n==WARNING== No kernels were profiled.\n") ==
      "busy");
  CHECK(verdict_of("If you see CUPTI_ERROR_INSUFFICIENT_PRIVILEGES, refer to the guide\nfailed with error "
                   "CUPTI_ERROR_NOT_INITIALIZED (15)\n") == "version-mismatch");
  CHECK(verdict_of("==ERROR== Failed to profile \"k\"\n==ERROR== The tape is jammed.\n==WARNING== No kernels "
                   "were profiled.\n") == "unknown");
  CHECK(
      verdict_of(
          "==WARNING== No kernels were profiled.\n==ERROR== An error occurred while trying to profile.\n") ==
      "no-kernels");
}

TEST_CASE("a message is found however it was wrapped and prefixed") {
  const std::string busy =
      "==ERROR== The run stopped. Profiling failed because a driver resource was unavailable at the time of "
      "launch.";
  const std::string hint =
      "INFO: a long enough start of a line. If you see CUPTI_ERROR_INSUFFICIENT_PRIVILEGES, refer to the "
      "guide for it.";
  const std::string code =
      "worker 3 says that the call to begin a session failed with CUPTI_ERROR_HARDWARE_BUSY and it will now "
      "stop.";
  for (std::size_t width = 32; width < 100; width += 3) {
    for (const char* prefix : {"", "> ", "[rank3]: ", "[1,0]<stderr>:", " 12: ", "2025-01-02T03:04:05.678Z ",
                               "\x1b[31m", "web-1  | "}) {
      for (const bool at_spaces : {true, false}) {
        if (!at_spaces && *prefix != 0) continue;
        CAPTURE(wrap(busy, width, at_spaces, prefix));
        CHECK(verdict_of(wrap(busy, width, at_spaces, prefix)) == "busy");
        CHECK(verdict_of(wrap(code, width, at_spaces, prefix)) == "busy");
        CHECK(verdict_of(wrap(hint, width, at_spaces, prefix)) == "ok");
      }
    }
  }
}

TEST_CASE("a message keeps its line and code at any place in a long stream") {
  const std::string line(63, 'x');
  for (const std::size_t before : {0U, 4095U, 4096U, 4097U, 4160U, 4161U, 20480U, 20481U, 20485U}) {
    std::string log;
    for (std::size_t i = 0; i < 26000; ++i)
      log += (i == before ? "==1== Error: Internal profiling error 4277:51." : line) + "\r\n";
    const auto matches = classify(stock_rules(), log);
    REQUIRE(matches.size() == 1);
    CHECK(matches[0].line == before + 1);
    CHECK(matches[0].code == "4277:51");
  }
}

TEST_CASE("a result code has one signature, by name or by number") {
  for (const char* log :
       {"cuptiX failed: CUPTI_ERROR_HARDWARE_BUSY", "cuptiX(&p) failed with error 26.", "CUPTI error 26"}) {
    CHECK(outcome_of(classify(stock_rules(), log).at(0)).signature == Signature{"cupti-result", "26"});
  }
}

TEST_CASE("healthy output is not a failure") {
  for (const char* log : {"Max error: 0.000000", "Test PASSED, 0 errors", "error = 1e-7",
                          "Kernel: computeError(int)", "CUDA error: no error", "epoch 3 train error: 0.25",
                          "cuptiGetVersion returned 0", "ECC Errors: N/A", "[  PASSED  ] 3 tests."}) {
    CAPTURE(log);
    CHECK(verdict_of(log) == "ok");
  }
}

TEST_CASE("a later file overrides a rule by its id") {
  const auto file = [](const char* category) {
    return parse_rule_file(fmt::format("[[rule]]\nid='a'\ncategory='{}'\npatterns=['boom']", category), "f");
  };
  const RuleBase rules({file("busy"), file("setup")});
  CHECK(rules.rules().size() == 1);
  CHECK(classify(rules, "boom").at(0).category == Category::setup);
}

TEST_CASE("a broken rule file is refused with its line") {
  const std::string start = "[[rule]]\nid = 'a'\n";
  std::string deep = "a";
  for (int i = 0; i < 100000; ++i) deep += ".a";
  for (const std::string& third_line :
       Strings{"category = 'bussy'", "patterns = ['(']\ncategory = 'busy'", "patern = 'x'",
               "cause = ", "cause = 3", "patterns = ['x*']\ncategory = 'busy'", deep + " = 1",
               "[" + deep + "]", "x = {" + deep + " = 1}", "x = " + std::string(100000, '[')}) {
    CAPTURE(clip(third_line, 40));
    try {
      parse_rule_file(start + third_line, "mine.toml");
      FAIL("accepted");
    } catch (const UserError& error) {
      CHECK(std::string(error.what()).starts_with("mine.toml:3: "));
    }
  }
}

}  // namespace
}  // namespace metric_bisect
