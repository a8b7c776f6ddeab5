#include <algorithm>
#include <numeric>

#include "hotloop/core/progress.hpp"
#include "hotloop/mpi/world.hpp"
#include "hotloop/table/csv_writer.hpp"
#include "ratings_input.hpp"

namespace hotloop::app {
namespace {

struct RecommendArguments {
  ModelInput model;
  std::vector<std::string> users;
  std::string users_file;
  std::vector<std::string> like_items;
  std::string test;
  std::string by = "ranking";
  bool include_rated = false;
  factorize::EvaluateOptions lists;
  io::RatingsOptions file;
};

// The users or items that get lists, in a column with labels that owns its values.
factorize::IdColumn ids_to_serve(const RecommendArguments& arguments, const factorize::Ids& known) {
  const std::vector<std::string>& named_ids =
      arguments.like_items.empty() ? arguments.users : arguments.like_items;
  io::Labels labels;
  if (!arguments.users_file.empty()) {
    io::TableOptions options = arguments.file.table;
    options.known_names = io::usual_rating_names()[0];
    io::Table table(arguments.users_file, options);
    const std::string& named = arguments.file.user_column;
    labels = table.labels(named.empty() ? table.find(options.known_names).value_or(0) : table.column(named));
  } else if (!named_ids.empty()) {
    const factorize::IdColumn given(named_ids);
    labels.names = given.labels.value_or(known).texts();
    labels.codes.resize(named_ids.size());
    Array(std::span(labels.codes)).assign(given.values);
  } else {
    std::vector<std::int32_t> everyone(known.size());
    std::iota(everyone.begin(), everyone.end(), 0);
    return {std::move(everyone), known};
  }
  factorize::IdColumn column = column_of(
      labels,
      named_ids.empty() ? arguments.users_file : (arguments.users.empty() ? "--similar-to" : "--user"),
      &known);
  column.values = column.values.copy();
  return column;
}

io::OrderedJson json_of_id(const factorize::Ids& ids, Index position) {
  return ids.are_text() ? io::OrderedJson(ids.texts()[position]) : io::OrderedJson(ids.integers()[position]);
}

class RecommendationWriter {
 public:
  // `owner` is what each list belongs to.
  RecommendationWriter(const Context& context, const char* owner, factorize::Ids users, factorize::Ids items)
      : output_(context.output),
        csv_(output_),
        json_(context.json),
        owner_(owner),
        users_(std::move(users)),
        items_(std::move(items)) {
    json_ ? output_.write("{\"recommendations\": [") : csv_.row(owner, "place", "item", "score");
  }

  void write(std::int32_t user, std::span<const std::int32_t> items, std::span<const double> scores,
             bool by_popularity) {
    const auto filled = static_cast<std::size_t>(std::ranges::find(items, -1) - items.begin());
    if (!json_) {
      const std::string name = users_.spell(user);
      for (std::size_t i = 0; i < filled; ++i) csv_.row(name, i + 1, items_.spell(items[i]), scores[i]);
      return;
    }
    auto ids = io::OrderedJson::array();
    for (const std::int32_t item : items.first(filled)) ids.push_back(json_of_id(items_, item));
    output_.write(std::exchange(separator_, ", "));
    output_.write(io::json_text({{owner_, json_of_id(users_, user)},
                                 {"items", std::move(ids)},
                                 {"scores", io::json_of(Array(scores.first(filled)))},
                                 {"by_popularity", by_popularity}}));
  }

  void commit() {
    if (json_) output_.write("]}\n");
    output_.commit();
  }

