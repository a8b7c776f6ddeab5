#include "hotloop/kokkos_ext/cpu_share.hpp"

#include <sched.h>
#include <sys/times.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <fstream>
#include <limits>
#include <memory>
#include <mutex>
#include <sstream>
#include <string>
#include <utility>

#include "hotloop/core/progress.hpp"

namespace hotloop::detail {
namespace {

namespace fs = std::filesystem;

// The kernel counts in ticks of 10 ms, so a shorter interval would be mostly noise.
constexpr double load_interval_seconds = 0.1;
// A core is free if others use less of it than this.
constexpr double tolerated_load = 0.4;
constexpr int most_intervals_to_wait = 32;

bool lists(const std::string& commas, const std::string& name) {
  return ("," + commas + ",").find("," + name + ",") != std::string::npos;
}

// 0 if there is none: v1 then says -1, and v2 "max".
double quota_of(const fs::path& cgroup) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(cgroup / "cpu.max") >> quota >> period)) {
    std::ifstream(cgroup / "cpu.cfs_quota_us") >> quota;
    std::ifstream(cgroup / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? quota / period : 0;
}

// Lines are "id:controllers:path", and v2 names no controller.
fs::path own_cgroup(const fs::path& root, const std::string& controller) {
  std::ifstream file(root / "proc/self/cgroup");
  for (std::string id, controllers, path;
       std::getline(file, id, ':') && std::getline(file, controllers, ':') && std::getline(file, path);) {
    if (lists(controllers, controller)) return path;
  }
  return {};
}

std::vector<int> allowed_cpus() {
  constexpr int most_cpus = 8192;
  std::vector<cpu_set_t> mask(most_cpus / CPU_SETSIZE);
  sched_getaffinity(getpid(), CPU_ALLOC_SIZE(most_cpus), mask.data());
  std::vector<int> cpus;
  for (int cpu = 0; cpu < most_cpus; ++cpu) {
    if (CPU_ISSET_S(cpu, CPU_ALLOC_SIZE(most_cpus), mask.data())) cpus.push_back(cpu);
  }
  return cpus;
}

// A guess at the free cores before there is an interval to judge by, from the threads that can run just now.
int cores_free_now(int allowed) {
  std::string skipped;
  int others = 0;
  std::ifstream("/proc/loadavg") >> skipped >> skipped >> skipped >> others;
  std::error_code unreadable;
  for (const auto& thread : fs::directory_iterator("/proc/self/task", unreadable)) {
    std::string stat;
    std::getline(std::ifstream(thread.path() / "stat"), stat);
    if (stat.find(") R ") != std::string::npos) --others;
  }
  return std::max(1, std::min(allowed, static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN)) - others));
}

class LoadWatch {
 public:
  explicit LoadWatch(std::optional<CpuQuota> quota) : quota_(std::move(quota)) {}

  int free_cores() {
    if (seconds_now() < next_look_) return threads_;
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock || seconds_now() < next_look_) return threads_;
    const Sample now = sample();
    const Sample before = std::exchange(last_, now);
    const double seconds = now.time - before.time;
    double cores = static_cast<double>(cpus_.size()) - (now.others_on_cpus - before.others_on_cpus) / seconds;
    if (quota_) {
      const double left =
          std::ceil(quota_->cores) - (now.others_in_cgroup - before.others_in_cgroup) / seconds;
      cores = std::min(cores, left);
    }
    next_look_ = now.time + load_interval_seconds;
    return threads_ = governor_.update(cores);
  }

 private:
  struct Sample {
    double time, others_on_cpus, others_in_cgroup;
  };

  [[nodiscard]] Sample sample() const {
    const auto ticks_per_second = static_cast<double>(sysconf(_SC_CLK_TCK));
    tms used{};
    times(&used);
    // Children that have ended, such as a function's compiler, are no longer in the way.
    const double own =
        static_cast<double>(used.tms_utime + used.tms_stime + used.tms_cutime + used.tms_cstime) /
        ticks_per_second;
    std::ifstream stat("/proc/stat");
    return {seconds_now(), busy_ticks(stat, cpus_) / ticks_per_second - own,
            quota_ ? cgroup_cpu_seconds(quota_->cgroup) - own : 0};
  }

  std::optional<CpuQuota> quota_;
  std::vector<int> cpus_ = allowed_cpus();
  Sample last_ = sample();
  std::atomic<int> threads_ = cores_free_now(static_cast<int>(cpus_.size()));
  std::atomic<double> next_look_ = last_.time + load_interval_seconds;
  ThreadGovernor governor_{threads_};
  std::mutex mutex_;
};

