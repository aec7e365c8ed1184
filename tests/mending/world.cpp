#include "mending/world.h"

#include <algorithm>
#include <array>
#include <functional>
#include <random>
#include <regex>

namespace mending {
namespace {

bool is_found(const std::string& pattern, const std::string& text) {
  static std::map<std::string, std::regex> compiled;
  return std::regex_search(text, compiled.try_emplace(pattern, pattern).first->second);
}

bool passes(const Launch& launch, const Filters& filters) {
  const std::string name = filters.sees_whole_names ? launch.whole_name() : launch.function;
  const std::string& wanted = filters.kernel;
  const bool has_name =
      wanted.starts_with("regex:") ? is_found(wanted.substr(6), name) : wanted.empty() || wanted == name;
  const bool is_in_range = filters.ranges.empty() ||
                           std::count(filters.ranges.begin(), filters.ranges.end(), launch.range + "/") > 0;
  return has_name && is_in_range && (!filters.waits_for_start || launch.is_after_start) &&
         (filters.skipped_kernel.empty() || !is_found(filters.skipped_kernel, name));
}

std::string joined(const Words& words) {
  std::string text;
  for (const auto& word : words) text += (text.empty() ? "" : ",") + word;
  return text;
}

class Maker {
 public:
  explicit Maker(unsigned seed) : random_(seed) {}

  World make() {
    make_program();
    do {
      choose_filters();
    } while (world_.asked().empty());
    Words good(all_metrics().begin(), all_metrics().begin() + kGoodMetrics);
    std::shuffle(good.begin(), good.end(), random_);
    world_.metrics.assign(good.begin(), good.begin() + between(1, 4));
    typed_ = world_.meant;

    // One case in twelve has no fault, and has to be called ok.
    const std::size_t wanted = one_in(12) ? 0 : static_cast<std::size_t>(between(1, 3));
    std::vector<Kind> all = kinds();
    std::shuffle(all.begin(), all.end(), random_);
    for (const Kind& kind : all) {
      if (world_.faults.size() < wanted && (this->*kind.plant)()) world_.faults.emplace_back(kind.name);
    }
    write_command();
    return world_;
  }

 private:
  static constexpr int kGoodMetrics = 6;
  struct Kind {
    const char* name;
    bool (Maker::*plant)();  // false if this world has no room for it
  };

  static std::vector<Kind> kinds() {
    return {{"misspelt kernel", &Maker::misspell_kernel},
            {"skip past the end", &Maker::skip_too_many},
            {"range with no slash", &Maker::drop_slash},
            {"no --nvtx", &Maker::drop_nvtx},
            {"never started", &Maker::wait_for_no_start},
            {"range replay", &Maker::use_range_replay},
            {"child not followed", &Maker::ignore_child},
            {"misspelt option", &Maker::misspell_option},
            {"misspelt --metrics", &Maker::misspell_list},
            {"refused value", &Maker::misspell_value},
            {"name as its base", &Maker::give_name_as_base},
            {"equals sign", &Maker::use_equals_sign},
            {"space after a comma", &Maker::put_space_after_comma},
            {"value after a flag", &Maker::give_flag_a_value},
            {"stub driver", &Maker::put_stubs_on_path},
            {"hidden metrics", &Maker::add_hidden_metrics},
            {"misspelt metric", &Maker::misspell_metric},
            {"conflict", &Maker::add_conflict},
            {"unreplayable kernel", &Maker::add_unreplayable},
            {"overlapping kernel", &Maker::add_overlapping},
            {"deadline", &Maker::add_deadline},
            {"graph", &Maker::put_in_graph}};
  }

  int between(int least, int most) {
    return least + static_cast<int>(random_() % static_cast<unsigned>(most - least + 1));
  }
  bool one_in(int chances) { return between(1, chances) == 1; }
  template <class Item>
  Item one_of(const std::vector<Item>& items) {
    return items[random_() % items.size()];
  }

  void make_program() {
    Words names{"gemm_nn",    "gemm_tn",   "softmax",  "layer_norm",
                "reduce_sum", "transpose", "quantize", "dequantize"};
    std::shuffle(names.begin(), names.end(), random_);
    names.resize(static_cast<std::size_t>(between(2, 6)));
    const auto some_launches = [&](int most, const std::string& range) {
      std::vector<Launch> launches(static_cast<std::size_t>(between(1, most)));
      for (Launch& launch : launches)
        launch = {.function = one_of(names), .blocks = between(1, 2), .range = range};
      return launches;
    };
    calls_start_ = one_in(2);
    const auto make_process = [&] {
      Process process{some_launches(4, "")};
      std::vector<Launch> step = some_launches(3, "forward");
      for (const Launch& launch : some_launches(3, "backward")) step.push_back(launch);
      for (int steps = between(1, 5); steps > 0; --steps) {
        for (Launch launch : step) {
          launch.is_after_start = calls_start_;
          process.launches.push_back(launch);
        }
      }
      return process;
    };
    world_.processes = {make_process()};
    if (one_in(4)) {
      world_.has_ranks = true;
      world_.processes.push_back(one_in(2) ? world_.processes[0] : make_process());
    } else if (one_in(4)) {
      if (one_in(2)) world_.processes.push_back(make_process());
      world_.processes.back().is_child = true;
    }
    int id = 0;
    for (Process& process : world_.processes) {
      for (Launch& launch : process.launches) launch.id = ++id;
    }
  }

