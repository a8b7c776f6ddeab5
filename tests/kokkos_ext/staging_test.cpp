#include "hotloop/kokkos_ext/staging.hpp"

#include "support/counting.hpp"
#include "support/executors.hpp"

namespace hotloop {
namespace {

using testing::counting;
using ::testing::ElementsAre;

struct StagedPiece {
  detail::Staging staging{};
  int number = 0;
  Array input{}, output{};
};

// Copies `from` to `to` a row at a time, through float64 in the executor's memory.
void copy_rows_in_pipeline(const Executor& executor, const Array& from, const Array& to,
                           const std::function<void(const char*, int)>& hear) {
  const auto prepare = [&, row = 0]() mutable -> std::optional<StagedPiece> {
    if (row == from.extent(0)) return {};
    hear("prepare", row);
    StagedPiece piece{.number = row++};
    piece.input = piece.staging.input(from.at(0, piece.number), DType::float64, executor.memory());
    piece.output = piece.staging.output(to.at(0, piece.number), DType::float64, executor.memory());
    return piece;
  };
  const auto launch = [&](const StagedPiece& piece) {
    hear("launch", piece.number);
    piece.output.assign(piece.input);
  };
  detail::run_pipeline(executor, prepare, launch, [&](const StagedPiece& piece) {
    EXPECT_EQ(to.at(0, piece.number).to_vector<int>(), from.at(0, piece.number).to_vector<int>());
    hear("collect", piece.number);
  });
}

TEST(Staging, TheNextPieceArrivesAndTheLastLeavesWhileOneRuns) {
  for (const Executor& executor : testing::all_executors()) {
    std::vector<std::string> events;
    copy_rows_in_pipeline(executor, counting({5, 3}, 1).transposed(), Array::zeros(DType::float32, {3, 5}),
                          [&](const char* step, int row) { events.push_back(concat(step, ' ', row)); });
    EXPECT_THAT(events, ElementsAre("prepare 0", "launch 0", "prepare 1", "launch 1", "prepare 2",
                                    "collect 0", "launch 2", "collect 1", "collect 2"));
  }
}

TEST(Staging, PiecesOfAnySizeArriveWhole) {
  for (const Executor& executor : testing::all_executors()) {
    // Numbers, empty rows, and rows of several slabs.
    for (const Shape& shape : {Shape{3}, Shape{2, 0}, Shape{2, 5, 300'001}}) {
      const Array from = counting(shape, 1);
      const Array to = Array::zeros(DType::int64, shape);
      copy_rows_in_pipeline(executor, from, to, [](const char* /*step*/, int /*row*/) {});
      EXPECT_EQ(to.to_vector<int>(), from.to_vector<int>());
    }
  }
}

TEST(Staging, AnErrorLeavesLaterPiecesUntouchedAndTheNextRunWorks) {
  for (const Executor& executor : testing::all_executors()) {
    const Array from = counting({4, 2}, 1);
    const Array to = Array::zeros(DType::float32, {4, 2});
    const auto stop = [](std::string_view step, int row) { require(step != "collect" || row != 0, "stop"); };
    EXPECT_THAT([&] { copy_rows_in_pipeline(executor, from, to, stop); }, testing::fails_with("stop"));
    EXPECT_THAT(to.to_vector<int>(), ElementsAre(1, 2, 0, 0, 0, 0, 0, 0));
    copy_rows_in_pipeline(executor, from, to, [](const char* /*step*/, int /*row*/) {});
    EXPECT_EQ(to.to_vector<int>(), from.to_vector<int>());
  }
}

TEST(Staging, AStandInForPartOfAStandInIsDeliveredFirst) {
  for (const Executor& executor : testing::all_executors()) {
    const Array output = Array::zeros(DType::float32, {2, 2});
    detail::Staging staging;
    const Array outer = staging.output(output, DType::float64, executor.memory());
    staging.dense_output(outer.transposed(), DType::float64, executor.memory()).assign(counting({2, 2}, 1));
    staging.deliver();
    EXPECT_THAT(output.to_vector<int>(), ElementsAre(1, 3, 2, 4));
  }
}

}  // namespace
}  // namespace hotloop
