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
  bool implicit = false;
  bool ranking = false;
  factorize::EvaluateOptions evaluation;
  io::RatingsOptions file;
  factorize::Options options;
};

struct TestScores {
  std::optional<double> rmse;
  std::optional<factorize::Evaluation> ranking;
};

io::OrderedJson json_of_ranking(const factorize::Model& model) {
  if (!model.ranking) return nullptr;
  return {{"rank", model.is_implicit() ? model.rank() : model.ranking->users.factors.extent(1)},
          {"confidence", model.ranking->confidence},
          {"regularization", model.ranking->regularization}};
}

void report_fit(const Context& context, const factorize::Fit& fit, const TestScores& test, Index top) {
  const factorize::Model& model = fit.model;
  auto history = io::OrderedJson::array();
  for (const factorize::Epoch& epoch : fit.history) {
    history.push_back(
        {{"training_rmse", epoch.training_rmse}, {"validation_rmse", io::json_of(epoch.validation_rmse)}});
  }
  std::string text =
      concat(model.rated_items.size(), model.is_implicit() ? " interactions, " : " ratings, ",
             model.users.ids.size(), " users, ", model.items.ids.size(), " items, rank ", model.rank(), "\n");
  std::optional<double> training_rmse, validation_rmse;
  if (model.is_implicit()) {
    text += concat("implicit feedback, fitted in ", fit.epoch, " sweeps");
  } else {
    training_rmse = fit.history[fit.epoch - 1].training_rmse;
    validation_rmse = fit.history[fit.epoch - 1].validation_rmse;
    text += concat("epoch ", fit.epoch, ": training RMSE ", *training_rmse);
  }
  if (validation_rmse) text += concat(", validation RMSE ", *validation_rmse);
  if (test.rmse) text += concat(", test RMSE ", *test.rmse);
  context.summarize(io::json_text({{"ratings", model.rated_items.size()},
                                   {"users", model.users.ids.size()},
                                   {"items", model.items.ids.size()},
                                   {"rank", model.rank()},
                                   {"epoch", fit.epoch},
                                   {"training_rmse", io::json_of(training_rmse)},
                                   {"validation_rmse", io::json_of(validation_rmse)},
                                   {"test_rmse", io::json_of(test.rmse)},
                                   {"history", history},
                                   {"implicit", model.is_implicit()},
                                   {"ranking", json_of_ranking(model)},
                                   {"evaluation", test.ranking ? json_of(*test.ranking, top) : nullptr}}),
                    text + "\n" + (test.ranking ? text_of(*test.ranking, top) : ""));
}

void run_factorize(const Context& context, const FactorizeArguments& arguments) {
  require(!io::has_extension(context.output, ".json") && !io::has_extension(context.output, ".csv"), "-o is ",
          context.output, ", but the model is a binary file; name it like ratings.model");
  std::optional<io::OutputFile> output;
  if (!context.output.empty() && mpi::is_root()) output.emplace(context.output);
  io::RatingsFile training =
      mpi::read_ratings_part(arguments.ratings, for_feedback(arguments.file, arguments.implicit));
  training.are_weights |= arguments.implicit;
  training = only_rated(context, std::move(training));
  const factorize::Ratings ratings = ratings_of(training);

  // Other files are read and checked before the long work.
  factorize::Model id_types;
  id_types.users.ids = ratings.users.labels.value_or(factorize::Ids());
  id_types.items.ids = ratings.items.labels.value_or(factorize::Ids());
  const auto read_if_named = [&](const std::string& path,
                                 io::RatingsFile& file) -> std::optional<factorize::Ratings> {
    if (path.empty()) return std::nullopt;
    // The ratings that test a matrix are usually triples.
    io::RatingsOptions beside = for_feedback(arguments.file, ratings.are_weights || training.are_pairs);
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

  std::int64_t count = ratings.users.values.size();
  if (training.is_part) mpi::add({&count, 1});
  const Executor executor = context.executor(faster_for_fit(count));
  factorize::Fit fit = factorize::fit(executor, ratings, options);
  if (arguments.ranking && !fit.model.ranking)
    fit.model = factorize::fit_ranking(executor, fit.model, {.exchange = &exchange});
  if (!mpi::is_root()) return;
  if (output) {
    io::write_model(*output, fit.model);
    output->commit();
  } else {
    context.note("the model is not saved without -o");
  }
  TestScores scores;
  if (test && !fit.model.is_implicit()) scores.rmse = factorize::rmse(context.executor(), fit.model, *test);
  if (test && fit.model.ranking)
    scores.ranking = factorize::Recommender(executor, fit.model).evaluate(*test, arguments.evaluation);
  report_fit(context, fit, scores, arguments.evaluation.n);
}

Action define_factorize(Command& command) {
  auto arguments = std::make_shared<FactorizeArguments>();
  factorize::Options& options = arguments->options;
  command.argument("RATINGS", arguments->ratings,
                   "User, item and rating; or pairs of user and item; or a matrix");
  command.option("-k,--rank", options.rank,
                 "Factors for each user and item; by default 32 for ratings, and else tuned");
  command.option("--epochs", options.epochs, "Passes over the ratings");
  command.option("--seed", options.seed, "The same seed gives the same model");
  command.option("--learning-rate", options.learning_rate,
                 "The first step, for ratings scaled to variance 1");
  command.option("--regularization", options.regularization,
                 "The penalty for each rating; by default it is tuned");
  command.flag("--implicit", arguments->implicit, "The values weigh interactions, as counts of plays do");
  command.option("--confidence", options.confidence,
                 "How much more an interaction counts than its absence; by default it is tuned");
  command.flag("--ranking", arguments->ranking, "With ratings, also fit and save what recommend orders by");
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
  declare_liked(command, arguments->evaluation);
  command.option("--blocks", options.blocks,
                 "The most threads that can work at once; 0: by the size of the data");
  declare_ratings_options(command, arguments->file);
  command.output("Where to save the model, under a name such as ratings.model");
  command.example("hotloop factorize train.csv --test test.csv -o ratings.model");
  return [arguments](const Context& context) { run_factorize(context, *arguments); };
}

const Registration factorize_registration("factorize", "Fit a matrix factorization to ratings or clicks",
                                          define_factorize);

}  // namespace
}  // namespace hotloop::app
