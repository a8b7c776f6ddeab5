#include "hotloop/kokkos_ext/cpu_share.hpp"

#include <gmock/gmock.h>

#include <map>
#include <numeric>

#include "hotloop/core/random.hpp"
#include "support/temporary_folder.hpp"

namespace hotloop::detail {
namespace {

// The files of a machine, as far as cgroups go.
struct MadeUpMachine : testing::TemporaryFolder {
  explicit MadeUpMachine(const std::map<std::string, std::string>& contents) {
    for (const auto& [name, text] : contents) {
      std::filesystem::create_directories(std::filesystem::path(path(name)).parent_path());
      write(name, text);
    }
  }
  [[nodiscard]] double cores() const { return find_cpu_quota(path()).value_or(CpuQuota{0, {}}).cores; }
  [[nodiscard]] double seconds() const {
    return cgroup_cpu_seconds(find_cpu_quota(path()).value_or(CpuQuota{0, {}}).cgroup);
  }
};

TEST(CpuQuota, IsTheTightestOfNestedGroupsInVersion2) {
  const MadeUpMachine machine({{"proc/self/cgroup", "0::/pods/pod 7/app\n"},
                               {"proc/self/mountinfo",
                                "22 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw\n"
                                "30 22 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"},
                               {"sys/fs/cgroup/pods/cpu.max", "800000 100000\n"},
                               {"sys/fs/cgroup/pods/pod 7/cpu.max", "125000 50000\n"},
                               {"sys/fs/cgroup/pods/pod 7/cpu.stat", "usage_usec 1500000\nuser_usec 9\n"},
                               {"sys/fs/cgroup/pods/pod 7/app/cpu.max", "max 100000\n"},
                               {"sys/fs/cgroup/pods/pod 8/cpu.max", "1000 100000\n"}});
  EXPECT_EQ(machine.cores(), 2.5);
  EXPECT_EQ(machine.seconds(), 1.5);
}

TEST(CpuQuota, IsFoundInAContainersPartOfVersion1) {
  const std::string cpu = "sys/fs/cgroup/cpu,cpuacct/";
  const MadeUpMachine machine(
      {{"proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/a1/job\n0::/\n"},
       {"proc/self/mountinfo",
        "40 30 0:30 / /sys/fs/cgroup/cpuset ro - cgroup cgroup rw,cpuset\n"
        "41 30 0:31 /docker/a1 /sys/fs/cgroup/cpu,cpuacct ro master:9 - cgroup cgroup rw,cpu,cpuacct\n"},
       {cpu + "cpu.cfs_quota_us", "300000\n"},
       {cpu + "cpu.cfs_period_us", "100000\n"},
       {cpu + "cpuacct.usage", "2000000000\n"},
       {cpu + "job/cpu.cfs_quota_us", "-1\n"},
       {cpu + "job/cpu.cfs_period_us", "100000\n"}});
  EXPECT_EQ(machine.cores(), 3);
  EXPECT_EQ(machine.seconds(), 2);
  machine.write(cpu + "job/cpu.cfs_quota_us", "50000\n");
  EXPECT_EQ(machine.cores(), 0.5);
}

TEST(CpuQuota, IsThatOfTheMountInANamespaceAndNoneWithoutFiles) {
  const MadeUpMachine machine(
      {{"proc/self/cgroup", "0::/\n"},
       {"proc/self/mountinfo", "30 22 0:26 / /sys/fs/cgroup rw - cgroup2 cgroup rw\n"},
       {"sys/fs/cgroup/cpu.max", "400000 100000\n"}});
  EXPECT_EQ(machine.cores(), 4);
  machine.write("sys/fs/cgroup/cpu.max", "max 100000\n");
  EXPECT_EQ(machine.cores(), 0);
  EXPECT_FALSE(find_cpu_quota(machine.path("nothing")));
}

TEST(CpuLoad, CountsOnlyProcessesOnOurCpus) {
  std::istringstream stat(
      "cpu  1111 222 33 9 9 9 9 9 0 0\ncpu0 1000 0 0 9 9 9 9 9 0 0\ncpu1 100 200 3 9 9 9 9 9 0 0\n"
      "cpu10 11 22 30 9 9 9 9 9 0 0\nintr 5 5 5\n");
  EXPECT_EQ(busy_ticks(stat, {1, 10}), 366);
}

TEST(ThreadGovernor, GivesWayAtOnceAndComesBack) {
  ThreadGovernor governor(8);
  std::vector<int> threads;
  for (const double free : {7.7, 8.2, 7.1, 0.9, -3.0, 8.0}) threads.push_back(governor.update(free));
  EXPECT_THAT(threads, ::testing::ElementsAre(8, 8, 7, 1, 1, 8));
}

// Processes that always have work, on a scheduler that is fair to threads. They look in a random order, and
// several may act on the same state of the machine.
TEST(ThreadGovernor, ProcessesSettleOnTheCoresThatThereAre) {
  constexpr int cores = 64;
  Random random(5);
  for (const int processes : {1, 2, 5, 20, 32, 54, 64, 100}) {
    std::vector<ThreadGovernor> governors(processes, ThreadGovernor(cores));
    std::vector<int> threads(processes, cores);
    int crowded = 0;
    double used = 0;
    constexpr int steps = 2000;
    for (int step = 0; step < steps; ++step) {
      const int all = std::reduce(threads.begin(), threads.end());
      // The load that is tolerated lets a process keep two threads that get 80% of a core each.
      crowded += all > std::max(cores * 5 / 4, processes) ? 1 : 0;
      used += std::min(all, cores);
      const double share = std::min(1.0, static_cast<double>(cores) / all);
      for (int i = 0; i < processes; ++i) {
        if (random.uniform(0, 1) < 0.5) threads[i] = governors[i].update(cores - (all - threads[i]) * share);
      }
    }
    EXPECT_LT(crowded, steps / 10) << processes;
    EXPECT_GT(used / steps, 0.6 * cores) << processes;
  }
}

}  // namespace
}  // namespace hotloop::detail
