// What Kokkos Tools sees of every public call, on the default instances and on others.
#include "factorize/synthetic.hpp"
#include "hotloop/hotloop.hpp"
#include "hotloop/weather/daily.hpp"
#include "neat/homing.hpp"
#include "neat/synthetic.hpp"
#include "slope/sections.hpp"
#include "support/executors.hpp"
#include "tools/recording.hpp"

namespace hotloop::public_calls_test {

using testing::Event;

struct Halve {
  using Inputs = Types<float>;
  using Outputs = Types<float>;
  static constexpr int registers = 1;

  template <class L>
  HOTLOOP_INLINE L operator()(const L& x) const {
    return x / 2;
  }
};

struct Smooth {
  using Cells = Types<>;
  using Inputs = Types<float>;
  using Outputs = Types<float>;
  using Finals = Types<>;
  static constexpr int registers = 1;
  template <int N>
  using State = Lanes<float, N>;

  template <int N>
  HOTLOOP_INLINE void start(State<N>& level) const {
    level = 0;
  }
  template <int N>
  HOTLOOP_INLINE void step(State<N>& level, Index /*step*/, const Lanes<float, N>& x,
                           Lanes<float, N>& smoothed) const {
    smoothed = level = (level + x) / 2;
  }
  template <int N>
  HOTLOOP_INLINE void finish(const State<N>& /*level*/) const {}
};

// Enough work for several threads. The grid is of integers, so that the patterns also convert it.
struct Data {
  static constexpr Index days = 200, cells = 2000, rows = 5000;