// Never destroyed: other threads may still be at work while the process exits.
std::atomic<LoadWatch*> load_watch = nullptr;

}  // namespace

std::optional<CpuQuota> find_cpu_quota(const fs::path& root) {
  std::optional<CpuQuota> tightest;
  std::ifstream mounts(root / "proc/self/mountinfo");
  // Lines are "id parent device top mount-point options... - type source options".
  for (std::string line; std::getline(mounts, line);) {
    std::string skipped, top, mount_point, type, options;
    std::istringstream(line) >> skipped >> skipped >> skipped >> top >> mount_point;
    std::istringstream(line.substr(line.find(" - ") + 1)) >> skipped >> type >> skipped >> options;
    if (type != "cgroup2" && !(type == "cgroup" && lists(options, "cpu"))) continue;
    // A container's mount shows only the part of the tree from `top` down.
    const fs::path below = own_cgroup(root, type == "cgroup" ? "cpu" : "").lexically_relative(top);
    if (below.empty() || *below.begin() == "..") continue;
    fs::path cgroup = root / fs::path(mount_point).relative_path();
    for (const fs::path& name : "." / below) {
      if (name != ".") cgroup /= name;
      const double cores = quota_of(cgroup);
      if (cores > 0 && (!tightest || cores < tightest->cores)) tightest = CpuQuota{cores, cgroup};
    }
  }
  return tightest;
}

double cgroup_cpu_seconds(const fs::path& cgroup) {
  double used = 0;
  if (std::ifstream(cgroup / "cpuacct.usage") >> used) return used / 1e9;
  std::ifstream stat(cgroup / "cpu.stat");
  for (std::string key; stat >> key >> used;) {
    if (key == "usage_usec") return used / 1e6;
  }
  return 0;
}

double busy_ticks(std::istream& stat, const std::vector<int>& cpus) {
  constexpr auto rest_of_line = std::numeric_limits<std::streamsize>::max();
  double ticks = 0;
  stat.ignore(rest_of_line, '\n');  // the total of all
  for (std::string name; stat >> name && name.starts_with("cpu"); stat.ignore(rest_of_line, '\n')) {
    double user = 0, nice = 0, system = 0;
    stat >> user >> nice >> system;
    if (std::ranges::binary_search(cpus, std::stoi(name.substr(3)))) ticks += user + nice + system;
  }
  return ticks;
}

int ThreadGovernor::update(double free_cores) {
  const int wanted = static_cast<int>(std::clamp(free_cores + tolerated_load, 1.0, 1e6));
  if (wanted < threads_)
    intervals_to_wait_ = has_just_grown_ ? std::min(2 * intervals_to_wait_, most_intervals_to_wait) : 1;
  intervals_waited_ = wanted > threads_ ? intervals_waited_ + 1 : 0;
  has_just_grown_ = intervals_waited_ >= intervals_to_wait_;
  if (wanted < threads_ || has_just_grown_) {
    threads_ = wanted;
    intervals_waited_ = 0;
  }
  return threads_;
}

void forget_cpu_load() { load_watch = nullptr; }

int free_cores(const std::optional<CpuQuota>& quota) {
  LoadWatch* watch = load_watch;
  if (watch == nullptr) {
    auto made = std::make_unique<LoadWatch>(quota);
    if (load_watch.compare_exchange_strong(watch, made.get())) watch = made.release();
  }
  return watch->free_cores();
}

}  // namespace hotloop::detail
