#include "hotloop/formula/detail/compaction.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "hotloop/formula/detail/analysis.hpp"

namespace hotloop::formula::detail {
namespace {

// Moving an element to the next pass and back must cost little beside the rounds that it has had.
constexpr double weight_before_giving_up = 200;
constexpr Index fewest_elements_for_passes = 256;

void find_outer_loops(Body& body, std::vector<Statement*>& loops) {
  for (Statement& statement : body) {
    if (statement.action == Action::loop) {
      loops.push_back(&statement);
    } else {
      find_outer_loops(statement.body, loops);
    }
  }
}

std::vector<Index> places_of_ones(const Array& flags) {
  std::vector<Index> places;
  const auto* const first = static_cast<const char*>(flags.raw());
  const char* const end = first + flags.size();
  for (const char* at = first; (at = static_cast<const char*>(std::memchr(at, 1, end - at))) != nullptr; ++at)
    places.push_back(at - first);
  return places;
}

/// visit(element of `whole`, element of `packed`) for each place, which counts through `whole` in C order.
template <class Visit>
void pair_up(const Array& whole, const std::vector<Index>& places, const Array& packed, const Visit& visit) {
  const bool is_flat = whole.is_contiguous();
  const auto offset_of = [&](Index place) {
    Index offset = 0;
    for (int axis = whole.rank() - 1; axis >= 0; place /= whole.extent(axis--))
      offset += place % whole.extent(axis) * whole.stride(axis);
    return offset;
  };
  visit_dtype(whole.dtype(), [&]<class T>(T) {
    auto* next = static_cast<T*>(packed.raw());
    for (const Index place : places)
      visit(static_cast<T*>(whole.raw())[is_flat ? place : offset_of(place)], *next++);
  });
}

void finish_elements(Entry* entry, const Launch& launch, const Shape& shape,
                     const std::vector<Index>& places) {
  const Shape packed{std::ssize(places)};
  Launch next = launch;
  for (Array& input : next.inputs) {
    const Array whole = std::exchange(input, Array::empty(input.dtype(), packed));
    pair_up(whole.broadcast_to(shape), places, input, [](const auto& from, auto& to) { to = from; });
  }
  for (Array& output : next.outputs) output = Array::empty(output.dtype(), packed);
  // The next pass numbers its elements afresh.
  const std::int64_t earlier_fault = std::exchange(*launch.status, no_fault);
  map_in_passes(entry, next, packed);
  const std::int64_t fault = std::exchange(*launch.status, earlier_fault);

  for (std::size_t i = 0; i < next.outputs.size(); ++i)
    pair_up(launch.outputs[i], places, next.outputs[i], [](auto& to, const auto& from) { to = from; });
  if (fault == no_fault) return;
  const std::int64_t key = places[fault >> fault_bits] << fault_bits | (fault & ((1 << fault_bits) - 1));
  *launch.status = std::min(earlier_fault, key);
}

// An input that is overwritten could not be read again.
bool can_run_again(const Launch& launch) {
  return std::ranges::all_of(launch.outputs, [&](const Array& output) {
    return output.memory() == Memory::host && std::ranges::all_of(launch.inputs, [&](const Array& input) {
             return input.memory() == Memory::host && !input.may_overlap(output);
           });
  });
}

}  // namespace

void allow_giving_up(Code& code) {
  std::vector<Statement*> loops;
  find_outer_loops(code.body, loops);
  if (loops.size() != 1 || std::ranges::count(code.divergent, true) == 0) return;
  const int rounds = 1 + static_cast<int>(weight_before_giving_up / (1 + weight_of(loops[0]->body, 1)));
  loops[0]->body.push_front({.action = Action::give_up, .number = rounds});
}

void map_in_passes(Entry* entry, Launch launch, const Shape& shape) {
  launch.may_give_up = shape.product() >= fewest_elements_for_passes && can_run_again(launch);
  const Array given_up = launch.may_give_up ? Array::empty(DType::boolean, shape) : Array();
  launch.outputs.push_back(given_up);
  entry(launch);
  launch.outputs.pop_back();
  if (!given_up || *launch.interrupted != 0) return;
  if (const std::vector<Index> places = places_of_ones(given_up); !places.empty())
    finish_elements(entry, launch, shape, places);
}

}  // namespace hotloop::formula::detail
