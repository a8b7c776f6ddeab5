#pragma once

// How much of the machine this process should use. Idle OpenMP threads spin, so more threads than free cores
// take the time of those that have work, and every launch waits for a thread that is not running. The wait
// policy cannot help: it is read once, when the runtime loads, and holds for every library in the process.
#include <filesystem>
#include <istream>
#include <optional>
#include <vector>

namespace hotloop::detail {

struct CpuQuota {
  double cores;
  std::filesystem::path cgroup;
};

// The tightest quota of the process's cgroup and those above it, v1 or v2. Tests give another `root`.
std::optional<CpuQuota> find_cpu_quota(const std::filesystem::path& root = "/");

// The CPU time used so far by everything in a cgroup; 0 if it does not say.
double cgroup_cpu_seconds(const std::filesystem::path& cgroup);

// The time that `cpus` have spent on processes so far, from the text of /proc/stat.
double busy_ticks(std::istream& stat, const std::vector<int>& cpus);

// Chooses a number of threads from the cores that other processes left free in each interval.
class ThreadGovernor {
 public:
  explicit ThreadGovernor(int threads) : threads_(threads) {}
  int update(double free_cores);

 private:
  int threads_;
  // Several processes may go for the same free cores. Each failed try doubles the wait before the next.
  int intervals_to_wait_ = 1;
  int intervals_waited_ = 0;
  bool has_just_grown_ = false;
};

// How many of this process's cores others leave free, at least 1. It looks again every 0.1 s.
int free_cores(const std::optional<CpuQuota>& quota);
// For the child of a fork, whose parent now counts among the others.
void forget_cpu_load();

}  // namespace hotloop::detail
