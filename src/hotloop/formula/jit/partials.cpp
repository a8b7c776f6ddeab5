#include "hotloop/formula/jit/partials.hpp"

#include <algorithm>

#include "hotloop/formula/detail/analysis.hpp"
#include "hotloop/formula/jit/scalars.hpp"

namespace hotloop::formula::detail {
namespace {

using Role = Reduction::Kind;

Scalar zero_of(Type type) { return type == Type::real ? real(-0.0) : integer(0); }

class Spreading {
 public:
  Spreading(Editor& editor, const Scalar& pass) : editor_(editor) { steps_[pass.variable] = integer(1); }

  void visit(Body& body) {
    editor_.rewrite(body, [&](Statement& statement) { rewrite(statement); });
  }

 private:
  bool is_even(const Scalar& x) const {
    return steps_.contains(x.variable) || !x.is_variable() || !editor_.code.variables[x.variable].varying;
  }
  Scalar step_of(const Scalar& x) const {
    return steps_.contains(x.variable) ? steps_.at(x.variable) : integer(0);
  }

  std::optional<Scalar> step_after(const Statement& statement) {
    const std::vector<Scalar>& x = statement.operands;
    const std::string_view name = statement.operation;
    if (statement.action != Action::compute || is_even(target_of(editor_.code, statement)) ||
        !std::ranges::all_of(x, [&](const Scalar& operand) { return is_even(operand); })) {
      return std::nullopt;
    }
    if (name == "wrapping_add") return plus(editor_, step_of(x[0]), step_of(x[1]));
    if (name == "wrapping_subtract") return minus(editor_, step_of(x[0]), step_of(x[1]));
    if (name == "offset" && step_of(x[2]).is(0))
      return plus(editor_, step_of(x[0]), times(editor_, step_of(x[1]), x[2]));
    if (name != "wrapping_multiply" || (!step_of(x[0]).is(0) && !step_of(x[1]).is(0))) return std::nullopt;
    return plus(editor_, times(editor_, step_of(x[0]), x[1]), times(editor_, step_of(x[1]), x[0]));
  }

  void rewrite(Statement& statement) {
    if (const auto step = step_after(statement); step && !step->is_huge()) {
      steps_[statement.target] = *step;
      editor_.code.variables[statement.target].varying = false;
      return;
    }
    for (std::size_t i = 0; i < statement.operands.size(); ++i) {
      Scalar& operand = statement.operands[i];
      if (!steps_.contains(operand.variable) || (is_access(statement) && i == 1)) continue;
      operand = editor_.compute("ramp", Type::integer, {operand, step_of(operand)});
      editor_.code.variables[operand.variable].varying = true;
    }
    if (is_access(statement) && steps_.contains(statement.operands[1].variable))
      statement.operands.push_back(step_of(statement.operands[1]));
  }

