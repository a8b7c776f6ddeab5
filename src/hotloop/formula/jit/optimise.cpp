// Gives a counting loop a faster form: without the checks that a guard can make for it, on lanes, on threads.
// That form stands before the loop and advances its variables, so the loop itself does what is left: nothing,
// the last few passes, or all of them if the guard fails.
#include <algorithm>

#include "hotloop/formula/detail/analysis.hpp"
#include "hotloop/formula/jit/partials.hpp"
#include "hotloop/formula/jit/scalars.hpp"

namespace hotloop::formula {
namespace detail {
namespace {

constexpr double nanoseconds_per_weight = 0.25;
constexpr double gain_from_lanes = 3;
constexpr double guessed_rounds = 30;
constexpr std::int64_t fewest_passes = 6;  // fewer do not repay a guard
constexpr std::int64_t fewest_passes_to_reorder = 32;
constexpr double heaviest_for_lanes = 1500;

class Optimiser {
 public:
  explicit Optimiser(Editor& editor) : editor_(editor) {}

  /// Returns whether any loop in the body has got lanes.
  bool visit(Body& body, bool may_use_threads);

  std::vector<jit::LoopReport> reports;

 private:
  class Loop;

  void end_at_an_int(Body& parent, Body::iterator loop);

  Editor& editor_;
};

class Optimiser::Loop {
 public:
  Loop(Optimiser& optimiser, Body& parent, Body::iterator loop, const Counting& counting)
      : optimiser_(optimiser),
        editor_(optimiser.editor_),
        parent_(parent),
        loop_(loop),
        nest_(editor_, parent, loop, counting),
        guard_(editor_, nest_) {}

  /// Returns whether it or a loop in it has got lanes.
  bool run(bool may_use_threads, jit::LoopReport& report) {
    Body before;
    bool has_lanes = false;
    bool is_rewritten = false;
    editor_.write_into(before, [&] {
      guard_.take_over_checks();
      found_ = independence_of(editor_, nest_, guard_, editor_.function.loops[loop_->number].promise);
      passes_ = minus(editor_, nest_.counting.end, nest_.counting.start);
      const bool is_independent = found_.obstacle.empty();
      const bool is_short = passes_.is_constant() && passes_.constant < fewest_passes;
      const std::string against_lanes = !is_independent ? ""
                                        : is_short      ? "it is too short"
                                                        : obstacle_to_lanes();
      report.on_threads = is_independent && may_use_threads && (!is_short || nest_.has_loops);
      report.on_lanes = is_independent && against_lanes.empty();
      report.reason = found_.obstacle + against_lanes;
      if (is_independent && !may_use_threads && !report.on_lanes)
        report.reason.insert(0, "a loop around it has the threads, and ");
      is_rewritten = report.on_threads || report.on_lanes ||
                     (!nest_.has_loops && !is_short && !guard_.simplified.omitted.empty());
      if (is_rewritten) has_lanes = write_faster_form(report.on_threads, report.on_lanes);
    });
    if (!is_rewritten) return optimiser_.visit(loop_->body, may_use_threads);
    const bool reorders = (report.on_threads || report.on_lanes) && !found_.reductions.empty();
    const std::int64_t fewest = nest_.has_loops ? 1 : reorders ? fewest_passes_to_reorder : fewest_passes;
    Body guarded;
    editor_.write_into(guarded, [&] {
      const Scalar has_enough =
          editor_.compare(">=", minus(editor_, nest_.counting.end, nest_.counting.start), integer(fewest));
      editor_.append({.action = Action::provided, .operands = {has_enough}}).body.swap(before);
    });
    parent_.splice(loop_, guarded);
    return has_lanes;
  }

 private:
  bool remains(const Nest::Entry& entry) const {
    return !guard_.simplified.omitted.contains(entry.statement);
  }
  bool may_fail() const {
    return std::ranges::any_of(
               nest_.entries,
               [&](const Nest::Entry& x) { return x.statement->action == Action::check && remains(x); }) ||
           std::ranges::any_of(found_.reductions, &Reduction::is_checked);
  }

