// Arithmetic that wraps is exact modulo 2^64, so a linear form gives a variable's true value wherever that
// form stays in range. The guard limits the variables from before the loop so that it does.
#include <algorithm>
#include <cmath>

#include "hotloop/formula/jit/nest.hpp"
#include "hotloop/formula/jit/scalars.hpp"

namespace hotloop::formula::detail {
namespace {

constexpr long double largest_form = 0x1p60L;
constexpr long double largest_coefficient = 0x1p31L;

Linear single(int variable) { return {{{variable, 1}}}; }

long double total_coefficient(const Linear& form) {
  long double total = 0;
  for (const auto& [variable, coefficient] : form.terms) total += std::abs(coefficient);
  return total;
}

bool can_scale(const Linear& form, long double factor) {
  return total_coefficient(form) * std::abs(factor) < largest_coefficient &&
         std::abs(factor) < largest_coefficient && std::abs(form.constant * factor) < largest_form;
}

}  // namespace

Linear Linear::plus(const Linear& other, std::int64_t factor) const {
  Linear sum = *this;
  sum.constant += other.constant * factor;
  for (const auto& [variable, coefficient] : other.terms) {
    sum.terms[variable] += coefficient * factor;
    if (sum.terms[variable] == 0) sum.terms.erase(variable);
  }
  return sum;
}

Guard::Guard(Editor& editor, const Nest& nest)
    : pass(editor.variable(Type::integer).variable), editor_(editor), nest_(nest) {}

Linear Guard::form_of(const Scalar& value) const {
  const Scalar x = simplified(value);
  if (x.is_constant()) return {{}, x.constant};
  if (const auto found = nest_.inductions.find(x.variable); found != nest_.inductions.end())
    return form_of(found->second.start).plus(single(pass), found->second.step);
  const Statement* const statement = editor_.definition(x);
  if (statement == nullptr) return single(x.variable);
  const std::string_view operation = statement->operation;
  if (operation != "wrapping_add" && operation != "wrapping_subtract" && operation != "wrapping_multiply")
    return single(x.variable);
  Linear a = form_of(statement->operands[0]);
  Linear b = form_of(statement->operands[1]);
  if (operation != "wrapping_multiply") {
    const Linear sum = a.plus(b, operation == "wrapping_add" ? 1 : -1);
    return total_coefficient(sum) < largest_coefficient ? sum : single(x.variable);
  }
  if (a.terms.empty()) std::swap(a, b);
  return b.terms.empty() && can_scale(a, b.constant) ? Linear{}.plus(a, static_cast<std::int64_t>(b.constant))
                                                     : single(x.variable);
}

/// In a loop that runs at all, max(n, 0) is n.
Linear Guard::end_of(const Counting& counting) const {
  const Statement* const statement = editor_.definition(counting.end);
  const bool is_clamped = counting.start.is(0) && statement != nullptr && statement->operation == "greater" &&
                          statement->operands[1].is(0);
  return form_of(is_clamped ? statement->operands[0] : counting.end);
}

std::optional<Linear> Guard::bound_of_product(const Statement& product, bool is_upper) {
  std::array<Scalar, 2> extremes;
  for (std::size_t i = 0; i < 2; ++i) {
    const Linear factor = form_of(product.operands[i]);
    const auto low = bound(factor, false);
    const auto high = bound(factor, true);
    if (!high || !require_nonnegative(low)) return std::nullopt;
    extremes[i] = value_of(is_upper ? *high : low.value());
  }
  const Scalar result = times(editor_, extremes[0], extremes[1]);
  if (result.is_constant())
    return result.is_huge() ? std::nullopt : std::optional(Linear{{}, result.constant});
  require(editor_.compute("product_fits", Type::boolean, {extremes[0], extremes[1]}));
  return single(result.variable);
}

std::optional<Linear> Guard::bound_of_variable(int variable, bool is_upper) {
  const Linear one{{}, 1};
  if (variable == pass)
    return is_upper ? end_of(nest_.counting).plus(form_of(nest_.counting.start), -1).plus(one, -1) : Linear{};
  for (const auto& [loop, counting] : nest_.inner_loops) {
    if (counting.counter.variable != variable) continue;
    // Its end is a true value only if its form does not wrap.
    if (!is_bounded(end_of(counting)) || !is_bounded(form_of(counting.start))) return std::nullopt;
    return is_upper ? end_of(counting).plus(one, -1) : form_of(counting.start);
  }
  const Statement* const statement = editor_.definition({Type::integer, variable});
  if (statement == nullptr || statement->action != Action::compute) return std::nullopt;
  const std::string_view operation = statement->operation;
  if (operation == "wrapping_multiply") return bound_of_product(*statement, is_upper);
  if (statement->operands.size() != 2 || nest_.varies(statement->operands[1])) return std::nullopt;
  const Linear right = form_of(statement->operands[1]);
  if (operation == "modulo" || operation == "&") {
    const Linear highest = operation == "&" ? right : right.plus(one, -1);
    return require_nonnegative(highest) ? std::optional(is_upper ? highest : Linear{}) : std::nullopt;
  }
  if ((operation != "floor_divide" && operation != "shift_right") || !right.terms.empty() ||
      right.constant <= 0)
    return std::nullopt;
  const Linear left = form_of(statement->operands[0]);
  if (!is_bounded(left)) return std::nullopt;
  return form_of(editor_.compute(operation, Type::integer,
                                 {value_of(bound(left, is_upper).value()), statement->operands[1]}));
}

std::optional<Linear> Guard::bound(Linear form, bool is_upper) {
  const auto lateness = [&](int variable) {
    return variable == pass ? 0 : nest_.order.contains(variable) ? nest_.order.at(variable) : -1;
  };
  while (true) {
    const auto latest =
        std::ranges::max_element(form.terms, {}, [&](const auto& term) { return lateness(term.first); });
    if (latest == form.terms.end() || lateness(latest->first) < 0) return form;
    const auto [variable, coefficient] = *latest;
    const auto extreme = bound_of_variable(variable, is_upper == (coefficient > 0));
    if (!extreme || !can_scale(*extreme, coefficient)) return std::nullopt;
    form.terms.erase(variable);
    form = form.plus(*extreme, coefficient);
  }
}

void Guard::limit(const Linear& form) {
  for (const auto& [variable, coefficient] : form.terms) {
    const auto largest = static_cast<std::int64_t>(largest_form / total_coefficient(form));
    std::int64_t& known = conditions_.limits.try_emplace(variable, largest).first->second;
    known = std::min(known, largest);
  }
}

bool Guard::is_bounded(const Linear& form) {
  return std::ranges::all_of(std::array{false, true}, [&](bool is_upper) {
    const auto extreme = bound(form, is_upper);
    if (extreme) limit(*extreme);
    return extreme && std::abs(extreme->constant) < largest_form;
  });
}

Scalar Guard::value_of(const Linear& invariant) {
  limit(invariant);
  Scalar sum{Type::integer, -1, std::clamp(invariant.constant, -2 * largest_form, 2 * largest_form)};
  for (const auto& [variable, coefficient] : invariant.terms)
    sum = plus(editor_, sum, times(editor_, {Type::integer, variable}, integer(coefficient)));
  return sum;
}

Scalar Guard::is_nonnegative(const Linear& form) { return editor_.compare(">=", value_of(form), integer(0)); }

bool Guard::require(const Scalar& condition) {
  if (std::ranges::none_of(conditions_.others, [&](const Scalar& x) { return same(x, condition); }))
    conditions_.others.push_back(condition);
  return !condition.is(0);
}

bool Guard::require_nonnegative(const std::optional<Linear>& form) {
  if (!form) return false;
  if (form->terms.empty()) return form->constant >= 0;
  limit(*form);
  if (form->constant > largest_form) return true;
  long double& constant = conditions_.nonnegative.try_emplace(form->terms, form->constant).first->second;
  constant = std::min(constant, form->constant);
  return true;
}

bool Guard::attempt(const std::function<bool()>& action) {
  Conditions before = conditions_;
  if (action()) return true;
  conditions_ = std::move(before);
  return false;
}

bool Guard::assume(const Scalar& condition) {
  if (!nest_.varies(condition)) return require(condition);
  const Statement* const test = editor_.definition(condition);
  if (test == nullptr || test->action != Action::compute || test->operands.size() != 2) return false;
  const std::string_view operation = test->operation;
  if (operation == "&&") return assume(test->operands[0]) && assume(test->operands[1]);
  if (test->operands[0].type != Type::integer) return false;
  const Linear a = form_of(test->operands[0]);
  const Linear b = form_of(test->operands[1]);
  // An operand with a huge constant, as in a test for overflow, need only have bounded terms.
  const auto has_true_value = [&](const Linear& x) {
    return std::abs(x.constant) < 0x1p63L - largest_form ? is_bounded({x.terms}) : x.terms.empty();
  };
  if (!has_true_value(a) || !has_true_value(b)) return false;
  const auto is_at_most = [&](const Linear& low, const Linear& high, int gap) {
    return require_nonnegative(bound(high.plus(low, -1).plus({{}, 1}, -gap), false));
  };
  if (operation == "sum_fits" || operation == "difference_fits") return is_bounded(a) && is_bounded(b);
  if (operation == "is_below") return is_at_most({}, a, 0) && is_at_most(a, b, 1);
  if (operation == "<=" || operation == "<") return is_at_most(a, b, operation == "<" ? 1 : 0);
  if (operation == ">=" || operation == ">") return is_at_most(b, a, operation == ">" ? 1 : 0);
  if (operation != "product_fits") return false;
  // Cubes and higher powers may well be large, and then no guard should fail for them.
  const auto has_product = [&](const Linear& x) {
    return std::ranges::any_of(x.terms, [&](const auto& term) {
      return nest_.order.contains(term.first) &&
             editor_.is_defined_by({Type::integer, term.first}, "wrapping_multiply");
    });
  };
  if (has_product(a) || has_product(b) || !is_bounded(a) || !is_bounded(b)) return false;
  for (const bool a_is_upper : {false, true}) {
    for (const bool b_is_upper : {false, true})
      require(
          editor_.compute("product_fits", Type::boolean,
                          {value_of(bound(a, a_is_upper).value()), value_of(bound(b, b_is_upper).value())}));
  }
  return true;
}

/// An axis that NumPy would stretch if its extent were 1 seldom is.
bool Guard::assume_unstretched(const Scalar& step) {
  const Statement* const statement = editor_.definition(step);
  if (statement == nullptr || nest_.varies(step)) return false;
  const bool is_one = statement->operation == "same_extent" || (statement->operation == "wrapping_multiply" &&
                                                                assume_unstretched(statement->operands[0]) &&
                                                                assume_unstretched(statement->operands[1]));
  if (is_one && !simplified.values.contains(step.variable)) {
    require(editor_.compare("==", step, integer(1)));
    simplified.values[step.variable] = integer(1);
  }
  return is_one;
}

/// Under a condition, only one of the compiler's own is sure to be seldom taken.
void Guard::take_over_failing_path(const Nest::Entry& entry) {
  const Statement& path = *entry.statement;
  const bool is_users = path.body.back().number == jit::passed_on;
  if (nest_.varies(path.operands[0]) || (entry.is_conditional && is_users && nest_.held.empty())) return;
  require(editor_.negation(path.operands[0]));
  simplified.omitted.insert({&path, &path.body.back()});
}

void Guard::take_over_checks() {
  is_bounded(end_of(nest_.counting));
  is_bounded(form_of(nest_.counting.start));
  for (const Nest::Entry& entry : nest_.entries) {
    const auto& [statement, parent, is_conditional, is_failing, depth] = entry;
    if (is_failing) continue;
    if (is_failing_path(*statement)) take_over_failing_path(entry);
    if (statement->operation == "wrapping_multiply") assume_unstretched(statement->operands[1]);
    // A condition is often there to keep an index in range, unless the index is a loop's own variable.
    const auto is_safe_bet = [&, conditional = is_conditional](const Scalar& index) {
      const Scalar x =
          editor_.is_defined_by(index, "from_end") ? editor_.definition(index)->operands[0] : index;
      return !conditional || (x.is_variable() && editor_.code.variables[x.variable].is_position);
    };
    if (statement->operation == "from_end" && is_safe_bet(statement->operands[0])) {
      const Linear index = form_of(statement->operands[0]);
      if (!attempt([&] { return is_bounded(index) && require_nonnegative(bound(index, false)); })) continue;
      simplified.transparent.insert(statement);
      simplified.values[statement->target] = statement->operands[0];
    }
    if (statement->action != Action::check) continue;
    const Scalar& condition = statement->operands[0];
    const Statement* const test = editor_.definition(condition);
    const std::string& message = editor_.function.manifest.failures[statement->number].message;
    const bool is_worth_it =
        !is_conditional || (!nest_.held.empty() && !nest_.varies(condition)) ||
        message.starts_with(overflow_message) ||
        (test != nullptr && test->operation == "is_below" && is_safe_bet(test->operands[0]));
    if (is_worth_it && attempt([&] { return assume(condition); })) simplified.omitted.insert(statement);
  }
}

Scalar Guard::condition() {
  Scalar all = boolean(true);
  for (const auto& [terms, constant] : std::map(conditions_.nonnegative))
    all = editor_.both(all, is_nonnegative({terms, constant}));
  for (const auto& [variable, largest] : conditions_.limits) {
    const Scalar shifted = plus(editor_, {Type::integer, variable}, integer(largest));
    all = editor_.both(all, editor_.compute("is_below", Type::boolean, {shifted, integer(2 * largest)}));
  }
  for (const Scalar& other : conditions_.others) all = editor_.both(all, other);
  return all;
}

}  // namespace hotloop::formula::detail
