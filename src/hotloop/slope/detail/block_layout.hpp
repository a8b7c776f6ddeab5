#pragma once

// Where a block lies in its section, for the method `squeezing`. It moves to the left.

#include "hotloop/slope/detail/surfaces.hpp"

namespace hotloop::slope::detail {

/// The parts of a block's base. Each is straight, and starts at the vertex of its number.
enum class BlockPart : std::uint8_t {
  toe,   ///< From the ground to the floor of the seam, at its *mouth*.
  run,   ///< Along that floor.
  heel,  ///< Up to the roof, under a wedge of the seam that moves with the block.
  back,  ///< Through the cover.
};

/// Whether the angle from one slope up to another has at least this tangent.
template <class V>
HOTLOOP_INLINE MaskOf<V> steeper_by(const V& high, const V& low, double tan) {
  return high - low > tan * max(fma(high, low, V(1.0)), V(0.0));
}

template <class V>
struct BlockLayout {
  V run_slope, back_slope;
  V before_mouth;     ///< An x just in front of it, and so outside a vertical face.
  V cover = 0.0;      ///< The last layer above the seam,
  V cover_tan_phi;    ///< and its friction.
  V far_mouth = far;  ///< As an `across`.

  template <class Model>
  HOTLOOP_INLINE BlockLayout(const Model& model, const Trial& trial, const Chain<V>& block) {
    const auto start = [&](BlockPart part) { return block.vertex(static_cast<int>(part)); };
    const auto slope = [](const Place<V>& from, const Place<V>& to) {
      return (to.y - from.y) / (to.x - from.x);
    };
    const Place<V> heel = start(BlockPart::heel);
    const Place<V> roof = start(BlockPart::back);
    run_slope = slope(start(BlockPart::run), heel);
    back_slope = slope(roof, block.vertex(block_vertices - 1));
    before_mouth = start(BlockPart::run).x - 1.5 * shortest_slide * model.scale;

    cover_tan_phi = model.value(trial, ParameterRows::tan_phi(0));
    for (int layer = 1; layer < model.rows.layers; ++layer) {
      const MaskOf<V> is_above = height_of(model, layer, roof.x) > roof.y + contact_tolerance * model.scale;
      cover = select(is_above, V(layer), cover);
      cover_tan_phi = select(is_above, model.value(trial, ParameterRows::tan_phi(layer)), cover_tan_phi);
    }

    // Behind a levee the seam has a second mouth, where the ground comes about as near to it as at the first.
    const auto depth_at = [&](const V& x, const V& ground) {
      return ground - fma(x - roof.x, run_slope, roof.y);
    };
    const V thinnest = max(depth_at(before_mouth, height_of(model, 0, before_mouth)), V(0.0));
    const V thin = fma(V(0.1), depth_at(heel.x, height_of(model, 0, heel.x)) - thinnest, thinnest);
    for_each_corner(model, 0, roof.x, V(far), [&](const Corner& corner, const Corner& next) {
      if (corner.sin >= 0) return;
      const Interval<V> depth{depth_at(corner.x, corner.y), depth_at(next.x, next.y)};
      const V x =
          corner.x + (next.x - corner.x) * min((depth.from - thinnest) / (depth.from - depth.to), V(1.0));
      const MaskOf<V> falls = depth.from > thin && depth.to <= thin && x > roof.x;
      far_mouth = select(falls, min(far_mouth, (x - block.xc) / block.radius), far_mouth);
    });
  }
};

}  // namespace hotloop::slope::detail