  /// How far apart the elements of neighbouring passes are: 0, 1 for next to each other, or 2 for any other.
  int spread_of(const Statement& access) const {
    int spread = 0;
    Scalar address = access.operands[1];
    for (; editor_.is_defined_by(address, "offset"); address = editor_.definition(address)->operands[0]) {
      const std::vector<Scalar>& x = editor_.definition(address)->operands;
      for (const auto& [variable, coefficient] : guard_.form_of(x[1]).terms) {
        const bool is_dense =
            x[2].is(access.operation == "header" ? 0 : size_of(dtype_named(access.operation).value()));
        if (variable == guard_.pass) spread = std::max(spread, coefficient == 1 && is_dense ? 1 : 2);
        if (nest_.order.contains(variable) && !editor_.code.variables[variable].is_position) spread = 2;
      }
    }
    return spread;
  }

  std::string obstacle_to_lanes() const {
    if (!found_.privates.empty()) return "its passes share an array";
    double gain = 0;
    bool has_written = false;
    const bool checks_at_end = std::ranges::any_of(found_.reductions, &Reduction::is_checked);
    for (const Nest::Entry& entry : nest_.entries) {
      const Statement& statement = *entry.statement;
      const double rounds = entry.depth > 0 ? guessed_rounds : 1;
      if (nest_.inner_loops.contains(&statement) && is_plain_inner_loop(statement))
        return "the loop inside it is the better one for lanes";
      if (statement.action == Action::check && remains(entry) &&
          (has_written || (entry.depth > 0 && !found_.written.empty())) && !may_repeat_writes())
        return "a pass may fail after it has written";
      if (entry.is_failing) continue;
      if (statement.action == Action::order || statement.action == Action::query)
        return statement.operation == "uniform" || statement.operation == "random_bits"
                   ? "it draws random numbers"
                   : "it makes or changes arrays or containers";
      has_written = has_written || statement.action == Action::write;
      if (statement.action == Action::read || statement.action == Action::write) {
        gain += rounds * std::array{0.0, 1.0, -2.0}[spread_of(statement)];
      } else if (statement.action == Action::compute && statement.operands.back().type == Type::integer) {
        // Registers can neither divide nor multiply 64-bit ints.
        gain -= weight_of(statement) > 4 || statement.operation == "product_fits" ? rounds * 8 : 0;
      } else if (statement.action == Action::compute) {
        gain += rounds * weight_of(statement);
      }
    }
    if (has_written && checks_at_end && !may_repeat_writes()) return "a pass may fail after it has written";
    return gain <= 0 || weight_of(loop_->body, 1) > heaviest_for_lanes ? "lanes would not make it faster"
                                                                       : "";
  }

  /// Whether it goes along memory, where the loop around it would go across.
  bool is_plain_inner_loop(const Statement& loop) const {
    const Counting& counting = nest_.inner_loops.at(&loop);
    if (counting.end.is_constant() && counting.end.constant < fewest_passes) return false;
    bool is_plain = false;
    for_each_statement(loop.body, [&](const Statement& x) {
      is_plain = is_plain || x.action == Action::write || (x.action == Action::read && spread_of(x) == 2);
    });
    return is_plain || std::ranges::none_of(nest_.entries, [&](const Nest::Entry& x) {
             return (x.statement->action == Action::read || x.statement->action == Action::write) &&
                    spread_of(*x.statement) == 1;
           });
  }

  /// Whether the passes of a pack may be done again after a fault: nobody can tell what they had written.
  bool may_repeat_writes() const {
    return !editor_.function.manifest.catches &&
           std::ranges::all_of(found_.written, [&](const Scalar& block) {
             return editor_.is_defined_by(block, "new_array") &&
                    std::ranges::none_of(nest_.entries, [&](const Nest::Entry& x) {
                      return x.statement->action == Action::read && same(x.statement->operands[0], block);
                    });
           });
  }

