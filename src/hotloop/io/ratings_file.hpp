#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>

#include "hotloop/core/array.hpp"
#include "hotloop/table/table.hpp"

namespace hotloop::io {

struct RatingsOptions {
  // By name, or by number from 1. Unset, they are found by their usual names, or else are the first three.
  std::string user_column{};
  std::string item_column{};
  std::string rating_column{};
  // Whether a table has a row for each user and a column for each item, with 0 or NaN for no rating.
  // Unset, a table or .npy file that may be either is refused.
  std::optional<bool> dense{};
  // Instead of refusing it, take it for a matrix: for the test ratings of a model that was trained on one.
  bool dense_if_unclear = false;
  // If not, a third column is passed over unless it has a usual name, or has no name and holds numbers.
  bool need_ratings = true;
  // Even with `need_ratings`, a file that has no column left for them is read as pairs.
  bool allow_pairs = false;
  TableOptions table{};
  // Of a plain table of triples. A file of another form is read whole.
  TablePart part{};
};

// The entries of a file, in its order. Repeated pairs are all there.
struct RatingsFile {
  std::string name;
  Labels users;
  Labels items;
  // NaN where the cell is empty or NA, and never infinite. Empty for a file of pairs.
  Column<float> ratings;
  // Gives "ratings.csv, line 12" for an entry.
  std::function<std::string(Index entry)> place_of;
  // Whether this is one MPI rank's part of the file. If so, `place_of` is wrong, and `part_decimal` is as in
  // Table.
  bool is_part = false;
  std::optional<char> part_decimal{};
  // Whether the file has no ratings, and whether their column has one of the `usual_weight_names`.
  bool are_pairs = false;
  bool are_weights = false;

  [[nodiscard]] Index size() const { return std::ssize(users.codes); }
};

// What the user, item and rating columns are often called, in lower case and without punctuation.
const std::array<std::vector<std::string>, 3>& usual_rating_names();

// The same for a column that weighs interactions.
const std::vector<std::string>& usual_weight_names();

// Whether a column of this name holds times or row numbers, and so none of the three.
bool is_beside_ratings(std::string_view name);

// Whether a matrix is more likely rows of user, item, rating and perhaps more than users by items: it is
// narrow, and its first two columns are whole numbers, none missing, that go beyond any small rating scale.
bool looks_like_triples(const Array& matrix);

// The same for rows of user and item: it has two columns of whole numbers, none missing.
bool looks_like_pairs(const Array& matrix);

// Reads a table of triples or pairs with any separator, a MatrixMarket file, the Netflix Prize's "item:"
// groups, or a dense matrix in a table or .npy file. Ids are as written; a bare matrix counts from 0.
RatingsFile read_ratings(const std::string& path, const RatingsOptions& options = {});
RatingsFile read_ratings(InputFile file, const RatingsOptions& options = {});

}  // namespace hotloop::io
