#include "diagnose/environment/additions.h"

#include <re2/re2.h>

#include <algorithm>
#include <filesystem>
#include <string>
#include <utility>

#include "environment/toolkit.h"

namespace metric_bisect {
namespace {

constexpr std::size_t kMostFoldersToTry = 4;

class AdditionList {
 public:
  explicit AdditionList(const Environment& environment) : environment_(environment) {}

  void put_first(const std::string& name, const std::string& entry, const Message& cause) {
    Strings entries = entries_of(environment_, name);
    if (!entries.empty() && entries.front() == entry) return;
    std::erase(entries, entry);
    entries.insert(entries.begin(), entry);
    add({{name, join(entries, ":")}}, {name + "=" + entry}, cause);
  }

  // There it cannot hide a program that the command already finds.
  void put_last_on_path(const std::string& folder, const Message& cause) {
    const std::string path = environment_.contains("PATH") ? environment_.at("PATH") : "";
    add({{"PATH", path + ":" + folder}}, {"PATH=" + folder}, cause);
  }

  void set(const Strings& assignments, const Message& cause) {
    add(changed_by(assignments, {}), assignments, cause);
  }

  Edits take() { return std::move(additions_); }

 private:
  // `added` has NAME=VALUE for each variable, or for each entry of a path list.
  void add(const Environment& variables, const Strings& added, const Message& cause) {
    const Strings change = change_between({}, variables);
    const auto is_the_same = [&](const Edit& other) { return other.recipe.environment == change; };
    if (changed_by(change, environment_) == environment_ ||
        std::any_of(additions_.begin(), additions_.end(), is_the_same))
      return;
    additions_.push_back({.recipe = {.environment = change},
                          .changes = {say("Add {} to the environment.", private_text(join(added, " and ")))},
                          .proves = {{.cause = {cause}, .detail = BadEnvironment{added}}}});
  }

  const Environment& environment_;
  Edits additions_;
};

Strings first_few(Strings folders) {
  folders.resize(std::min(folders.size(), kMostFoldersToTry));
  return folders;
}

Strings cupti_folders(const Strings& command) {
  Strings folders;
  for (const auto& library : installed_cuptis(command))
    folders.push_back(std::filesystem::path(library).parent_path());
  return first_few(folders);
}

// Each of the rule's texts is one thing to try, and may stand for several.
void add_from_rule(const Rule& rule, const Strings& command, AdditionList& list) {
  std::error_code ignored;
  for (const auto& text : rule.try_variables) {
    // Only the profiler knows its own libraries, so a workaround tries those.
    if (contains(text, kOwnCuptiMark)) continue;
    for (const auto& folder : contains(text, "{cupti}") ? cupti_folders(command) : Strings{""}) {
      Strings assignments = split(text, " ");
      for (auto& assignment : assignments)
        assignment = replace_all(replace_all(assignment, "{cupti}", folder), "{here}",
                                 std::filesystem::current_path(ignored).string());
      list.set(assignments, say("It works with {}.", private_text(join(assignments, " "))));
    }
  }
}

void add_what_sudo_reset(AdditionList& list) {
  Strings assignments;
  for (const auto& [name, value] : environment_before_sudo()) {
    if (contains(Strings{"PATH", "LD_LIBRARY_PATH", "PYTHONPATH", "CUDA_HOME"}, name))
      assignments.push_back(name + "=" + value);
  }
  if (!assignments.empty()) list.set(assignments, say("sudo has reset variables that it needs."));
}

}  // namespace

Edits additions_for(const Outcome& failure, const Environment& environment, const Strings& command,
                    const RuleBase& rules) {
  AdditionList list(environment);
  if (const Rule* rule = rules.find(failure.signature.rule)) add_from_rule(*rule, command, list);
  add_what_sudo_reset(list);

  // The first library that a loader's message names may be only the one that needs the other.
  std::string library;
  if (!RE2::PartialMatch(failure.message, R"((lib[\w+-]+\.so[.\d]*): cannot open)", &library))
    RE2::PartialMatch(failure.message, R"((lib[\w+-]+\.so(?:\.\d+)*))", &library);
  for (const auto& folder : library.empty() ? Strings{} : first_few(folders_with_library(library, command)))
    list.put_first("LD_LIBRARY_PATH", folder,
                   say("It needs {}, which is in {}.", library, private_text(folder)));

  const bool may_be_cupti =
      RE2::PartialMatch(failure.message + failure.signature.rule, "(?i)cupti|nvprof-libraries|framework-");
  for (const auto& folder : may_be_cupti ? cupti_folders(command) : Strings{})
    list.put_first("LD_LIBRARY_PATH", folder, say("It works with the CUPTI in {}.", private_text(folder)));
  // A framework finds its own copy before it looks at that path.
  for (const auto& other :
       may_be_cupti&& failure.category != Category::setup ? first_few(installed_cuptis(command)) : Strings{})
    list.put_first("LD_PRELOAD", other, say("It works with the CUPTI {}.", private_text(other)));
  if (may_be_cupti || failure.category == Category::version_mismatch) {
    for (const auto& folder : first_few(folders_with_library("libcudart.so*", {})))
      list.put_first("LD_LIBRARY_PATH", folder,
                     say("It works with the toolkit's libraries in {}.", private_text(folder)));
  }
  if (std::string program;
      RE2::PartialMatch(failure.message, R"(([\w.+-]+): (?:command )?not found)", &program)) {
    for (const auto& path : first_few(installed_versions(program)))
      list.put_last_on_path(std::filesystem::path(path).parent_path(),
                            say("It needs {}.", private_text(path)));
  }
  return list.take();
}

}  // namespace metric_bisect
