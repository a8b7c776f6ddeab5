#include "hotloop/neat/node.hpp"

#include "hotloop/kokkos_ext/launch.hpp"
#include "reference.hpp"
#include "support/executors.hpp"
#include "synthetic.hpp"

namespace hotloop::neat {

constexpr int most_node_terms = 6;

// A user's own kernel: one node on the first n of `terms` (term, row), with as many rows at a time as V
// holds.
template <class V, class Exec>
std::vector<double> node_in_own_kernel(const Exec& exec, const Node& node, const Array& terms, int n) {
  using L = AsLanes<V>;
  const Array resident = terms.to(memory_of<Exec>);
  const Array result = Array::empty(DType::float64, Shape{terms.extent(1)}, memory_of<Exec>);
  const auto from = view_of<const double, 2>(exec, resident);
  const auto to = view_of<double>(exec, result);
  Kokkos::parallel_for(
      Kokkos::RangePolicy<Exec>(exec, 0, to.size() / L::size), KOKKOS_LAMBDA(int pack) {
        V own[most_node_terms] = {};
        for (int k = 0; k < n; ++k) own[k] = from_lanes<V>(L::load(&from(k, pack * L::size)));
        L(node_value(node, own, n)).store(&to(pack * L::size));
      });
  exec.fence();
  return result.to_vector<double>();
}

TEST(NeatNode, WorksInAUsersKernelOnScalarsAndOnLanes) {
  initialize();
  constexpr Index rows = 16;
  const Array terms =
      Array(synthetic::normal_values<double>(most_node_terms * rows, 5)).reshape({most_node_terms, rows});
  for (std::size_t f = 0; f < activation_names.size(); ++f) {
    for (std::size_t g = 0; g < aggregation_names.size(); ++g) {
      const Node node{0, 0.3, -0.7, static_cast<Activation>(f), static_cast<Aggregation>(g)};
      const int n = static_cast<int>((f + g) % (most_node_terms + 1));
      const auto scalars = node_in_own_kernel<double>(DeviceExec(), node, terms, n);
      const auto lanes = node_in_own_kernel<Lanes<double, 8>>(DeviceExec(), node, terms, n);
      for (Index row = 0; row < rows; ++row) {
        const double z =
            reference::aggregation(node.aggregation, terms.at(1, row).slice(0, 0, n).to_vector<double>());
        const double expected = reference::activation(node.activation, 0.3 - 0.7 * z);
        for (const double got : {scalars[row], lanes[row]}) {
          ASSERT_NEAR(got, expected, 1e-12 * std::max(1.0, std::abs(expected)))
              << activation_names[f] << " of the " << aggregation_names[g] << " of " << n;
        }
      }
    }
  }
}

}  // namespace hotloop::neat
