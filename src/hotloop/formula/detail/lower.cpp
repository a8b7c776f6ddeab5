#include "hotloop/formula/detail/lower.hpp"

#include <algorithm>

#include "hotloop/formula/detail/analysis.hpp"
#include "hotloop/formula/detail/containers.hpp"
#include "hotloop/formula/detail/interpreter.hpp"
#include "hotloop/formula/detail/numbers.hpp"

namespace hotloop::formula::detail {
namespace {

/// A number that is a float on any path becomes a float.
Scalar result_of(Interpreter& machine, const Value& value) {
  if (!std::ranges::any_of(alternatives(value), &Value::is_number)) {
    machine.refuse("the function must return numbers, or a tuple of them, but returns " + type_name(value));
  }
  const Value number = as_number(machine, value);
  return number.kind == Kind::mixed || number.scalar.is_huge() ? as_real(machine, number) : number.scalar;
}

/// The head of the user's function, for messages about it as a whole.
Place place_of_function(const Program& program) {
  const auto closure = std::ranges::find_if(
      program.definitions, [](const Node& node) { return node.kind == Syntax::closure && node[0].line > 0; });
  if (closure == program.definitions.end()) return {};
  return {&(*closure)[3], (*closure)[0].line, (*closure)[0].column};
}

void run_program(Interpreter& machine, const Program& program, const std::vector<Parameter>& parameters) {
  machine.place = place_of_function(program);
  std::vector<Value> arguments;
  for (const Parameter& parameter : parameters) {
    const Scalar argument = machine.variable(parameter.type);
    machine.code.variables[argument.variable].varying = parameter.varying;
    machine.append({.action = Action::argument, .target = argument.variable, .number = argument.variable});
    arguments.emplace_back(argument);
  }
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    if (!parameters[i].is_uint64) continue;
    machine.check(machine.compare(">=", arguments[i].scalar, integer(0)), ErrorKind::overflow,
                  "a uint64 argument does not fit int64; convert it to float64");
  }
  Value result = machine.run(std::move(arguments));
  if (result.kind == Kind::choice) {
    result =
        machine.without(Kind::none, result, "the function returned None; return a number, such as math.nan");
  }
  const auto has_items = [](const Value& x) { return x.kind == Kind::tuple || x.kind == Kind::list; };
  machine.code.returns_tuple = std::ranges::any_of(alternatives(result), has_items);
  if (machine.code.returns_tuple &&
      !(std::ranges::all_of(alternatives(result), has_items) && count(machine, result).is_constant())) {
    machine.refuse("the function must return the same number of values on every path");
  }
  for (const Value& item : machine.code.returns_tuple ? all_items(machine, result) : std::vector{result}) {
    machine.code.results.push_back(result_of(machine, item));
  }
  if (machine.code.results.empty()) machine.refuse("the function returns no values");
}

/// Returns whether the parameters could already hold the results.
bool carry_results(Interpreter& machine, std::span<Parameter> state) {
  std::vector<Scalar>& results = machine.code.results;
  if (!state.empty() && results.size() != state.size()) {
    machine.refuse(concat("the state has ", state.size(), " values, but the step returns ", results.size()));
  }
  bool settled = true;
  for (std::size_t i = 0; i < state.size(); ++i) {
    settled = settled && results[i].type <= state[i].type;
    state[i].type = std::max(state[i].type, results[i].type);
    results[i] = machine.convert(results[i], state[i].type);
  }
  return settled;
}

}  // namespace

Code lower(const Program& program, std::vector<Parameter> parameters, std::size_t carried) {
  std::set<SharedAttribute> assigned;
  while (true) {
    Interpreter machine(program, assigned);
    try {
      run_program(machine, program, parameters);
      if (!carry_results(machine, std::span(parameters).first(carried))) continue;
    } catch (const SharedAttributeAssigned& found) {
      assigned.insert(found.attribute);
      continue;
    } catch (const Refusal& refusal) {
      // The arguments are the first variables.
      const int variable = refusal.used_as_sequence;
      if (variable >= 0 && variable < std::ssize(parameters))
        throw SequenceExpected(refusal.message, variable);
      fail(ErrorKind::unsupported, refusal.message);
    } catch (const PathEnded&) {
      const Fault& fault = machine.last_fault();
      if (!fault.message.empty()) fail(fault.kind, fault.message);
      fail(ErrorKind::unsupported, describe(place_of_function(program), "the function can never return"));
    }
    remove_repeats(machine.code);
    remove_unused(machine.code);
    mark_varying(machine.code);
    return std::move(machine.code);
  }
}

}  // namespace hotloop::formula::detail