 private:
  io::OutputFile output_;
  io::CsvWriter csv_;
  bool json_;
  const char* owner_;
  std::string_view separator_;
  factorize::Ids users_;
  factorize::Ids items_;
};

factorize::Recommender serve(const Context& context, const factorize::Model& model, factorize::Order by,
                             Index lists) {
  // Below this, the fit is over before the note has been read.
  constexpr Index many_ratings = 50'000;
  const Index to_fit = by == factorize::Order::ranking && !model.ranking ? model.rated_items.size() : 0;
  if (to_fit > many_ratings)
    context.note("fitting the ranking first; factorize --ranking saves it with the model");
  return {context.executor(std::max(faster_for_fit(to_fit), faster_for_lists(lists, model.items.ids.size()))),
          model};
}

void write_lists(const Context& context, const RecommendArguments& arguments, const factorize::Model& model,
                 factorize::Order by) {
  const bool of_items = !arguments.like_items.empty();
  const factorize::IdColumn owners = ids_to_serve(arguments, of_items ? model.items.ids : model.users.ids);
  const factorize::Ids labels = owners.labels.value_or(factorize::Ids());
  std::vector<std::int32_t> positions(labels.size());
  if (!of_items) {
    const bool is_ranked = by == factorize::Order::ranking;
    std::vector<std::int32_t> found = note_unseen(context, owners, model.users.ids, "users",
                                                  is_ranked ? "; their lists are only by popularity" : "");
    if (is_ranked) positions = std::move(found);
  }
  RecommendationWriter writer(context, of_items ? "similar_to" : "user", labels, model.items.ids);

  constexpr Index places_per_batch = 1 << 20;
  const Index count = std::min(arguments.lists.n, model.items.ids.size());
  const Index batch = std::max<Index>(places_per_batch / count, 1);
  const Index total = owners.values.size();
  const factorize::Recommender recommender = serve(context, model, by, total);
  Task task("recommend", divide_up(total, batch));
  for (Index first = 0; first < total; first += batch) {
    const Array codes = owners.values.slice(0, first, std::min(first + batch, total));
    const Array items = Array::empty(DType::int32, {codes.size(), count});
    const Array scores = Array::empty(DType::float64, {codes.size(), count});
    if (of_items) {
      recommender.similar_items({codes, labels}, items, scores, by);
    } else {
      recommender.recommend({codes, labels}, items, scores, {arguments.include_rated, by});
    }
    Index at = 0;
    for (const std::int32_t owner : codes.span<const std::int32_t>()) {
      writer.write(owner, items.span<const std::int32_t>().subspan(at, count),
                   scores.span<const double>().subspan(at, count),
                   positions[owner] == factorize::Ids::absent);
      at += count;
    }
    task.advance();
  }
  writer.commit();
}

void run_recommend(const Context& context, const RecommendArguments& arguments) {
  require(arguments.lists.n > 0, "-n is ", arguments.lists.n, "; expected 1 or more");
  if (!mpi::is_root()) return;
  const factorize::Model model = arguments.model.load(context, arguments.file);
  factorize::EvaluateOptions lists = arguments.lists;
  lists.by = arguments.by == "rating" ? factorize::Order::rating : factorize::Order::ranking;
  if (arguments.test.empty()) return write_lists(context, arguments, model, lists.by);
  const io::RatingsFile file = only_rated(
      context, io::read_ratings(arguments.test, for_feedback(arguments.file, model.is_implicit())));
  const factorize::Ratings held_out = ratings_among(context, file, model);
  const factorize::Evaluation evaluation =
      serve(context, model, lists.by, model.users.ids.size()).evaluate(held_out, lists);
  context.deliver(io::json_text(json_of(evaluation, lists.n)), text_of(evaluation, lists.n));
}

Action define_recommend(Command& command) {
  auto arguments = std::make_shared<RecommendArguments>();
  arguments->model.declare(command);
  const Option user =
      command.option("-u,--user", arguments->users, "A user to serve; may repeat. By default all")
          .value_name("ID");
  const Option users = command.option("--users", arguments->users_file, "A table of users to serve")
                           .value_name("FILE")
                           .excludes(user);
  const Option similar = command
                             .option("--similar-to", arguments->like_items,
                                     "List the items most like this one instead; may repeat")
                             .value_name("ITEM")
                             .excludes(user)
                             .excludes(users);
  const Option test = command
                          .option("--test", arguments->test,
                                  "Give the precision, recall and NDCG on these held-out pairs instead")
                          .value_name("FILE")
                          .excludes(user)
                          .excludes(users)
                          .excludes(similar);
  declare_liked(command, arguments->lists);
  command.option("-n,--top", arguments->lists.n, "Items for each user");
  command
      .option("--by", arguments->by,
              "What the user is likely to pick and like, or the predicted rating alone")
      .choices({"ranking", "rating"});
  command.flag("--include-rated", arguments->include_rated, "Also offer items that the user has rated")
      .excludes(similar)
      .excludes(test);
  declare_ratings_options(command, arguments->file);
  command.output("Write the lists to this .csv or .json file");
  command.example("hotloop recommend ratings.model --user 31 -n 5");
  return [arguments](const Context& context) { run_recommend(context, *arguments); };
}

const Registration recommend_registration("recommend", "List each user's best unrated items",
                                          define_recommend);

}  // namespace
}  // namespace hotloop::app
