#include "store/journal.h"

#include <doctest/doctest.h>

#include <algorithm>

#include "base/error.h"
#include "base/files.h"
#include "process/runner.h"

namespace metric_bisect {
namespace {

struct InFolder {
  Runner runner;
  ScratchFolder folder{runner.scratch()};
  Journal::Identity identity{{"program", "./app"}};
};

TEST_CASE_FIXTURE(InFolder, "a journal cut at any byte keeps its whole lines, and takes more") {
  Journal memory("", identity);
  for (const char* key : {"a", "b", "c"})
    memory.add(key, {.outcome = failure(Category::busy, {"rule", key}, "caf\xc3\xa9")});
  for (std::size_t length = 0; length <= memory.text().size(); ++length) {
    const std::string cut = memory.text().substr(0, length);
    const std::string path = folder.write("journal", cut);
    Journal(path, identity).add("d", {});
    Journal again(path, identity);
    const auto lines = std::count(cut.begin(), cut.end(), '\n');
    CHECK(again.take_result("a").has_value() == (lines >= 2));
    CHECK(again.take_result("c").value_or(ProbeResult{}).outcome.shows({"rule", "c"}) == (lines == 4));
    CHECK(again.take_result("d").has_value());
  }
}

TEST_CASE_FIXTURE(InFolder, "a file that is not this run's journal is refused and left as it is") {
  for (const std::string& text :
       Strings{"my notes", "my\nnotes\n", "{\"a\": 1}\n", Journal("", {{"program", "./other"}}).text(),
               Journal("", identity).text() + "{\"key\": 3}\n"}) {
    const std::string path = folder.write("journal", text);
    CHECK_THROWS_AS(Journal(path, identity), UserError);
    CHECK(read_if_present(path) == text);
  }
}

TEST_CASE_FIXTURE(InFolder, "two runs cannot share a journal") {
  const Journal first(folder.path("journal"), identity);
  CHECK_THROWS_AS(Journal(folder.path("journal"), identity), UserError);
}

TEST_CASE_FIXTURE(InFolder, "a forgotten result is tried again") {
  {
    Journal journal(folder.path("journal"), identity);
    journal.add("a", {});
    journal.forget({"a"});
  }
  CHECK(!Journal(folder.path("journal"), identity).take_result("a"));
}

}  // namespace
}  // namespace metric_bisect
