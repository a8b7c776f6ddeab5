#pragma once

#include "hotloop/slope/detail/methods.hpp"

namespace hotloop::slope::detail {

/// Writes the answers of the first `trial.count` lanes that are `wanted`, in the section's own coordinates.
template <class V, class Model, class Surface>
__attribute__((noinline)) HOTLOOP_FUNCTION void write_slips(const Model& model, const Trial& trial,
                                                            const Surface& surface, const Outcome<V>& outcome,
                                                            const MaskOf<V>& wanted, Slip* slips) {
  const Surface solved = only(surface, outcome.ok() && wanted);
  const V m_alpha = least_m_alpha(model, trial, solved, outcome, V(0.0));
  const V head = select(outcome.direction > 0.0, solved.right, solved.left);
  const V toe = select(outcome.direction > 0.0, solved.left, solved.right);
  const V head_y = height_of(model, 0, head);
  const V toe_y = height_of(model, 0, toe);
  const V length2 = (head - toe) * (head - toe) + (head_y - toe_y) * (head_y - toe_y);
  const V shortest = 1.05 * shortest_loaded_slide(model, trial, solved.left, solved.right);
  const V narrowest = 1.05 * narrowest_slab(model, trial, outcome.crack_depth);
  const V shortfall = shortfall_of(outcome);
  for (int lane = 0; lane < trial.count; ++lane) {
    if (!wanted[lane]) continue;
    Slip& slip = slips[lane] = Slip();
    slip.method = model.method;
    slip.shape = Surface::shape;
    slip.status = outcome.status_of(lane);
    if (slip.status != Status::ok) continue;
    slip.factor_of_safety = outcome.factor[lane];
    const Point centre = model.frame.out(Point{surface.xc[lane], surface.yc[lane]});
    if (Surface::shape != SlipShape::polyline) slip.circle = {centre.x, centre.y, surface.radius[lane]};
    slip.entry = model.frame.out(Point{head[lane], head_y[lane]});
    slip.exit = model.frame.out(Point{toe[lane], toe_y[lane]});
    slip.min_m_alpha = m_alpha[lane];
    slip.is_short_for_its_load =
        length2[lane] < shortest[lane] * shortest[lane] || outcome.punch[lane] > 0.95;
    slip.is_narrow_for_its_crack = std::abs(head[lane] - toe[lane]) < narrowest[lane];
    slip.shortfall = shortfall[lane];
    if (outcome.crack_depth[lane] > 0) slip.crack_depth = outcome.crack_depth[lane];
    if (model.method == Method::janbu_corrected || model.method == Method::janbu_sheared)
      slip.janbu_correction = outcome.correction[lane];
    if (model.method == Method::morgenstern_price) slip.interslice_lambda = outcome.tan_theta[lane];
    if (model.method == Method::spencer)
      slip.interslice_angle_deg = std::atan(outcome.tan_theta[lane]) / degree;
  }
}

}  // namespace hotloop::slope::detail
