#include "mending/fake_ncu.h"

#include <algorithm>
#include <sstream>

namespace mending {
namespace {

struct Option {
  bool takes_value = true;
  Words choices;
  char letter = '\0';
};

const std::map<std::string, Option>& known_options() {
  static const std::map<std::string, Option> options{
      {"help", {false}},
      {"version", {false}},
      {"query-metrics", {false}},
      {"csv", {false}},
      {"nvtx", {false}},
      {"call-stack", {false}},
      {"force-overwrite", {false, {}, 'f'}},
      {"metrics", {}},
      {"chips", {}},
      {"log-file", {}},
      {"export", {true, {}, 'o'}},
      {"print-units", {}},
      {"clock-control", {}},
      {"nvtx-include", {}},
      {"kill", {}},
      {"kernel-name", {true, {}, 'k'}},
      {"launch-skip", {true, {}, 's'}},
      {"launch-count", {true, {}, 'c'}},
      {"page", {true, {"details", "raw", "source"}}},
      {"cache-control", {true, {"all", "none"}}},
      {"import-source", {true, {"yes", "no"}}},
      {"profile-from-start", {true, {"on", "off"}}},
      {"kernel-name-base", {true, {"function", "demangled", "mangled"}}},
      {"replay-mode", {true, {"kernel", "application", "range"}}},
      {"target-processes", {true, {"all", "application-only"}}},
      {"filter-mode", {true, {"global", "per-launch-config"}}}};
  return options;
}

std::string help() {
  std::string text;
  for (const auto& [name, option] : known_options()) {
    text +=
        option.letter == '\0' ? "  --" + name : std::string("  -") + option.letter + " [ --" + name + " ]";
    text += option.takes_value ? " arg   An option.\n" : "   An option.\n";
    for (const auto& choice : option.choices) text += std::string(20, ' ') + choice + "\n";
  }
  return text;
}

std::string quoted(const Words& cells) {
  std::string line;
  for (const auto& cell : cells) line += (line.empty() ? "\"" : ",\"") + cell + "\"";
  return line + "\n";
}

class Ncu {
 public:
  Ncu(const World& world, const std::vector<Process>& processes) : world_(world), processes_(processes) {}

  NcuRun run(const Words& words, bool has_stubs_on_path) {
    if (const std::string refusal = parse(words); !refusal.empty()) return {1, "==ERROR== " + refusal + "\n"};
    if (has("help")) return {0, help()};
    if (has("version")) return {0, "Version 2025.3.1.0 (build 1)\n"};
    if (has("query-metrics")) {
      for (const auto& name : listed_metrics())
        run_.output += quoted({name.substr(0, name.find('.')), "Counter", "byte", "things"});
      return run_;
    }
    if (const std::string refusal = clash(); !refusal.empty()) return {1, "==ERROR== " + refusal + "\n"};
    const bool is_builtin = program_.back() == "--builtin-kernel";
    if (!is_builtin && program_ != Words{"./app"} && program_ != Words{"true"})
      return {.status = 1, .has_started_another_program = true};

    run_.log_path = value("log-file");
    if (has_stubs_on_path)
      return {
          1,
          "==ERROR== Nsight Compute failed to connect to the CUDA driver (stub libcuda.so[.1] on path?).\n",
          run_.log_path};
    run_.output = "==PROF== Connected to process 7\n";
    if (is_builtin) profile({{{{.function = "builtin"}}}});
    if (!is_builtin) profile(program_[0] == "true" ? std::vector<Process>{} : processes_);
    return run_;
  }

 private:
  bool has(const std::string& name) const { return options_.contains(name); }
  std::string value(const std::string& name) const { return has(name) ? options_.at(name).back() : ""; }

  // Each of these two gives the words of a refusal, or none.
  std::string parse(const Words& words) {
    auto word = words.begin();
    for (; word != words.end() && word->starts_with('-'); ++word) {
      const auto option = std::find_if(known_options().begin(), known_options().end(), [&](const auto& each) {
        return *word == "--" + each.first || (*word)[1] == each.second.letter;
      });
      if (option == known_options().end())
        return "unrecognised option '" + *word + "'. Use --help for further details.";
      const auto& [name, known] = *option;
      const bool is_joined = (*word)[1] != '-' && word->size() > 2;
      if (known.takes_value && !is_joined && word + 1 == words.end())
        return "the required argument for option '--" + name + "' is missing";
      const std::string given = is_joined ? word->substr(2) : (known.takes_value ? *++word : "");
      const bool is_a_choice =
          known.choices.empty() || std::count(known.choices.begin(), known.choices.end(), given) > 0;
      const bool is_a_number =
          !name.starts_with("launch-") || given.find_first_not_of("0123456789") == std::string::npos;
      if (!is_a_choice || !is_a_number)
        return "the argument for option '--" + name + "' is invalid. Use --help for further details.";
      options_[name].push_back(given);
    }
    program_.assign(word, words.end());
    return {};
  }

