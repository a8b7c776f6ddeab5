#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hotloop/core/annotations.hpp"
#include "hotloop/core/array.hpp"
#include "hotloop/kokkos_ext/executor.hpp"
#include "hotloop/slope/section.hpp"

namespace hotloop::slope {

/// Methods of slices. docs/slope.md has their equations and assumptions.
enum class Method : std::uint8_t {
  ordinary,
  ordinary_effective_weight,
  bishop,
  janbu_simplified,
  janbu_corrected,
  spencer,
  morgenstern_price,
  janbu_sheared,  ///< Only for a given polyline.
  squeezing,      ///< Only for a given block on a seam.
};

std::string_view name_of(Method method);
Method method_named(std::string_view name);

/// What became of a slip surface. Only `ok` comes with a factor of safety.
enum class Status : std::uint8_t {
  ok,
  misses_ground,
  open_ended,  ///< It leaves the section, or turns past the vertical, while still underground.
  below_base,  ///< Only in stored studies of release 0.1.0.
  not_driven,  ///< Nothing pushes the mass either way.
  low_m_alpha,
  not_converged,
  locked,  ///< Its shape does not let the mass move.
};

std::string_view name_of(Status status);

struct Range {
  double from = 0;
  double to = 0;
};

struct Options {
  std::optional<Method> method{};  ///< With none, circles go by Bishop's and polylines by Spencer's.
  int slices = 50;                 ///< They are cut again wherever the ground, the soil or a load changes.
  double min_m_alpha = 0.2;        ///< Applies where a base with friction rises towards the exit.
  double min_depth = 0;            ///< Of a searched mass, measured vertically at its thickest.
  std::optional<Range> entry{};    ///< The x within which a searched slide starts, at its head.
  std::optional<Range> exit{};     ///< The x within which it comes out, at its toe.
  bool circles_only = false;  ///< Search no polylines: far quicker, but unsafe where there is a weak layer.
};

/// A cut circle follows the base where it would pass below it.
enum class SlipShape : std::uint8_t { circle, cut_circle, polyline };

std::string_view name_of(SlipShape shape);

/// A sliding mass and its factor of safety. Unless the status is `ok`, the numbers are NaN.
struct Slip {
  static constexpr double none = std::numeric_limits<double>::quiet_NaN();

  double factor_of_safety = none;
  Circle circle{none, none, none};  ///< The critical or given one, even if a polyline governs.
  Point entry{none, none};          ///< On the ground, so at the top of a crack.
  Point exit{none, none};
  double min_m_alpha = none;           ///< Over the whole base.
  double interslice_angle_deg = none;  ///< Spencer's theta; positive when it dips as the slope does.
  double interslice_lambda = none;     ///< Morgenstern and Price's lambda, with the same sign.
  double janbu_correction = none;      ///< f0.
  double crack_depth = none;           ///< If a tension crack ends the surface.
  double bishop_factor = none;     ///< Bishop's minimum, after a search by a method that balances everything.
  double circle_factor = none;     ///< After a search of both kinds, that of the critical circle,
  double polyline_factor = none;   ///< and that of the critical polyline.
  double squeezing_factor = none;  ///< That of a block on a seam that is pressed out, if it is over 3% lower.
  double shortfall = 0;  ///< How far a rigorous factor of a polyline lies under those of sound roots.
  Method method = Method::bishop;
  SlipShape shape = SlipShape::circle;
  Status status = Status::misses_ground;
  bool unsolved_at_bishop = false;       ///< The method has no solution on the circle of Bishop's minimum.
  bool polylines_unsolved = false;       ///< Polylines were searched, and the method solved none of them.
  bool fell_back = false;                ///< The critical polyline goes by `janbu_sheared`.
  bool is_short_for_its_load = false;    ///< A search tries no smaller slide at a line load or an anchor.
  bool is_narrow_for_its_crack = false;  ///< A search tries no narrower slab in front of the water in it.
  bool one_of_several = false;           ///< A given circle also passes underground elsewhere.
};

/// How many of the surfaces that were tried had a factor, and how many had none for these two reasons.
struct Counts {
  std::int64_t valid = 0;
  std::int64_t low_m_alpha = 0;
  std::int64_t not_converged = 0;

  HOTLOOP_FUNCTION Counts& operator+=(const Counts& other) {
    valid += other.valid;
    low_m_alpha += other.low_m_alpha;
    not_converged += other.not_converged;
    return *this;
  }
};

struct Result : Slip {
  double depth = none;  ///< Of the mass, measured vertically at its thickest.
  Counts circles{};
  std::vector<std::string> warnings{};  ///< Reasons why the slope may be less safe than this.
  Counts polylines{};
  Polyline surface{};        ///< The one that governs, from left to right. At a crack it ends at the foot.
  Polyline other_surface{};  ///< After a search of both kinds, the critical one of the other kind.
};

/// The section's own circle or surface if it has one, and otherwise the least safe of all circles and
/// polylines. Throws when there is no valid answer, and says why.
Result analyze(const Executor& executor, const Section& section, const Options& options = {});

/// Points along the circle of a slip, from left to right.
Polyline points_on_circle(const Section& section, const Slip& slip);

/// The factor of each row (xc, yc, radius) of `circles`, float64 of shape (n, 3), into float64 of shape (n).
/// A circle without a valid answer gets NaN.
Counts factors_of_safety(const Executor& executor, const Section& section, const Array& circles,
                         const Array& factors, const Options& options = {});

}  // namespace hotloop::slope
