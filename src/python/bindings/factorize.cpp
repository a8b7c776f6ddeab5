#include "hotloop/factorize/factorize.hpp"

#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <cmath>
#include <unordered_map>

#include "bindings.hpp"
#include "hotloop/factorize/detail/columns.hpp"
#include "hotloop/io/model_file.hpp"
#include "hotloop/io/ratings_file.hpp"

namespace hotloop::python {
namespace {

// Numbers the distinct rows of a table of bytes. Returns the number of each row, and the first row with each.
std::array<Array, 2> code_rows(const Array& rows) {
  const auto* bytes = reinterpret_cast<const char*>(rows.span<const std::uint8_t>().data());
  const Array codes = Array::empty(DType::int32, {rows.extent(0)});
  std::unordered_map<std::string_view, std::int32_t> known;
  std::vector<Index> first_rows;
  Index row = 0;
  for (std::int32_t& code : codes.span<std::int32_t>()) {
    const std::string_view text(bytes + row * rows.extent(1), rows.extent(1));
    const auto [found, is_new] = known.try_emplace(text, static_cast<std::int32_t>(first_rows.size()));
    if (is_new) first_rows.push_back(row);
    code = found->second;
    ++row;
  }
  return {codes, std::move(first_rows)};
}

void bind_ratings(nb::module_& module) {
  using namespace factorize;  // NOLINT(google-build-using-namespace)
  // Text ids cross as bytes, as those from a file need not be UTF-8.
  nb::class_<Ids>(module, "Ids")
      .def_static("of_bytes",
                  [](const std::vector<nb::bytes>& ids) {
                    std::vector<std::string> texts;
                    texts.reserve(ids.size());
                    for (const nb::bytes& id : ids) texts.emplace_back(id.c_str(), id.size());
                    return Ids(std::move(texts));
                  })
      .def_prop_ro("are_text", &Ids::are_text)
      .def("__len__", &Ids::size)
      .def("bytes",
           [](const Ids& ids) {
             nb::list texts;
             for (const std::string& text : ids.texts()) texts.append(nb::bytes(text.data(), text.size()));
             return texts;
           })
      .def("integers", [](const Ids& ids) { return Array(ids.integers()).copy(); });
  nb::class_<IdColumn>(module, "IdColumn").def(nb::init<Array>()).def(nb::init<Array, Ids>());
  nb::class_<Ratings>(module, "Ratings").def(nb::init<IdColumn, IdColumn, Array, bool>());
  module.def("code_rows", code_rows, Work());
  module.def("usual_names", io::usual_rating_names);
  module.def("usual_weight_names", io::usual_weight_names);
  module.def("looks_like_pairs", io::looks_like_pairs);
  module.def("is_beside_ratings", io::is_beside_ratings);
  module.def("looks_like_triples", io::looks_like_triples);
}

void bind_model(nb::module_& module) {
  using namespace factorize;  // NOLINT(google-build-using-namespace)
  nb::class_<Side>(module, "Side")
      .def_ro("ids", &Side::ids)
      .def_prop_ro("factors", [](const Side& side) { return side.factors.read_only(); })
      .def_prop_ro("biases", [](const Side& side) { return side.biases.read_only(); });
  nb::class_<Model>(module, "Model")
      .def_prop_ro("is_implicit", &Model::is_implicit)
      .def_prop_ro("ranking",
                   [](const Model& model) -> nb::object {
                     if (!model.ranking) return nb::none();
                     const Side& items = model.is_implicit() ? model.items : model.ranking->items;
                     return nb::make_tuple(items.factors.extent(1), model.ranking->confidence,
                                           model.ranking->regularization);
                   })
      .def_ro("users", &Model::users)
      .def_ro("items", &Model::items)
      .def_ro("mean", &Model::mean)
      .def_prop_ro("has_biases", [](const Model& model) { return std::isfinite(model.penalties.bias); });
  module.def("save", [](const nb::bytes& path, const Model& model) {
    const std::string name(path.c_str(), path.size());
    const WorkScope work;
    io::save_model(name, model);
  });
  module.def("load", [](const nb::bytes& path) {
    const std::string name(path.c_str(), path.size());
    const WorkScope work;
    return io::load_model(name);
  });
  module.def("to_bytes", [](const Model& model) {
    const std::string bytes = io::model_to_bytes(model);
    return nb::bytes(bytes.data(), bytes.size());
  });
  module.def("from_bytes", [](const nb::bytes& bytes) {
    return io::model_from_bytes({bytes.c_str(), bytes.size()}, "the pickled model");
  });
}

void bind_training(nb::module_& module) {
  using namespace factorize;  // NOLINT(google-build-using-namespace)
  nb::class_<Epoch>(module, "Epoch")
      .def_ro("training_rmse", &Epoch::training_rmse)
      .def_ro("validation_rmse", &Epoch::validation_rmse);
  nb::class_<Fit>(module, "Fit")
      .def_ro("model", &Fit::model)
      .def_ro("history", &Fit::history)
      .def_ro("epoch", &Fit::epoch);
  module.def(
      "fit",
      [](const Executor& executor, const Ratings& ratings, std::optional<int> rank, int epochs,
         std::uint64_t seed, double learning_rate, std::optional<double> regularization, bool biases,
         DType precision, std::optional<Ratings> validation, double validation_share, int patience,
         int blocks, std::optional<double> confidence) {
        return fit(executor, ratings,
                   {rank, epochs, seed, learning_rate, regularization, biases, precision,
                    std::move(validation), validation_share, patience, blocks, nullptr, false, confidence});
      },
      "executor"_a, "ratings"_a, "rank"_a.none(), "epochs"_a, "seed"_a, "learning_rate"_a,
      "regularization"_a.none(), "biases"_a, "precision"_a, "validation"_a.none(), "validation_share"_a,
      "patience"_a, "blocks"_a, "confidence"_a.none(), Work());
  module.def(
      "fit_ranking",
      [](const Executor& executor, const Model& model, std::optional<int> rank,
         std::optional<double> confidence, std::optional<double> regularization) {
        return fit_ranking(executor, model, {rank, confidence, regularization});
      },
      "executor"_a, "model"_a, "rank"_a.none(), "confidence"_a.none(), "regularization"_a.none(), Work());
  module.def(
      "factorize_dense",
      [](const Executor& executor, const Array& ratings, const Array& p, const Array& q, Index steps,
         double threshold, double alpha, double beta) {
        return factorize_dense(executor, ratings, p, q, {steps, threshold, alpha, beta});
      },
      Work());
}

// A recommender outlives the `hotloop.threads` that it was made in, so each call brings its own limit.
struct CallersThreads {
  CallScope scope{host_executor()};
};

// Each call lets go of the GIL before it takes the recommender's lock, whose holder may be waiting for the
// GIL.
void bind_recommender(nb::module_& module) {
  using namespace factorize;  // NOLINT(google-build-using-namespace)
  static constexpr auto order = [](bool by_rating) { return by_rating ? Order::rating : Order::ranking; };
  using Serve = nb::call_guard<WorkScope, CallersThreads>;
  nb::class_<Recommender>(module, "Recommender")
      .def(
          "__init__",
          [](Recommender* self, const Executor& executor, const Model& model) {
            new (self) Recommender(executor.is_device() ? executor : Executor::host(), model);
          },
          Serve())
      .def("model", &Recommender::model, Serve())
      .def("predictor", &Recommender::predictor, Serve())
      .def(
          "item_count", [](const Recommender& self) { return self.predictor().items.ids.size(); }, Serve())
      .def("partial_fit", &Recommender::partial_fit, Serve())
      .def(
          "predict",
          [](const Recommender& self, const Executor& executor, const Array& users,
             std::optional<Ids> user_labels, const Array& items, std::optional<Ids> item_labels, bool clip) {
            Array predictions = Array::empty(DType::float64, broadcast_shapes(users.shape(), items.shape()),
                                             executor.memory());
            IdColumn rows(users), columns(items);
            rows.labels = std::move(user_labels);
            columns.labels = std::move(item_labels);
            predict(executor, self.predictor(), rows, columns, predictions, {clip});
            return predictions;
          },
          "executor"_a, "users"_a, "user_labels"_a.none(), "items"_a, "item_labels"_a.none(), "clip"_a,
          Serve())
      .def(
          "recommend",
          [](const Recommender& self, const IdColumn& users, const Array& items, const Array& scores,
             bool by_rating, bool include_rated) {
            return self.recommend(users, items, scores, {include_rated, order(by_rating)});
          },
          Serve())
      .def(
          "similar_items",
          [](const Recommender& self, const IdColumn& items, const Array& similar, const Array& scores,
             bool by_rating) { self.similar_items(items, similar, scores, order(by_rating)); },
          Serve())
      .def(
          "evaluate",
          [](const Recommender& self, const Ratings& held_out, Index n, std::optional<double> liked,
             bool by_rating) {
            const Evaluation result = self.evaluate(held_out, {n, liked, order(by_rating)});
            return std::tuple(result.precision, result.recall, result.ndcg, result.users);
          },
          "held_out"_a, "n"_a, "liked"_a.none(), "by_rating"_a, Serve());
}

const Bindings factorize_bindings("factorize", [](nb::module_& module) {
  bind_ratings(module);
  bind_model(module);
  bind_training(module);
  bind_recommender(module);
  module.def("rmse", factorize::rmse, Work());
  module.def("fold_in", factorize::fold_in, Work());
  module.def(
      "positions_in",
      [](const factorize::Ids& known, const factorize::IdColumn& users) {
        return factorize::detail::positions_in(known, users, "user");
      },
      Work());
});

}  // namespace
}  // namespace hotloop::python
