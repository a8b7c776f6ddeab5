#include "hotloop/factorize/factorize.hpp"

#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <cmath>
#include <unordered_map>

#include "bindings.hpp"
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
  nb::class_<Ratings>(module, "Ratings").def(nb::init<IdColumn, IdColumn, Array>());
  module.def("code_rows", code_rows, Work());
  module.def("usual_names", io::usual_rating_names);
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
      [](const Executor& executor, const Ratings& ratings, int rank, int epochs, std::uint64_t seed,
         double learning_rate, std::optional<double> regularization, bool biases, DType precision,
         std::optional<Ratings> validation, double validation_share, int patience, int blocks) {
        return fit(executor, ratings,
                   {rank, epochs, seed, learning_rate, regularization, biases, precision,
                    std::move(validation), validation_share, patience, blocks});
      },
      "executor"_a, "ratings"_a, "rank"_a, "epochs"_a, "seed"_a, "learning_rate"_a, "regularization"_a.none(),
      "biases"_a, "precision"_a, "validation"_a.none(), "validation_share"_a, "patience"_a, "blocks"_a,
      Work());
  module.def(
      "factorize_dense",
      [](const Executor& executor, const Array& ratings, const Array& p, const Array& q, Index steps,
         double threshold, double alpha, double beta) {
        return factorize_dense(executor, ratings, p, q, {steps, threshold, alpha, beta});
      },
      Work());
}

Array predict_broadcast(const Executor& executor, const factorize::Model& model,
                        const factorize::IdColumn& users, const factorize::IdColumn& items, bool clip) {
  const Shape shape = broadcast_shapes(users.values.shape(), items.values.shape());
  Array predictions = Array::empty(DType::float64, shape, executor.memory());
  predict(executor, model, users, items, predictions, {clip});
  return predictions;
}

const Bindings factorize_bindings("factorize", [](nb::module_& module) {
  using namespace factorize;  // NOLINT(google-build-using-namespace)
  bind_ratings(module);
  bind_model(module);
  bind_training(module);
  module.def("predict", predict_broadcast, Work());
  nb::class_<Recommender>(module, "Recommender")
      .def(nb::init<Executor, Model>(), Work())
      .def(
          "recommend",
          [](const Recommender& recommender, const IdColumn& users, const Array& items, const Array& scores,
             bool include_rated) { recommender.recommend(users, items, scores, {include_rated}); },
          Work());
  module.def("rmse", rmse, Work());
  module.def("fold_in", fold_in, Work());
});

}  // namespace
}  // namespace hotloop::python
