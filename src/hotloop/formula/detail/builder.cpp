#include "hotloop/formula/detail/builder.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "hotloop/core/error.hpp"
#include "hotloop/formula/detail/knowns.hpp"

namespace hotloop::formula::detail {
namespace {

constexpr std::int64_t most_statements = 2'000'000;  // attempts that were thrown away included
constexpr std::size_t longest_select_chain = 3;

}  // namespace

std::int64_t bits_of(const Scalar& value) {
  return is_float(value.type) ? std::bit_cast<std::int64_t>(static_cast<double>(value.constant))
                              : static_cast<std::int64_t>(value.constant);
}

bool same(const Scalar& a, const Scalar& b) {
  if (a.type != b.type || a.variable != b.variable || a.known != b.known) return false;
  return is_float(a.type) ? bits_of(a) == bits_of(b) : a.constant == b.constant;
}

int weight_of(const Statement& statement) {
  const std::string_view name = statement.operation;
  switch (statement.action) {
    case Action::compute:
      if (name == "abs") return 1;
      if (name == "/" || name == "true_divide" || name == "sqrt") return 4;
      if (name == "floor_divide" || name == "modulo" || name.find("power") != std::string_view::npos)
        return 20;
      return math_function(name, statement.operands.size()).empty() ? 1 : 20;
    case Action::look_up:
    case Action::load:
    case Action::store: return 4;
    case Action::query:
    case Action::order: return 12;
    case Action::read:
    case Action::write:
    case Action::check:
    case Action::signal:
    case Action::move: return 1;
    case Action::loop: return 40;
    default: return 0;
  }
}

void Builder::refuse(const std::string& message) const { throw Refusal{describe(place, message)}; }

Scalar Builder::variable(Type type) {
  has_singles_ = has_singles_ || type == Type::single;
  code.variables.push_back({type});
  return {type, next_variable() - 1};
}

Statement& Builder::append(Statement statement) {
  if (++statements_made_ > most_statements) {
    fail(ErrorKind::unsupported,
         describe(place, "the function grows too large as its calls are inlined; write recursion as a loop"));
  }
  if (std::any_of(statement.operands.begin(), statement.operands.end(), std::mem_fn(&Scalar::is_huge))) {
    fault(ErrorKind::overflow, overflow_message);
  }
  weight_ += weight_of(statement);
  return body_->emplace_back(std::move(statement));
}

Scalar Builder::define(Type type, Statement statement) {
  const Scalar result = variable(type);
  statement.target = result.variable;
  append(std::move(statement));
  return result;
}

std::optional<Scalar> Builder::known(Known recipe) {
  const auto value = value_of(recipe, *captures, known_values_);
  if (!value) return std::nullopt;
  const Type type = recipe.type;
  has_singles_ = has_singles_ || type == Type::single;
  const auto [entry, is_new] = known_ids_.try_emplace(
      {recipe.source, type, recipe.position, recipe.operation, mapped(recipe.operands, operand_key)},
      static_cast<int>(code.knowns.size()));
  if (is_new) {
    code.knowns.push_back(std::move(recipe));
    known_values_.push_back(*value);
  }
  const Scalar result{.type = type, .known = entry->second};
  return settles_eagerly && type == Type::boolean ? settle(result) : result;
}

Scalar Builder::settle(const Scalar& value) {
  if (!value.is_known()) return value;
  code.knowns[value.known].guard = known_values_[value.known];
  return Scalar{value.type, -1, known_values_[value.known]}.with(value.origin);
}

Scalar Builder::fold_or_define(std::string_view operation, Type type, std::vector<Scalar> operands) {
  if (std::ranges::none_of(operands, &Scalar::is_variable)) {
    if (std::ranges::any_of(operands, &Scalar::is_known) &&
        std::ranges::none_of(operands, &Scalar::is_huge)) {
      if (const auto result = known({.type = type, .operation = operation, .operands = operands}))
        return *result;
    }
    // What no known can hold, such as 10**n, may still be a constant.
    for (Scalar& operand : operands) operand = settle(operand);
    const auto at = [&](std::size_t i) { return operands[std::min(i, operands.size() - 1)].constant; };
    if (const auto value = fold(operation, type, at(0), at(1), at(2))) return {type, -1, *value};
  }
  return define(type, {.action = Action::compute, .operation = operation, .operands = std::move(operands)});
}

Scalar Builder::compute(std::string_view operation, Type type, std::vector<Scalar> operands) {
  const Origin origin = result_origin(type, operands);
  return fold_or_define(operation, type, std::move(operands)).with(origin);
}

Scalar Builder::compute(std::string_view operation, std::vector<Scalar> operands) {
  const Type type = float_type(operands);
  for (Scalar& operand : operands) operand = convert(operand, type);
  return compute(operation, type, std::move(operands));
}

Scalar Builder::convert(const Scalar& value, Type type) {
  if (value.type == type) return value;
  if (type == Type::boolean) return compare("!=", value, {value.type});
  Origin origin = result_origin(type, {&value, 1});
  origin.is_short = is_short(value);
  if (value.type == Type::boolean) return select(value, {type, -1, 1}, {type, -1, 0}).with(origin);
  return compute("convert", type, {value}).with(origin);
}

Scalar Builder::select(const Scalar& condition, const Scalar& if_true, const Scalar& if_false) {
  if (condition.is_constant()) return condition.is(1) ? if_true : if_false;
  const Scalar kind = common_kind(if_true, if_false);
  return select_alike(condition, convert(if_true, kind.type), convert(if_false, kind.type)).with(kind.origin);
}

Scalar Builder::select_alike(const Scalar& condition, const Scalar& if_true, const Scalar& if_false) {
  if (same(if_true, if_false)) return if_true;
  if (if_true.type == Type::boolean) {
    return either(both(condition, if_true), both(negation(condition), if_false));
  }
  // Choosing between the two sides of a comparison is one instruction, with the same result for NaN and ties.
  for (auto recent = body_->rbegin(); recent != body_->rend() && std::distance(body_->rbegin(), recent) < 3;
       ++recent) {
    const bool is_less = recent->operation == "<";
    if (recent->target != condition.variable || !(is_less || recent->operation == ">")) continue;
    const Scalar& lower = recent->operands[is_less ? 0 : 1];
    const Scalar& higher = recent->operands[is_less ? 1 : 0];
    if (same(if_true, lower) && same(if_false, higher)) return compute("lesser", lower.type, {lower, higher});
    if (same(if_true, higher) && same(if_false, lower))
      return compute("greater", lower.type, {higher, lower});
  }
  return compute("choose", if_true.type, {condition, if_true, if_false});
}

Scalar Builder::compare(std::string_view relation, const Scalar& a, const Scalar& b) {
  // What goes into the code is always our own spelling, never text from the tree.
  static constexpr std::array<std::string_view, 6> relations{"==", "!=", "<", "<=", ">", ">="};
  const auto* const known = std::ranges::find(relations, relation);
  if (known == relations.end()) refuse(concat(relation, " is not a comparison"));
  relation = *known;
  const std::array sides{a, b};
  const bool as_floats = is_float(a.type) || is_float(b.type) || a.is_huge() || b.is_huge();
  const Type type = as_floats ? float_type(sides) : Type::integer;
  const auto may_round = [&](const Scalar& n, const Scalar& x) {
    const auto is_small = [](const Scalar& y) { return y.is_constant() && std::abs(y.constant) < 0x1p53L; };
    return type == Type::real && n.type == Type::integer && !n.is_huge() && !is_short(n) && !is_small(n) &&
           !is_small(x);
  };
  std::vector<Scalar> operands;
  if (type != Type::single && !a.is_variable() && !b.is_variable()) {
    operands = {a, b};  // folding compares exactly
  } else if (may_round(a, b)) {
    operands = {compute("difference", type, {a, convert(b, type)}), real(0)};
  } else if (may_round(b, a)) {
    operands = {real(0), compute("difference", type, {b, convert(a, type)})};
  } else {
    operands = {convert(a, type), convert(b, type)};
  }
  return compute(relation, Type::boolean, operands).with(result_origin(Type::boolean, sides));
}

Scalar Builder::both(const Scalar& a, const Scalar& b) {
  const Origin origin = result_origin(Type::boolean, std::array{a, b});
  if (a.is(1) || b.is(0)) return b.with(origin);
  if (b.is(1) || a.is(0)) return a.with(origin);
  return compute("&&", Type::boolean, {a, b});
}

Scalar Builder::either(const Scalar& a, const Scalar& b) {
  const Origin origin = result_origin(Type::boolean, std::array{a, b});
  if (a.is(0) || b.is(1)) return b.with(origin);
  if (b.is(0) || a.is(1)) return a.with(origin);
  return compute("||", Type::boolean, {a, b});
}

Scalar Builder::negation(const Scalar& condition) { return compute("!", Type::boolean, {condition}); }

Scalar Builder::pick(const Scalar& index, const std::vector<Scalar>& options) {
  Scalar kind = options.front();
  for (const Scalar& option : options) kind = common_kind(kind, option);
  const auto fits_table = [](const Scalar& option) { return !option.is_variable() && !option.is_huge(); };
  const auto is_first = [&](const Scalar& option) { return same(option, options.front()); };
  if (std::all_of(options.begin(), options.end(), is_first)) return options.front().with(kind.origin);
  if (index.is_constant()) return options.at(static_cast<std::size_t>(index.constant));
  // A chain of selects among knowns is itself a known.
  if (options.size() > longest_select_chain && index.is_variable() &&
      std::all_of(options.begin(), options.end(), fits_table)) {
    Table entries{kind.type, {}};
    for (const Scalar& option : options) {
      // A table holds every float as a double, and every bool as an int.
      if (option.is_known()) entries.knowns.emplace_back(entries.bits.size(), option.known);
      entries.bits.push_back(bits_of(option));
    }
    return look_up(table(std::move(entries)), index, integer(std::ssize(options))).with(kind.origin);
  }
  if (index.type == Type::boolean) return select(index, options[1], options[0]);
  Scalar result = options.front();
  for (std::int64_t i = 1; i < std::ssize(options); ++i) {
    result = select(compare("==", index, integer(i)), options[i], result);
  }
  return result.with(kind.origin);
}

int Builder::table(Table table) { return intern(code.tables, std::move(table)); }

Scalar Builder::look_up(int table, const Scalar& index, const Scalar& size) {
  const Table& data = code.tables[table];
  const Type type = data.type;
  const Type held = std::max(type, Type::integer);
  std::optional<Scalar> value;
  if (data.loan >= 0 && !index.is_variable()) {
    value =
        known({.source = Known::Source::element, .type = held, .position = data.loan, .operands = {index}});
  } else if (index.is_constant()) {
    const std::int64_t bits = data.bits.at(static_cast<std::size_t>(index.constant));
    value = is_float(type) ? Scalar{type, -1, std::bit_cast<double>(bits)} : integer(bits);
  }
  if (!value) value = define(held, {.action = Action::look_up, .number = table, .operands = {index, size}});
  return convert(*value, type);
}

int Builder::local_array(const Scalar& kind, std::int64_t length) {
  code.arrays.push_back({kind.type, length, kind.origin});
  return static_cast<int>(code.arrays.size()) - 1;
}

Scalar Builder::load(int array, const Scalar& index) {
  const LocalArray local = code.arrays[array];
  const Statement statement{.action = Action::load, .number = array, .operands = {index}};
  return convert(define(std::max(local.type, Type::integer), statement), local.type).with(local.origin);
}

void Builder::store(int array, const Scalar& index, const Scalar& value) {
  const Scalar stored = convert(value, std::max(code.arrays[array].type, Type::integer));
  append({.action = Action::store, .number = array, .operands = {index, stored}});
}

void Builder::repeat(std::int64_t count, const std::function<void(const Scalar&)>& body) {
  const int label = code.labels++;
  const Scalar index = known_nonnegative(variable(Type::integer));
  const Scoped in_block(body_, &append({.action = Action::block, .number = label}).body);
  append({.action = Action::declare, .operands = {index}});
  append({.action = Action::move, .target = index.variable, .operands = {integer(0)}});
  const Scoped in_loop(body_, &append({.action = Action::loop}).body);
  append({.action = Action::when, .operands = {compare(">=", index, integer(count))}})
      .body.push_back({.action = Action::exit, .number = label});
  body(index);
  const Scalar next = compute("wrapping_add", Type::integer, {index, integer(1)});
  append({.action = Action::move, .target = index.variable, .operands = {next}});
}

bool Builder::is_nonnegative(const Scalar& value) const {
  if (value.is_constant()) return value.constant >= 0;
  if (value.type == Type::boolean) return true;
  return value.is_known() ? code.knowns[value.known].source == Known::Source::extent
                          : code.variables[value.variable].nonnegative;
}

Scalar Builder::known_nonnegative(const Scalar& value) {
  if (value.is_variable()) code.variables[value.variable].nonnegative = true;
  return value;
}

void Builder::check(const Scalar& condition, ErrorKind kind, const std::string& message) {
  if (condition.is(1)) return;
  const Fault failure{kind, describe(place, message)};
  append({.action = Action::check, .number = intern(code.faults, failure), .operands = {condition}});
  if (condition.is(0)) {
    last_fault_ = failure;
    throw PathEnded{};
  }
}

void Builder::signal(const Scalar& suspect, std::string_view operation, const char* infinity,
                     const Scalar& result, const Scalar& a, const Scalar& b) {
  const auto error = [&](const char* kind) {
    return FloatError{kind, std::string(operation), describe(place),
                      errstate.contains(kind) ? errstate.at(kind) : ""};
  };
  const Site site{error(infinity), error("divide"), error("invalid")};
  const auto is_ignored = [](const FloatError& x) { return x.mode == "ignore"; };
  if (suspect.is(0) || std::ranges::all_of(site, is_ignored)) return;
  append({.action = Action::signal, .number = intern(code.sites, site), .operands = {suspect, result, a, b}});
}

void Builder::fault(ErrorKind kind, const std::string& message) {
  check(boolean(false), kind, message);
  throw PathEnded{};
}

}  // namespace hotloop::formula::detail