  /// Reads, once for all passes, what each of them reads and none writes.
  void read_invariants(Substitution& substitution) {
    std::set<int> hoisted;
    for (const Nest::Entry& entry : nest_.entries) {
      const Statement& statement = *entry.statement;
      const auto is_fixed = [&](const Scalar& x) { return !nest_.varies(x) || hoisted.contains(x.variable); };
      if (statement.action == Action::check && remains(entry) && is_fixed(statement.operands[0])) return;
      const bool may_move =
          statement.action == Action::compute
              ? statement.operation != "copy"
              : statement.action == Action::read && !entry.is_conditional && entry.depth == 0;
      const auto is_its_own = [&](const auto& own) {
        return statement.action == Action::read && same(own.block, statement.operands[0]);
      };
      if (!may_move || std::ranges::any_of(found_.privates, is_its_own) ||
          !std::ranges::all_of(statement.operands, is_fixed))
        continue;
      const auto place =
          std::ranges::find_if(*entry.parent, [&](const Statement& x) { return &x == &statement; });
      editor_.copy(place, std::next(place), substitution);
      substitution.omitted.insert(&statement);
      hoisted.insert(statement.target);
    }
  }

  Scalar nanoseconds_of(Body::const_iterator begin, Body::const_iterator end) {
    Scalar nested = real(0);
    double own = 0;
    for (auto statement = begin; statement != end; ++statement) {
      if (!guard_.simplified.omitted.contains(&*statement) && statement->operation != "offset")
        own += nanoseconds_per_weight * (statement->action == Action::loop ? 4 : weight_of(*statement));
      Scalar inner = nanoseconds_of(statement->body.begin(), statement->body.end());
      if (statement->action == Action::loop) {
        Scalar rounds = real(guessed_rounds);
        guard_.attempt([&] {
          if (!nest_.inner_loops.contains(&*statement)) return false;
          const auto most = guard_.bound(guard_.form_of(nest_.inner_loops.at(&*statement).counter), true);
          if (most)
            rounds = editor_.compute(
                "abs", {editor_.convert(plus(editor_, guard_.value_of(*most), integer(1)), Type::real)});
          return false;
        });
        inner = editor_.compute("*", {inner, rounds});
      }
      if (!inner.is(0)) nested = editor_.compute("+", {nested, inner});
    }
    return editor_.compute("+", {nested, real(own)});
  }

  Scalar induction_at(const Nest::Induction& induction, const Scalar& pass) {
    return plus(editor_, induction.start, times(editor_, pass, integer(induction.step)));
  }

  /// A loop that advances `pass` to `end`, or on lanes as far as whole packs go.
  Statement& write_passes(Substitution substitution, const Scalar& pass, const Scalar& end,
                          Partials* partials) {
    Statement& counted = editor_.append({.action = Action::counted, .operands = {pass, end}});
    editor_.write_into(counted.body, [&] {
      for (const auto& [variable, induction] : nest_.inductions)
        substitution.values[variable] = induction_at(induction, pass);
      if (partials != nullptr) partials->enter_pass(substitution);
      editor_.copy(nest_.counting.first, nest_.counting.last, substitution);
      if (partials != nullptr) return partials->leave_pass(nest_, substitution, pass);
      const auto next = mapped(nest_.carried, [&](const auto& entry) {
        return editor_.compute("copy", entry.second.type, {substitution(entry.second)});
      });
      auto value = next.begin();
      for (const auto& [variable, source] : nest_.carried) editor_.move({source.type, variable}, *value++);
    });
    return counted;
  }

  /// A path that raises only stops a pack. Its passes are then done one by one.
  void stop_at_failures(Body& body) {
    for (auto statement = body.begin(); statement != body.end(); ++statement) {
      if (is_failing_path(*statement)) {
        Body test;
        editor_.write_into(test, [&] {
          *statement = {.action = Action::check, .operands = {editor_.negation(statement->operands[0])}};
        });
        body.splice(statement, test);
      }
      stop_at_failures(statement->body);
    }
  }

  void write_packs(const Substitution& substitution, const Scalar& pass, const Scalar& end,
                   Partials& totals) {
    const bool has_unchecked_ranges = std::ranges::none_of(nest_.entries, [&](const Nest::Entry& x) {
      return x.statement->action == Action::check && remains(x) &&
             editor_.function.manifest.failures[x.statement->number].type == "IndexError";
    });
    const double weight = weight_of(loop_->body, 1);
    const int registers = weight > 300 ? 1 : nest_.has_loops ? 4 : 2;
    editor_.write_into(editor_.append({.action = Action::lanes, .number = registers}).body, [&] {
      Partials partials(editor_, found_.reductions, &totals, true);
      Statement& packs = write_passes(substitution, pass, end, &partials);
      packs.operation = has_unchecked_ranges ? "packs in range" : "packs";
      stop_at_failures(packs.body);
      spread_over_lanes(editor_, packs.body, pass);
      if (found_.reductions.empty()) return;
      const Scalar lane = editor_.declare(integer(0));
      const Scalar lanes = editor_.compute("lane_count", Type::integer, {lane});
      editor_.write_into(
          editor_.append({.action = Action::counted, .operation = "brief", .operands = {lane, lanes}}).body,
          [&] {
            totals.merge(mapped(partials.variables(), [&](const Scalar& x) {
              return editor_.compute("lane_of", x.type, {x, lane});
            }));
          });
    });
  }

