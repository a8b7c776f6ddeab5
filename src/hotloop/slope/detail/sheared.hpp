#pragma once

// The method `janbu_sheared`, and the check that it gives on the roots of the rigorous methods.
//
// Shear between slices moves weight from some to others. A mass fails only when no such shear can hold it
// (Pan's principle). So this takes the most favourable one that balances the moments, among all of a size
// that the soil can give. To first order in F that is the highest point of an ellipse. Unlike a root of
// Spencer's equations it always exists, and no bend in the surface can make it leave the shear unused.

#include "hotloop/slope/detail/rigorous.hpp"

namespace hotloop::slope::detail {

/// Sums for the variances and the covariance of two quantities.
template <class V>
struct Scatter {
  V weight = 0.0, a = 0.0, b = 0.0, aa = 0.0, ab = 0.0, bb = 0.0;

  HOTLOOP_INLINE void add(const V& first, const V& second, const V& by) {
    weight += by;
    a = fma(by, first, a);
    b = fma(by, second, b);
    aa = fma(by * first, first, aa);
    ab = fma(by * first, second, ab);
    bb = fma(by * second, second, bb);
  }

  HOTLOOP_INLINE V covariance(const V& products, const V& first, const V& second) const {
    return (products - first * second / weight) / weight;
  }
};

/// The weight that shear can move, as a multiple of the mean strength of a vertical. Shear that rises to that
/// strength and falls again moves twice as much; the rest is fitted to limit analysis.
inline constexpr double moved_per_strength = 2.3;

/// Janbu's f0 for a polyline.
template <class V>
class ShearCorrection {
 public:
  /// `janbu` holds the factor of his simplified method.
  template <class Model, class Mass>
  HOTLOOP_INLINE ShearCorrection(const Model& model, const Mass& mass, const Span<V>& surface,
                                 const Outcome<V>& janbu)
      : verticals_(mass.verticals),
        moved_(0.5 * moved_per_strength / ((surface.right - surface.left) * janbu.factor)) {
    const V f = janbu.direction * janbu.factor;
    const Balance<V> unsheared =
        balance_of(model, mass, ShearShape<V>(Method::spencer, surface), {f, 0.0, janbu.direction});
    const Graded<V> excess = unsheared.excess(mass);
    // About a pole this much lower, the moments do not change with F.
    const V lowered = excess.by_f / unsheared.force.by_f;
    Scatter<V> effects;  // Of a little more weight on each slice, on the forces and on the moments.
    mass.for_each([&](const FullTerms<V>& s) {
      const V on_force = fma(-f, s.sin, s.tan_phi * s.cos) / fma(f, s.cos, s.sin_tan_phi);
      effects.add(on_force, fma(on_force, s.down - lowered, s.across), s.weight);
    });
    const V forces = effects.covariance(effects.aa, effects.a, effects.a);
    const V both = effects.covariance(effects.ab, effects.a, effects.b);
    const V moments = effects.covariance(effects.bb, effects.b, effects.b);

    // The least shear that balances the moments changes F by one share, and what is left over adds another.
    const V per_force = 1.0 / (unsheared.force.by_f * f);
    balancing_squared_ = excess.value * excess.value / moments;
    by_balancing_ = excess.value * both / moments * per_force;
    per_spare_ = sqrt(max(forces - both * both / moments, V(0.0))) * abs(per_force);
  }

  /// A mass whose moments call for no resisting shear tends to topple and come apart, so its own strength
  /// does not help.
  [[nodiscard]] HOTLOOP_INLINE V whole() const {
    const V intact = select(by_balancing_ > 0.0, min(20.0 * by_balancing_, V(1.0)), V(0.0));
    return with(fma(intact, verticals_.strength - verticals_.weakened, verticals_.weakened));
  }

  /// With no soil stronger than the base, which errs low along a weak layer.
  [[nodiscard]] HOTLOOP_INLINE V weakened() const { return with(verticals_.weakened); }

 private:
  [[nodiscard]] HOTLOOP_INLINE V with(const V& strength) const {
    const V moved = moved_ * strength;
    const V gain = fma(per_spare_, sqrt(max(moved * moved - balancing_squared_, V(0.0))), by_balancing_);
    // Friction cannot drive the mass, so a loss is not counted.
    return 1.0 + select(gain > 0.0 && gain < far, gain, V(0.0));
  }

  Verticals<V> verticals_;
  V moved_;  ///< Per unit of their strength.
  V balancing_squared_, by_balancing_, per_spare_;
};

/// How far a rigorous root lies under those that are sound. A search can bend a polyline until its moments
/// balance with hardly any shear between the slices, although they slide past each other. In undrained clay
/// such a root is up to a fifth too low. A steep theta does use the shear, and gets more leeway.
template <class V>
HOTLOOP_INLINE V shortfall_of(const Outcome<V>& outcome) {
  const V sin_2_theta = 2.0 * outcome.tan_theta / fma(outcome.tan_theta, outcome.tan_theta, V(1.0));
  const V shortfall = (0.985 - 0.1 * sin_2_theta) * outcome.weakly_sheared - outcome.factor;
  return select(shortfall > 0.0, shortfall, V(0.0));
}

}  // namespace hotloop::slope::detail
