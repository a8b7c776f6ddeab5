#include "hotloop/factorize/ratings.hpp"

#include <algorithm>
#include <map>

#include "hotloop/factorize/detail/columns.hpp"

namespace hotloop::factorize {

IdColumn::IdColumn(const std::vector<std::string>& ids)
    : values(Array::empty(DType::int32, {std::ssize(ids)})) {
  std::map<std::string_view, std::int32_t> positions;
  for (const std::string& id : ids) positions.try_emplace(id);
  std::vector<std::string> distinct;
  for (auto& [id, position] : positions) {
    position = static_cast<std::int32_t>(distinct.size());
    distinct.emplace_back(id);
  }
  std::ranges::transform(ids, values.data<std::int32_t>(),
                         [&](const std::string& id) { return positions[id]; });
  labels.emplace(std::move(distinct));
}

Ratings ratings_of_rows(const Array& row_offsets, const Array& columns, const Array& values) {
  const auto offsets = row_offsets.to_vector<std::int64_t>();
  const Index rows = std::max<Index>(std::ssize(offsets) - 1, 0);
  require(rows <= Ids::max_size, "the matrix has ", rows, " rows; the limit is ", Ids::max_size);
  const bool spans_values =
      rows == 0 ? values.size() == 0 : offsets[0] == 0 && offsets[rows] == values.size();
  require(spans_values && std::ranges::is_sorted(offsets), "the row offsets must rise from 0 to ",
          values.size(), ", the number of ratings");
  Array users = Array::empty(DType::int32, {values.size()});
  auto* out = users.data<std::int32_t>();
  detail::for_each_part("hotloop::factorize::expand_rows", rows, detail::parts_for(values.size()),
                        [&](Index, Index begin, Index end) {
                          for (Index row = begin; row < end; ++row) {
                            std::fill(out + offsets[row], out + offsets[row + 1], row);
                          }
                        });
  return {users, columns, values};
}

}  // namespace hotloop::factorize
