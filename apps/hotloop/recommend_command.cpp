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
  Index count = 10;
  factorize::RecommendOptions options;
  io::RatingsOptions file;
};

// A column with labels, which owns its values.
factorize::IdColumn users_to_serve(const RecommendArguments& arguments, const factorize::Ids& known) {
  io::Labels labels;
  if (!arguments.users_file.empty()) {
    io::TableOptions options = arguments.file.table;
    options.known_names = io::usual_rating_names()[0];
    io::Table table(arguments.users_file, options);
    const std::string& named = arguments.file.user_column;
    labels = table.labels(named.empty() ? table.find(options.known_names).value_or(0) : table.column(named));
  } else if (!arguments.users.empty()) {
    const factorize::IdColumn given(arguments.users);
    labels.names = given.labels.value_or(known).texts();
    labels.codes.resize(arguments.users.size());
    Array(std::span(labels.codes)).assign(given.values);
  } else {
    std::vector<std::int32_t> everyone(known.size());
    std::iota(everyone.begin(), everyone.end(), 0);
    return {std::move(everyone), known};
  }
  factorize::IdColumn column =
      column_of(labels, arguments.users.empty() ? arguments.users_file : "--user", &known);
  column.values = column.values.copy();
  return column;
}

io::OrderedJson json_of_id(const factorize::Ids& ids, Index position) {
  return ids.are_text() ? io::OrderedJson(ids.texts()[position]) : io::OrderedJson(ids.integers()[position]);
}

class RecommendationWriter {
 public:
  RecommendationWriter(const Context& context, factorize::Ids users, factorize::Ids items)
      : output_(context.output),
        csv_(output_),
        json_(context.json),
        users_(std::move(users)),
        items_(std::move(items)) {
    json_ ? output_.write("{\"recommendations\": [") : csv_.row("user", "place", "item", "score");
  }

  void write(std::int32_t user, std::span<const std::int32_t> items, std::span<const double> scores) {
    const auto filled = static_cast<std::size_t>(std::ranges::find(items, -1) - items.begin());
    if (!json_) {
      const std::string name = users_.spell(user);
      for (std::size_t i = 0; i < filled; ++i) csv_.row(name, i + 1, items_.spell(items[i]), scores[i]);
      return;
    }
    auto ids = io::OrderedJson::array();
    for (const std::int32_t item : items.first(filled)) ids.push_back(json_of_id(items_, item));
    output_.write(std::exchange(separator_, ", "));
    output_.write(io::json_text({{"user", json_of_id(users_, user)},
                                 {"items", std::move(ids)},
                                 {"scores", io::json_of(Array(scores.first(filled)))}}));
  }

  void commit() {
    if (json_) output_.write("]}\n");
    output_.commit();
  }

 private:
  io::OutputFile output_;
  io::CsvWriter csv_;
  bool json_;
  std::string_view separator_;
  factorize::Ids users_;
  factorize::Ids items_;
};

void run_recommend(const Context& context, const RecommendArguments& arguments) {
  require(arguments.count > 0, "-n is ", arguments.count, "; expected 1 or more");
  if (!mpi::is_root()) return;
  const factorize::Model model = arguments.model.load(context, arguments.file);
  const factorize::IdColumn users = users_to_serve(arguments, model.users.ids);
  note_unseen(context, users, model.users.ids, "users");
  const factorize::Ids labels = users.labels.value_or(factorize::Ids());
  RecommendationWriter writer(context, labels, model.items.ids);

  constexpr Index places_per_batch = 1 << 20;
  const Index count = std::min(arguments.count, model.items.ids.size());
  const Index batch = std::max<Index>(places_per_batch / count, 1);
  const Index total = users.values.size();
  const factorize::Recommender recommender(context.executor(Context::Work::heavy), model);
  Task task("recommend", divide_up(total, batch));
  for (Index first = 0; first < total; first += batch) {
    const Array codes = users.values.slice(0, first, std::min(first + batch, total));
    const Array items = Array::empty(DType::int32, {codes.size(), count});
    const Array scores = Array::empty(DType::float64, {codes.size(), count});
    recommender.recommend({codes, labels}, items, scores, arguments.options);
    Index at = 0;
    for (const std::int32_t user : codes.span<const std::int32_t>()) {
      writer.write(user, items.span<const std::int32_t>().subspan(at, count),
                   scores.span<const double>().subspan(at, count));
      at += count;
    }
    task.advance();
  }
  writer.commit();
}

Action define_recommend(Command& command) {
  auto arguments = std::make_shared<RecommendArguments>();
  arguments->model.declare(command);
  const Option user =
      command.option("-u,--user", arguments->users, "A user to serve; may repeat. By default all")
          .value_name("ID");
  command.option("--users", arguments->users_file, "A table of users to serve")
      .value_name("FILE")
      .excludes(user);
  command.option("-n,--top", arguments->count, "Items for each user");
  command.flag("--include-rated", arguments->options.include_rated,
               "Also offer items that the user has rated");
  declare_ratings_options(command, arguments->file);
  command.output("Write the lists to this .csv or .json file");
  command.example("hotloop recommend ratings.model --user 31 -n 5");
  return [arguments](const Context& context) { run_recommend(context, *arguments); };
}

const Registration recommend_registration("recommend", "List each user's best unrated items",
                                          define_recommend);

}  // namespace
}  // namespace hotloop::app
