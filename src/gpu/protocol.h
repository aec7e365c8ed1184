// What the main process and the profiler core say to each other, as one line a message. Both sides come
// from one build, so this is no public format.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/catalog.h"
#include "model/launches.h"
#include "model/selection.h"
#include "model/traced_work.h"

namespace metric_bisect {

// The path of the libcupti to load.
constexpr const char* kCuptiVariable = "METRIC_BISECT_LIBCUPTI";
// For the injected library: the file with its request, and the folder for each process's replies.
constexpr const char* kRequestVariable = "METRIC_BISECT_REQUEST";
constexpr const char* kRepliesVariable = "METRIC_BISECT_REPLIES";

// It is set where the program's calls and NVTX ranges are to be timed. NVTX may start before the request is
// read.
constexpr const char* kTimelineVariable = "METRIC_BISECT_TIMELINE";
// Once a file of this name is in that folder, the program is about to be ended, and its last rows are wanted.
constexpr const char* kLastCallFile = "last-call";
// A process that cannot reach the folder starts a line on its stderr with this.
constexpr const char* kCollectingIsOff = "metric-bisect: collecting is off in this process: ";

// How launchers tell a process its rank. The first that is set counts, since torchrun may run under the
// others.
struct RankVariables {
  const char* rank;
  const char* job_size;
  const char* local_rank = nullptr;
  const char* local_size = nullptr;
};
constexpr std::array<RankVariables, 5> kRankVariables{
    {{"RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE"},
     {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
     {"PMI_RANK", "PMI_SIZE"},
     {"PMIX_RANK", "SLURM_STEP_NUM_TASKS"},
     {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}}};

// A process keeps these in a mapped file, and adds to them where it makes a launch. So the main process knows
// what is missing, however the process ends.
struct LiveCounts {
  std::uint64_t launches_due = 0;    // to have values, or to be counted as left out
  std::uint64_t kernels_made = 0;    // that a trace is due to have
  std::uint64_t kernels_traced = 0;  // of those, and in the trace's file
  std::uint64_t other_clients = 0;   // how often the program's own profiler has asked for CUPTI
};
constexpr const char* kCountsExtension = ".counts";
// The files of a process's TraceRecords and HostRecords.
constexpr const char* kTraceExtension = ".trace";
constexpr const char* kHostExtension = ".host";

// Launches by their numbers in their process, with both ends.
struct LaunchSpan {
  std::uint64_t first = 0;
  std::uint64_t last = 0;
};

enum class Operation {
  list_chips,
  describe_libraries,
  list_metrics,
  list_suffixed_metrics,
  survey_devices,

  check_image,
  configure,
  collect,
  trace,
  combine,
  describe,
};

// Where one pass left one launch's counters: a range in one of the request's counter files.
struct CounterSource {
  std::size_t file = 0;
  std::size_t range = 0;
};

struct WorkerRequest {
  Operation operation = Operation::configure;
  std::string chip;
  std::string image_path;
  bool sampling = false;
  std::vector<std::string> metrics;
  std::optional<int> image_device;  // a survey also reads this device's availability image

  // For the injected library.
  Selection selection;
  Replay replay = Replay::kernel;
  int pass = 0;                          // of application replay
  std::string counters_folder;           // where a pass leaves its counters, if there are several passes
  std::vector<std::size_t> group_sizes;  // for rotation: the metrics are several configurations, end to end
  std::vector<LaunchSpan> read_singly;   // each of these launches is a batch by itself
  bool keeps_branches_whole = false;     // a graph with branches is not run by node
  std::uint64_t sample_cycles = 0;
  // A trace needs none unless the launches are to be counted, or ended, as they are made.
  bool makes_choices = true;
  bool also_traces = false;               // while it collects
  std::vector<std::string> other_cuptis;  // that the program may load for a profiler of its own

  // For `combine`.
  std::vector<std::string> counter_files;
  std::vector<std::vector<CounterSource>> sources;  // for each launch
};

struct DeviceFacts {
  std::string name;
  std::string chip;
  int capability = 0;   // 90 for 9.0
  std::string refusal;  // why CUPTI will not profile it; empty if it will
};

// In the request's order, and absent where there is none.
using Values = std::vector<std::optional<double>>;

struct LaunchRecord {
  std::string kernel;
  int device = 0;
  std::string grid;
  std::string block;
  std::uint64_t number = 0;  // among all of its process's launches, from 1
  std::uint32_t call = 0;    // CUPTI's number for the call that made it. A graph's node has none.
  std::optional<std::uint64_t> stream;
  std::string nvtx_range;
  std::optional<int> registers;
  std::optional<std::uint64_t> shared_memory;
  double sm_share = 1;  // of the GPU's SMs, which is less in a green context
  RowFlags flags;
  std::uint64_t launches = 1;  // more in a row of rotation
  std::size_t range = 0;       // in the reply's counter file
  Values values;
};

struct WorkerReply {
  std::string error;  // text for the rules; empty on success
  std::string cupti_version;
  std::string cupti_path;
  std::string nvperf_path;
  int driver_cuda_version = 0;  // 13000 for 13.0
  bool is_older_than_gpu = false;
  int passes = 0;
  std::vector<std::string> names;
  std::vector<CatalogEntry> catalog;
  Catalog::Suffixes suffixes;
  std::vector<DeviceFacts> devices;
  std::string image;  // hexadecimal
  std::vector<std::string> units;
  std::vector<std::string> descriptions;
  std::vector<LaunchRecord> launches;
};

// One line of the file that each of the program's processes writes.
struct ProcessReply {
  std::string error;  // text for the rules
  std::string rank;   // as the launcher numbers the process
  std::string host;
  std::int64_t first_rank = 0;  // of those that its launcher says it has started
  std::int64_t ranks = 0;
  std::string cupti;  // the path of the one in use
  int passes = 0;
  std::vector<std::string> units;

  // Sent before a launch is measured, in case the process dies before its values are read.
  std::uint64_t entering = 0;
  std::string entering_kernel;
  // How many of those launches are now accounted for, with values or without.
  std::uint64_t settled = 0;
  std::optional<LaunchSpan> unmatched;  // a batch whose ranges could not be matched to its launches
  std::vector<LaunchRecord> launches;
  std::string counter_file;

  // Of a trace, whose records are in a file beside this one. These lists go on from the last reply's.
  std::vector<TracedWork> works;
  std::vector<TracedScope> scopes;
  std::vector<NvtxRange> host_names;
  std::uint64_t dropped_records = 0;

  std::optional<LaunchCounts> launch_counts;  // replaces the one before
  bool awaits_kill = false;                   // it has profiled its last launch
  bool has_finished = false;                  // it will profile nothing more
};

// Each encodes to one line, with its newline.
std::string encode(const WorkerRequest& request);
std::string encode(const WorkerReply& reply);
std::string encode(const ProcessReply& reply);
std::optional<WorkerRequest> decode_request(std::string_view line);
// Nothing for a line that is not a reply, such as a library's own output.
std::optional<WorkerReply> decode_reply(std::string_view line);
std::optional<ProcessReply> decode_process_reply(std::string_view line);

}  // namespace metric_bisect
