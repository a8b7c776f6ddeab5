#include "hotloop/formula/jit/nest.hpp"

#include <algorithm>

#include "hotloop/formula/detail/analysis.hpp"

namespace hotloop::formula::detail {
namespace {

constexpr long double largest_step = 1 << 20;

std::optional<Scalar> first_value(const Body& parent, Body::const_iterator loop, int variable) {
  while (loop != parent.begin()) {
    --loop;
    if (loop->action == Action::move && loop->target == variable) return loop->operands[0];
  }
  return std::nullopt;
}

/// By how much the statements before the moves of a loop raise a variable, if that is a constant.
std::optional<std::int64_t> step_of(const Body& body, int variable) {
  const auto defining = [&](int x) { return std::ranges::find(body, x, &Statement::target); };
  const auto move = defining(variable);
  if (move == body.end()) return std::nullopt;
  long double step = 0;
  for (Scalar x = move->operands[0]; x.variable != variable;) {
    const auto statement = x.is_variable() ? defining(x.variable) : body.end();
    if (statement == body.end()) return std::nullopt;
    const bool adds = statement->operation == "wrapping_add";
    if ((!adds && statement->operation != "wrapping_subtract") || !statement->operands[1].is_constant())
      return std::nullopt;
    step += adds ? statement->operands[1].constant : -statement->operands[1].constant;
    x = statement->operands[0];
  }
  return std::abs(step) <= largest_step ? std::optional(static_cast<std::int64_t>(step)) : std::nullopt;
}

}  // namespace

std::optional<Counting> counting_of(const Body& parent, Body::const_iterator loop) {
  const Body& body = loop->body;
  if (body.size() < 4) return std::nullopt;
  const auto test = body.begin();
  auto leave = std::next(test);
  int is_over = test->target;
  if (test->operation == "<" && leave->operation == "!" && leave->operands[0].variable == is_over) {
    is_over = (leave++)->target;
  } else if (test->operation != ">=") {
    return std::nullopt;
  }
  if (leave->action != Action::when || leave->operands[0].variable != is_over || leave->body.size() != 1)
    return std::nullopt;
  const Scalar counter = test->operands[0];
  const Scalar end = test->operands[1];
  const auto start = first_value(parent, loop, counter.variable);
  bool is_fixed = true;
  for_each_statement(body, [&](const Statement& statement) {
    is_fixed = is_fixed && (!end.is_variable() || statement.target != end.variable);
    // A later test may have been found to repeat this one.
    const auto repeats = [&](const Scalar& x) { return x.variable == test->target || x.variable == is_over; };
    if (&statement != &*leave && &statement != &*std::prev(leave))
      is_fixed = is_fixed && std::ranges::none_of(statement.operands, repeats);
  });
  if (counter.type != Type::integer || !counter.is_variable() || !start || !is_fixed ||
      step_of(body, counter.variable) != 1)
    return std::nullopt;
  auto last = body.end();
  while (std::prev(last)->action == Action::move) --last;
  return Counting{counter, *start, end, std::next(leave), last};
}

Nest::Nest(const Editor& editor, const Body& parent, Body::const_iterator loop, const Counting& counts,
           std::vector<Statement> held_elements)
    : counting(counts), held(std::move(held_elements)), weight(weight_of(loop->body, 1)) {
  for (auto move = counting.last; move != loop->body.end(); ++move) {
    order[move->target] = 0;
    const auto step = editor.code.variables[move->target].type == Type::integer
                          ? step_of(loop->body, move->target)
                          : std::nullopt;
    const auto start = first_value(parent, loop, move->target);
    if (step && start) {
      inductions[move->target] = {*start, *step};
    } else {
      carried[move->target] = move->operands[0];
    }
  }
  visit(loop->body, counting.first, counting.last, {nullptr, nullptr, false, false, 0}, -1);
}

bool Nest::visit(const Body& body, Body::const_iterator begin, Body::const_iterator end, Entry around,
                 int innermost) {
  bool may_leave = false;
  for (auto statement = begin; statement != end; ++statement) {
    const bool is_held =
        statement->action == Action::write && std::ranges::any_of(held, [&](const Statement& x) {
          return same(x.operands[1], statement->operands[1]);
        });
    (is_held ? held_writes : entries)
        .push_back({&*statement, &body, around.is_conditional, around.is_failing, around.depth});
    if (statement->target >= 0) order.try_emplace(statement->target, static_cast<int>(entries.size()));
    Entry inside = around;
    bool leaves = false;
    auto first = statement->body.begin();
    switch (statement->action) {
      case Action::declare:
        for (const Scalar& declared : statement->operands)
          order[declared.variable] = static_cast<int>(entries.size());
        break;
      case Action::block: labels_.insert(statement->number); break;
      case Action::exit:
        leaves_early = leaves_early || !labels_.contains(statement->number);
        may_leave = may_leave || statement->number != innermost;
        break;
      case Action::routine:
      case Action::when:
        inside.is_conditional = true;
        inside.is_failing = around.is_failing || is_failing_path(*statement);
        leaves = !inside.is_failing;
        break;
      case Action::loop:
        has_loops = true;
        ++inside.depth;
        if (const auto counts = counting_of(body, statement)) {
          inner_loops.emplace(&*statement, *counts);
          may_leave = visit(statement->body, first, counts->first, inside, innermost) || may_leave;
          first = counts->first;
        }
        break;
      default: break;
    }
    const bool is_block = statement->action == Action::block;
    const bool escapes = visit(statement->body, first, statement->body.end(), inside,
                               is_block ? statement->number : innermost);
    may_leave = may_leave || escapes;
    around.is_conditional = around.is_conditional || leaves || escapes;
  }
  return may_leave;
}

}  // namespace hotloop::formula::detail
