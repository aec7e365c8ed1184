#include <re2/re2.h>

#include "tables/csv.h"
#include "tables/layout_translator.h"
#include "tables/table.h"

namespace metric_bisect {
namespace {

class TransposedCsv : public LayoutTranslator {
 public:
  explicit TransposedCsv(RecordSink sink) : sink_(std::move(sink)) {}

  void take_line(std::string_view line) override {
    static const RE2 first_line(R"re("?ID"?([,;\t])"?\d+"?(?:[,;\t]"?\d*"?)*)re", RE2::Latin1);
    if (std::string separator; RE2::FullMatch({line.data(), line.size()}, first_line, &separator)) {
      finish();
      separator_ = separator[0];
      records_.resize(split_record(line, separator_).size());
    }
    if (records_.empty()) return;
    Strings cells = split_record(line, separator_);
    if (cells.size() < 2 || cells[0].empty()) return;
    cells.resize(records_.size());
    for (std::size_t i = 0; i < cells.size(); ++i) records_[i].push_back(std::move(cells[i]));
    check_table_size(records_.size(), records_[0].size());
  }

  void finish() override {
    for (const Strings& record : std::exchange(records_, {})) sink_(record);
  }

 private:
  RecordSink sink_;
  char separator_ = ',';
  std::vector<Strings> records_;  // the header, and then the launches
};

}  // namespace

std::unique_ptr<LayoutTranslator> translate_transposed_csv(RecordSink sink) {
  return std::make_unique<TransposedCsv>(std::move(sink));
}

}  // namespace metric_bisect
