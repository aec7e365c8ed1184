#pragma once

#include "base/strings.h"

namespace metric_bisect {

namespace exit_code {
constexpr int kAnswered = 0;
constexpr int kFailed = 1;
constexpr int kBadInput = 2;
constexpr int kInconclusive = 3;
constexpr int kInternalError = 70;  // EX_SOFTWARE
}  // namespace exit_code

enum class HelpForm { text, manual, completion };

struct Arguments {
  Strings invocation;  // the whole command line
  std::string command;
  Strings options;  // up to "--"
  Strings program;  // after it
  HelpForm help_form = HelpForm::text;
};

// Each returns the exit code, or throws a UserError.
int run_diagnose(const Arguments& arguments);
int run_check(const Arguments& arguments);
int run_group(const Arguments& arguments);
int run_list(const Arguments& arguments);
int run_port(const Arguments& arguments);
int run_collect(const Arguments& arguments);
int run_merge(const Arguments& arguments);
int run_explain(const Arguments& arguments);
int run_doctor(const Arguments& arguments);
int run_report(const Arguments& arguments);
int run_rules(const Arguments& arguments);

}  // namespace metric_bisect
