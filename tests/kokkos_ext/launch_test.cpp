#include "hotloop/kokkos_ext/launch.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <set>
#include <thread>

#include "support/executors.hpp"

namespace hotloop::launch_test {

using ::testing::Each;

template <class Exec>
struct CountVisits {
  ViewOf<Exec, int> visits;
  HOTLOOP_FUNCTION void operator()(Index item) const { ++visits(item); }
};

struct Moments {
  Index count = 0;
  double sum = 0;

  HOTLOOP_FUNCTION void operator+=(const Moments& other) {
    count += other.count;
    sum += other.sum;
  }
};

// Reverses 300 numbers through scratch memory and sums a function of them over the group.
template <class Exec>
struct SumThroughScratch {
  ViewOf<Exec, double> sums;

  template <class Group>
  HOTLOOP_FUNCTION void operator()(const Group& group, Index item) const {
    using L = Pack<Exec, float>;
    auto* shared = group.template scratch<float>();
    for (int i = group.rank(); i < 300; i += group.size()) shared[299 - i] = static_cast<float>(i + item);
    group.barrier();
    double sum = 0;
    for (int i = group.rank() * L::size; i < 300; i += group.size() * L::size) {
      const L x = L::load(shared + i, 300 - i);
      sum += horizontal_sum(cast<double>(select(x > 0, rint(exp(log(x))), tanh(x))));
    }
    const Moments all = group.sum(Moments{1, sum});
    const int ranks = group.max(group.rank()) - group.min(group.rank()) + 1;
    if (group.rank() == 0) sums(item) = all.count == group.size() && ranks == group.size() ? all.sum : -1;
  }
};

std::vector<int> count_visits(const Executor& executor, Index count) {
  const Array visits = Array::zeros(DType::int32, {count}, executor.memory());
  visit(executor, [&]<class Exec>(const Exec& exec) {
    for_each(exec, "test", count, CountVisits<Exec>{view_of<int>(exec, visits)});
  });
  return visits.to_vector<int>();
}

std::vector<double> group_sums(const Executor& executor, int threads, Index scratch_bytes) {
  const Array sums = Array::zeros(DType::float64, {37}, executor.memory());
  visit(executor, [&]<class Exec>(const Exec& exec) {
    for_each_group(exec, "test", 37, SumThroughScratch<Exec>{view_of<double>(exec, sums)},
                   {.scratch_bytes = scratch_bytes, .gpu_threads = threads});
  });
  return sums.to_vector<double>();
}

struct AddSquare {
  HOTLOOP_FUNCTION void operator()(Index item, Index& sum) const { sum += item * item; }
};

struct AddMoments {
  HOTLOOP_FUNCTION void operator()(Index item, Moments& all) const { all += {1, static_cast<double>(item)}; }
};

template <class Functor, class Reducer>
void reduce_on(const Executor& executor, Index count, const Reducer& reducer, double nanoseconds) {
  visit(executor, [&](const auto& exec) {
    hotloop::parallel_reduce(exec, "test", count, Functor{}, reducer, {nanoseconds});
  });
}

std::size_t threads_at_work() {
  std::mutex mutex;
  std::set<std::thread::id> threads;
  parallel_tasks("test", 40, [&](Index) {
    std::this_thread::sleep_for(std::chrono::milliseconds(3));
    const std::lock_guard lock(mutex);
    threads.insert(std::this_thread::get_id());
  });
  return threads.size();
}

TEST(Launch, VisitsEveryItemOnce) {
  for (const Executor& executor : testing::all_executors()) {
    for (const Index count : {0, 1, 7, 597, 100003}) EXPECT_THAT(count_visits(executor, count), Each(1));
  }
}

TEST(Launch, ReducesEveryItemOnce) {
  std::vector<Executor> executors = testing::all_executors();
  for (const int threads : {1, 2, 3}) executors.push_back(Executor::host(threads));
  for (const Executor& executor : executors) {
    for (const Index n : {0, 1, 7, 597, 100003}) {
      for (const double nanoseconds : {0.1, 1e5}) {
        Index squares = -1;
        reduce_on<AddSquare>(executor, n, Kokkos::Sum<Index, Kokkos::HostSpace>(squares), nanoseconds);
        EXPECT_EQ(squares, (n - 1) * n * (2 * n - 1) / 6);
        Moments all{-1, -1};
        reduce_on<AddMoments>(executor, n, Combine<Moments>(all), nanoseconds);
        EXPECT_EQ(all.count, n);
        EXPECT_EQ(all.sum, n * (n - 1) / 2);
      }
    }
  }
}

TEST(Launch, GroupsShareScratchAndSums) {
  for (const Executor& executor : testing::all_executors()) {
    for (const int threads : {1, 8, 32, 128, 256}) {
      for (const Index bytes : {1200, 46 * 1024, 100000}) {
        const std::vector<double> sums = group_sums(executor, threads, bytes);
        for (int item = 0; item < 37; ++item) ASSERT_EQ(sums[item], 299 * 150 + 300 * item);
      }
    }
    // On a GPU these groups do not all fit one launch.
    const std::vector<double> sums = group_sums(executor, 32, Index{10} << 20);
    for (int item = 0; item < 37; ++item) ASSERT_EQ(sums[item], 299 * 150 + 300 * item);
  }
}

TEST(Launch, ViewsAndExecutionSpacesConvert) {
  initialize();
  const Kokkos::View<double**, Kokkos::LayoutLeft, Kokkos::HostSpace> view("view", 3, 5);
  view(2, 1) = 7;
  const Array array = view;
  EXPECT_EQ(array.strides(), Shape({1, 3}));
  EXPECT_EQ((view_of<const double, 2, Kokkos::LayoutStride>(HostExec(), array)(2, 1)), 7);
  EXPECT_EQ((view_of<const double, 2>(HostExec(), array.transposed())(1, 2)), 7);
  EXPECT_EQ(Executor(DeviceExec()).is_device(), has_device());
}

TEST(Launch, AnObserverSeesProgressAndCancels) {
  std::atomic<int> done = 0;
  const ProgressScope scope([](const Progress& progress) {
    if (progress.fraction > 0) fail(ErrorKind::cancelled, "stopped in ", progress.task);
  });
  const auto slow = [&](Index) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    ++done;
  };
  EXPECT_THAT([&] { parallel_tasks("slow", 100000, slow); }, testing::fails_with("stopped in slow"));
  EXPECT_LT(done, 100000);
}

