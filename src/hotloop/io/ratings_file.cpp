#include "hotloop/io/ratings_file.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "hotloop/core/text.hpp"
#include "hotloop/io/npy.hpp"
#include "hotloop/table/detail/numbers.hpp"

namespace hotloop::io {
namespace {

using SharedTable = std::shared_ptr<Table>;
using RatingColumns = std::array<std::optional<std::size_t>, 3>;  // user, item, rating

bool expects_matrix(const RatingsOptions& options) {
  return options.dense.value_or(options.dense_if_unclear);
}

void refuse_triples(const Array& matrix, const std::string& name, const RatingsOptions& options) {
  require(
      expects_matrix(options) || !looks_like_triples(matrix), name,
      " looks like rows of user, item and rating: save those as a table with these names, or pass --dense "
      "if it is a matrix of users by items");
}

// Numbers a list of ids by the rules for a column of labels, by reading them as one.
Labels labels_from(const std::vector<std::string>& ids, const std::string& file_name) {
  if (ids.empty()) return {};
  std::string text;
  for (const std::string& id : ids) {
    text += '"';
    for (const char c : id) text.append(c == '"' ? 2 : 1, c);
    text += "\"\n";
  }
  return Table(FileContents(std::move(text)), "the ids of " + file_name, {.separator = ",", .header = false})
      .labels(0);
}

Labels counted_labels(Index count, Index first = 0) {
  Labels labels;
  for (Index i = 0; i < count; ++i) {
    labels.codes.push_back(static_cast<std::int32_t>(i));
    labels.names.push_back(std::to_string(first + i));
    labels.integers.push_back(first + i);
  }
  return labels;
}

// Drops the labels that no entry uses, so that a matrix gives what its triples would.
void drop_unused(Labels& labels) {
  std::vector<std::int32_t> new_codes(labels.names.size(), -1);
  for (const std::int32_t code : labels.codes) new_codes[code] = 0;
  Labels kept;
  for (std::size_t code = 0; code < new_codes.size(); ++code) {
    if (new_codes[code] < 0) continue;
    new_codes[code] = static_cast<std::int32_t>(kept.names.size());
    kept.names.push_back(std::move(labels.names[code]));
    if (!labels.integers.empty()) kept.integers.push_back(labels.integers[code]);
  }
  for (std::int32_t& code : labels.codes) code = new_codes[code];
  labels.names = std::move(kept.names);
  labels.integers = std::move(kept.integers);
}

// `users` and `items` come with a code for each row and column.
RatingsFile from_matrix(const std::string& name, std::span<const float> matrix, Labels users, Labels items) {
  const Column<std::int32_t> user_of_row = std::exchange(users.codes, {});
  const Column<std::int32_t> item_of_column = std::exchange(items.codes, {});
  Column<float> ratings;
  for (std::size_t cell = 0; cell < matrix.size(); ++cell) {
    if (matrix[cell] == 0 || std::isnan(matrix[cell])) continue;
    users.codes.push_back(user_of_row[cell / item_of_column.size()]);
    items.codes.push_back(item_of_column[cell % item_of_column.size()]);
    ratings.push_back(matrix[cell]);
    if (std::isinf(matrix[cell])) {
      fail(ErrorKind::invalid_argument, name, ": the rating of user ",
           quoted_text(users.names[users.codes.back()]), " for item ",
           quoted_text(items.names[items.codes.back()]), " is infinite");
    }
  }
  drop_unused(users);
  drop_unused(items);
  return {name, std::move(users), std::move(items), std::move(ratings), [name](Index) { return name; }};
}

RatingsFile from_pairs(const std::string& name, const Array& pairs) {
  const auto labels_in = [&](Index column) {
    std::string text;
    for (const Index id : pairs.at(1, column).to_vector<Index>()) text.append(std::to_string(id)) += '\n';
    return Table(FileContents(std::move(text)), name, {.separator = ",", .header = false}).labels(0);
  };
  RatingsFile file{name, labels_in(0), labels_in(1), {}, [name](Index) { return name; }};
  file.are_pairs = true;
  return file;
}

RatingsFile from_npy(InputFile file, const RatingsOptions& options) {
  const std::string name = file.name();
  require(options.table.missing.empty(), "--missing is for tables, and ", name, " is a .npy file");
  const Array matrix = NpyFile(std::move(file)).read();
  require(matrix.rank() == 2 && matrix.size() > 0, name, " has shape ", matrix.shape(),
          ", expected a matrix of users by items");
  refuse_triples(matrix, name, options);
  if (!expects_matrix(options) && looks_like_pairs(matrix)) {
    require(options.allow_pairs || !options.need_ratings, name,
            " looks like rows of user and item, without ratings: pass --dense if it is a matrix of users by "
            "items");
    return from_pairs(name, matrix);
  }
  return from_matrix(name, matrix.as(DType::float32).contiguous().span<const float>(),
                     counted_labels(matrix.extent(0)), counted_labels(matrix.extent(1)));
}

// With a header, the first column holds the users and the header the items, as in a pivot table.
RatingsFile from_dense_table(Table& table, const RatingsOptions& options) {
  const std::size_t first = table.has_header() ? 1 : 0;
  std::vector<std::size_t> columns(table.columns() - first);
  std::iota(columns.begin(), columns.end(), first);
  const Column<float> matrix = table.matrix<float>(columns);
  refuse_triples(Array(matrix.data(), {table.rows(), std::ssize(columns)}), table.name(), options);
  if (!table.has_header())
    return from_matrix(table.name(), matrix, counted_labels(table.rows()),
                       counted_labels(std::ssize(columns)));
  return from_matrix(table.name(), matrix, table.labels(0),
                     labels_from({table.names().begin() + 1, table.names().end()}, table.name()));
}

RatingsFile from_columns(const SharedTable& table, const RatingColumns& columns) {
  RatingsFile file;
  file.name = table->name();
  file.place_of = [table](Index entry) { return concat(table->name(), ", line ", table->line_of(entry)); };
  std::vector<ColumnTarget> targets;
  const auto& [user, item, rating] = columns;
  if (user) targets.push_back({*user, &file.users});
  if (item) targets.push_back({*item, &file.items});
  if (rating) targets.push_back({*rating, &file.ratings});
  table->read(targets);
  file.are_pairs = !rating;
  const auto infinite =
      std::find_if(file.ratings.begin(), file.ratings.end(), [](float x) { return std::isinf(x); });
  if (rating && infinite != file.ratings.end())
    table->fail_at(infinite - file.ratings.begin(), *rating, "the rating is infinite");
  return file;
}

RatingsFile from_item_groups(const SharedTable& table, const RatingsOptions& options) {
  const bool need_ratings = options.need_ratings && (table->columns() > 1 || !options.allow_pairs);
  const bool rated = table->columns() > 1 && table->holds_numbers(1);
  RatingsFile file = from_columns(
      table, {0, std::nullopt, rated || need_ratings ? std::optional<std::size_t>(1) : std::nullopt});
  const std::vector<RowGroup>& groups = table->groups();
  if (file.size() > 0 && (groups.empty() || groups[0].first_row > 0))
    table->fail_at(0, 0, "no 'item:' line comes before it");
  std::vector<std::string> ids;
  ids.reserve(groups.size());
  for (const RowGroup& group : groups) ids.push_back(group.name);
  file.items = labels_from(ids, file.name);
  const Column<std::int32_t> item_of_group =
      std::exchange(file.items.codes, Column<std::int32_t>(file.size()));
  for (std::size_t i = 0; i < groups.size(); ++i) {
    const Index end = i + 1 < groups.size() ? groups[i + 1].first_row : file.size();
    std::fill(file.items.codes.begin() + groups[i].first_row, file.items.codes.begin() + end,
              item_of_group[i]);
  }
  drop_unused(file.items);
  return file;
}

// MatrixMarket's array form: column after column, and of a symmetric matrix only the lower triangle.
RatingsFile from_listed_matrix(Table& table, Index rows, Index columns, bool is_symmetric, Index size_line) {
  const Column<float> listed = table.matrix<float>(std::vector<std::size_t>{0});
  const Index count = std::ssize(listed);
  const bool fits =
      rows > 0 && columns > 0 && rows <= count && table.columns() == 1 &&
      (is_symmetric ? rows == columns && count / rows >= rows / 2 && rows * (rows + 1) / 2 == count
                    : count % rows == 0 && count / rows == columns);
  require(fits, table.name(), ", line ", size_line, ": promises ", rows, " x ", columns,
          " entries, one to a line, and the file holds ", count, " lines");
  std::vector<float> matrix(rows * columns);
  const float* next = listed.data();
  for (Index column = 0; column < columns; ++column) {
    for (Index row = is_symmetric ? column : 0; row < rows; ++row) {
      if (is_symmetric) matrix[column * columns + row] = *next;
      matrix[row * columns + column] = *next++;
    }
  }
  return from_matrix(table.name(), matrix, counted_labels(rows, 1), counted_labels(columns, 1));
}

RatingsFile from_matrix_market(const FileContents& contents, const std::string& name,
                               const RatingsOptions& options) {
  const Table banner(
      FileContents(ascii_lower(contents.text().substr(2, contents.text().find_first_of("\r\n") - 2))), name,
      {.separator = " ", .header = true});
  const std::vector<std::string>& words = banner.names();
  const bool is_array = words.size() == 5 && words[2] == "array";
  const bool are_pairs = words.size() == 5 && words[3] == "pattern" && !is_array &&
                         (options.allow_pairs || !options.need_ratings);
  require(words.size() == 5 && (is_array || words[2] == "coordinate") &&
              (words[3] == "real" || words[3] == "integer" || words[3] == "unsigned-integer" || are_pairs) &&
              (words[4] == "general" || words[4] == "symmetric"),
          name,
          ", line 1: expected a MatrixMarket matrix that is coordinate or array, real or integer, and "
          "general or symmetric");
  const std::size_t size_count = is_array ? 2 : 3;
  detail::RecordScanner scanner(contents.text(), {detail::Separator::blanks}, 1);
  std::array<detail::CellText, 3> sizes{};
  std::array<Index, 3> declared{};
  try {
    std::size_t used = 0;
    while (used == 0 && !scanner.done()) {
      *scanner.position() == '%' ? void(scanner.skip_line()) : void(used = scanner.next(sizes).used);
    }
    for (std::size_t i = 0; i < size_count; ++i)
      declared[i] = used == size_count ? detail::parse_integer(sizes[i].text()).value_or(-1) : -1;
  } catch (const detail::TableFault& fault) {
    fail(ErrorKind::invalid_argument, name, ", line ", fault.line, ": ", fault.problem);
  }
  const Index size_line = scanner.line() - 1;
  require(*std::min_element(declared.begin(), declared.end()) >= 0, name, ", line ", size_line,
          ": expected the numbers of rows", is_array ? " and columns" : ", columns and entries");

  const auto table = std::make_shared<Table>(contents, name,
                                             TableOptions{.separator = " ",
                                                          .decimal = options.table.decimal,
                                                          .header = false,
                                                          .skip_lines = size_line,
                                                          .missing = options.table.missing});
  if (is_array)
    return from_listed_matrix(*table, declared[0], declared[1], words[4] == "symmetric", size_line);
  RatingsFile file = from_columns(table, {0, 1, are_pairs ? std::nullopt : std::optional<std::size_t>(2)});
  require(file.size() == declared[2], name, ", line ", size_line, ": promises ", declared[2],
          " entries, and the file holds ", file.size());
  for (std::size_t axis = 0; axis < 2; ++axis) {
    const Labels& labels = axis == 0 ? file.users : file.items;
    const auto outside = [&](Index id) { return id < 1 || id > declared[axis]; };
    if (!labels.integers.empty() && !outside(labels.integers.front()) && !outside(labels.integers.back()))
      continue;
    const Column<std::int64_t> ids = table->integers(axis);
    const Index entry = std::find_if(ids.begin(), ids.end(), outside) - ids.begin();
    if (entry < file.size())
      table->fail_at(entry, axis, concat("found ", ids[entry], ", expected 1 to ", declared[axis]));
  }
  if (words[4] == "general") return file;

  // A symmetric file, which scipy.io.mmwrite writes unasked, holds one triangle.
  std::array<std::vector<std::string>, 2> ids;
  std::vector<Index> source;
  for (const bool mirrored : {false, true}) {
    for (Index entry = 0; entry < file.size(); ++entry) {
      if (mirrored && file.users.of_row(entry) == file.items.of_row(entry)) continue;
      ids[mirrored ? 1 : 0].push_back(file.users.of_row(entry));
      ids[mirrored ? 0 : 1].push_back(file.items.of_row(entry));
      if (mirrored && !are_pairs) file.ratings.push_back(float{file.ratings[entry]});
      source.push_back(entry);
    }
  }
  file.users = labels_from(ids[0], name);
  file.items = labels_from(ids[1], name);
  file.place_of = [source, place_of = file.place_of](Index entry) { return place_of(source[entry]); };
  return file;
}

RatingColumns named_rating_columns(const Table& table, const RatingsOptions& options) {
  const std::array<const std::string*, 3> given = {&options.user_column, &options.item_column,
                                                   &options.rating_column};
  RatingColumns columns;
  for (std::size_t role = 0; role < 3; ++role) {
    if (!given[role]->empty()) columns[role] = table.column(*given[role]);
  }
  require((!columns[0] || (columns[0] != columns[1] && columns[0] != columns[2])) &&
              (!columns[1] || columns[1] != columns[2]),
          "the user, item and rating must be different columns of ", table.name());
  for (std::size_t role = 0; role < 3; ++role) {
    if (columns[role]) continue;
    const std::optional<std::size_t> found = table.find(usual_rating_names()[role]);
    if (std::find(columns.begin(), columns.end(), found) == columns.end()) columns[role] = found;
  }
  return columns;
}

// Roles without a name take the unclaimed columns in order, passing over those that cannot be meant.
void complete_rating_columns(const Table& table, const RatingsOptions& options, RatingColumns& columns) {
  constexpr std::array roles = {"user", "item", "rating"};
  std::vector<std::size_t> spare;
  for (std::size_t column = 0; column < table.columns(); ++column) {
    const std::string& name = table.names()[column];
    const bool aside = table.has_header() && (name.empty() ? column == 0 : is_beside_ratings(name));
    if (!aside && std::ranges::find(columns, column) == columns.end()) spare.push_back(column);
  }
  const auto unnamed = std::ranges::count(columns, std::optional<std::size_t>());
  // Once a header names the ids, its order says nothing about the rating.
  const bool ambiguous = table.has_header() && unnamed == 1 && spare.size() > 1;
  auto next = spare.begin();
  for (std::size_t role = 0; role < 3; ++role) {
    if (columns[role]) continue;
    if (role == 2 && next == spare.end() && (options.allow_pairs || !options.need_ratings)) return;
    if (role == 2 && !options.need_ratings && (table.has_header() || !table.holds_numbers(*next))) return;
    require(next != spare.end(), table.name(), " has no column for the ", roles[role], "; its columns are ",
            table.column_list());
    require(!ambiguous, table.name(), ": cannot tell which of ", table.column_list(), " is the ", roles[role],
            "; pass --", roles[role], "-column");
    columns[role] = *next++;
  }
}

// "user,10,31" or ",10,31", as pandas heads a pivot table of numbered items. Unless the table is known to be
// a matrix, they must be in order.
bool is_pivot_header(const std::vector<std::string>& names, bool dense) {
  const bool named = std::ranges::count(usual_rating_names()[0], name_key(names[0])) > 0;
  if (named && dense) return true;
  std::optional<std::int64_t> previous;
  return (named || names[0].empty()) && names.size() > 2 &&
         std::all_of(names.begin() + 1, names.end(), [&](const std::string& name) {
           const std::optional<std::int64_t> item = detail::parse_integer(name);
           return std::exchange(previous, item) < item;
         });
}

// Four columns are triples with a time, unless the last could hold ratings: then they may be a matrix, or
// triples after a row number.
bool is_unclear(const Table& table, std::string_view text, TableOptions options) {
  if (table.columns() != 4) return table.columns() > 4;
  const auto& names = table.names();
  if (table.has_header() && (is_beside_ratings(names[0]) || is_beside_ratings(names[3]))) return false;
  if (!table.holds_numbers(3)) return false;
  constexpr std::size_t sample_bytes = std::size_t{1} << 16;
  options.header = table.has_header();
  options.note = nullptr;
  Table sample(FileContents(std::string(text.substr(0, text.find_first_of("\r\n", sample_bytes)))),
               table.name(), options);
  return std::ranges::none_of(sample.numbers(3), [](double time) { return time > 100; });
}

// Above text ids, a header with unusual names looks like a pair. It has no digits, and its ids do not recur.
bool may_start_with_header(const RatingsFile& pairs) {
  const auto is_lone_word = [](const Labels& ids) {
    return ids.of_row(0).find_first_of("0123456789") == std::string::npos &&
           std::ranges::count(ids.codes, ids.codes[0]) == 1;
  };
  // A part cannot tell whether users recur. If it objects, the whole file is read.
  const bool users_recur = pairs.is_part || pairs.size() >= 2 * std::ssize(pairs.users.names);
  return pairs.size() > 0 && users_recur && is_lone_word(pairs.users) && is_lone_word(pairs.items);
}

bool starts_with_item_line(std::string_view text) {
  const std::string_view start = trimmed(without_byte_order_mark(text).substr(0, 64));
  const std::string_view line = trimmed(start.substr(0, start.find_first_of("\r\n")));
  return !detail::group_name({line.data(), static_cast<std::uint32_t>(line.size()), false}, {1, 1}).empty();
}

}  // namespace

const std::array<std::vector<std::string>, 3>& usual_rating_names() {
  static const std::array<std::vector<std::string>, 3> names = {{
      {"user", "userid", "uid", "users", "customerid", "custid", "customer", "reviewerid", "reviewer",
       "username"},
      {"item", "itemid", "iid", "items", "movieid", "productid", "bookid", "isbn", "asin", "parentasin",
       "businessid", "animeid", "songid", "jokeid", "movie", "product", "book", "film"},
      {"rating", "ratings", "bookrating", "score", "overall", "stars", "value"},
  }};
  return names;
}

const std::vector<std::string>& usual_weight_names() {
  static const std::vector<std::string> names = {"weight",    "weights",   "count",     "counts",
                                                 "plays",     "playcount", "clicks",    "views",
                                                 "purchases", "quantity",  "confidence"};
  return names;
}

bool is_beside_ratings(std::string_view name) {
  constexpr std::array keys = {"", "unnamed0", "index", "timestamp", "time", "date"};
  return std::ranges::count(keys, name_key(name)) > 0;
}

bool looks_like_triples(const Array& matrix) {
  if (matrix.rank() != 2 || matrix.extent(1) < 3 || matrix.extent(1) > 5) return false;
  const std::vector<double> ids = matrix.slice(1, 0, 2).to_vector<double>();
  return std::ranges::all_of(ids, [](double id) { return id == std::floor(id); }) &&
         std::ranges::any_of(ids, [](double id) { return id > 10; });
}

bool looks_like_pairs(const Array& matrix) {
  return matrix.rank() == 2 && matrix.extent(1) == 2 &&
         std::ranges::all_of(matrix.to_vector<double>(), [](double id) { return id - std::floor(id) == 0; });
}

RatingsFile read_ratings(InputFile file, const RatingsOptions& options) {
  if (is_npy(file)) return from_npy(std::move(file), options);
  const FileContents contents = read_table_text(file, options.table);
  if (ascii_lower(contents.text().substr(0, 14)) == "%%matrixmarket")
    return from_matrix_market(contents, file.name(), options);

  TableOptions table_options = options.table;
  table_options.least_columns = 2;
  for (const auto& names : usual_rating_names()) {
    table_options.known_names.insert(table_options.known_names.end(), names.begin(), names.end());
  }
  table_options.known_names.insert(table_options.known_names.end(),
                                   {options.user_column, options.item_column});
  table_options.group_lines = starts_with_item_line(contents.text());
  if (table_options.group_lines) table_options.header = false;
  if (!table_options.header) {
    TableOptions headed = table_options;
    headed.header = true;
    if (is_pivot_header(Table(contents, file.name(), headed).names(), expects_matrix(options)))
      table_options.header = true;
  }
  const SharedTable table = std::make_shared<Table>(contents, file.name(), table_options);
  if (table_options.group_lines) return from_item_groups(table, options);

  RatingColumns columns = named_rating_columns(*table, options);
  if (options.dense.value_or(is_pivot_header(table->names(), false)))
    return from_dense_table(*table, options);
  const std::optional<std::size_t> weights = columns[2] ? std::nullopt : table->find(usual_weight_names());
  const bool are_weights = weights && weights != columns[0] && weights != columns[1];
  if (are_weights) columns[2] = weights;
  const bool named =
      columns[2] || (columns[0] && columns[1]) || (!table->has_header() && (columns[0] || columns[1]));
  if (!named && !options.dense && is_unclear(*table, contents.text(), table_options)) {
    require(
        options.dense_if_unclear, table->name(), " has ", table->columns(),
        " columns and none is named as a rating: pass --dense if it is a matrix of users by items, or name "
        "the columns");
    return from_dense_table(*table, options);
  }
  complete_rating_columns(*table, options, columns);
  table->keep_part(options.part);
  RatingsFile triples = from_columns(table, columns);
  triples.are_weights = are_weights;
  triples.is_part = options.part.count > 1;
  triples.part_decimal = table->part_decimal();
  if (triples.are_pairs && options.allow_pairs && !table->has_header() && !table_options.header) {
    require(!may_start_with_header(triples), file.name(),
            ": the first row may be a header or a pair; pass --header or --no-header");
  }
  return triples;
}

RatingsFile read_ratings(const std::string& path, const RatingsOptions& options) {
  return read_ratings(InputFile(path), options);
}

}  // namespace hotloop::io
