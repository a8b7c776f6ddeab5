#pragma once

// The forces on a block of stiff soil that sinks or topples, as the soft seam under it is pressed out.
//
// The other methods let a base carry any normal force. A seam with a free side carries only what the shear on
// its roof and floor can confine (Prandtl, 1923), and the plane at the back of the block must hold the rest.
// docs/slope.md has the equations. The block moves to the left.

#include "hotloop/slope/detail/block_layout.hpp"
#include "hotloop/slope/detail/mass.hpp"

namespace hotloop::slope::detail {

/// The effective normal force and the shear on a base.
template <class V>
struct Reaction {
  V normal = 0.0, shear = 0.0;
};

/// Forces downward and leftward, and their moment about the pole.
template <class V>
struct Resultant {
  V down = 0.0, left = 0.0, moment = 0.0;

  /// The loads on a slice.
  HOTLOOP_INLINE void add(const Slice<V>& s) {
    down = fma(s.stress, s.width, down);
    left += s.thrust + s.seismic;
    moment += fma(s.stress * s.width, s.across, s.thrust_moment + s.seismic_moment);
  }

  /// Those, and the forces on its base.
  HOTLOOP_INLINE void add(const Slice<V>& s, const Reaction<V>& reaction) {
    add(s);
    const V normal = fma(s.pore_pressure, s.length, reaction.normal);
    const V upward = fma(normal, s.cos, reaction.shear * s.sin);
    const V leftward = normal * s.sin - reaction.shear * s.cos;
    down -= upward;
    left += leftward;
    moment += leftward * s.down - upward * s.across;
  }
};

/// The soils between a base and the roof of the seam, as one. Its strength is divided by F.
template <class V>
struct Seam {
  /// At yield between rough plates, the two normal stresses differ by this many shear strengths.
  static constexpr double squeezed = 1.5;
  /// The same where the seam must also turn upwards: 1 + pi / 2, as beside a footing.
  static constexpr double turned = 2.571;

  V thickness = 0.0;  ///< Over the diameter, like the length of a slice.
  V cohesion = 0.0, friction = 0.0;
  V pore_pressure = 0.0;  ///< At its middle.

  HOTLOOP_INLINE V strength(const V& stress) const { return fma(stress, friction, cohesion); }
  /// The greater normal stress that it yields at, given the lesser. Friction grows on the way there.
  HOTLOOP_INLINE V yields_at(const V& stress, double gap) const {
    return fma(gap * fma(0.5 * gap, friction, V(1.0)), strength(stress), stress);
  }
  HOTLOOP_INLINE V pressure(const V& thrust) const { return max(thrust / thickness - pore_pressure, V(0.0)); }
};

/// Sums along the back of a block. The means are yet to be divided by its length.
template <class V>
struct Back {
  V length = 0.0, across = 0.0, down = 0.0, friction = 0.0, unit_weight = 0.0;
  V normal = 0.0, strength = 0.0;  ///< Those of the ordinary method, from the slices above it alone.
};

/// Adds up the slices of a block in each lane, from the toe, with all strengths divided by a trial factor.
template <class Model>
class BlockBalance {
 public:
  using V = typename Model::V;

  Extremes<V> extremes;

  /// Calls `visit(slice, segment, reaction)` for each slice. On the back, that is the ordinary method's.
  template <class Visit>
  HOTLOOP_INLINE BlockBalance(const Slicing<Model, Chain<V>>& slicing, const V& factor, const Visit& visit)
      : model_(slicing.model),
        trial_(slicing.trial),
        block_(slicing.surface),
        layout_(model_, trial_, block_),
        per_factor_(1.0 / factor) {
    auto part = BlockPart::toe;
    slicing.template for_each<true>(
        [&](const Straight<V>& piece, const auto& slicer, const Segment<V>& segment) {
          int first = static_cast<int>(BlockPart::back);
          while (first > 0 && any(piece.left < block_.vertex(first).x)) --first;
          part = static_cast<BlockPart>(first);
          extremes.add(piece, segment);
          if (part == BlockPart::run)
            strays_ = strays_ || (segment.exists() && layout_.cover >= segment.layer);
          if (part == BlockPart::toe) look_before_mouth(piece, segment);
          slicer.template for_each_slice<true>(segment, [&](const Slice<V>& s) {
            const Reaction<V> reaction = part == BlockPart::toe    ? on_toe(segment, s)
                                         : part == BlockPart::run  ? on_run(piece, segment, s)
                                         : part == BlockPart::heel ? on_heel(s)
                                                                   : on_back(segment, s);
            part == BlockPart::toe ? toe_.add(s, reaction)
                                   : (part == BlockPart::back ? loads_.add(s) : loads_.add(s, reaction));
            weight_ += s.stress * s.width;
            visit(s, segment, reaction);
          });
        },
        [&](Slice<V> force, const Segment<V>& segment) {
          const bool is_passive = force.kind == SliceKind::passive_reinforcement;
          const V share = is_passive ? per_factor_ : V(1.0);
          force.stress *= share;
          force.thrust *= share;
          force.thrust_moment *= share;
          const Reaction<V> reaction = part == BlockPart::toe ? on_toe(segment, force) : Reaction<V>();
          const bool is_tie = is_passive || force.kind == SliceKind::active_reinforcement;
          part == BlockPart::toe ? toe_.add(force, reaction) : (is_tie ? ties_ : loads_).add(force);
          visit(force, segment, reaction);
        });
  }

