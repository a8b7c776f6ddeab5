#pragma once

#include "hotloop/slope/detail/slices.hpp"

namespace hotloop::slope::detail {

HOTLOOP_INLINE constexpr bool needs_verticals(Method method) {
  return method == Method::janbu_sheared || is_rigorous(method);
}

/// Goes down the vertical at t, to the base. Calls `visit(layer, height, stress)` for each soil, with the
/// effective weight of the soil above its middle.
template <class V, class Model, class Visit>
HOTLOOP_INLINE void for_each_soil(const Model& model, const Trial& trial, const Straight<V>& piece,
                                  const Segment<V>& segment, const V& t, const Visit& visit) {
  const Panel& panel = segment.panel;
  const V x = fma(t, piece.radius, segment.centre);
  const auto height = [&](const Line& line) { return fma(x, V(line.slope), V(line.y)); };
  const V water = height(panel.ponded ? panel.ground : panel.water);
  V above = 0.0;
  for (int c = panel.first_stratum; c < panel.end_stratum; ++c) {
    const int layer = model.strata(c).layer;
    const V top = height(model.strata(c).top);
    const V bottom = layer == segment.layer ? piece.y_at(x + panel.left) : height(model.strata(c + 1).top);
    const V weight = model.value(trial, ParameterRows::unit_weight(layer)) * (top - bottom);
    const V head = max(water - 0.5 * (top + bottom), V(0.0));
    visit(layer, top - bottom,
          max((above + 0.5 * weight) * (1.0 - model.value(trial, ParameterRows::ru)) -
                  head * model.value(trial, ParameterRows::water_unit_weight),
              V(0.0)));
    above += weight;
    if (layer == segment.layer) break;
  }
}

/// The shear strength of the verticals through a mass, summed along it, over the radius. The normal stress on
/// them is taken to be the effective weight of the soil above.
template <class V>
struct Verticals {
  V strength = 0.0;
  V weakened = 0.0;  ///< As if no soil were stronger than the base under it.

  template <class Model>
  HOTLOOP_INLINE void add(const Model& model, const Trial& trial, const Straight<V>& piece,
                          const Segment<V>& segment) {
    const V width = segment.t.to - segment.t.from;
    const V middle = 0.5 * (segment.t.from + segment.t.to);
    for_each_soil(model, trial, piece, segment, middle, [&](int layer, const V& height, const V& stress) {
      const V own = fma(stress, model.value(trial, ParameterRows::tan_phi(layer)),
                        model.value(trial, ParameterRows::cohesion(layer)));
      const V area = select(width > 0.0, width * height, V(0.0));
      strength = fma(area, own, strength);
      weakened = fma(area, min(own, fma(stress, segment.tan_phi, segment.cohesion)), weakened);
    });
  }
};

}  // namespace hotloop::slope::detail