TEST(Launch, TasksThrowTheFirstErrorAndNest) {
  const auto failing = [](Index task) {
    parallel_tasks("inner", 4, [&](Index) { require(task < 5, "task ", task); });
  };
  EXPECT_THAT([&] { parallel_tasks("outer", 50, failing); }, testing::fails_with("task 5"));
}

TEST(Launch, AnyThreadGetsThePoolAndTheLimitHolds) {
  const bool threaded = Executor::host().concurrency() > 1;
  std::vector<std::thread> callers(3);
  for (auto& caller : callers) caller = std::thread([&] { EXPECT_EQ(threads_at_work() > 1, threaded); });
  for (auto& caller : callers) caller.join();
  set_thread_limit(1);
  EXPECT_EQ(threads_at_work(), 1U);
  set_thread_limit(0);
}

#if defined(KOKKOS_ENABLE_OPENMP)
TEST(Launch, ThreadsBeyondALimitAreNotWoken) {
  if (!detail::can_choose_threads || Executor::host().concurrency() < 3)
    GTEST_SKIP() << "needs three threads";
  for (const int limit : {2, 3, 2}) {
    const CallScope call(Executor::host(limit));
    std::vector<int> woken(40);
    parallel_tasks("test", 40, [&](Index task) { woken[task] = omp_get_num_threads(); });
    EXPECT_THAT(woken, Each(limit));
  }
}
#endif

TEST(Launch, AForkedChildKeepsItsThreads) {
  const bool threaded = threads_at_work() > 1;
  const pid_t child = fork();
  if (child == 0) {
    alarm(30);
    _exit((threads_at_work() > 1) == threaded ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace hotloop::launch_test
