#include "ratings_input.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "hotloop/io/model_file.hpp"

namespace hotloop::app {
namespace {

std::int64_t integer_id(const std::string& name, const std::string& source) {
  std::int64_t id = 0;
  std::from_chars(name.data(), name.data() + name.size(), id);
  require(std::to_string(id) == name, source, " has the id ", io::quoted_text(name),
          ", but the ids of the training ratings are plain integers");
  return id;
}

}  // namespace

void declare_ratings_options(Command& command, io::RatingsOptions& options) {
  command.option("--user-column", options.user_column, "By name, or by number from 1");
  command.option("--item-column", options.item_column, "By name, or by number from 1");
  command.option("--rating-column", options.rating_column, "By name, or by number from 1");
  command.flag("--dense,!--no-dense", options.dense,
               "The table is users by items, with 0 or NaN for no rating");
  command.table_options(options.table);
}

io::RatingsOptions for_feedback(io::RatingsOptions options, bool is_implicit) {
  options.need_ratings = !is_implicit;
  options.allow_pairs = true;
  return options;
}

io::RatingsFile only_rated(const Context& context, io::RatingsFile file) {
  const auto negative = std::ranges::find_if(file.ratings, [](float value) { return value < 0; });
  if (file.are_weights && negative != file.ratings.end()) {
    fail(ErrorKind::invalid_argument,
         file.is_part ? file.name : file.place_of(negative - file.ratings.begin()), ": the weight is ",
         *negative, "; expected 0 or more");
  }
  const auto is_missing = [](float rating) { return std::isnan(rating); };
  if (const Index missing = std::ranges::count_if(file.ratings, is_missing); missing > 0) {
    Index kept = std::ranges::find_if(file.ratings, is_missing) - file.ratings.begin();
    require(missing < file.size(), file.name, " has no ratings: every one is missing");
    context.note(concat("left out ", missing, " without a rating, the first at ", file.place_of(kept)));
    for (Index entry = kept; entry < file.size(); ++entry) {
      if (is_missing(file.ratings[entry])) continue;
      file.users.codes[kept] = file.users.codes[entry];
      file.items.codes[kept] = file.items.codes[entry];
      file.ratings[kept++] = file.ratings[entry];
    }
    file.users.codes.resize(kept);
    file.items.codes.resize(kept);
    file.ratings.resize(kept);
  }
  require(file.size() > 0 || file.is_part, file.name, " has no ratings");
  file.place_of = nullptr;  // It holds the file's text.
  return file;
}

factorize::IdColumn column_of(const io::Labels& labels, const std::string& source,
                              const factorize::Ids* known) {
  const bool as_text = known != nullptr ? known->are_text() : labels.integers.empty();
  std::vector<std::int64_t> integers = labels.integers;
  for (std::size_t i = integers.size(); !as_text && i < labels.names.size(); ++i) {
    integers.push_back(integer_id(labels.names[i], source));
  }
  return {std::span(labels.codes),
          as_text ? factorize::Ids(labels.names) : factorize::Ids(std::move(integers))};
}

factorize::Ratings ratings_of(const io::RatingsFile& file, const factorize::Model* known) {
  return {column_of(file.users, file.name, known != nullptr ? &known->users.ids : nullptr),
          column_of(file.items, file.name, known != nullptr ? &known->items.ids : nullptr),
          file.are_pairs ? Array() : Array(std::span(file.ratings)), file.are_weights};
}

std::vector<std::int32_t> note_unseen(const Context& context, const factorize::IdColumn& column,
                                      const factorize::Ids& known, const std::string& what,
                                      std::string_view remark) {
  const factorize::Ids ids = column.labels.value_or(factorize::Ids());
  std::vector<std::int32_t> positions(ids.size());
  known.find(ids.integers(), positions);
  std::ranges::transform(ids.texts(), positions.begin(),
                         [&](const std::string& id) { return known.find(id); });
  const auto first = std::ranges::find(positions, factorize::Ids::absent);
  if (first == positions.end()) return positions;
  context.note(concat(std::ranges::count(positions, factorize::Ids::absent), " of ", ids.size(), " ", what,
                      " are not in the training ratings, such as ",
                      io::quoted_text(ids.spell(first - positions.begin())), remark));
  return positions;
}

factorize::Ratings ratings_among(const Context& context, const io::RatingsFile& file,
                                 const factorize::Model& known) {
  factorize::Ratings ratings = ratings_of(file, &known);
  note_unseen(context, ratings.users, known.users.ids, "users in " + file.name);
  note_unseen(context, ratings.items, known.items.ids, "items in " + file.name);
  return ratings;
}

void declare_liked(Command& command, factorize::EvaluateOptions& options) {
  command.option("--liked", options.liked,
                 "The least rating that --test counts as a hit; by default the mean");
}

io::OrderedJson json_of(const factorize::Evaluation& evaluation, Index n) {
  return {{"n", n},
          {"precision", evaluation.precision},
          {"recall", evaluation.recall},
          {"ndcg", evaluation.ndcg},
          {"users", evaluation.users}};
}

std::string text_of(const factorize::Evaluation& evaluation, Index n) {
  return concat("top ", n, " for ", evaluation.users, " test users: precision ", evaluation.precision,
                ", recall ", evaluation.recall, ", NDCG ", evaluation.ndcg, "\n");
}

void ModelInput::declare(Command& command) {
  command.argument("MODEL", path, "A model that factorize wrote");
  command.option("--fold-in", fold_in, "Ratings by new users, to add for this run").value_name("FILE");
  command.option("--update", update, "Further ratings by any users of any items, to learn for this run")
      .value_name("FILE");
}

factorize::Model ModelInput::load(const Context& context, const io::RatingsOptions& options) const {
  factorize::Model model = io::load_model(path);
  const auto read = [&](const std::string& name) {
    return only_rated(context, io::read_ratings(name, for_feedback(options, model.is_implicit())));
  };
  if (!fold_in.empty())
    model = factorize::fold_in(context.executor(), model, ratings_of(read(fold_in), &model));
  if (update.empty()) return model;
  factorize::Recommender updated(context.executor(), model);
  updated.partial_fit(ratings_of(read(update), &model));
  return updated.model();
}

}  // namespace hotloop::app