  Editor& editor_;
  std::map<int, Scalar> steps_;
};

}  // namespace

Partials::Partials(Editor& editor, const std::vector<Reduction>& reductions, const Partials* outer,
                   bool is_interleaved)
    : editor_(editor), is_interleaved_(is_interleaved) {
  for (std::size_t i = 0; i < reductions.size(); ++i) {
    const Reduction& reduction = reductions[i];
    const Scalar first = editor.compute("copy", reduction.variable.type,
                                        {outer != nullptr ? outer->partials_[i].value : reduction.variable});
    const bool is_sum = reduction.kind == Role::sum;
    const Scalar value = editor.declare(is_sum ? zero_of(first.type) : first);
    const bool has_extra = reduction.kind == Role::extreme || (is_sum && first.type == Type::real);
    partials_.push_back(
        {reduction, first, value, has_extra ? editor.declare(is_sum ? real(0) : integer(-1)) : Scalar{}});
  }
}

std::vector<Scalar> Partials::variables() const {
  std::vector<Scalar> all;
  for (const Partial& partial : partials_) {
    all.push_back(partial.value);
    if (partial.extra.is_variable()) all.push_back(partial.extra);
  }
  return all;
}

void Partials::give() const {
  std::int64_t position = 0;
  for (const Scalar& x : variables())
    call_run(editor_, Action::order, "give", {}, {integer(position++), word_for(editor_, x)});
}

void Partials::enter_pass(Substitution& substitution) const {
  for (const auto& [reduction, first, value, extra] : partials_)
    substitution.values[reduction.variable.variable] =
        reduction.kind == Role::sum ? zero_of(value.type) : value;
}

std::pair<Scalar, Scalar> two_sum(Builder& builder, const Scalar& a, const Scalar& b) {
  const auto difference = [&](const Scalar& x, const Scalar& y) {
    return builder.compute("-", Type::real, {x, y});
  };
  const Scalar total = builder.compute("+", Type::real, {a, b});
  const Scalar taken = difference(total, a);
  const Scalar lost_of_a = difference(a, difference(total, taken));
  return {total, builder.compute("+", Type::real, {lost_of_a, difference(b, taken)})};
}

void Partials::add(Partial& sum, const Scalar& term) {
  if (sum.value.type == Type::integer) {
    if (sum.reduction.is_checked) {
      const int failure = intern(editor_.function.manifest.failures, {"OverflowError", overflow_message});
      editor_.append({.action = Action::check,
                      .number = failure,
                      .operands = {editor_.compute("sum_fits", Type::boolean, {sum.value, term})}});
    }
    return editor_.move(sum.value, plus(editor_, sum.value, term));
  }
  const auto [total, lost] = two_sum(editor_, sum.value, term);
  editor_.move(sum.extra, editor_.compute("+", Type::real, {sum.extra, lost}));
  editor_.move(sum.value, total);
}

void Partials::leave_pass(const Nest& nest, const Substitution& substitution, const Scalar& pass) {
  // The checks come before every move, so that a pack that fails one has changed nothing.
  Body steps;
  editor_.write_into(steps, [&] {
    for (Partial& partial : partials_) {
      const Scalar next = substitution(nest.carried.at(partial.reduction.variable.variable));
      if (partial.reduction.kind == Role::sum) {
        add(partial, next);
        continue;
      }
      if (partial.reduction.kind == Role::extreme && is_interleaved_)
        editor_.move(partial.extra,
                     editor_.select(editor_.compare(partial.reduction.relation, next, partial.value), pass,
                                    partial.extra));
      editor_.move(partial.value, next);
    }
  });
  for (const bool are_moves : {false, true}) {
    for (const Statement& step : steps) {
      if ((step.action == Action::move) == are_moves) editor_.append(step);
    }
  }
}

void Partials::merge(const std::vector<Scalar>& later) {
  std::map<int, Scalar> is_better;
  for (const bool are_followers : {false, true}) {
    auto next = later.begin();
    for (Partial& partial : partials_) {
      const Reduction& reduction = partial.reduction;
      const Scalar value = *next++;
      const Scalar extra = partial.extra.is_variable() ? *next++ : Scalar{};
      if ((reduction.kind == Role::follower) != are_followers) continue;
      if (reduction.kind == Role::sum) {
        add(partial, value);
        if (extra.is_variable())
          editor_.move(partial.extra, editor_.compute("+", Type::real, {partial.extra, extra}));
        continue;
      }
      Scalar takes = boolean(true);
      if (reduction.kind == Role::latch) takes = editor_.compare("!=", value, partial.first);
      if (reduction.kind == Role::follower) takes = is_better.at(reduction.leader);
      if (reduction.kind == Role::extreme) {
        const Scalar was_earlier = editor_.both(editor_.compare(">=", extra, integer(0)),
                                                editor_.compare("<", extra, partial.extra));
        takes = editor_.either(editor_.compare(reduction.relation, value, partial.value),
                               editor_.both(editor_.compare("==", value, partial.value), was_earlier));
        is_better[reduction.variable.variable] = takes;
        editor_.move(partial.extra, editor_.select(takes, extra, partial.extra));
      }
      editor_.move(partial.value, editor_.select(takes, value, partial.value));
    }
  }
}

void Partials::finish() {
  for (Partial& partial : partials_) {
    Scalar result = partial.value;
    if (partial.reduction.kind == Role::sum) add(partial, partial.first);
    if (partial.reduction.kind == Role::sum && result.type == Type::real) {
      const Scalar is_finite =
          editor_.compare("==", editor_.compute("-", Type::real, {partial.extra, partial.extra}), real(0));
      result = editor_.select(is_finite, editor_.compute("+", Type::real, {result, partial.extra}), result);
    }
    editor_.move(partial.reduction.variable, result);
  }
}

void spread_over_lanes(Editor& editor, Body& pack, const Scalar& pass) {
  editor.code.variables[pass.variable].varying = true;
  mark_varying(editor.code, pack);
  editor.code.variables[pass.variable].varying = false;
  Spreading(editor, pass).visit(pack);
}

}  // namespace hotloop::formula::detail