  Array grid = [] {
    std::vector<std::int32_t> celsius(days * cells);
    for (Index i = 0; i < days * cells; ++i) celsius[i] = static_cast<std::int32_t>(i * i % 31);
    return Array(std::move(celsius)).reshape({days, cells});
  }();
  Array floats = grid.as(DType::float32);
  Array inputs = Array(neat::synthetic::normal_values<float>(rows * 3, 1)).reshape({rows, 3});
  Array targets = Array(neat::synthetic::normal_values<float>(rows, 2)).reshape({rows, 1});
  neat::Population population{neat::synthetic::population(20, 3, 10, 30)};
  neat::Config config{.num_inputs = 3, .num_outputs = 2, .pop_size = 60, .no_fitness_termination = true};
  testing::Triples triples = testing::Planted{}.draw(50'000);
  factorize::Model model = factorize::fit(Executor::host(), triples.ratings(), {.epochs = 2}).model;
  factorize::RankingOptions ranking{.rank = 8, .confidence = 1, .regularization = 5, .sweeps = 2};
  factorize::Model ranked = factorize::fit_ranking(Executor::host(), model, ranking);
  testing::Triples clicks = testing::Clustered{200, 60}.draw(2000);
  factorize::Ratings ratings = triples.ratings();
  factorize::Ratings of_new_users{std::vector{900, 900, 901}, std::vector{1, 2, 3},
                                  std::vector{4.0, 2.0, 5.0}};
  std::vector<int> users{0, 5, 9, 200};
  slope::Section section = slope::testing::busy_slope();
  slope::Result slip = slope::testing::on_circles(Executor(), section);
  slope::Trials trials{{"seismic_kh"}, {0.0, 0.1}};
  Array circle = Array(std::vector{30.0, 25.0, 26.0}).reshape({1, 3});
  formula::Function function{"x / 2"}, step{"(level + x) / 2"};
};

template <class Exec>
struct PublicCall {
  std::string region;
  Shape shape;
  std::function<void(const Exec&, const Array& result)> run;
};

// Stores a result that a call returns. A plain loop, as a copy here would count as the call's.
void store(const Array& result, std::initializer_list<double> values) {
  std::ranges::copy(values, result.data<float>());
}

template <class Exec>
std::vector<PublicCall<Exec>> array_calls(const Data& d) {
  using E = const Exec&;
  using R = const Array&;
  const Shape& grid = d.grid.shape();
  return {
      {"hotloop::array::map", grid, [&](E e, R r) { map(e, Halve{}, {d.grid}, {r}); }},
      {"hotloop::array::sweep",
       {d.floats.size()},
       [&](E e, R r) { sweep(e, Halve{}, {d.floats.reshape(r.shape())}, {r}); }},
      {"hotloop::accumulate", grid, [&](E e, R r) { accumulate(e, Halve{}, {d.grid}, {r}); }},
      {"hotloop::array::scan", grid,
       [&](E e, R r) { scan(e, Smooth{}, {.inputs = {d.grid}, .outputs = {r}}); }},
      {"hotloop::reduce", {}, [&](E e, R r) { reduce(e, Halve{}, {d.grid}, {r}); }},
      {"hotloop::reduce", {}, [&](E e, R r) { reduce(e, Reduction::sum, d.floats, r); }},
      {"hotloop::reduce",
       {Data::cells},
       [&](E e, R r) { reduce(e, Reduction::max, d.floats, r, {Shape{0}}); }},
      {"hotloop::RunningReduction::",
       {},
       [&](E e, R r) {
         RunningReduction total(Reduction::sum, DType::float32, d.floats.shape());
         total.add(e, d.floats, {0, 0});
         const CallScope call(e, "hotloop::RunningReduction::copy");
         r.assign(total.result(e));
       }},
      {"hotloop::formula::map", grid, [&](E e, R r) { formula::map(e, d.function, {d.floats}, {r}); }},
      {"hotloop::formula::sweep",
       {d.floats.size()},
       [&](E e, R r) { formula::sweep(e, d.function, {d.floats.reshape(r.shape())}, {r}); }},
      {"hotloop::formula::accumulate", grid,
       [&](E e, R r) { formula::accumulate(e, d.function, {d.floats}, {r}); }},
      {"hotloop::formula::scan", grid,
       [&](E e, R r) { formula::scan(e, d.step, {d.floats.at(0, 0)}, {d.floats}, {r}); }},
      {"hotloop::formula::sum", {}, [&](E e, R r) { formula::sum(e, d.function, {d.floats}, {r}); }},
  };
}

template <class Exec>
std::vector<PublicCall<Exec>> model_calls(const Data& d) {
  using E = const Exec&;
  using R = const Array&;
  const auto items = [] { return Array::empty(DType::int64, {4, 5}); };
  return {
      {"hotloop::crop::develop", d.grid.shape(), [&](E e, R r) { crop::develop(e, d.floats, {.index = r}); }},
      {"hotloop::crop::develop_from_extremes", d.grid.shape(),
       [&](E e, R r) {
         const Array first_days = Array::empty(DType::int32, Shape{2, Data::cells});
         crop::develop_from_extremes(e, d.floats, d.floats, {r, {}, first_days}, {.stages = {1.0, 2.0}});
       }},
      {"hotloop::io::", d.grid.shape(),
       [&](E e, R r) {
         const Array filled = io::fill_gaps(e, d.floats, 0, 2, crop::Unit::celsius);
         const CallScope call(e, "hotloop::io::copy");
         r.assign(filled);
       }},
      {"hotloop::io::",
       {1, Data::cells},
       [&](E e, R r) {
         const std::array day{io::Readings{0, 24}};
         const Array means =
             io::daily_values(e, d.floats, 0, day, 24, io::Statistic::mean, crop::Unit::celsius);
         const CallScope call(e, "hotloop::io::copy");
         r.assign(means);
       }},
      {"hotloop::neat::activate",
       {20, Data::rows, 1},
       [&](E e, R r) { neat::activate(e, d.population, d.inputs, r); }},
      {"hotloop::neat::loss", {20}, [&](E e, R r) { neat::loss(e, d.population, d.inputs, d.targets, r); }},
      {"hotloop::neat::",
       {20},
       [&](E e, R r) {
         neat::loss(e, d.population, neat::Dataset(e, d.population, d.inputs, d.targets), r);
       }},
      {"hotloop::neat::LossSum",
       {},
       [&](E e, R r) {
         neat::LossSum sum(e, d.population);
         sum.add(d.inputs, d.targets);
         store(r, {sum.finish()[0]});
       }},
      {"hotloop::neat::step",
       {20, Data::rows, 1},
       [&](E e, R r) {
         neat::step(e, d.population, d.inputs.broadcast_to({20, Data::rows, 3}), r);
       }},
      {"hotloop::neat::play",
       {1, Data::rows},
       [&](E e, R r) {
         neat::play(e, neat::population_like(d.config), neat::environment_of(neat::Homing()),
                    d.inputs.slice(1, 0, 2), r, {5});
       }},
      {"hotloop::neat::",
       {2},
       [&](E e, R r) {
         const Array pairs = d.inputs.slice(1, 0, 2);
         neat::Run on_data, in_play;
         neat::evolve(e, d.config, neat::loss_fitness(e, d.config, d.inputs, pairs), on_data, {2});
         const neat::Environment homing = neat::environment_of(neat::Homing());
         neat::evolve(e, d.config, neat::reward_fitness(e, d.config, homing, pairs.slice(0, 0, 4), {5}),
                      in_play, {2});
         store(r, {on_data.best.fitness, in_play.best.fitness});
       }},
      {"hotloop::factorize::fit",
       {},
       [&](E e, R r) {
         store(r, {factorize::fit(e, d.ratings, {.epochs = 2}).history.back().training_rmse});
       }},
      {"hotloop::factorize::predict",
       {50'000},
       [&](E e, R r) { factorize::predict(e, d.model, d.ratings.users, d.ratings.items, r); }},
      {"hotloop::factorize::rmse", {}, [&](E e, R r) { store(r, {factorize::rmse(e, d.model, d.ratings)}); }},
      {"hotloop::factorize::recommend",
       {4, 5},
       [&, items](E e, R r) { factorize::recommend(e, d.ranked, d.users, items(), r); }},
      {"hotloop::factorize::",
       {4, 5},
       [&, items](E e, R r) { factorize::Recommender(e, d.ranked).recommend(d.users, items(), r); }},
      {"hotloop::factorize::",
       {4, 5},
       [&, items](E e, R r) {
         factorize::Recommender(e, d.ranked).similar_items(std::vector{0, 1, 2, 3}, items(), r);
       }},
      {"hotloop::factorize::",
       {},
       [&](E e, R r) {
         factorize::Recommender live(e, factorize::fit_ranking(e, d.model, d.ranking));
         live.partial_fit(d.of_new_users);
         live.partial_fit({std::vector{1, 2}, std::vector{900, 900}, std::vector{1.0, 5.0}});
         store(r, {factorize::Recommender(e, live.model()).evaluate(d.clicks.weights()).ndcg});
       }},
      {"hotloop::factorize::fit",
       {},
       [&](E e, R r) {
         const factorize::Fit fit = factorize::fit(e, d.clicks.weights(), {.rank = 4});
         store(r, {fit.model.items.factors.data<float>()[0]});
       }},
      {"hotloop::factorize::",
       {},
       [&](E e, R r) {
         store(r, {factorize::rmse(e, factorize::fold_in(e, d.model, d.of_new_users), d.ratings)});
       }},
      {"hotloop::factorize::factorize_dense",
       {},
       [&](E e, R r) {
         const auto factors = [] { return Array(std::vector(200, 0.5)).reshape({100, 2}); };
         const Array ratings = Array(std::vector(10'000, 3.0)).reshape({100, 100});
         store(r, {factorize::factorize_dense(e, ratings, factors(), factors().reshape({2, 100}),
                                              {.max_steps = 3})});
       }},
      {"hotloop::slope::analyze",
       {},
       [&](E e, R r) { store(r, {slope::analyze(e, d.section).factor_of_safety}); }},
      {"hotloop::slope::slice_table",
       {},
       [&](E e, R r) { store(r, {slope::slice_table(e, d.section, d.slip).back().normal}); }},
      {"hotloop::slope::factors_of_safety",
       {},
       [&](E e, R r) {
         std::vector<double> factor(1);
         slope::factors_of_safety(e, d.section, d.circle, factor);
         store(r, {factor[0]});
       }},
      {"hotloop::slope::",
       {},
       [&](E e, R r) {
         slope::Section section = d.section;
         slope::Options options{.circles_only = true};
         slope::fix_critical_circle(e, section, options);
         store(r, {slope::analyze_trials(e, section, d.trials, options).factors()[1]});
       }},
  };
}

struct Outcome {
  std::string region;
  testing::Recording heard;
  std::vector<float> result;
};

template <class Exec>
std::vector<Outcome> make_every_call(const Exec& exec) {
  static const Data data;
  std::vector<Outcome> outcomes;
  for (const auto& calls : {array_calls<Exec>(data), model_calls<Exec>(data)}) {
    for (const auto& [region, shape, run] : calls) {
      const Array result = Array::empty(DType::float32, shape);
      outcomes.push_back({region, testing::record([&, &run = run] { run(exec, result); }), {}});
      exec.fence();
      outcomes.back().result = result.template to_vector<float>();
    }
  }
  return outcomes;
}

std::vector<std::string> names_of(const Outcome& outcome, Event::Kind kind) {
  std::vector<std::string> names;
  for (const Event& event : outcome.heard.events) {
    if (event.kind == kind) names.push_back(event.name);
  }
  return names;
}

void expect_good_manners(const Outcome& outcome) {
  SCOPED_TRACE(outcome.region);
  EXPECT_FALSE(outcome.heard.events.empty());
  EXPECT_EQ(outcome.heard.regions_open, 0);
  for (const Event& event : outcome.heard.events) {
    using ::testing::StartsWith;
    if (event.regions_open == 0) {
      EXPECT_EQ(event.kind, Event::Kind::region) << event.name;
      EXPECT_THAT(event.name, StartsWith(outcome.region));
    } else if (event.kind == Event::Kind::fence) {
      EXPECT_FALSE(testing::fences_everything(event)) << event.name;
    } else if (event.kind == Event::Kind::allocation) {
      // A managed View would fence everything when it is freed. The rest is Kokkos's scratch memory.
      EXPECT_THAT(event.name, ::testing::AnyOf("hotloop::array", "[unlabeled]", StartsWith("Kokkos::")));
    } else {
      EXPECT_THAT(event.name, StartsWith("hotloop::"));
    }
  }
}

const std::vector<Outcome>& on_default_host() {
  static const std::vector<Outcome> outcomes = (initialize(), make_every_call(HostExec()));
  return outcomes;
}

TEST(PublicCalls, OpenARegionAndNeverFenceEverything) {
  std::size_t kernels = 0;
  for (const Outcome& outcome : on_default_host()) {
    expect_good_manners(outcome);
    kernels += names_of(outcome, Event::Kind::kernel).size();
  }
  EXPECT_EQ(kernels > 0, HostExec().concurrency() > 1);
}

TEST(PublicCalls, CloseTheirRegionWhenTheyThrow) {
  initialize();
  const auto heard =
      testing::record([] { EXPECT_THROW(reduce(HostExec(), Reduction::max, std::vector<float>()), Error); });
  EXPECT_FALSE(heard.events.empty());
  EXPECT_EQ(heard.regions_open, 0);
}

// Work on one thread skips Kokkos, so any kernel that a tool sees has strayed to the default instance.
TEST(PublicCalls, StayOnASecondHostInstance) {
  const std::vector<Outcome>& expected = on_default_host();
#if defined(KOKKOS_ENABLE_OPENMP) && KOKKOS_VERSION >= 40000
  const std::vector<Outcome> outcomes = make_every_call(Kokkos::OpenMP(1));
#else
  const std::vector<Outcome> outcomes = make_every_call(Kokkos::Serial());
#endif
  for (std::size_t i = 0; i < outcomes.size(); ++i) {
    expect_good_manners(outcomes[i]);
    EXPECT_THAT(names_of(outcomes[i], Event::Kind::kernel), ::testing::IsEmpty()) << outcomes[i].region;
    EXPECT_TRUE(outcomes[i].result == expected[i].result) << outcomes[i].region;
  }
}

#ifdef KOKKOS_ENABLE_CUDA
// The stream does not wait for the default one, so work that strays there is out of order.
TEST(PublicCalls, StayOnASecondStream) {
  initialize();
  const std::vector<Outcome> expected = make_every_call(DeviceExec());
  cudaStream_t stream = nullptr;
  ASSERT_EQ(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), cudaSuccess);
  {
    const DeviceExec second(stream);
    const std::uint32_t id = Kokkos::Tools::Experimental::device_id(second);
    const std::vector<Outcome> outcomes = make_every_call(second);
    for (std::size_t i = 0; i < outcomes.size(); ++i) {
      expect_good_manners(outcomes[i]);
      EXPECT_TRUE(outcomes[i].result == expected[i].result) << outcomes[i].region;
      for (const Event& event : outcomes[i].heard.events) {
        if (event.kind == Event::Kind::kernel && event.instance >> 24 == id >> 24) {  // the kind of device
          EXPECT_EQ(event.instance, id) << event.name;
        }
      }
    }
  }
  cudaStreamDestroy(stream);
}
#endif

}  // namespace hotloop::public_calls_test
