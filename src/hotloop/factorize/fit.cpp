#include <cmath>

#include "hotloop/factorize/detail/ranking.hpp"
#include "hotloop/factorize/detail/scoring.hpp"
#include "hotloop/factorize/detail/trainer.hpp"

namespace hotloop::factorize {
namespace {

constexpr int max_blocks = 1024;

void check_options(const Options& options) {
  const int rank = detail::rank_of(options);
  require(rank >= 1 && rank <= max_rank, "rank is ", rank, "; expected 1 to ", max_rank);
  require(options.epochs >= 1, "epochs is ", options.epochs, "; expected 1 or more");
  require(options.learning_rate > 0 && std::isfinite(options.learning_rate), "learning_rate is ",
          options.learning_rate, "; expected a positive number");
  const double regularization = options.regularization.value_or(0);
  require(regularization >= 0 && regularization <= 1e6, "regularization is ", regularization,
          "; expected 0 to 1e6");
  require(is_floating(options.precision), "the precision is ", options.precision,
          "; expected float32 or float64");
  require(options.validation_share >= 0 && options.validation_share < 1, "the validation share is ",
          options.validation_share, "; expected 0 to below 1");
  require(!options.validation || options.validation_share == 0,
          "both validation ratings and a validation share are given; expected one");
  require(options.patience >= 0, "patience is ", options.patience, "; expected 0 or more");
  require(options.blocks >= 0 && options.blocks <= max_blocks, "blocks is ", options.blocks,
          "; expected 0 to ", max_blocks);
}

/// Predicting the mean has a squared error of 1. On very noisy data a sound run may start a little above
/// that.
void check_convergence(double squared_error, int epoch, const Options& options) {
  if (squared_error < 4) return;
  fail(ErrorKind::invalid_argument, "training diverged in epoch ", epoch, ": learning_rate ",
       options.learning_rate, " is too high for these ratings");
}

std::string describe(const Epoch& epoch, int number) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  text.precision(4);
  text << std::showpoint << "epoch " << number << ": training RMSE " << epoch.training_rmse;
  if (epoch.validation_rmse) text << ", validation RMSE " << *epoch.validation_rmse;
  return text.str();
}

template <class T, class Exec>
Fit train(const Exec& exec, const Ratings& ratings, const Options& options) {
  Task task("factorize", Index{options.epochs} + 1);
  const detail::Schedule schedule = detail::make_schedule(ratings, options);
  std::optional<detail::IndexedRatings> validation;
  if (options.validation) validation = detail::look_up(schedule.partial_model, *options.validation);
  if (options.validation_share > 0) validation = detail::kept_back(schedule, options.precision);
  detail::Trainer<Exec, T> trainer(exec, schedule, options);
  task.advance();

  Fit result;
  double best = HUGE_VAL;
  for (int number = 1; number <= options.epochs; ++number) {
    const double squared_error = trainer.run_epoch();
    check_convergence(squared_error, number, options);
    Epoch& epoch =
        result.history.emplace_back(Epoch{std::sqrt(squared_error) * schedule.scale, std::nullopt});
    if (validation || number == options.epochs) {
      const ProgressScope unobserved(nullptr);
      Model model = trainer.model();
      if (validation)
        epoch.validation_rmse = detail::rmse_of(current_executor(memory_of<Exec>), model, *validation);
      if (const double score = epoch.validation_rmse.value_or(0); score < best) {
        best = score;
        result.model = std::move(model);
        result.epoch = number;
      }
    }
    task.advance();
    task.note(describe(epoch, number));
    if (validation && options.patience > 0 && number - result.epoch >= options.patience) break;
  }
  return result;
}

}  // namespace

Fit fit(const Executor& executor, const Ratings& ratings, const Options& options) {
  const CallScope call(executor, "hotloop::factorize::fit");
  check_options(options);
  if (detail::is_implicit_feedback(ratings, options)) return detail::fit_implicit(executor, ratings, options);
  require(!options.confidence, "confidence is for implicit feedback, but these are ratings");
  return detail::visit_typed(executor, options.precision,
                             [&]<class T>(const auto& exec, T) { return train<T>(exec, ratings, options); });
}

}  // namespace hotloop::factorize
