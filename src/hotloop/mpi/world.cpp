#include "hotloop/mpi/world.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <optional>

#include "hotloop/core/error.hpp"
#include "hotloop/kokkos_ext/cpu_share.hpp"
#include "hotloop/mpi/transport.hpp"

namespace hotloop::mpi {
namespace {

transport::Layout layout;
// Once set, the ranks are no longer in step and nothing more may be sent.
std::optional<Error> agreed_error;

enum Call : std::uint8_t {
  finish_call,
  barrier_call,
  broadcast_call,
  exchange_call,
  add_call,
  gather_call,
  call_kinds
};

[[noreturn]] void fail_together(const Error& error) { throw Error(agreed_error.emplace(error)); }

// Checks that all ranks are making the same call, and that none has failed. Every call begins with this, and
// run() ends with it, so a rank that has thrown finds the others in whichever call they have reached.
// Returns each rank's `length`, which may differ only in a gather.
std::vector<std::int64_t> meet(Call call, std::int64_t length = 0, const Error* failure = nullptr) {
  if (agreed_error) throw Error(*agreed_error);
  std::string message =
      failure != nullptr ? static_cast<char>(failure->kind()) + std::string(failure->what()) : "";
  const std::int64_t mine = length * call_kinds + call;
  auto values = transport::all_gather(failure != nullptr ? -std::ssize(message) : mine);
  if (const auto failed = std::ranges::find_if(values, [](std::int64_t v) { return v < 0; });
      failed != values.end()) {
    message.resize(-*failed);
    transport::broadcast(std::as_writable_bytes(std::span(message)),
                         static_cast<int>(failed - values.begin()));
    fail_together({static_cast<ErrorKind>(message[0]), message.substr(1)});
  }
  for (std::int64_t& value : values) {
    if (call == gather_call ? value % call_kinds != call : value != mine) {
      fail_together({ErrorKind::runtime, "the ranks are doing different work; all must see the same files"});
    }
    value /= call_kinds;
  }
  return values;
}

struct Connection {
  Connection() {
    agreed_error.reset();
    layout = transport::start();
  }
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() { transport::stop(); }
};

}  // namespace

int transport::launched_ranks() {
  // Open MPI; MPICH, Intel MPI and Slurm's PMI-2; Slurm's PMIx, which gives no size of its own.
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"}) {
    if (const char* value = std::getenv(name)) return std::stoi(value);
  }
  if (std::getenv("PMIX_RANK") == nullptr) return 1;
  const char* tasks = std::getenv("SLURM_STEP_NUM_TASKS");
  return tasks != nullptr ? std::stoi(tasks) : 0;
}

void run(const std::function<void()>& job) {
  const Connection connection;
  if (size() == 1) return job();
  std::optional<Error> failure;
  try {
    job();
  } catch (const Error& error) {
    failure = error;
  } catch (const std::bad_alloc&) {
    failure.emplace(ErrorKind::out_of_memory, concat("out of memory on rank ", rank()));
  } catch (const std::exception& error) {
    failure.emplace(ErrorKind::runtime, error.what());
  }
  meet(finish_call, 0, failure ? &*failure : nullptr);
}

int rank() { return layout.rank; }
int size() { return layout.size; }

Settings node_share() {
  if (size() == 1) return {};
  Settings settings{.threads = 0, .device = layout.node_rank};
  cpu_set_t allowed;
  if (std::getenv("OMP_NUM_THREADS") == nullptr && sched_getaffinity(0, sizeof(allowed), &allowed) == 0) {
    settings.threads = std::clamp(static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN)) / layout.node_size, 1,
                                  CPU_COUNT(&allowed));
    if (const auto quota = hotloop::detail::find_cpu_quota())
      settings.threads = std::clamp(static_cast<int>(quota->cores) / layout.node_size, 1, settings.threads);
  }
  return settings;
}

Range share_of(Index count, Index grain, int of_rank) {
  const Index grains = divide_up(count, grain);
  const auto start = [&](Index r) {
    return std::min(count, (grains / size() * r + std::min(r, grains % size())) * grain);
  };
  return {start(of_rank), start(of_rank + 1)};
}

void barrier() {
  if (size() > 1) meet(barrier_call);
}

void broadcast(std::span<std::byte> bytes, int from_rank) {
  if (size() == 1) return;
  meet(broadcast_call, std::ssize(bytes));
  transport::broadcast(bytes, from_rank);
}

void add(std::span<std::int64_t> counts) {
  if (size() == 1) return;
  meet(add_call, std::ssize(counts));
  transport::add(counts);
}

void exchange(std::span<const std::byte> outgoing, int to_rank, std::span<std::byte> incoming,
              int from_rank) {
  if (size() > 1) {
    meet(exchange_call);
    transport::exchange(outgoing, to_rank, incoming, from_rank);
  } else if (from_rank == 0 && !incoming.empty()) {
    std::memmove(incoming.data(), outgoing.data(), incoming.size());
  }
}

std::vector<Bytes> detail::gather_bytes(std::span<const std::byte> mine, bool to_all) {
  const auto lengths =
      size() > 1 ? meet(gather_call, std::ssize(mine)) : std::vector<std::int64_t>{std::ssize(mine)};
  std::vector<Bytes> parts;
  if (to_all || is_root()) {
    for (const std::int64_t length : lengths) parts.emplace_back(length);
    std::copy(mine.begin(), mine.end(), parts[rank()].begin());
  }
  barrier();  // in case a rank had no room for the parts
  for (int source = 0; source < size() && size() > 1; ++source) {
    if (to_all) {
      transport::broadcast(parts[source], source);
    } else if (source != 0 && is_root()) {
      transport::exchange({}, -1, parts[source], source);
    } else if (source != 0 && source == rank()) {
      transport::exchange(mine, 0, {}, -1);
    }
  }
  return parts;
}

}  // namespace hotloop::mpi
