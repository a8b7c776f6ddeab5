#pragma once

#include <functional>
#include <string>
#include <vector>

#include "hotloop/kokkos_ext/target.hpp"

namespace hotloop::testing {

// What Kokkos tells a tool. Release 3.4 reports no fences, and gives all instances one number.
struct Event {
  enum class Kind : std::uint8_t { region, kernel, allocation, fence };
  Kind kind;
  std::string name;
  int regions_open;
  std::uint32_t instance;
};

inline bool fences_everything([[maybe_unused]] const Event& fence) {
#if KOKKOS_VERSION >= 30700
  namespace tools = Kokkos::Tools::Experimental;
  return tools::identifier_from_devid(fence.instance).instance_id ==
         tools::int_for_synchronization_reason(
             tools::SpecialSynchronizationCases::GlobalDeviceSynchronization);
#else
  return false;
#endif
}

struct Recording {
  std::vector<Event> events;
  int regions_open = 0;
};

inline Recording record(const std::function<void()>& work) {
  namespace tools = Kokkos::Tools::Experimental;
  static Recording heard;
  static constexpr auto hear = [](Event::Kind kind, const char* name, std::uint32_t instance) {
    heard.events.push_back({kind, name, heard.regions_open, instance});
  };
  const auto kernel = [](const char* name, std::uint32_t instance, std::uint64_t* /*id*/) {
    hear(Event::Kind::kernel, name, instance);
  };
  heard = {};
  const auto deaf = tools::get_callbacks();
  tools::set_begin_parallel_for_callback(kernel);
  tools::set_begin_parallel_reduce_callback(kernel);
  tools::set_begin_parallel_scan_callback(kernel);
  tools::set_push_region_callback([](const char* name) {
    hear(Event::Kind::region, name, 0);
    ++heard.regions_open;
  });
  tools::set_pop_region_callback([] { --heard.regions_open; });
  tools::set_allocate_data_callback([](Kokkos_Profiling_SpaceHandle /*space*/, const char* name,
                                       const void* /*data*/,
                                       std::uint64_t /*bytes*/) { hear(Event::Kind::allocation, name, 0); });
  tools::set_begin_fence_callback([](const char* name, std::uint32_t instance, std::uint64_t* /*id*/) {
    // Kokkos fences before each callback, on the tool's behalf.
    if (std::string_view(name).find("Tool Fence") == std::string_view::npos)
      hear(Event::Kind::fence, name, instance);
  });
  const auto stop = [&](Recording* /*heard*/) { tools::set_callbacks(deaf); };
  const std::unique_ptr<Recording, decltype(stop)> listening(&heard, stop);
  work();
  return heard;
}

}  // namespace hotloop::testing
