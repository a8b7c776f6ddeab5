#include "hotloop/formula/detail/lower.hpp"

#include <algorithm>

#include "hotloop/formula/detail/analysis.hpp"
#include "hotloop/formula/detail/containers.hpp"
#include "hotloop/formula/detail/interpreter.hpp"
#include "hotloop/formula/detail/knowns.hpp"
#include "hotloop/formula/detail/numbers.hpp"

namespace hotloop::formula::detail {
namespace {

/// The head of the user's function, for messages about it as a whole.
Place place_of_function(const Program& program) {
  const auto closure = std::ranges::find_if(
      program.definitions, [](const Node& node) { return node.kind == Syntax::closure && node[0].line > 0; });
  if (closure == program.definitions.end()) return {};
  return {&(*closure)[3], (*closure)[0].line, (*closure)[0].column};
}

/// The type and origin of each input.
std::vector<Scalar> input_kinds(const Signature& signature) {
  std::vector<Scalar> kinds;
  for (const Signature::Input& input : signature.inputs) {
    Scalar kind{type_of(input.dtype), any_variable};
    if (!input.is_weak && input.dtype != DType::boolean) kind.origin.dtype = input.dtype;
    kinds.push_back(signature.precision || kinds.size() < signature.carried ? carried_kind(kind) : kind);
  }
  return kinds;
}

/// The arguments are the first variables.
std::vector<Value> read_arguments(Interpreter& machine, const Signature& signature,
                                  const std::vector<Scalar>& kinds) {
  std::vector<Value> arguments;
  for (std::size_t i = 0; i < kinds.size(); ++i) {
    const Scalar argument = machine.variable(kinds[i].type);
    machine.code.variables[argument.variable].varying = signature.inputs[i].varying;
    machine.append({.action = Action::argument, .target = argument.variable, .number = argument.variable});
    arguments.emplace_back(argument.with(kinds[i].origin));
  }
  if (signature.has_missing)
    machine.append({.action = Action::skip, .operands = {machine.negation(arguments.back().scalar)}});
  for (std::size_t i = 0; i < kinds.size(); ++i) {
    if (signature.inputs[i].dtype != DType::uint64) continue;
    machine.check(machine.compare(">=", arguments[i].scalar, integer(0)), ErrorKind::overflow,
                  "a uint64 argument does not fit int64; convert it to float64");
  }
  return arguments;
}

std::vector<Value> numbers_of_result(Interpreter& machine, Value result) {
  if (result.kind == Kind::choice) {
    result =
        machine.without(Kind::none, result, "the function returned None; return a number, such as math.nan");
  }
  const auto has_items = [](const Value& x) {
    return (x.kind == Kind::tuple && !is_set(x)) || x.kind == Kind::list;
  };
  machine.code.returns_tuple = std::ranges::any_of(alternatives(result), has_items);
  if (machine.code.returns_tuple &&
      !(std::ranges::all_of(alternatives(result), has_items) && count(machine, result).is_constant())) {
    machine.refuse("the function must return the same number of values on every path");
  }
  std::vector<Value> numbers = machine.code.returns_tuple ? all_items(machine, result) : std::vector{result};
  if (numbers.empty()) machine.refuse("the function returns no values");
  for (Value& number : numbers) {
    if (!std::ranges::any_of(alternatives(number), &Value::is_number))
      machine.refuse("the function must return numbers, or a tuple of them, but returns " +
                     type_name(number));
    number = as_number(machine, number);
    if (number.scalar.is_huge()) number = as_float(machine, number);
  }
  return numbers;
}

/// A number that is a float on any path becomes a float, unless that would change an int.
Scalar one_type(Interpreter& machine, const Value& number) {
  if (number.kind != Kind::mixed) return number.scalar;
  if (!is_short(number[1].scalar)) {
    const Scalar is_exact = machine.compare("==", number[1].scalar, number[2].scalar);
    machine.check(machine.either(machine.negation(number[0].scalar), is_exact), ErrorKind::overflow,
                  "the result is a float on some paths, and this int does not fit a float64 exactly; "
                  "convert it with float(), or pass otypes");
  }
  return number[2].scalar;
}

/// Widens the kinds of a scan's state to cover the step's results. Returns whether they did already.
bool carry_results(Interpreter& machine, std::vector<Value>& results, std::span<Scalar> state) {
  if (!state.empty() && results.size() != state.size()) {
    machine.refuse(concat("the state has ", state.size(), " values, but the step returns ", results.size()));
  }
  bool covers = true;
  for (std::size_t i = 0; i < state.size(); ++i) {
    const Scalar result = one_type(machine, results[i]);
    const Scalar kind = carried_kind(common_kind(state[i], result));
    covers = covers && kind.type == state[i].type && kind.origin == state[i].origin;
    state[i] = kind;
    results[i] = machine.code.next_state.emplace_back(machine.convert(result, kind.type));
  }
  return covers;
}

DType stored_dtype(const Signature& signature, std::size_t position, const Value& number) {
  const DType dtype = !signature.result_dtypes.empty() ? signature.result_dtypes[position]
                      : number.is(Type::boolean)       ? DType::boolean
                      : number.is(Type::integer)       ? DType::int64
                                                       : signature.stored_floats;
  const bool adds =
      signature.pattern == Pattern::accumulate ||
      (signature.pattern == Pattern::reduce && plain_form(signature.reduction) == Reduction::sum);
  return adds && !is_floating(dtype) ? DType::int64 : dtype;
}

void store_results(Interpreter& machine, const Signature& signature, const std::vector<Value>& results) {
  const std::vector<DType>& asked = signature.result_dtypes;
  if (!asked.empty() && asked.size() != results.size())
    fail(ErrorKind::invalid_argument, "the function has ", results.size(), " results, but there are ",
         asked.size(), " otypes");
  for (std::size_t i = 0; i < results.size(); ++i) {
    const DType dtype = stored_dtype(signature, i, results[i]);
    Scalar result = asked.empty() ? one_type(machine, results[i]) : cast(machine, results[i], asked[i]);
    if (signature.precision != dtype || !is_float(result.type)) result = cast(machine, result, dtype);
    // An element that was left out must add nothing to a sum.
    const Scalar is_missing{Type::boolean, static_cast<int>(signature.inputs.size()) - 1};
    machine.code.results.push_back(signature.has_missing ? machine.select(is_missing, {result.type}, result)
                                                         : result);
    machine.code.result_dtypes.push_back(dtype);
  }
}

/// Throws the Error for a program that was refused, or that reduces an argument of single elements.
void explain(const Interpreter& machine, const Signature& signature, const std::optional<Refusal>& refusal) {
  if (refusal && refusal->used_as_sequence >= 0 && refusal->used_as_sequence < std::ssize(signature.inputs))
    throw SequenceExpected(refusal->message, refusal->used_as_sequence, false);
  if (const auto& reduced = machine.first_reduced())
    throw SequenceExpected(reduced->message, reduced->used_as_sequence, true);
  if (refusal) fail(ErrorKind::unsupported, refusal->message);
}

Code interpret(const Program& program, const Signature& signature, const Captures& captures,
               const std::vector<Shape>& shapes, bool settles_eagerly) {
  std::set<SharedAttribute> assigned;
  std::vector<Scalar> kinds = input_kinds(signature);
  while (true) {
    Interpreter machine(program, assigned, shapes);
    machine.captures = &captures;
    machine.settles_eagerly = settles_eagerly;
    machine.place = place_of_function(program);
    try {
      std::vector<Value> results =
          numbers_of_result(machine, machine.run(read_arguments(machine, signature, kinds)));
      explain(machine, signature, std::nullopt);
      if (!carry_results(machine, results, std::span(kinds).first(signature.carried))) continue;
      store_results(machine, signature, results);
      return std::move(machine.code);
    } catch (const SharedAttributeAssigned& found) {
      assigned.insert(found.attribute);
    } catch (const Refusal& refusal) {
      explain(machine, signature, refusal);
    } catch (const PathEnded&) {
      explain(machine, signature, std::nullopt);
      const Fault& fault = machine.last_fault();
      if (!fault.message.empty()) fail(fault.kind, fault.message);
      fail(ErrorKind::unsupported, describe(place_of_function(program), "the function can never return"));
    }
  }
}

}  // namespace

Code lower(const Program& program, const Signature& signature, const Captures& captures,
           const std::vector<Shape>& shapes) {
  Code code;
  try {
    code = interpret(program, signature, captures, shapes, false);
  } catch (const Error&) {
    // The cause may be code that cannot be reached with the captured numbers as they are.
    if (captures.empty()) throw;
    code = interpret(program, signature, captures, shapes, true);
  }
  remove_repeats(code);
  remove_unused(code);
  drop_unused_knowns(code);
  mark_varying(code, code.body);
  return code;
}

}  // namespace hotloop::formula::detail