  /// What the shear and the toppling moment ask of the back, less what it can hold, over the weight of the
  /// block. It is 0 at the factor of safety, and rises with the trial factor.
  [[nodiscard]] HOTLOOP_INLINE V overload() const {
    // Reinforcement pulls only if it is stretched, and then it resists.
    const Resultant<V> tied{loads_.down + ties_.down, loads_.left + ties_.left, loads_.moment + ties_.moment};
    const V excess = min(excess_under(loads_), excess_under(tied));
    // On a flatter back the block would ride along the seam.
    const MaskOf<V> is_steep = steeper_by(layout_.back_slope, max(layout_.run_slope, V(0.0)), 0.7);
    return select(back_.length > 0.0 && is_steep && !strays_, excess / weight_, V(-far));
  }

 private:
  /// The moment that a plane can hold, over its length times its shear strength. A beam has 0.5 and the best
  /// hinge 0.69; this is fitted to limit analysis.
  static constexpr double moment_per_shear = 0.55;

  [[nodiscard]] HOTLOOP_INLINE V mobilized(int row) const { return model_.value(trial_, row) * per_factor_; }

  [[nodiscard]] HOTLOOP_INLINE V excess_under(const Resultant<V>& loads) const {
    const V steepness = layout_.back_slope;
    const V cos = 1.0 / sqrt(fma(steepness, steepness, V(1.0)));
    const V sin = steepness * cos;
    const V left = loads.left + toe_.left;
    const V shear = fma(loads.down, sin, left * cos);
    const V friction = back_.friction / back_.length;
    // A seam deforms in more ways than this counts. That matters only if it is both thick and strong.
    const V bulk = max(run_shear_ / run_length_ * seam_.thickness / sin - 0.3 * back_.strength, V(0.0));
    const V strength = fma(loads.down * cos - left * sin - back_.normal, friction, back_.strength + bulk);
    // A hinge is an arc, which leaves a lens of the block behind. That weight offsets some of the moment.
    const V lens = back_.unit_weight * sin * back_.length * back_.length * block_.radius * (1.0 / 3);
    const V toppling =
        (loads.down * back_.across + loads.left * back_.down) / back_.length - loads.moment - lens;
    const V bending =
        max(toppling, V(0.0)) * sqrt(fma(friction, friction, V(1.0))) / (moment_per_shear * 2 * back_.length);
    // A block slips off its back at the angle of friction. Unless that takes it well down into the seam, it
    // outruns the seam, and slides as other methods have it.
    const V dilation = layout_.cover_tan_phi * per_factor_;
    const V motion = (steepness - dilation) / fma(steepness, dilation, V(1.0));
    const V slipping = select(steeper_by(motion, layout_.run_slope, 0.5), shear, V(0.0));
    // A seam that could lift the block would not be yielding all along.
    return min(sqrt(fma(slipping, slipping, bending * bending)) - strength, 4.0 * shear);
  }

