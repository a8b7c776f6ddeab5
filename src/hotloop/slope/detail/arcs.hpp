#pragma once

// The arcs that a search tries. All arcs through two given ends differ only in how far the centre lies from
// the chord, which is called the *standoff*. Each limit on an arc (under the ground, above the base, deep
// enough, tangent to a layer) is a bound on the standoff that has a closed form. So the search can move in a
// box of two ends and a depth. The sharp minima, where an arc just touches stronger soil, lie on its faces.

#include "hotloop/slope/detail/surfaces.hpp"

namespace hotloop::slope::detail {

/// A place in the search's box.
template <class V>
struct Candidate {
  V left, right;  ///< Stations along the ground.
  V depth;        ///< 0 for the shallowest admissible arc, 1 for the deepest.
  V floor;        ///< The layer whose top the deepest arc touches, or 0 if only the base limits it.
};

template <class V, class Model>
HOTLOOP_INLINE Place<V> ground_at(const Model& model, const V& station) {
  const int last = model.lines(1) - 1;
  Place<V> place{0.0, 0.0};
  int i = first_where(1, last, [&](int c) { return any(station < model.corners(c).station); }) - 1;
  for (; i < last && any(station >= model.corners(i).station); ++i) {
    const Corner& corner = model.corners(i);
    const V along = station - corner.station;
    place = {select(along >= 0.0, corner.x + along * corner.cos, place.x),
             select(along >= 0.0, corner.y + along * corner.sin, place.y)};
  }
  return place;
}

template <class V>
struct Chord {
  Place<V> left, right, middle;
  V half, cos, sin;

  HOTLOOP_INLINE Chord(const Place<V>& a, const Place<V>& b)
      : left(a), right(b), middle{0.5 * (a.x + b.x), 0.5 * (a.y + b.y)} {
    half = sqrt((b.x - middle.x) * (b.x - middle.x) + (b.y - middle.y) * (b.y - middle.y));
    cos = (b.x - middle.x) / half;
    sin = (b.y - middle.y) / half;
  }

  HOTLOOP_INLINE V radius(const V& standoff) const { return sqrt(half * half + standoff * standoff); }
  /// The arc's depth under the chord, over half the chord.
  HOTLOOP_INLINE V sag(const V& standoff) const { return half / (standoff + radius(standoff)); }

  HOTLOOP_INLINE MaskOf<V> spans(double x) const {
    return x - left.x > 1e-9 * (right.x - left.x) && right.x - x > 1e-9 * (right.x - left.x);
  }

  /// The standoff of the arc through a point; `far` for one that is not under the chord.
  HOTLOOP_INLINE V through(double x, double y) const {
    const V height = (y - middle.y) * cos - (x - middle.x) * sin;
    const V power = (x - left.x) * (x - right.x) + (y - left.y) * (y - right.y);
    return select(height < 0.0, power / (2.0 * height), V(far));
  }

  /// The standoff of the arc that is tangent to a lowered segment; `-far` if none is.
  HOTLOOP_INLINE V tangent_to(const Corner& from, double to_x, double lowering) const {
    const auto height = [&](const Place<V>& end) {
      return (end.y - (from.y - lowering)) * from.cos - (end.x - from.x) * from.sin;
    };
    const V a = max(height(left), V(0.0));
    const V b = max(height(right), V(0.0));
    const V mean = 0.5 * (a + b);
    const V divisor = mean * (cos * from.cos + sin * from.sin) + sqrt(a * b);
    const V standoff = (half - mean) * (half + mean) / max(divisor, 1e-12 * half);
    const V x = middle.x - standoff * sin + radius(standoff) * from.sin;
    const V slack = 1e-9 * half;
    const MaskOf<V> above = min(height(left), height(right)) > -slack;
    return select(above && x > from.x - slack && x < to_x + slack, standoff, V(-far));
  }
};

/// Whether a search tries slides this short.
template <class V, class Model>
HOTLOOP_INLINE MaskOf<V> is_long_enough(const Model& model, const Trial& trial, const Chord<V>& chord) {
  return 2.0 * chord.half >= max(shortest_loaded_slide(model, trial, chord.left.x, chord.right.x),
                                 V(shortest_slide * model.scale));
}

/// The standoff at which a deepening arc first touches a lowered line, on a segment or on a peak.
template <class V, class Model>
HOTLOOP_FUNCTION V first_touch(const Model& model, int line, const Chord<V>& chord, double lowering) {
  V standoff = -far;
  for_each_corner(model, line, chord.left.x, chord.right.x, [&](const Corner& corner, const Corner& next) {
    const MaskOf<V> overlaps = chord.left.x < next.x && chord.right.x > corner.x;
    standoff = max(standoff, select(overlaps, chord.tangent_to(corner, next.x, lowering), V(-far)));
    if (corner.turn >= 0) return;
    const V through = chord.through(corner.x, corner.y - lowering);
    // If a peak of the lowered ground is above the chord, every arc is deep enough. A layer's peak there sets
    // no limit.
    const MaskOf<V> counts = line == 0 ? chord.spans(corner.x) : chord.spans(corner.x) && through < far;
    standoff = max(standoff, select(counts, through, V(-far)));
  });
  return standoff;
}

/// The arc of each candidate. A lane is idle if no arc is admissible, or if `must_touch` is set and no arc
/// reaches its floor.
template <class V, class Model>
__attribute__((noinline)) HOTLOOP_FUNCTION Arc<V> arc_of(const Model& model, const Trial& trial,
                                                         const Candidate<V>& candidate, bool must_touch) {
  const Chord<V> chord(ground_at(model, candidate.left), ground_at(model, candidate.right));
  MaskOf<V> admissible = is_long_enough(model, trial, chord) && chord.cos > 0.0;

  const V vertical =
      chord.half * (abs(chord.sin) / chord.cos + 1e-7);  // Any deeper, the higher end overhangs.
  V deepest = max(vertical, first_touch(model, model.rows.layers, chord, 0.0));
  for (int layer = 1; layer < model.rows.layers; ++layer) {
    const MaskOf<V> rests = candidate.floor == layer;
    if (none(rests)) continue;
    const V touch = select(rests, first_touch(model, layer, chord, 0.0), V(-far));
    if (must_touch) admissible = admissible && (!rests || touch > deepest);
    deepest = max(deepest, touch);
  }

  V shallowest = min(100.0 * (vertical + 0.5 * chord.half), 1e6 * chord.half);
  for_each_corner(model, 0, chord.left.x, chord.right.x, [&](const Corner& corner, const Corner& /*next*/) {
    if (corner.turn <= 0) return;
    // The arc stays well under the corner, so that the same circle, if given, yields the same mass.
    const V through = chord.through(corner.x, corner.y - 2 * contact_tolerance * model.scale);
    shallowest = min(shallowest, select(chord.spans(corner.x), through, V(far)));
  });
  if (model.min_depth > 0) shallowest = min(shallowest, first_touch(model, 0, chord, model.min_depth));
  admissible = admissible && shallowest >= deepest;

  const V sag = (1.0 - candidate.depth) * chord.sag(shallowest) + candidate.depth * chord.sag(deepest);
  const V standoff = chord.half * (1.0 - sag * sag) / (2.0 * sag);
  return only(Arc<V>{{chord.middle.x - standoff * chord.sin, chord.middle.y + standoff * chord.cos,
                      chord.radius(standoff), chord.left.x, chord.right.x}},
              admissible);
}

}  // namespace hotloop::slope::detail
