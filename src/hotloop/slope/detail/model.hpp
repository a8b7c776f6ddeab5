#pragma once

#include <span>
#include <vector>

#include "hotloop/kokkos_ext/launch.hpp"
#include "hotloop/slope/detail/solver.hpp"

namespace hotloop::slope::detail {

/// Beyond any coordinate or factor. Unlike infinity, it leaves idle lanes free of NaN.
inline constexpr double far = 1e100;

template <class V>
using MaskOf = typename V::mask_type;

// With these, a condition on lanes reads as it would for one circle.
template <int N>
HOTLOOP_INLINE Mask<double, N> operator&&(const Mask<double, N>& a, const Mask<double, N>& b) {
  return a & b;
}
template <int N>
HOTLOOP_INLINE Mask<double, N> operator||(const Mask<double, N>& a, const Mask<double, N>& b) {
  return a | b;
}

HOTLOOP_INLINE constexpr double code(Status status) { return static_cast<int>(status); }

HOTLOOP_INLINE constexpr bool is_ordinary(Method method) {
  return method == Method::ordinary || method == Method::ordinary_effective_weight;
}

HOTLOOP_INLINE constexpr bool is_janbu(Method method) {
  return method == Method::janbu_simplified || method == Method::janbu_corrected;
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

/// The trials that lanes work on: all on one, or `count` of them on one each.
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
  ViewOf<Exec, const Cell> cells;
  ViewOf<Exec, const int> loads;
  ViewOf<Exec, const Corner> corners;
  ViewOf<Exec, const int> lines;
  ViewOf<Exec, const double> parameters;
  ParameterRows rows;
  Index trials;
  Frame frame;
  double scale, base, min_m_alpha, min_depth;
  int slices;
  Method method;

  [[nodiscard]] HOTLOOP_INLINE V value(const Trial& trial, int row) const {
    const double* first = &parameters(row * trials + trial.first);
    return trial.count == 1 ? V(*first) : V::load(first, trial.count);
  }
};

/// Owns the memory behind the Views of one call, in the memory of Exec.
template <class Exec>
class Workspace {
 public:
  explicit Workspace(const Exec& exec) : exec_(exec) {}
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  ~Workspace() { exec_.fence(); }

  template <class T>
  ViewOf<Exec, T> make(Index count) {
    return keep<T>(Array::empty(DType::uint8, {count * Index{sizeof(T)}}, memory_of<Exec>));
  }

  /// On the host, this borrows the values.
  template <class T>
  ViewOf<Exec, const T> send(const std::vector<T>& values) {
    return keep<const T>(bytes_of(std::span(values)).to(memory_of<Exec>));
  }

  template <class T>
  void fetch(const ViewOf<Exec, T>& view, std::span<T> values) const {
    exec_.fence();
    const Array target = bytes_of(values);
    target.assign(Array(view.data(), DType::uint8, target.shape(), {1}, memory_of<Exec>));
  }

  Model<Exec> send(const Geometry& geometry, const ParameterTable& table, const Options& options) {
    return {send(geometry.panels),
            send(geometry.cells),
            send(geometry.loads),
            send(geometry.corners),
            send(geometry.lines),
            send(table.values()),
            {static_cast<int>(geometry.local.layers.size())},
            table.trials(),
            geometry.frame,
            geometry.scale,
            geometry.base,
            options.min_m_alpha,
            options.min_depth,
            options.slices,
            options.method};
  }

 private:
  template <class T>
  static Array bytes_of(std::span<T> values) {
    using Byte = std::conditional_t<std::is_const_v<T>, const std::uint8_t, std::uint8_t>;
    return std::span(reinterpret_cast<Byte*>(values.data()), values.size_bytes());
  }

  template <class T>
  ViewOf<Exec, T> keep(const Array& bytes) {
    arrays_.push_back(bytes);
    return ViewOf<Exec, T>(static_cast<T*>(bytes.raw()), bytes.size() / sizeof(T));
  }

  Exec exec_;
  std::vector<Array> arrays_;
};

}  // namespace hotloop::slope::detail
