#pragma once

// The method `squeezing`, for a block in each lane.

#include "hotloop/slope/detail/block_balance.hpp"
#include "hotloop/slope/detail/outcome.hpp"

namespace hotloop::slope::detail {

template <class Model>
class Squeezing {
 public:
  using V = typename Model::V;

  /// Leaves the block ending at its crack, if it has one.
  HOTLOOP_INLINE Squeezing(const Model& model, const Trial& trial, Chain<V>& block, int slices)
      : slide_(model.has_crack ? crack_cover(model, trial, block) : Slide<V>{1.0}), slicing_{model,  trial,
                                                                                             block,  slide_,
                                                                                             slices, true} {}

  /// See `BlockBalance::overload`. It is `-far` for a block that cannot fail in this way.
  [[nodiscard]] __attribute__((noinline)) HOTLOOP_FUNCTION V overload(const V& factor) const {
    const Model& model = slicing_.model;
    const BlockBalance<Model> balance(slicing_, factor, [](const auto&, const auto&, const auto&) {});
    const Interval<V>& depth = balance.extremes.depth;
    const V width = slicing_.surface.right - slicing_.surface.left;
    const V overload = balance.overload();
    const MaskOf<V> is_mass = depth.from > -contact_tolerance * model.scale && depth.to >= model.min_depth &&
                              width >= narrowest_slab(model, slicing_.trial, slide_.crack_depth);
    return select(is_mass && overload > -far, overload, V(-far));
  }

  /// The factor within a range, by bisection and then along a chord. `at_high` is the overload at its top.
  [[nodiscard]] HOTLOOP_INLINE V factor_within(Interval<V> range, V at_high, int passes) const {
    V at_low = -far;
    for (int pass = 0; pass < passes; ++pass) {
      const V middle = sqrt(range.from * range.to);
      const V at_middle = overload(middle);
      const MaskOf<V> fails = at_middle > 0.0;
      range = {select(fails, range.from, middle), select(fails, middle, range.to)};
      at_low = select(fails, at_low, at_middle);
      at_high = select(fails, at_middle, at_high);
    }
    return range.to - (range.to - range.from) * at_high / (at_high - at_low);
  }

  [[nodiscard]] HOTLOOP_INLINE Outcome<V> solve() const {
    const V at_high = overload(1 / least_factor);
    Outcome<V> outcome{factor_within({least_factor, 1 / least_factor}, at_high, 24), 1.0};
    outcome.crack_depth = slide_.crack_depth;
    outcome.reject(at_high == -far, Status::locked);
    outcome.reject(at_high <= 0.0, Status::not_driven);
    return outcome;
  }

 private:
  /// A crack that would reach the seam stops just short, and leaves a block that has next to no back.
  static HOTLOOP_INLINE Slide<V> crack_cover(const Model& model, const Trial& trial, Chain<V>& block) {
    const V end = block.right;
    const Slide<V> slide = open_crack(model, trial, V(1.0), block);
    const Place<V> roof = block.vertex(block_vertices - 2);
    const Place<V> head = block.vertex(block_vertices - 1);
    const V rise = 0.03 * (height_of(model, 0, roof.x) - roof.y);
    block.right = min(max(block.right, roof.x + rise * (head.x - roof.x) / (head.y - roof.y)), end);
    return {1.0, min(slide.crack_depth, height_of(model, 0, block.right) - roof.y)};
  }

  Slide<V> slide_;
  Slicing<Model, Chain<V>> slicing_;
};

}  // namespace hotloop::slope::detail
