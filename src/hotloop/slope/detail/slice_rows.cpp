#include "hotloop/slope/detail/block_balance.hpp"

namespace hotloop::slope::detail {
namespace {

/// Counts the slices of one surface, and writes as many as there is room for.
template <class Exec>
struct WriteRows {
  using V = typename Model<Exec>::V;

  Model<Exec> model;
  SlipShape shape;
  Circle circle;
  Range ends;
  ViewOf<Exec, const Point> points;
  double direction, crack_depth, factor;
  ViewOf<Exec, SliceRow> rows;

  HOTLOOP_FUNCTION void operator()(Index /*item*/, Index& count) const {
    const Span<V> arc{circle.xc, circle.yc, circle.radius, ends.from, ends.to};
    if (shape == SlipShape::circle) write(Arc<V>{arc}, count);
    if (shape == SlipShape::cut_circle) write(CutArc<V>{arc}, count);
    if (shape == SlipShape::polyline)
      write(Chain<V>(nullptr, points.data(), points.extent_int(0), model.rows.layers), count);
  }

  template <class Surface>
  HOTLOOP_INLINE void write(const Surface& surface, Index& count) const {
    const Trial trial;
    const Slide<V> slide{direction, crack_depth};
    const Slicing<Model<Exec>, Surface> slicing{model, trial, surface, slide, model.slices, true};
    const auto add = [&](const Slice<V>& slice, const Segment<V>& segment, const Reaction<V>& reaction) {
      if (count < static_cast<Index>(rows.extent(0))) rows(count) = row_of(surface, slice, segment, reaction);
      ++count;
    };
    if constexpr (Surface::shape == SlipShape::polyline) {
      if (model.method == Method::squeezing)
        return static_cast<void>(BlockBalance<Model<Exec>>(slicing, factor, add));
    }
    slicing.template for_each_slice<true>([&](const Slice<V>& s, const Segment<V>& segment) {
      add(s, segment, {ordinary_normal(s, model.method) - direction * s.seismic * s.sin});
    });
  }

  // The kernels leave out the pressures of a pond that cancel. A reader expects to see them.
  [[nodiscard]] __attribute__((noinline)) HOTLOOP_FUNCTION SliceRow row_of(
      const Span<V>& pole, const Slice<V>& s, const Segment<V>& segment, const Reaction<V>& reaction) const {
    const Panel& panel = segment.panel;
    const bool is_soil = s.kind == SliceKind::soil;
    const double radius = pole.radius[0];
    const double x = pole.xc[0] + radius * s.across[0];
    const double water =
        panel.water.y - panel.ground.y + (panel.water.slope - panel.ground.slope) * (x - panel.left);
    const double pond =
        is_soil && panel.ponded ? water * model.value(Trial{}, ParameterRows::water_unit_weight)[0] : 0;
    const V total = s.thrust + s.side_thrust;
    const V horizontal = direction * (total - pond * s.length * s.sin) + s.seismic;
    const V couple = direction * (s.thrust_moment + s.side_moment - total * s.down) + s.seismic_moment -
                     s.seismic * s.down;
    return {.kind = s.kind,
            .layer = segment.layer,
            .x = model.frame.x_out(x),
            .y = model.frame.origin.y + pole.yc[0] - radius * s.down[0],
            .width = is_soil ? 2 * radius * s.width[0] : 0,
            .length = is_soil ? 2 * radius * s.length[0] : 0,
            .alpha_deg = direction * std::atan2(s.sin[0], s.cos[0]) / degree,
            .pore_pressure = s.pore_pressure[0] + pond,
            .vertical = 2 * radius * s.width[0] * (s.stress[0] + pond),
            .horizontal = 2 * radius * horizontal[0],
            .couple = -2 * radius * radius * couple[0],
            .normal = 2 * radius * reaction.normal[0],
            .shear = 2 * radius * reaction.shear[0]};
  }
};

template <class Exec>
std::vector<SliceRow> cut_slices_on(const Exec& exec, const Batch& batch, const Slip& slip,
                                    const Polyline& polyline) {
  const Frame& frame = batch.geometry.frame;
  const Point centre = frame.in(Point{slip.circle.xc, slip.circle.yc});
  const double head = frame.x_in(slip.entry.x);
  const double toe = frame.x_in(slip.exit.x);
  Workspace<Exec> memory(exec);
  WriteRows<Exec> write{{memory, batch, slip.method},
                        slip.shape,
                        {centre.x, centre.y, slip.circle.radius},
                        {std::min(head, toe), std::max(head, toe)},
                        memory.send(polyline),
                        toe < head ? 1.0 : -1.0,
                        slip.crack_depth > 0 ? slip.crack_depth : 0,
                        slip.factor_of_safety,
                        {}};
  Index count = 0;
  parallel_reduce(exec, "hotloop::slope::count_rows", 1, write, Combine<Index>(count));
  write.rows = memory.template empty<SliceRow>(count);
  parallel_reduce(exec, "hotloop::slope::write_rows", 1, write, Combine<Index>(count));
  std::vector<SliceRow> rows(count);
  memory.fetch(write.rows, std::span(rows));
  if (toe > head) std::ranges::reverse(rows);
  return rows;
}

}  // namespace

std::vector<SliceRow> cut_slices(const Executor& executor, const Batch& batch, const Slip& slip,
                                 const Polyline& polyline) {
  return visit(executor, [&](const auto& exec) { return cut_slices_on(exec, batch, slip, polyline); });
}

}  // namespace hotloop::slope::detail
