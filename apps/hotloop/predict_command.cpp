#include <cmath>

#include "hotloop/mpi/world.hpp"
#include "hotloop/table/csv_writer.hpp"
#include "ratings_input.hpp"

namespace hotloop::app {
namespace {

struct PredictArguments {
  ModelInput model;
  std::string pairs;
  bool no_clip = false;
  io::RatingsOptions file;
};

// Over the entries that have a rating.
std::optional<double> rmse_where_rated(const io::RatingsFile& file, std::span<const double> predictions) {
  double sum = 0;
  double count = 0;
  for (std::size_t i = 0; i < file.ratings.size(); ++i) {
    if (std::isnan(file.ratings[i])) continue;
    sum += (file.ratings[i] - predictions[i]) * (file.ratings[i] - predictions[i]);
    ++count;
  }
  return count > 0 ? std::optional(std::sqrt(sum / count)) : std::nullopt;
}

void run_predict(const Context& context, const PredictArguments& arguments) {
  if (!mpi::is_root()) return;
  io::OutputFile output(context.output);
  const factorize::Model model = arguments.model.load(context, arguments.file);
  io::RatingsOptions options = arguments.file;
  options.need_ratings = false;
  const io::RatingsFile file = io::read_ratings(arguments.pairs, options);
  const factorize::Ratings pairs = ratings_among(context, file, model);
  std::vector<double> predictions(file.size());
  factorize::predict(context.executor(), model, pairs.users, pairs.items, predictions,
                     {.clip = !arguments.no_clip});

  const bool are_ratings = std::isfinite(model.highest) && !file.are_weights;
  const std::optional<double> rmse = are_ratings ? rmse_where_rated(file, predictions) : std::nullopt;
  if (context.json) {
    output.write(io::json_text({{"predictions", predictions}, {"rmse", io::json_of(rmse)}}));
    output.write("\n");
  } else {
    io::CsvWriter csv(output);
    csv.row("user", "item", "prediction");
    for (Index i = 0; i < file.size(); ++i)
      csv.row(file.users.of_row(i), file.items.of_row(i), predictions[i]);
  }
  output.commit();
  if (rmse && !context.json) context.note(concat("RMSE ", *rmse));
}

Action define_predict(Command& command) {
  auto arguments = std::make_shared<PredictArguments>();
  arguments->model.declare(command);
  command.argument("PAIRS", arguments->pairs, "User and item; with ratings too, the RMSE is given");
  command.flag("--no-clip", arguments->no_clip, "Let predictions leave the range of the training ratings");
  declare_ratings_options(command, arguments->file);
  command.output("Write the predictions to this .csv or .json file");
  command.example("hotloop predict ratings.model test.csv -o predictions.csv");
  return [arguments](const Context& context) { run_predict(context, *arguments); };
}

const Registration predict_registration("predict", "Predict ratings with a factorization", define_predict);

}  // namespace
}  // namespace hotloop::app
