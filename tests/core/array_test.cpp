#include <cmath>

#include "hotloop/core/progress.hpp"
#include "hotloop/core/random.hpp"
#include "hotloop/core/toolchain.hpp"
#include "support/counting.hpp"
#include "support/executors.hpp"

namespace hotloop {
namespace {

using testing::counting;
using ::testing::ElementsAre;
using testing::fails_with;

TEST(Array, ANewOneCanFollowTheMemoryOrderOfAnother) {
  const auto strides_like = [](const Array& model) {
    return Array::empty_like(model, DType::int8, Memory::host).strides();
  };
  const Array block = Array::empty(DType::float32, {2, 3, 8});
  EXPECT_EQ(strides_like(block.slice(2, 0, 4)), (Shape{12, 4, 1}));
  EXPECT_EQ(strides_like(block.move_axis(0, 2)), (Shape{8, 1, 24}));
  EXPECT_EQ(strides_like(block.at(0, 0).transposed().broadcast_to({5, 8, 3})), (Shape{24, 3, 1}));
}

TEST(Array, HandlesShareElements) {
  const Array table = counting({2, 3});
  EXPECT_THAT(table.transposed().to_vector<int>(), ElementsAre(0, 3, 1, 4, 2, 5));
  EXPECT_THAT(table.slice(1, 1, 3).at(0, 1).to_vector<double>(), ElementsAre(4, 5));
  table.at(1, 0).assign(Array::scalar(9.5));
  EXPECT_THAT(table.to_vector<int>(), ElementsAre(9, 1, 2, 9, 4, 5));
  EXPECT_TRUE(table.at(0, 0).may_overlap(table.at(1, 2)));
  EXPECT_FALSE(table.at(0, 0).may_overlap(table.at(0, 1)));
}

TEST(Array, CopiesOfRandomLayoutsMatchTheirIndexing) {
  Random random(5);
  for (const Executor& executor : testing::all_executors()) {
    for (int trial = 0; trial < 60; ++trial) {
      const Shape shape{random.below(5), 1 + random.below(90), 1 + random.below(130)};
      const auto shuffled = [&, from = static_cast<int>(random.below(3)),
                             to = static_cast<int>(random.below(3)),
                             first = random.below(shape[2])](const Array& array) {
        return array.slice(2, first, shape[2]).move_axis(from, to);
      };
      const Array view = shuffled(counting(shape));
      std::vector<float> expected;
      for (Index i = 0; i < view.extent(0); ++i) {
        for (Index j = 0; j < view.extent(1); ++j) {
          for (Index k = 0; k < view.extent(2); ++k) {
            expected.push_back(
                view.data<const int>()[i * view.stride(0) + j * view.stride(1) + k * view.stride(2)]);
          }
        }
      }
      ASSERT_EQ(shuffled(counting(shape).to(executor.memory())).as(DType::float32).to_vector<float>(),
                expected);
    }
  }
}

TEST(Array, AssignSurvivesOverlapAndSaturates) {
  const Array values = counting({5});
  values.slice(0, 1, 5).assign(values.slice(0, 0, 4));
  EXPECT_THAT(values.to_vector<int>(), ElementsAre(0, 0, 1, 2, 3));
  EXPECT_THAT(Array(std::vector{1e30, -1e30, std::nan(""), -2.9}).to_vector<std::int8_t>(),
              ElementsAre(127, -128, 0, -2));
}

TEST(Array, MisuseIsNamed) {
  const Array table = counting({2, 3});
  EXPECT_THAT([&] { (void)table.data<float>(); }, fails_with("holds int32; expected float32"));
  EXPECT_THAT([&] { table.read_only().assign(table); }, fails_with("read-only"));
  EXPECT_THAT([&] { table.assign(counting({2})); }, fails_with("(2,) and (2, 3) do not broadcast"));
  EXPECT_THAT([&] { (void)table.at(2, 0); }, fails_with("axis 2 is out of range"));
  EXPECT_THAT([] { Array::empty(DType::int8, {Index{1} << 40, Index{1} << 40}); }, fails_with("2^63"));
  EXPECT_THAT([] { Array::empty(DType::int8, {Index{1} << 60}); },
              fails_with("out of memory: 1152921504607 MB"));
}

TEST(Progress, InnerTasksFillAStepOfTheOuter) {
  std::vector<std::string> heard;
  const ProgressScope scope([&](const Progress& p) {
    if (!p.note.empty()) heard.push_back(concat(p.task, ' ', p.fraction, ' ', p.note));
  });
  Task outer("fit", 4);
  outer.advance();
  Task inner("epoch", 2);
  inner.advance();
  inner.note("half");
  EXPECT_THAT(heard, ElementsAre("fit 0.375 half"));
}

TEST(Toolchain, NamesFilesThatExist) {
  EXPECT_TRUE(exists(toolchain().include_folders.at(0) / "hotloop/hotloop.hpp"));
  EXPECT_TRUE(exists(toolchain().libraries.at(1)));
  EXPECT_THAT(toolchain().flags, ::testing::Contains("-ffp-contract=off"));
}

}  // namespace
}  // namespace hotloop