  /// Returns whether a loop inside has got lanes.
  bool write_chunks(Substitution substitution, bool on_lanes, Scalar nanoseconds, Partials& totals) {
    const std::vector<Scalar> kinds = totals.variables();
    std::vector<Scalar> operands{passes_, nanoseconds, integer(std::ssize(kinds)), boolean(may_fail()),
                                 integer(0)};
    for (const Independence::Private& own : found_.privates) {
      if (own.count_size > 0)
        operands.back() =
            plus(editor_, operands.back(), editor_.query("bytes_of_array", Type::integer, {own.block}));
    }
    operands.insert(operands.end(), found_.written.begin(), found_.written.end());
    const Scalar pass = editor_.variable(Type::integer);
    const Scalar end = editor_.variable(Type::integer);
    editor_.code.variables[pass.variable].is_position = true;
    operands.insert(operands.begin(), {pass, end});
    bool has_inner_lanes = false;
    editor_.write_into(editor_.append({.action = Action::chunks, .operands = operands}).body, [&] {
      for (const Scalar& list : found_.appended)
        substitution.values[list.variable] = editor_.query("appendix_to", Type::integer, {list});
      for (const auto& [block, count_size] : found_.privates) {
        substitution.shifts[block.variable] =
            count_size > 0 ? editor_.query("counts_shift", Type::integer, {block, integer(count_size)})
                           : editor_.query("scratch_shift", Type::integer, {block});
      }
      Partials partials(editor_, found_.reductions, &totals, false);
      if (on_lanes) write_packs(substitution, pass, end, partials);
      Body& passes = write_passes(substitution, pass, end, &partials).body;
      editor_.index(passes);
      if (!on_lanes) has_inner_lanes = optimiser_.visit(passes, false);
      std::int64_t position = 0;
      for (const Scalar& x : partials.variables()) {
        const Scalar word = is_float(x.type)
                                ? editor_.compute("bits_of", Type::integer, {editor_.convert(x, Type::real)})
                                : editor_.convert(x, Type::integer);
        editor_.append({.action = Action::order,
                        .number = -1,
                        .operation = "give",
                        .operands = {integer(position++), word}});
      }
    });
    if (kinds.empty()) return has_inner_lanes;
    const Scalar chunk = editor_.declare(integer(0));
    const Scalar chunks = editor_.query("chunks", Type::integer, {});
    editor_.write_into(
        editor_.append({.action = Action::counted, .operation = "brief", .operands = {chunk, chunks}}).body,
        [&] {
          Scalar position = times(editor_, chunk, integer(std::ssize(kinds)));
          totals.merge(mapped(kinds, [&](const Scalar& kind) {
            const Scalar word = editor_.query("partial", Type::integer,
                                              {std::exchange(position, plus(editor_, position, integer(1)))});
            return editor_.convert(
                is_float(kind.type) ? editor_.compute("from_bits", Type::real, {word}) : word, kind.type);
          }));
        });
    return has_inner_lanes;
  }

