#pragma once

#include "hotloop/kokkos_ext/launch.hpp"
#include "hotloop/kokkos_ext/workspace.hpp"
#include "hotloop/slope/detail/solver.hpp"

namespace hotloop::slope::detail {

/// Larger than any coordinate or factor. It stands in for infinity, which would make NaN in idle lanes.
inline constexpr double far = 1e100;

template <class V>
using MaskOf = typename V::mask_type;

// These let a condition on lanes be written as it would be for one circle.
template <int N>
HOTLOOP_INLINE Mask<double, N> operator&&(const Mask<double, N>& a, const Mask<double, N>& b) {
  return a & b;
}
template <int N>
HOTLOOP_INLINE Mask<double, N> operator||(const Mask<double, N>& a, const Mask<double, N>& b) {
  return a | b;
}

/// A status as lanes of doubles hold it.
HOTLOOP_INLINE constexpr double code(Status status) { return static_cast<int>(status); }

HOTLOOP_INLINE constexpr bool is_ordinary(Method method) {
  return method == Method::ordinary || method == Method::ordinary_effective_weight;
}

HOTLOOP_INLINE constexpr bool is_janbu(Method method) {
  return method == Method::janbu_simplified || method == Method::janbu_corrected ||
         method == Method::janbu_sheared;
}

/// Whether a method balances moments as well as all forces.
HOTLOOP_INLINE constexpr bool is_rigorous(Method method) {
  return method == Method::spencer || method == Method::morgenstern_price;
}

/// The first index from which a condition holds, or `end`.
template <class Condition>
HOTLOOP_INLINE int first_where(int begin, int end, const Condition& condition) {
  while (begin < end) {
    const int middle = (begin + end) / 2;
    if (condition(middle)) {
      end = middle;
    } else {
      begin = middle + 1;
    }
  }
  return begin;
}

/// Whose soil and load values the lanes use. With a count of 1 all use those of trial `first`, and otherwise
/// each lane has the next trial.
struct Trial {
  Index first = 0;
  int count = 1;
};

/// All that a kernel knows of a section.
template <class Exec>
struct Model {
  using V = Pack<Exec, double, 1>;
  static constexpr int lanes = Target<Exec>::template lanes<double>;
  static constexpr int kept_slices = tuned<Exec>(512, 0);

  ViewOf<Exec, const Panel> panels;
  ViewOf<Exec, const Stratum> strata;
  ViewOf<Exec, const PanelLoad> loads;
  ViewOf<Exec, const Point> line_loads;
  ViewOf<Exec, const Tie> ties;
  ViewOf<Exec, const Corner> corners;
  ViewOf<Exec, const int> lines;
  ViewOf<Exec, const double> parameters;
  ParameterRows rows;
  Index trials;
  Frame frame;
  double scale, base, min_m_alpha, min_depth;
  int slices;
  Method method;
  bool has_crack;  ///< In any trial.
  bool is_searching = false;

  Model(Workspace<Exec>& memory, const Batch& batch, Method chosen)
      : panels(memory.send(batch.geometry.panels)),
        strata(memory.send(batch.geometry.strata)),
        loads(memory.send(batch.geometry.loads)),
        line_loads(memory.send(batch.geometry.line_loads)),
        ties(memory.send(batch.geometry.ties)),
        corners(memory.send(batch.geometry.corners)),
        lines(memory.send(batch.geometry.lines)),
        parameters(memory.send(batch.parameters.values())),
        rows(batch.geometry.local),
        trials(batch.parameters.trials()),
        frame(batch.geometry.frame),
        scale(batch.geometry.scale),
        base(batch.geometry.base),
        min_m_alpha(batch.options.min_m_alpha),
        min_depth(batch.options.min_depth),
        slices(batch.options.slices),
        method(chosen),
        has_crack(batch.parameters.has_crack()) {}

  [[nodiscard]] HOTLOOP_INLINE bool has_point_forces() const {
    return has_crack || line_loads.extent(0) + ties.extent(0) > 0;
  }

  [[nodiscard]] HOTLOOP_INLINE V value(const Trial& trial, int row) const {
    const double* first = &parameters(row * trials + trial.first);
    return trial.count == 1 ? V(*first) : V::load(first, trial.count);
  }

  /// Whether a layer has more cohesion than another, or more friction.
  [[nodiscard]] HOTLOOP_INLINE MaskOf<V> is_stronger_in_part(const Trial& trial, int layer, int other) const {
    return value(trial, ParameterRows::cohesion(layer)) > value(trial, ParameterRows::cohesion(other)) ||
           value(trial, ParameterRows::tan_phi(layer)) > value(trial, ParameterRows::tan_phi(other));
  }
};

/// Visits the corners of a line whose segments may lie between two x.
template <class V, class Model, class Visit>
HOTLOOP_INLINE void for_each_corner(const Model& model, int line, const V& left, const V& right,
                                    const Visit& visit) {
  const int last = model.lines(line + 1) - 1;
  int i =
      first_where(model.lines(line) + 1, last, [&](int c) { return any(left <= model.corners(c).x); }) - 1;
  for (; i < last && any(right > model.corners(i).x); ++i) visit(model.corners(i), model.corners(i + 1));
}

/// The height of the ground (line 0), a layer's top or the base.
template <class V, class Model>
HOTLOOP_INLINE V height_of(const Model& model, int line, const V& x) {
  V y = model.corners(model.lines(line)).y;
  for_each_corner(model, line, x, x, [&](const Corner& corner, const Corner& /*next*/) {
    y = select(x > corner.x, corner.y + (x - corner.x) * (corner.sin / corner.cos), y);
  });
  return y;
}

/// The shortest slide that a search tries under the line loads between two x. Right under such a load any
/// soil fails, so the mass must be large enough to weigh a few times as much.
template <class V, class Model>
HOTLOOP_INLINE V shortest_loaded_slide(const Model& model, const Trial& trial, const V& left,
                                       const V& right) {
  V shortest = 0.0;
  for (int i = 0; i < model.rows.line_loads; ++i) {
    const V force =
        abs(model.value(trial, model.rows.vertical(i))) + abs(model.value(trial, model.rows.horizontal(i)));
    const V length = 4.0 * sqrt(force / model.value(trial, ParameterRows::unit_weight(0)));
    const double x = model.line_loads(i).x;
    shortest = select(left <= x && right >= x, max(shortest, length), shortest);
  }
  return min(shortest, V(0.5 * model.scale));
}

/// The time that a CPU takes for one pack of surfaces.
inline double nanoseconds_for(Method method, int slices) {
  return (is_rigorous(method) ? 60.0 : 15.0) * (slices + 10);
}

}  // namespace hotloop::slope::detail
