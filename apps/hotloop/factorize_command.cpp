#include "hotloop/io/model_file.hpp"
#include "hotloop/mpi/factorize_exchange.hpp"
#include "hotloop/mpi/ratings_part.hpp"
#include "ratings_input.hpp"

namespace hotloop::app {
namespace {

struct FactorizeArguments {
  std::string ratings;
  std::string validation;
  std::string test;
  std::string precision = "float32";
  bool no_biases = false;
  io::RatingsOptions file;
  factorize::Options options;
};

void report_fit(const Context& context, const factorize::Fit& fit, std::optional<double> test_rmse) {
  const factorize::Model& model = fit.model;
  const factorize::Epoch& kept = fit.history[fit.epoch - 1];
  auto history = io::OrderedJson::array();
  for (const factorize::Epoch& epoch : fit.history) {
    history.push_back(
        {{"training_rmse", epoch.training_rmse}, {"validation_rmse", io::json_of(epoch.validation_rmse)}});
  }
  std::string text = concat(model.rated_items.size(), " ratings, ", model.users.ids.size(), " users, ",
                            model.items.ids.size(), " items, rank ", model.rank(), "\nepoch ", fit.epoch,
                            ": training RMSE ", kept.training_rmse);
  if (kept.validation_rmse) text += concat(", validation RMSE ", *kept.validation_rmse);
  if (test_rmse) text += concat(", test RMSE ", *test_rmse);
  context.summarize(io::json_text({{"ratings", model.rated_items.size()},
                                   {"users", model.users.ids.size()},
                                   {"items", model.items.ids.size()},
                                   {"rank", model.rank()},
                                   {"epoch", fit.epoch},
                                   {"training_rmse", kept.training_rmse},
                                   {"validation_rmse", io::json_of(kept.validation_rmse)},
                                   {"test_rmse", io::json_of(test_rmse)},
                                   {"history", history}}),
                    text + "\n");
}

void run_factorize(const Context& context, const FactorizeArguments& arguments) {
  require(!io::has_extension(context.output, ".json") && !io::has_extension(context.output, ".csv"), "-o is ",
          context.output, ", but the model is a binary file; name it like ratings.model");
  std::optional<io::OutputFile> output;
  if (!context.output.empty() && mpi::is_root()) output.emplace(context.output);
  const io::RatingsFile training =
      only_rated(context, mpi::read_ratings_part(arguments.ratings, arguments.file));
  const factorize::Ratings ratings = ratings_of(training);

  // Other files are read and checked before the long work.
  factorize::Model id_types;
  id_types.users.ids = ratings.users.labels.value_or(factorize::Ids());
  id_types.items.ids = ratings.items.labels.value_or(factorize::Ids());
  const auto read_if_named = [&](const std::string& path,
                                 io::RatingsFile& file) -> std::optional<factorize::Ratings> {
    if (path.empty()) return std::nullopt;
    // The ratings that test a matrix are usually triples.
    io::RatingsOptions beside = arguments.file;
    beside.dense_if_unclear = beside.dense == true;
    if (beside.dense_if_unclear) beside.dense.reset();
    file = only_rated(context, io::read_ratings(path, beside));
    return ratings_among(context, file, id_types);
  };
  io::RatingsFile validation_file;
  io::RatingsFile test_file;
  mpi::FactorizeExchange exchange;
  factorize::Options options = arguments.options;
  options.validation = read_if_named(arguments.validation, validation_file);
  options.biases = !arguments.no_biases;
  options.precision = arguments.precision == "float32" ? DType::float32 : DType::float64;
  options.exchange = &exchange;
  options.own_ratings = training.is_part;
  const std::optional<factorize::Ratings> test = read_if_named(arguments.test, test_file);

  const factorize::Fit fit = factorize::fit(context.executor(Context::Work::heavy), ratings, options);
  if (!mpi::is_root()) return;
  if (output) {
    io::write_model(*output, fit.model);
    output->commit();
  } else {
    context.note("the model is not saved without -o");
  }
  report_fit(context, fit,
             test ? std::optional(factorize::rmse(context.executor(), fit.model, *test)) : std::nullopt);
}

Action define_factorize(Command& command) {
  auto arguments = std::make_shared<FactorizeArguments>();
  factorize::Options& options = arguments->options;
  command.argument("RATINGS", arguments->ratings, "User, item and rating, or a matrix");
  command.option("-k,--rank", options.rank, "Factors for each user and item");
  command.option("--epochs", options.epochs, "Passes over the ratings");
  command.option("--seed", options.seed, "The same seed gives the same model");
  command.option("--learning-rate", options.learning_rate,
                 "The first step, for ratings scaled to variance 1");
  command.option("--regularization", options.regularization,
                 "The penalty for each rating; by default it is tuned");
  command.flag("--no-biases", arguments->no_biases, "Fit the mean and the factors only");
  command.option("--precision", arguments->precision, "Of the factors").choices({"float32", "float64"});
  const Option validation =
      command.option("--validation", arguments->validation, "Ratings that choose the best epoch")
          .value_name("FILE");
  command.option("--validation-share", options.validation_share, "The share of RATINGS to keep back for that")
      .excludes(validation);
  command.option("--patience", options.patience,
                 "Stop after this many epochs that validate no better; 0: never");
  command.option("--test", arguments->test, "Ratings to score the finished model on").value_name("FILE");
  command.option("--blocks", options.blocks,
                 "The most threads that can work at once; 0: by the size of the data");
  declare_ratings_options(command, arguments->file);
  command.output("Where to save the model, under a name such as ratings.model");
  command.example("hotloop factorize train.csv --test test.csv -o ratings.model");
  return [arguments](const Context& context) { run_factorize(context, *arguments); };
}

const Registration factorize_registration("factorize", "Fit a matrix factorization to ratings",
                                          define_factorize);

}  // namespace
}  // namespace hotloop::app