  void choose_filters() {
    Filters& filters = world_.meant = {};
    const std::vector<Launch>& launches = world_.processes[0].launches;
    if (one_in(2)) {
      const std::string name = one_of(launches).function;
      filters.kernel = one_of<std::string>(
          {name, "regex:" + name.substr(0, 4), "regex:^(" + name + "|" + one_of(launches).function + ")$"});
    }
    if (one_in(4)) filters.ranges = {one_of<std::string>({"forward/", "backward/"})};
    filters.waits_for_start = calls_start_ && one_in(3);
    if (one_in(3)) filters.skip = between(1, 8);
    if (one_in(3)) filters.count = between(1, 9);
  }

  bool has_plain_name() const {
    return !typed_.kernel.empty() && !typed_.kernel.starts_with("regex:") &&
           typed_.kernel == world_.meant.kernel && name_option_ == "-k";
  }

  bool slip(const std::string& wrong_word) {
    world_.wrong_words.insert(wrong_word);
    ++world_.slips;
    return true;
  }

  bool misspell_kernel() {
    if (!has_plain_name()) return false;
    std::swap(typed_.kernel[1], typed_.kernel[2]);
    world_.changes_a_filter = true;
    return slip(typed_.kernel);
  }
  bool skip_too_many() {
    typed_.skip = 100;
    world_.changes_a_filter = world_.has_no_meaning = true;
    return slip("100");
  }
  bool drop_slash() {
    if (typed_.ranges.empty()) return false;
    typed_.ranges[0].pop_back();
    return slip(typed_.ranges[0]);
  }
  bool drop_nvtx() {
    has_nvtx_ = typed_.ranges.empty();
    return !has_nvtx_ && slip("--nvtx-include");
  }
  bool wait_for_no_start() {
    if (calls_start_) return false;
    typed_.waits_for_start = world_.changes_a_filter = true;
    return slip("--profile-from-start");
  }
  bool use_range_replay() {
    if (calls_start_ || !typed_.ranges.empty()) return false;
    more_options_.push_back({"--replay-mode", "range"});
    // ncu refuses these with it, and so either may be blamed.
    world_.wrong_words.insert({"-k", "--profile-from-start"});
    return slip("--replay-mode");
  }
  bool ignore_child() {
    const Process& last = world_.processes.back();
    if (!last.is_child || world_.asked().back().id < last.launches[0].id) return false;
    more_options_.push_back({"--target-processes", "application-only"});
    return slip("--target-processes");
  }
  bool misspell_option() {
    more_options_.push_back(one_of<Words>(
        {{"--cache-contrl", "none"}, {"--import-sorce", "yes"}, {"--no-force-overwrite"}, {"-call-stack"}}));
    return slip(more_options_.back()[0]);
  }
  bool misspell_list() {
    list_option_ = "--metrcs";
    return slip(list_option_);
  }
  bool misspell_value() {
    more_options_.push_back({"--page", one_of<std::string>({"all", "Raw"})});
    return slip("--page");
  }
  bool give_name_as_base() {
    if (!has_plain_name()) return false;
    name_option_ = "--kernel-name-base";
    return slip(name_option_);
  }
  bool use_equals_sign() {
    if (typed_.kernel.empty() || name_option_ != "-k") return false;
    name_option_ = "-k=";
    return slip("-k=");
  }
  bool put_space_after_comma() {
    has_space_after_comma_ = world_.metrics.size() > 1;
    return has_space_after_comma_ && slip("--metrics");
  }
  bool give_flag_a_value() {
    more_options_.push_back({"--csv", "true"});
    return slip("--csv");
  }
  bool put_stubs_on_path() { return has_stubs_ = true; }
  bool add_hidden_metrics() {
    for (int place = between(kGoodMetrics, static_cast<int>(all_metrics().size()) - 1); place >= kGoodMetrics;
         --place) {
      world_.bad_metrics.insert(all_metrics()[static_cast<std::size_t>(place)]);
      world_.metrics.push_back(all_metrics()[static_cast<std::size_t>(place)]);
    }
    return true;
  }
  bool misspell_metric() {
    const std::string meant = "l1tex__requests.sum";
    world_.metrics.emplace_back("l1tex__reqests.sum");
    world_.bad_metrics.insert(world_.metrics.back());
    world_.misspelt_metrics[world_.metrics.back()] = meant;
    // The correction may uncover a conflict.
    if (world_.conflict.empty() && !world_.bad_metrics.contains(world_.metrics[0]) && one_in(3)) {
      world_.conflict = {world_.metrics[0], meant};
      world_.faults.emplace_back("conflict with the corrected metric");
    }
    ++world_.slips;
    return true;
  }
  bool add_conflict() {
    if (world_.metrics.size() < 2 || world_.bad_metrics.contains(world_.metrics[1])) return false;
    world_.conflict = {world_.metrics[0], world_.metrics[1]};
    return true;
  }

