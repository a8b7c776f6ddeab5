#include <KokkosSparse_CrsMatrix.hpp>

#include "hotloop/factorize/factorize.hpp"
#include "hotloop/io/model_file.hpp"
#include "support/executors.hpp"

namespace hotloop::testing {
namespace {

TEST(CrsMatrix, FitsAsItsTriplesDo) {
  using Matrix = KokkosSparse::CrsMatrix<float, int, Kokkos::DefaultExecutionSpace, void, std::int64_t>;
  const std::vector<int> users{0, 0, 2, 2, 2};
  const std::vector<int> items{1, 3, 0, 1, 2};
  const std::vector<float> values{5, 3, 1, 4, 2};
  initialize();
  const Matrix::row_map_type::non_const_type offsets("offsets", 4);
  const Matrix::index_type::non_const_type columns("columns", 5);
  const Matrix::values_type ratings("ratings", 5);
  Array(offsets).assign(std::vector<int>{0, 2, 2, 5});
  Array(columns).assign(items);
  Array(ratings).assign(values);
  const Matrix matrix("matrix", 3, 4, 5, ratings, offsets, columns);

  const Kokkos::DefaultExecutionSpace exec;
  EXPECT_TRUE(io::model_to_bytes(factorize::fit(exec, factorize::ratings_of(matrix)).model) ==
              io::model_to_bytes(factorize::fit(exec, {users, items, values}).model));
  EXPECT_THAT(
      [&] {
        factorize::ratings_of_rows(std::vector<int>{0, 3, 2, 5}, items, values);
      },
      fails_with("must rise"));
}

}  // namespace
}  // namespace hotloop::testing
