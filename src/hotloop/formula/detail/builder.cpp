#include "hotloop/formula/detail/builder.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "hotloop/core/error.hpp"

namespace hotloop::formula::detail {
namespace {

constexpr std::int64_t most_statements = 2'000'000;  // attempts that were thrown away included
constexpr std::size_t longest_select_chain = 3;

/// The position of an item in a list, which gets it if it is new.
template <class T>
int intern(std::vector<T>& list, T item) {
  const auto position = std::find(list.begin(), list.end(), item) - list.begin();
  if (position == std::ssize(list)) list.push_back(std::move(item));
  return static_cast<int>(position);
}

}  // namespace

std::int64_t bits_of(const Scalar& value) {
  return value.type == Type::real ? std::bit_cast<std::int64_t>(static_cast<double>(value.constant))
                                  : static_cast<std::int64_t>(value.constant);
}

bool same(const Scalar& a, const Scalar& b) {
  if (a.type != b.type || a.variable != b.variable) return false;
  return a.type == Type::real ? bits_of(a) == bits_of(b) : a.constant == b.constant;
}

int weight_of(const Statement& statement) {
  const std::string_view name = statement.operation;
  switch (statement.action) {
    case Action::compute:
      if (name == "abs") return 1;
      if (name == "/" || name == "sqrt") return 4;
      if (name == "floor_divide" || name == "modulo" || name.find("power") != std::string_view::npos)
        return 20;
      return math_function(name, statement.operands.size()).empty() ? 1 : 20;
    case Action::look_up:
    case Action::load:
    case Action::store: return 4;
    case Action::check:
    case Action::move: return 1;
    case Action::loop: return 40;
    default: return 0;
  }
}

void Builder::refuse(const std::string& message) const { throw Refusal{describe(place, message)}; }

Scalar Builder::variable(Type type) {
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

Scalar Builder::compute(std::string_view operation, Type type, std::vector<Scalar> operands) {
  if (std::all_of(operands.begin(), operands.end(), std::mem_fn(&Scalar::is_constant))) {
    if (const auto value = fold(operation, type, operands)) return {type, -1, *value};
  }
  return define(type, {.action = Action::compute, .operation = operation, .operands = std::move(operands)});
}

Scalar Builder::convert(const Scalar& value, Type type) {
  if (value.type == type) return value;
  if (type == Type::boolean) return compare("!=", value, {value.type});
  if (value.type == Type::boolean) return select(value, {type, -1, 1}, {type, -1, 0});
  return compute(type == Type::real ? "to_real" : "to_integer", type, {value});
}

Scalar Builder::select(const Scalar& condition, const Scalar& if_true, const Scalar& if_false) {
  if (condition.is_constant()) return condition.is(1) ? if_true : if_false;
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
  const Type type = a.is_huge() || b.is_huge() ? Type::real : std::max({a.type, b.type, Type::integer});
  if (a.is_constant() && b.is_constant()) return compute(relation, Type::boolean, {a, b});
  return compute(relation, Type::boolean, {convert(a, type), convert(b, type)});
}

Scalar Builder::both(const Scalar& a, const Scalar& b) {
  if (a.is(1) || b.is(0)) return b;
  if (b.is(1) || a.is(0)) return a;
  return compute("&&", Type::boolean, {a, b});
}

Scalar Builder::either(const Scalar& a, const Scalar& b) {
  if (a.is(0) || b.is(1)) return b;
  if (b.is(0) || a.is(1)) return a;
  return compute("||", Type::boolean, {a, b});
}

Scalar Builder::negation(const Scalar& condition) { return compute("!", Type::boolean, {condition}); }

Scalar Builder::pick(const Scalar& index, const std::vector<Scalar>& options) {
  const Type type = options.front().type;
  const auto fits_table = [](const Scalar& option) { return option.is_constant() && !option.is_huge(); };
  const auto is_first = [&](const Scalar& option) { return same(option, options.front()); };
  if (std::all_of(options.begin(), options.end(), is_first)) return options.front();
  if (options.size() > longest_select_chain && std::all_of(options.begin(), options.end(), fits_table)) {
    Table constants{type, {}};
    std::transform(options.begin(), options.end(), std::back_inserter(constants.bits), bits_of);
    return look_up(table(std::move(constants)), index);
  }
  if (index.type == Type::boolean) return select(index, options[1], options[0]);
  Scalar result = options.front();
  for (std::int64_t i = 1; i < std::ssize(options); ++i) {
    result = select(compare("==", index, integer(i)), options[i], result);
  }
  return result;
}

int Builder::table(Table table) { return intern(code.tables, std::move(table)); }

Scalar Builder::look_up(int table, const Scalar& index) {
  const Table& data = code.tables[table];
  Scalar value;
  if (index.is_constant() && data.loan < 0) {
    const std::int64_t bits = data.bits.at(static_cast<std::size_t>(index.constant));
    value = data.type == Type::real ? real(std::bit_cast<double>(bits)) : integer(bits);
  } else {
    value = define(std::max(data.type, Type::integer),
                   {.action = Action::look_up, .number = table, .operands = {index}});
  }
  return convert(value, data.type);
}

int Builder::local_array(Type type, std::int64_t length) {
  code.arrays.push_back({type, length});
  return static_cast<int>(code.arrays.size()) - 1;
}

Scalar Builder::load(int array, const Scalar& index) {
  const Type type = code.arrays[array].type;
  const Statement statement{.action = Action::load, .number = array, .operands = {index}};
  return convert(define(std::max(type, Type::integer), statement), type);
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
  return value.type == Type::boolean || code.variables[value.variable].nonnegative;
}

Scalar Builder::known_nonnegative(const Scalar& value) {
  if (!value.is_constant()) code.variables[value.variable].nonnegative = true;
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

void Builder::fault(ErrorKind kind, const std::string& message) {
  check(boolean(false), kind, message);
  throw PathEnded{};
}

}  // namespace hotloop::formula::detail
