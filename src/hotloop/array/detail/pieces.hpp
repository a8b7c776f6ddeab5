#pragma once

// How the patterns cut work whose copies (kokkos_ext/staging.hpp) would be too large to make at once.
#include "hotloop/array/detail/layout.hpp"

namespace hotloop::detail {

// A range of one axis of the broadcast shape, or all of it.
class Piece {
 public:
  explicit Piece(const Shape& whole) : whole_(whole) {}
  // The piece that starts at `begin`. It is cut at multiples of any `grain`, and never along a scan's steps.
  Piece(Memory memory, const Shape& shape, Index begin, std::initializer_list<Arguments> inputs,
        std::initializer_list<Arguments> outputs, int step_axis = -1, const Shape& grain = {});

  [[nodiscard]] bool is_whole() const { return axis_ < 0; }
  // The piece's share of arrays that broadcast to the shape, or to the shape without the step axis.
  [[nodiscard]] Arrays of(std::span<const Array> arrays, bool stepped = true) const;
  [[nodiscard]] Shape shape() const;
  [[nodiscard]] Shape origin() const;
  // Where the next piece starts, or 0 after the last.
  [[nodiscard]] Index next() const { return is_whole() || end_ == whole_[axis_] ? 0 : end_; }

  // Makes the plan count elements, and go on, as part of the whole.
  void place(Plan& plan, const AxisOrder& order) const;

 private:
  Shape whole_;
  int step_axis_ = -1;
  int axis_ = -1;
  Index begin_ = 0, end_ = 0;
};

// Runs the plans that plan_from(start) gives for each piece of the work. Most work is one piece.
template <class Planner, class Launch, class Collect>
void run_pieces(const Executor& executor, const Planner& plan_from, const Launch& launch,
                const Collect& collect) {
  const auto prepare = [&, start = Index{0}, more = true]() mutable -> std::optional<decltype(plan_from(0))> {
    if (!more) return {};
    auto plan = plan_from(start);
    start = plan.next_piece;
    more = start != 0;
    if (plan.items == 0) return {};
    return plan;
  };
  run_pipeline(executor, prepare, launch, collect);
}

}  // namespace hotloop::detail
