// Run by mpiexec: a fit spread over the ranks has the bits of a fit on one, on every rank.
#include <iostream>

#include "hotloop/io/model_file.hpp"
#include "hotloop/mpi/factorize_exchange.hpp"
#include "synthetic.hpp"

int main() try {
  using namespace hotloop;  // NOLINT(google-build-using-namespace)
  mpi::run([] {
    initialize(mpi::node_share());
    const testing::Triples data = testing::Planted{.busy_user = 0.2, .busy_item = 0.2}.draw(5000);
    mpi::FactorizeExchange exchange;
    // Fewer groups than ranks, and more that do not divide evenly.
    for (const int blocks : {1, 2, 7}) {
      factorize::Options options{
          .rank = 5, .epochs = 4, .validation_share = blocks == 2 ? 0.1 : 0, .blocks = blocks};
      const std::string alone = io::model_to_bytes(factorize::fit(Executor(), data.ratings(), options).model);
      options.exchange = &exchange;
      require(io::model_to_bytes(factorize::fit(Executor(), data.ratings(), options).model) == alone,
              "the models differ with ", blocks, " blocks");
    }
    const testing::Triples clicks = testing::Clustered{200, 60}.draw(2000);
    require(io::model_to_bytes(
                factorize::fit(Executor(), clicks.weights(), {.rank = 8, .exchange = &exchange}).model) ==
                io::model_to_bytes(factorize::fit(Executor(), clicks.weights(), {.rank = 8}).model),
            "the models of implicit feedback differ");
    const testing::Triples two = testing::Planted{}.draw(2);
    require(io::model_to_bytes(factorize::fit(Executor(), two.ratings(), {.exchange = &exchange}).model) ==
                io::model_to_bytes(factorize::fit(Executor(), two.ratings()).model),
            "the models of two ratings differ");
  });
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