  std::string clash() const {
    for (const std::string name : {"kernel-name", "profile-from-start", "filter-mode"}) {
      if (value("replay-mode") == "range" && has(name))
        return "Option " + name + " is not supported during range replay.";
    }
    if (has("nvtx-include") && !has("nvtx")) return "--nvtx-include requires --nvtx";
    if (value("kill") == "yes" && !has("launch-count"))
      return "--kill cannot be used when launch count is zero.";
    return program_.empty() ? "Missing executable to launch." : "";
  }

  Filters filters() const {
    Filters all{.kernel = value("kernel-name"),
                .sees_whole_names = value("kernel-name-base") == "demangled",
                .ranges = has("nvtx-include") ? options_.at("nvtx-include") : Words{},
                .waits_for_start = value("profile-from-start") == "off",
                .skip = has("launch-skip") ? std::stoi(value("launch-skip")) : 0,
                .counts_each_shape = value("filter-mode") == "per-launch-config"};
    if (has("launch-count")) all.count = std::stoi(value("launch-count"));
    return all;
  }

  Words metrics() const {
    Words names;
    for (const auto& list : has("metrics") ? options_.at("metrics") : Words{}) {
      std::istringstream stream(list);
      for (std::string name; std::getline(stream, name, ',');) names.push_back(name);
    }
    return names;
  }

  // The error with which ncu itself gives up at this launch, or none.
  std::string error_at(const Launch& launch, const Words& names) const {
    const auto hidden =
        std::find_if(names.begin(), names.end(), [](const auto& name) { return name.starts_with("nvlrx"); });
    if (hidden != names.end()) return "Unable to access the following metric: " + *hidden + ".";
    const std::set<std::string> sorted(names.begin(), names.end());
    if (!world_.conflict.empty() &&
        std::includes(sorted.begin(), sorted.end(), world_.conflict.begin(), world_.conflict.end()))
      return "UnknownError";
    const bool is_replayed = names.size() > 2 && value("replay-mode") != "application";
    return is_replayed && launch.function == world_.unreplayable ? "LaunchFailed" : "";
  }

  void profile(const std::vector<Process>& processes) {
    const Words names = metrics();
    const Words listed = listed_metrics();
    Words heading{
        "ID", "Process ID", "Kernel Name", "Block Size", "Grid Size", "Device", "profiler__replayer_passes"};
    Words units{"", "", "", "", "", "", "pass"};
    heading.insert(heading.end(), names.begin(), names.end());
    units.resize(heading.size(), "byte");
    std::string table;
    int rows = 0;
    std::vector<Launch> seen;
    std::map<int, int> process_of;  // by launch
    for (const Process& process : processes) {
      if (value("replay-mode") == "range" ||
          (process.is_child && value("target-processes") == "application-only"))
        continue;
      for (const Launch& launch : process.launches) {
        process_of[launch.id] = process.launches[0].id;
        if (!launch.is_in_graph) seen.push_back(launch);
      }
    }
    int timed = 0;
    for (const Launch& launch : chosen_of(seen, filters())) {
      if (const std::string error = error_at(launch, names); !error.empty()) {
        run_.output +=
            "==ERROR== " + error + "\n==ERROR== Failed to profile \"" + launch.function + "\" in process 7\n";
        run_.status = 9;
        break;
      }
      Words cells{std::to_string(rows++),
                  std::to_string(process_of[launch.id]),
                  launch.whole_name(),
                  "(32, 1, 1)",
                  "(" + std::to_string(launch.blocks) + ", 1, 1)",
                  "0",
                  std::to_string((names.size() + 1) / 2)};
      for (const auto& name : names) {
        const bool is_listed = std::count(listed.begin(), listed.end(), name) > 0;
        cells.push_back(is_listed ? std::to_string(run_.values[{launch.id, name}] = value_of(launch.id, name))
                                  : "n/a");
      }
      table += quoted(cells);
      if (launch.function == world_.overlapping ||
          (launch.function == world_.timed && ++timed == World::kDeadline)) {
        run_.status = 1;
        break;
      }
    }
    if (rows > 0) run_.output += quoted(heading) + quoted(units) + table;
    if (run_.status != 0)
      run_.output +=
          "==ERROR== The application returned an error code (" + std::to_string(run_.status) + ").\n";
    if (run_.status == 0 && rows == 0) run_.output += "==WARNING== No kernels were profiled.\n";
  }

  const World& world_;
  const std::vector<Process>& processes_;
  std::map<std::string, Words> options_;
  Words program_;
  NcuRun run_;
};

}  // namespace

Words listed_metrics() {
  Words names = all_metrics();
  names.emplace_back("l1tex__requests.sum");
  return names;
}

NcuRun run_ncu(const World& world, const std::vector<Process>& processes, const Words& words,
               bool has_stubs_on_path) {
  return Ncu(world, processes).run(words, has_stubs_on_path);
}

}  // namespace mending