  HOTLOOP_INLINE void look_before_mouth(const Straight<V>& piece, const Segment<V>& segment) {
    const V t = piece.t_at(layout_.before_mouth);
    const MaskOf<V> here = segment.t.from < t && t <= segment.t.to;
    if (none(here)) return;
    for_each_soil(model_, trial_, piece, segment, t, [&](int layer, const V& height, const V& stress) {
      const V strength =
          fma(stress, mobilized(ParameterRows::tan_phi(layer)), mobilized(ParameterRows::cohesion(layer)));
      slab_ += select(here && layout_.cover >= layer, 0.5 * strength * height / piece.radius, V(0.0));
      overburden_ = select(here, stress, overburden_);
    });
  }

  /// The seam gets out by pushing the toe away, or else by lifting the slab of cover in front. The best
  /// length of slab weighs the shear at its ends against that on the seam under it.
  HOTLOOP_INLINE void open_mouth(const Slice<V>& first, const MaskOf<V>& opens) {
    const V lifting = overburden_ + 2.0 * sqrt(slab_ * seam_.strength(overburden_) / seam_.thickness);
    const V by_lifting = (seam_.yields_at(lifting, Seam<V>::turned) + seam_.pore_pressure) * seam_.thickness;
    const V thrust = select(opens, max(min(slab_ - toe_.left, by_lifting), V(0.0)), V(0.0));
    thrust_ += thrust;
    toe_.left += thrust;
    loads_.left -= thrust;
    loads_.moment -= thrust * (first.down - seam_.thickness);
  }

  /// Returns the seam's share of the height of a slice, and so of its loads.
  HOTLOOP_INLINE V measure_seam(const Straight<V>& piece, const Segment<V>& segment, const Slice<V>& s) {
    // A trace of the base's own soil keeps the means finite where the seam pinches out.
    const double trace = on_line_tolerance * model_.scale;
    V height = trace, thickness = trace, cohesion = trace * s.cohesion, tan_phi = trace * s.tan_phi;
    for_each_soil(model_, trial_, piece, segment, s.across,
                  [&](int layer, const V& part, const V& /*stress*/) {
                    const V within = select(layout_.cover < layer, max(part, V(0.0)), V(0.0));
                    height += max(part, V(0.0));
                    thickness += within;
                    cohesion = fma(within, model_.value(trial_, ParameterRows::cohesion(layer)), cohesion);
                    tan_phi = fma(within, model_.value(trial_, ParameterRows::tan_phi(layer)), tan_phi);
                  });
    const MaskOf<V> is_cut = s.length > 0.0;
    const V share = select(is_cut, thickness / height, V(0.0));
    seam_ = {select(is_cut, 0.5 * thickness / piece.radius, seam_.thickness),
             select(is_cut, cohesion * per_factor_ / thickness, seam_.cohesion),
             select(is_cut, tan_phi * per_factor_ / thickness, seam_.friction),
             select(is_cut, s.pore_pressure * (1.0 - 0.5 * share), seam_.pore_pressure)};
    return share;
  }

  /// The shear on the roof and the floor builds up a thrust in the seam, and that lets it carry more.
  HOTLOOP_INLINE Reaction<V> on_run(const Straight<V>& piece, const Segment<V>& segment, const Slice<V>& s) {
    const MaskOf<V> opens = s.length > 0.0 && seam_.thickness == far;
    const Seam<V> before = seam_;
    const V share = measure_seam(piece, segment, s);
    // Where the seam thins, the pressure on its roof helps to push it out.
    const V on_roof = before.yields_at(before.pressure(thrust_), Seam<V>::squeezed) + before.pore_pressure;
    thrust_ += select(before.thickness < far, on_roof * (seam_.thickness - before.thickness), V(0.0));
    if (any(opens)) open_mouth(s, opens);
    // Its own weight lets even a seam without cohesion make a start.
    const V half_weight = 0.5 * share * (s.stress - s.pore_pressure);
    const V first = max(seam_.yields_at(seam_.pressure(thrust_), Seam<V>::squeezed), half_weight);
    const V drive = share * fma(s.stress * s.width, s.sin, (s.thrust + s.seismic) * s.cos);
    // With friction the growth is exponential. This is the mean of the stress along the slice.
    const V per_thrust =
        Seam<V>{1.0, 0.0, seam_.friction}.yields_at(1.0 / seam_.thickness, Seam<V>::squeezed);
    const V growth = (2.0 * seam_.strength(first) * s.length - drive) * per_thrust;
    const V mean =
        polynomial(2.0 * seam_.friction * per_thrust * s.length, 1.0 / 120, 1.0 / 24, 1.0 / 6, 0.5);
    const V from_mouth = clamp(fma(growth, mean, first), 0.0, 1e50);
    // Past the divide it flows the other way, to the far mouth.
    const V reach = min(0.5 * (layout_.far_mouth - s.across), V(1e6));
    at_mouth_ = select(opens, first, at_mouth_);
    const V rate = 2.0 * per_thrust * reach;
    const V from_behind = fma(seam_.strength(at_mouth_) * rate,
                              polynomial(rate * seam_.friction, 1.0 / 24, 1.0 / 6, 0.5, 1.0), at_mouth_);
    const V way = clamp(
        (from_behind - from_mouth) / max(2.0 * seam_.strength(from_mouth) * s.length * per_thrust, V(1e-30)),
        -1.0, 1.0);
    const V stress = min(from_mouth, from_behind);
    thrust_ += 2.0 * way * seam_.strength(stress) * s.length - drive;
    const V on_floor = stress + half_weight;
    run_length_ += s.length;
    run_shear_ += seam_.strength(on_floor) * s.length;
    return {fma(on_floor, s.length, select(opens, slab_, V(0.0))), way * seam_.strength(on_floor) * s.length};
  }

