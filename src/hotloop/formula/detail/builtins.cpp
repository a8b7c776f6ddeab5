#include "hotloop/formula/detail/builtins.hpp"

#include <algorithm>

#include "hotloop/formula/detail/arrays.hpp"
#include "hotloop/formula/detail/containers.hpp"
#include "hotloop/formula/detail/numbers.hpp"

namespace hotloop::formula::detail {
namespace {

std::vector<std::string_view> words_of(std::string_view text) {
  std::vector<std::string_view> words;
  while (!text.empty()) {
    words.push_back(text.substr(0, text.find(' ')));
    text.remove_prefix(std::min(words.back().size() + 1, text.size()));
  }
  return words;
}

const Builtin* find_builtin(std::string_view name) {
  static const auto index = [] {
    std::map<std::string_view, const Builtin*> by_name;
    for (const auto& group : {number_builtins(), sequence_builtins()}) {
      for (const Builtin& builtin : group) {
        for (const std::string_view word : words_of(builtin.names)) by_name[word] = &builtin;
      }
    }
    return by_name;
  }();
  return index.contains(name) ? index.at(name) : nullptr;
}

std::string_view bare_name(std::string_view name) {
  for (const std::string_view prefix : {"math.", "numpy."}) {
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  return name;
}

/// The C library's name for a function of floats.
std::string c_name(std::string_view name) {
  if (name.starts_with("arc")) return "a" + std::string(name.substr(3));
  return std::string(name == "gamma" ? "tgamma" : name == "fabs" ? "abs" : name);
}

Value call_math(Interpreter& machine, const std::string& name, const Arguments& arguments) {
  const std::string function = c_name(bare_name(name));
  const std::size_t arity = math_function(function, 1).empty() ? 2 : 1;
  if (math_function(function, arity).empty()) {
    if (name.starts_with(".")) {
      machine.refuse("'" + name + "' of " + type_name(arguments.positional[0]) +
                     " is not supported; write it out, or do it outside the function");
    }
    machine.refuse(
        name == "print"
            ? "print cannot run in compiled code; return the value instead"
            : "'" + name + "' is not a function that hotloop can compile; write it out in plain arithmetic");
  }
  if (arguments.positional.size() != arity || !arguments.keywords.empty()) {
    machine.refuse(name + (arity == 1 ? "() takes one number" : "() takes two numbers"));
  }
  return apply_math(machine, function,
                    mapped(arguments.positional, [&](const Value& x) { return as_float(machine, x); }));
}

Value call_listed(Interpreter& machine, const std::string& name, const Builtin* builtin,
                  const Arguments& arguments) {
  if (builtin == nullptr) return call_math(machine, name, arguments);
  const std::size_t given = arguments.positional.size();
  if (given < builtin->fewest || given > builtin->most) {
    machine.refuse(concat(name, "() is not supported with ", given, given == 1 ? " argument" : " arguments"));
  }
  Call call{machine, bare_name(name), arguments.positional};
  const std::vector<std::string_view> keywords = words_of(builtin->keywords);
  const std::size_t first = builtin->most == Builtin::any_number ? given : builtin->fewest;
  call.values.resize(std::max(given, first + keywords.size()));
  for (const auto& [keyword, value] : arguments.keywords) {
    const auto found = std::ranges::find(keywords, keyword);
    if (found == keywords.end()) machine.refuse(concat(name, "() is not supported with ", keyword, "="));
    call.values[first + (found - keywords.begin())] = value;
  }
  return builtin->apply(call);
}

/// Whether NumPy would apply it to each item of a sequence.
bool is_ufunc(const std::string& name, const Builtin* builtin) {
  if (!name.starts_with("numpy.") && name != "abs") return false;
  return builtin == nullptr ||
         std::ranges::any_of(number_builtins(), [&](const Builtin& x) { return &x == builtin; });
}

}  // namespace

Value call_builtin(Interpreter& machine, const std::string& name, const Arguments& arguments) {
  if (name == "dict" && !arguments.keywords.empty()) {
    Value dict = call_builtin(machine, name, {arguments.positional});
    for (const auto& [key, value] : arguments.keywords) set_item(machine, dict, string(key), value);
    return dict;
  }
  const Builtin* builtin = find_builtin(name);
  if (builtin == nullptr) builtin = find_builtin(bare_name(name));
  const auto of_values = [&](const std::vector<Value>& values) {
    const bool is_numpys = name.starts_with("numpy.");
    const bool promotes = is_numpys && is_ufunc(name, builtin);
    const Value result = call_listed(
        machine, name, builtin, {promotes ? mapped(values, as_ufunc_operand) : values, arguments.keywords});
    // Without a module, as in a formula, a function makes no scalars of NumPy's.
    const bool is_pythons = name.starts_with("math.") || dtype_named(name);
    return is_numpys ? as_numpy(result) : is_pythons ? as_python(result) : result;
  };
  const std::vector<Value>& values = arguments.positional;
  if (!is_ufunc(name, builtin)) return of_values(values);
  if (values.size() != 1 || !has_class(values[0])) return item_by_item(machine, values, of_values);
  // As with NumPy, exp of an instance is its method of that name.
  return machine.dispatch(values[0], [&](const Value& x) {
    const auto result = machine.call_special(x, std::string(bare_name(name)));
    return result ? *result : of_values({x});
  });
}

}  // namespace hotloop::formula::detail
