// Decides whether a loop gets threads and lanes.
#include "hotloop/formula/jit/plan.hpp"

#include <algorithm>

#include "hotloop/formula/detail/analysis.hpp"
#include "hotloop/formula/jit/scalars.hpp"

namespace hotloop::formula::detail {
namespace {

constexpr double nanoseconds_per_weight = 0.25;
constexpr double gain_from_lanes = 3;
constexpr double guessed_rounds = 30;
constexpr std::int64_t fewest_passes_to_guard = 6;
constexpr std::int64_t fewest_passes_to_reorder = 32;
constexpr double heaviest_for_lanes = 1500;
constexpr const char* lanes_go_inside = "the loop inside it is the better one for lanes";

}  // namespace

Plan::Plan(Editor& of_code, Nest of_loop, jit::Promise promise, bool may_use_threads)
    : editor(of_code),
      nest(std::move(of_loop)),
      guard(editor, nest),
      passes(minus(editor, nest.counting.end, nest.counting.start)) {
  guard.take_over_checks();
  for (const Counting& inner : nest.entered) guard.require(editor.compare("<", inner.start, inner.end));
  found = independence_of(editor, nest, guard, promise);
  reason = found.obstacle;
  if (!reason.empty()) return;
  for (Reduction& reduction : found.reductions) take_over_overflow(editor, nest, guard, passes, reduction);

  std::string against_lanes = obstacle_to_lanes();
  std::string against_threads =
      found.suits_threads.is(0) ? "a pass reads an element that a later one writes" : "";
  if (!nest.held.empty() && may_fail()) against_threads = "a pass may fail while an element is being summed";
  if (is_short() && !nest.has_loops) against_threads = against_lanes;
  if (!may_use_threads) against_threads = "a loop around it has the threads";
  on_threads = against_threads.empty();
  if (against_lanes.empty() && may_fail_after_writing() && !may_repeat_writes()) {
    // That takes a copy of what it writes, which only the work of further loops repays.
    may_start_over = on_threads && nest.has_loops;
    if (!may_start_over) against_lanes = "a pass may raise an error after it has written to an array";
  }
  on_lanes = against_lanes.empty();
  reason = on_threads || against_threads == against_lanes ? against_lanes
           : on_lanes                                     ? against_threads
                                                          : against_threads + ", and " + against_lanes;
  if (on_threads) weigh_passes();
}

bool Plan::is_short() const { return passes.is_constant() && passes.constant < fewest_passes_to_guard; }

bool Plan::is_worth_it() const {
  if (!nest.held.empty() && (!found.keeps_held_apart || !found.privates.empty())) return false;
  const bool is_simpler = !guard.simplified.omitted.empty() || !nest.held.empty();
  return on_threads || on_lanes || (is_simpler && !nest.has_loops && !is_short());
}

std::int64_t Plan::fewest_passes() const {
  if (nest.has_loops) return 1;
  return (on_threads || on_lanes) && !found.reductions.empty() ? fewest_passes_to_reorder
                                                               : fewest_passes_to_guard;
}

bool Plan::has_check(const Nest::Entry& entry) const {
  return entry.statement->action == Action::check && !guard.simplified.omitted.contains(entry.statement);
}

bool Plan::may_fail() const {
  return std::ranges::any_of(nest.entries, [&](const Nest::Entry& x) { return has_check(x); }) ||
         std::ranges::any_of(found.reductions, &Reduction::is_checked);
}

/// How far apart the elements of neighbouring passes are: 0, 1 for next to each other, or 2 for any other.
int Plan::spread_of(const Statement& access) const {
  int spread = 0;
  Scalar address = access.operands[1];
  for (; editor.is_defined_by(address, "offset"); address = editor.definition(address)->operands[0]) {
    const std::vector<Scalar>& x = editor.definition(address)->operands;
    const bool is_dense =
        x[2].is(access.operation == "header" ? 0 : size_of(dtype_named(access.operation).value()));
    for (const auto& [variable, coefficient] : guard.form_of(x[1]).terms) {
      if (variable == guard.pass) spread = std::max(spread, std::abs(coefficient) == 1 && is_dense ? 1 : 2);
      if (nest.order.contains(variable) && !editor.code.variables[variable].is_position) spread = 2;
    }
  }
  return spread;
}

double Plan::gain_on_lanes(const Nest::Entry& entry) const {
  const Statement& statement = *entry.statement;
  if (is_access(statement)) return std::array{0.0, 1.0, -2.0}[spread_of(statement)];
  if (statement.operation == "append") return -4;
  if (statement.action != Action::compute || statement.operation == "copy") return 0;
  if (statement.operands.back().type != Type::integer) return weight_of(statement);
  // Registers can neither divide nor multiply 64-bit ints.
  return weight_of(statement) > 4 || statement.operation == "product_fits" ? -8 : 0;
}

/// Whether it would get lanes, or leave them to a loop of its own.
bool Plan::has_lanes_inside(const Nest::Entry& inner_loop) const {
  const Body& parent = *inner_loop.parent;
  const auto loop =
      std::ranges::find_if(parent, [&](const Statement& x) { return &x == inner_loop.statement; });
  const Nest inner(editor, parent, loop, nest.inner_loops.at(&*loop));
  bool has_lanes = false;
  Body copy;
  Body unused;
  editor.write_into(unused, [&] {
    const Plan plan(editor, untied(editor, inner, loop, copy).value_or(inner),
                    editor.function.loops[loop->number].promise, false);
    has_lanes = plan.on_lanes || plan.reason.ends_with(lanes_go_inside);
  });
  return has_lanes;
}

/// Whether it goes along memory, where the loop around it would go across.
bool Plan::is_better_for_lanes(const Nest::Entry& inner_loop) const {
  bool is_better = false;
  for_each_statement(inner_loop.statement->body, [&](const Statement& x) {
    is_better = is_better || x.action == Action::write || (x.action == Action::read && spread_of(x) == 2);
  });
  const auto is_dense = [&](const Nest::Entry& x) {
    return is_access(*x.statement) && spread_of(*x.statement) == 1;
  };
  return (is_better || std::ranges::none_of(nest.entries, is_dense)) && has_lanes_inside(inner_loop);
}

/// Whether nobody can tell what the passes of a pack had written.
bool Plan::may_repeat_writes() const {
  const auto is_unseen = [&](const Scalar& block) {
    return editor.is_defined_by(block, "new_array") &&
           std::ranges::none_of(nest.entries, [&](const Nest::Entry& x) {
             return x.statement->action == Action::read && same(x.statement->operands[0], block);
           });
  };
  return !editor.function.manifest.outlives_faults && found.appended.empty() &&
         std::ranges::all_of(found.written, is_unseen);
}

/// The passes of a pack that fails are done again one by one.
bool Plan::may_fail_after_writing() const {
  bool has_written = false;
  for (const Nest::Entry& entry : nest.entries) {
    if (has_check(entry) && (has_written || (entry.depth > 0 && !found.written.empty()))) return true;
    has_written =
        has_written || entry.statement->action == Action::write || entry.statement->operation == "append";
  }
  return has_written && std::ranges::any_of(found.reductions, &Reduction::is_checked);
}

std::string Plan::obstacle_to_lanes() const {
  if (is_short()) return "it is too short";
  if (!found.privates.empty()) return "its passes add to or reuse one array";
  auto gain = static_cast<double>(found.reductions.size());
  std::set<int> lists;
  for (const Nest::Entry& entry : nest.entries) {
    const Statement& statement = *entry.statement;
    const std::string_view name = statement.operation;
    if (nest.inner_loops.contains(&statement) && is_better_for_lanes(entry)) return lanes_go_inside;
    if (entry.is_failing) continue;
    if (name == "uniform" || name == "random_bits") return "it draws random numbers";
    // Lanes append one after the other, which keeps the order if each pass appends at most once.
    const bool is_one_append = name == "append" && entry.depth == 0 && lists.insert(statement.number).second;
    if (statement.action == Action::query || (statement.action == Action::order && !is_one_append))
      return "it makes or changes arrays or containers";
    gain += (entry.depth > 0 ? guessed_rounds : 1) * gain_on_lanes(entry);
  }
  return gain <= 0 || nest.weight > heaviest_for_lanes ? "lanes would not make it faster" : "";
}

Scalar Plan::nanoseconds_of(Body::const_iterator begin, Body::const_iterator end) {
  Scalar nested = real(0);
  double own = 0;
  for (auto statement = begin; statement != end; ++statement) {
    if (!guard.simplified.omitted.contains(&*statement) && statement->operation != "offset")
      own += nanoseconds_per_weight * (statement->action == Action::loop ? 4 : weight_of(*statement));
    Scalar inner = nanoseconds_of(statement->body.begin(), statement->body.end());
    if (statement->action == Action::loop) {
      Scalar rounds = real(guessed_rounds);
      // A guess requires nothing of the guard.
      guard.attempt([&] {
        if (!nest.inner_loops.contains(&*statement)) return false;
        if (const auto most = guard.bound(guard.form_of(nest.inner_loops.at(&*statement).counter), true))
          rounds = editor.compute(
              "abs", {editor.convert(plus(editor, guard.value_of(*most), integer(1)), Type::real)});
        return false;
      });
      inner = editor.compute("*", {inner, rounds});
    }
    if (!inner.is(0)) nested = editor.compute("+", {nested, inner});
  }
  return editor.compute("+", {nested, real(own)});
}

void Plan::weigh_passes() {
  nanoseconds = nanoseconds_of(nest.counting.first, nest.counting.last);
  if (on_lanes || nest.has_loops)
    nanoseconds = editor.compute("/", {nanoseconds, real(on_lanes ? gain_from_lanes : 2)});
  nanoseconds = editor.select(found.suits_threads, nanoseconds, real(0));  // no work is worth a second chunk
  // Floats are summed into a copy even by one thread, so that the bits are the same.
  for (const Independence::Private& own : found.privates) {
    if (own.counts != DType::float64) continue;
    const Scalar bytes = editor.query("bytes_of_array", Type::integer, {own.block});
    guard.require(editor.compare(">", editor.compute("*", {nanoseconds, passes}),
                                 editor.compute("*", {real(2 * jit::nanoseconds_per_counted_byte), bytes})));
  }
}

}  // namespace hotloop::formula::detail