  /// As in Janbu's method. At 45 degrees, the seam's turn upwards takes its thrust from 2 to `turned`.
  [[nodiscard]] HOTLOOP_INLINE Reaction<V> on_toe(const Segment<V>& segment, const Slice<V>& s) const {
    const Seam<V> soil{0.0, s.cohesion * per_factor_, s.tan_phi * per_factor_};
    const V stress = s.stress - s.pore_pressure;
    const MaskOf<V> is_seam = layout_.cover < segment.layer && MaskOf<V>(s.kind == SliceKind::soil);
    const V turn = select(is_seam, max(-0.4 * s.sin, V(0.0)), V(0.0));
    const V cohesion = fma(turn, soil.strength(stress), soil.cohesion) * s.length;
    const V normal = (stress * s.width - cohesion * s.sin) / max(fma(s.sin, soil.friction, s.cos), V(0.01));
    return {normal, fma(normal, soil.friction, cohesion)};
  }

  /// The heel moves with the seam around it, so the stress grows no more.
  [[nodiscard]] HOTLOOP_INLINE Reaction<V> on_heel(const Slice<V>& s) const {
    const V pressure = seam_.pressure(thrust_);
    const V normal = fma(seam_.yields_at(pressure, Seam<V>::squeezed) - pressure, s.cos * s.cos, pressure);
    return {normal * s.length, seam_.strength(normal) * s.length};
  }

  HOTLOOP_INLINE Reaction<V> on_back(const Segment<V>& segment, const Slice<V>& s) {
    const V friction = s.tan_phi * per_factor_;
    const V total = s.stress * s.width * s.cos - (s.thrust + s.seismic) * s.sin;
    const V normal = total - s.pore_pressure * s.length;
    const V shear = fma(normal, friction, s.cohesion * per_factor_ * s.length);
    back_ = {back_.length + s.length,
             fma(s.length, s.across, back_.across),
             fma(s.length, s.down, back_.down),
             fma(s.length, friction, back_.friction),
             fma(s.length, segment.overburden.unit_weight, back_.unit_weight),
             back_.normal + total,
             back_.strength + shear};
    return {normal, shear};
  }

  const Model& model_;
  const Trial& trial_;
  const Chain<V>& block_;
  BlockLayout<V> layout_;
  V per_factor_;
  V slab_ = 0.0, overburden_ = 0.0;  ///< In front of the mouth: the cover's strength, and the seam's stress.
  Seam<V> seam_{far};                ///< At the last slice of the run.
  V thrust_ = 0.0;                   ///< In the seam, behind that slice.
  MaskOf<V> strays_{false};          ///< The run passes through the cover.
  V run_length_ = 0.0, run_shear_ = 0.0;
  V at_mouth_ = 0.0;  ///< The stress in the seam, which is taken to be the same at both.
  Back<V> back_;
  V weight_ = 0.0;
  Resultant<V> loads_;  ///< All forces on the block, but those of its back and of reinforcement.
  Resultant<V> ties_;
  Resultant<V> toe_;  ///< What is left after the thrust in the seam pushes on the block, with no moment.
};

}  // namespace hotloop::slope::detail