  bool write_faster_form(bool on_threads, bool on_lanes) {
    Scalar nanoseconds = on_threads ? nanoseconds_of(nest_.counting.first, nest_.counting.last) : real(0);
    if (on_lanes || nest_.has_loops)
      nanoseconds = editor_.compute("/", {nanoseconds, real(on_lanes ? gain_from_lanes : 2)});
    const Scalar holds = guard_.condition();
    bool has_lanes = on_lanes;
    editor_.write_into(editor_.append({.action = Action::provided, .operands = {holds}}).body, [&] {
      Substitution substitution = guard_.simplified;
      std::erase_if(substitution.values,
                    [&](const auto& entry) { return nest_.order.contains(entry.first); });
      Scalar done = passes_;
      if (on_threads || on_lanes) {
        Body first;
        editor_.write_into(first, [&] { read_invariants(substitution); });
        editor_.index(first);
        for (Statement& statement : first) editor_.append(std::move(statement));
        Partials totals(editor_, found_.reductions, nullptr, false);
        if (on_threads) {
          has_lanes = write_chunks(substitution, on_lanes, nanoseconds, totals) || has_lanes;
        } else {
          write_packs(substitution, done = editor_.declare(integer(0)), passes_, totals);
        }
        totals.finish();
      } else {
        write_passes(substitution, editor_.declare(integer(0)), passes_, nullptr);
      }
      for (const auto& [variable, induction] : nest_.inductions)
        editor_.move({Type::integer, variable}, induction_at(induction, done));
    });
    return has_lanes;
  }

  Optimiser& optimiser_;
  Editor& editor_;
  Body& parent_;
  Body::iterator loop_;
  Nest nest_;
  Guard guard_;
  Independence found_;
  Scalar passes_;
};

/// As in `while i < 1e6: i += 1`.
void Optimiser::end_at_an_int(Body& parent, Body::iterator loop) {
  Body& body = loop->body;
  if (body.size() < 2 || body.front().operation != "difference" || std::next(body.begin())->operation != "<")
    return;
  const Statement difference = body.front();
  int uses = 0;
  for_each_statement(body, [&](const Statement& statement) {
    uses += static_cast<int>(std::ranges::count(statement.operands, difference.target, &Scalar::variable));
    if (statement.target >= 0 && statement.target == difference.operands[1].variable) uses += 2;
  });
  Statement& test = *std::next(body.begin());
  if (uses != 1 || test.operands[0].variable != difference.target) return;
  Body before;
  std::vector<Scalar> operands{difference.operands[0]};
  editor_.write_into(before, [&] {
    operands.push_back(editor_.compute("ceiling", Type::integer, {difference.operands[1]}));
  });
  std::swap(test.operands, operands);
  body.pop_front();
  if (counting_of(parent, loop)) return parent.splice(loop, before);
  body.push_front(difference);
  std::swap(test.operands, operands);
}

bool Optimiser::visit(Body& body, bool may_use_threads) {
  bool has_lanes = false;
  for (auto statement = body.begin(); statement != body.end(); ++statement) {
    if (statement->action != Action::loop) {
      has_lanes = visit(statement->body, may_use_threads) || has_lanes;
      continue;
    }
    const jit::LoopNote note = editor_.function.loops.at(statement->number);
    if (note.promise == jit::Promise::rare) continue;
    const std::size_t place = reports.size();
    jit::LoopReport report{.file = note.place.source == nullptr ? "" : note.place.source->text,
                           .line = note.place.line,
                           .is_users = note.is_users,
                           .reason = "the number of its passes is not known before it starts"};
    reports.push_back(report);
    end_at_an_int(body, statement);
    const auto counting = counting_of(body, statement);
    has_lanes = (counting ? Loop(*this, body, statement, *counting).run(may_use_threads, report)
                          : visit(statement->body, may_use_threads)) ||
                has_lanes;
    if (counting) statement->operation = "counts";
    if (!may_use_threads && report.reason.empty()) report.reason = "a loop around it has the threads";
    reports[place] = report;
  }
  return has_lanes;
}

}  // namespace
}  // namespace detail

std::vector<jit::LoopReport> jit::optimise(Lowered& function) {
  detail::Editor editor(function);
  detail::Code& code = editor.code;
  const auto tidy = [&] {
    remove_repeats(code);
    remove_unused(code);
    editor.index(code.body);
  };
  tidy();
  forward_memory(editor);
  tidy();
  remove_unread_arrays(editor);
  hoist_invariants(editor, code.body);
  tidy();
  detail::Optimiser optimiser(editor);
  optimiser.visit(code.body, true);
  remove_unused(code);
  add_collections(editor, code.body);
  code.divergent.resize(code.labels);
  function.code = std::move(code);
  return std::move(optimiser.reports);
}

}  // namespace hotloop::formula
