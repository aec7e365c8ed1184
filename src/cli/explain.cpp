#include "triage/explain.h"

#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "base/files.h"
#include "cli/output.h"
#include "cli/terminal.h"
#include "report/text.h"
#include "store/documents.h"

namespace metric_bisect {

int run_explain(const Arguments& arguments) {
  Options options("explain LOG... | -",
                  "Names the cause in each log, with its fix. Exits 1 if a log shows neither a known cause "
                  "nor a good end.",
                  {"explain ncu.log", "explain --json logs/*.log"});
  options.allow_operands();
  options.add_choice("platform", "NAME",
                     "show only the fixes for bare-metal, container, rented, jetson or wsl",
                     platform_names());
  options.add_repeatable("rules", "PATH", "a rule file or folder, on top of the stock rules");
  options.add_flag("json", "print one JSON document");
  add_out_option(options, "save the JSON here");
  if (!options.parse(arguments)) return exit_code::kAnswered;
  if (options.operands().empty())
    throw UserError("explain needs a log: give its path, or - for standard input.");
  const std::string platform = options.has("platform") ? options.choice("platform") : "";
  const OutputFile file(options, arguments,
                        {"result of explain", R"(\A\{\s*"format": *"metric-bisect/explanation")", false});
  const auto rules = load_rules(options.texts("rules"));

  const Secrets secrets;
  std::vector<LogExplanation> logs;
  for (const auto& path : options.operands()) {
    try {
      LogReader reader(*rules, secrets, platform);
      stream_file(path, "log", limits::kLogBytes, [&](std::string_view bytes) { reader.feed(bytes); });
      logs.push_back(reader.finish(path));
    } catch (const UserError& error) {
      // One bad path among many does not cost the others' answers.
      tell(std::string("metric-bisect: ") + error.what());
    }
  }
  if (logs.empty()) return exit_code::kBadInput;
  if (options.has("out")) file.write(explanation_to_json(logs), logs.size() == options.operands().size());
  if (!is_standard_output(options.text("out")))
    write_stdout(options.has("json") ? explanation_to_json(logs) : to_text(logs, screen_of(STDOUT_FILENO)));
  if (logs.size() < options.operands().size()) return exit_code::kBadInput;
  const bool unknown = std::any_of(logs.begin(), logs.end(), [](const auto& log) {
    return log.verdict == Verdict::of(Category::unknown);
  });
  return unknown ? exit_code::kFailed : exit_code::kAnswered;
}

}  // namespace metric_bisect
