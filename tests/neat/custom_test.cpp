#include "hotloop/neat/custom.hpp"

#include "hotloop/neat/control.hpp"
#include "support.hpp"

namespace hotloop::neat {

struct SoftsignAndCubicLoss : NoCustomFunctions {
  static constexpr int activations = 2;
  static constexpr bool has_loss = true;

  template <class L>
  HOTLOOP_INLINE static L activation(int index, const L& z) {
    return index == 0 ? z / (1 + abs(z)) : -z;
  }
  template <class L>
  HOTLOOP_INLINE static L loss(const L& output, const L& target) {
    return (output - target) * (output - target) * (output - target);
  }
};

TEST(NeatCustom, OwnActivationsAndLoss) {
  Network network = pass_through(2);
  network.nodes[0].activation = custom_activation(0);
  network.nodes[1].activation = custom_activation(1);
  const Population population({network});
  const Options options{.loss = Loss::custom, .custom = custom_kernel<SoftsignAndCubicLoss, double>()};
  const Array inputs = Array(std::vector{3.0, 2.0}).with_new_axis(0);
  const Array targets = Array(std::vector{0.25, -4.0}).with_new_axis(0);
  EXPECT_EQ(outputs_of(population, inputs, options), (std::vector{0.75, -2.0}));
  EXPECT_EQ(losses_of(population, inputs, targets, options)[0], (0.125 + 8) / 2);
  const Array actions = Array::empty(DType::float64, {1, 2});
  step(Executor::fastest(), population, inputs, actions, options);
  EXPECT_EQ(actions.to_vector<double>(), (std::vector{0.75, -2.0}));
  EXPECT_THAT([&] { outputs_of(population, inputs.as(DType::float32), options); },
              fails_with("not compiled for float32"));
}

}  // namespace hotloop::neat