  // One that was asked for, and has no fault yet.
  bool give_fault_to_kernel(std::string& culprit) {
    const std::string name = one_of(world_.asked()).function;
    if (name == world_.unreplayable || name == world_.overlapping || name == world_.timed) return false;
    culprit = name;
    return true;
  }
  bool add_unreplayable() { return world_.metrics.size() > 2 && give_fault_to_kernel(world_.unreplayable); }
  bool add_overlapping() { return give_fault_to_kernel(world_.overlapping); }
  bool add_deadline() {
    if (!give_fault_to_kernel(world_.timed)) return false;
    const std::vector<Launch> chosen =
        world_.has_ranks ? chosen_of(world_.processes[0].launches, world_.meant) : world_.asked();
    const auto count = std::count_if(chosen.begin(), chosen.end(),
                                     [&](const Launch& each) { return each.function == world_.timed; });
    if (count <= World::kDeadline) world_.timed.clear();
    return !world_.timed.empty();
  }
  bool put_in_graph() {
    const std::string range = one_of(world_.asked()).range;
    for (Process& process : world_.processes) {
      for (Launch& launch : process.launches) launch.is_in_graph = !range.empty() && launch.range == range;
    }
    return !range.empty();
  }

  void write_command() {
    std::vector<Words> options = more_options_;
    if (name_option_ == "-k=") {
      options.push_back({name_option_ + typed_.kernel});
    } else if (!typed_.kernel.empty()) {
      options.push_back({name_option_, typed_.kernel});
    }
    if (!typed_.ranges.empty()) options.push_back({"--nvtx-include", typed_.ranges[0]});
    if (!typed_.ranges.empty() && has_nvtx_) options.push_back({"--nvtx"});
    if (typed_.waits_for_start) options.push_back({"--profile-from-start", "off"});
    if (typed_.skip > 0) options.push_back({one_in(2) ? "-s" : "--launch-skip", std::to_string(typed_.skip)});
    if (typed_.count) options.push_back({one_in(2) ? "-c" : "--launch-count", std::to_string(*typed_.count)});
    if (one_in(4)) options.push_back({"--cache-control", "all"});
    Words metrics = world_.metrics;
    std::shuffle(metrics.begin(), metrics.end(), random_);
    options.push_back({list_option_, joined(metrics)});
    if (has_space_after_comma_)
      options.back() = {list_option_, metrics[0] + ",", joined({metrics.begin() + 1, metrics.end()})};
    std::shuffle(options.begin(), options.end(), random_);

    Words& command = world_.command;
    if (has_stubs_) command = {"env", "LD_LIBRARY_PATH=/opt/app/lib:/opt/cuda/lib64/stubs"};
    if (world_.has_ranks) command.insert(command.end(), {"mpirun", "-n", "2"});
    command.emplace_back("ncu");
    for (const Words& option : options) command.insert(command.end(), option.begin(), option.end());
    command.emplace_back("./app");
  }

  std::mt19937 random_;
  World world_;
  bool calls_start_ = false;
  Filters typed_;
  std::string name_option_ = "-k";
  std::string list_option_ = "--metrics";
  bool has_nvtx_ = true;
  bool has_space_after_comma_ = false;
  bool has_stubs_ = false;
  std::vector<Words> more_options_;
};

}  // namespace

std::string Launch::whole_name() const {
  return function.starts_with("gemm") ? "void blas::" + function + "<float>(float*)"
                                      : function + "(float*, int)";
}

std::vector<Launch> chosen_of(const std::vector<Launch>& launches, const Filters& filters) {
  std::vector<Launch> chosen;
  std::map<std::string, int> seen;
  for (const Launch& launch : launches) {
    if (!passes(launch, filters)) continue;
    const int number =
        ++seen[filters.counts_each_shape ? launch.function + std::to_string(launch.blocks) : ""] -
        filters.skip;
    if (number > 0 && (!filters.count || number <= *filters.count)) chosen.push_back(launch);
  }
  return chosen;
}

const Words& all_metrics() {
  static const Words names{"dram__bytes.sum",  "dram__sectors.sum",  "lts__bytes.sum",
                           "lts__misses.sum",  "sm__cycles.sum",     "sm__warps.sum",
                           "nvlrx__bytes.sum", "nvlrx__packets.sum", "nvlrx__errors.sum"};
  return names;
}

long value_of(int launch, const std::string& metric) {
  return launch * 100L +
         (std::find(all_metrics().begin(), all_metrics().end(), metric) - all_metrics().begin());
}

std::vector<Launch> World::asked() const {
  std::vector<Launch> all;
  for (const Process& process : processes) {
    for (const Launch& launch : has_ranks ? chosen_of(process.launches, meant) : process.launches)
      all.push_back(launch);
  }
  // One ncu counts the launches of all its processes together.
  return has_ranks ? all : chosen_of(all, meant);
}

World make_world(unsigned seed) { return Maker(seed).make(); }

}  // namespace mending
