// Calls. Each is inlined, but for those of a function that calls itself, which becomes a routine.
#include <algorithm>

#include "hotloop/formula/detail/containers.hpp"
#include "hotloop/formula/jit/stored.hpp"
#include "hotloop/formula/jit/views.hpp"

namespace hotloop::formula::detail {
namespace {

// A function may well be given a lambda that calls it again, as in a double integral.
constexpr std::ptrdiff_t most_inlined_reentries = 2;
constexpr std::size_t deepest_call = 200;
constexpr std::string_view primitive_prefix = "jit.";
constexpr std::string_view unary_prefix = "unary ";

/// Whether it must stay the same throughout a recursion, as it has no form in words.
bool is_fixed(const Value& value) {
  return value.kind == Kind::function || value.kind == Kind::method || value.kind == Kind::module_ ||
         value.kind == Kind::dict;
}

/// These read a list that is written out in the call, so it need not be made.
bool takes_literal(const Value& callee) {
  static const std::set<std::string> names{"numpy.array",
                                           "numpy.asarray",
                                           "numpy.zeros",
                                           "numpy.ones",
                                           "numpy.empty",
                                           "numpy.full",
                                           "numpy.concatenate",
                                           "numpy.stack",
                                           "numpy.hstack",
                                           "numpy.vstack",
                                           "numpy.column_stack",
                                           "min",
                                           "max",
                                           "sum"};
  return callee.kind == Kind::builtin && names.contains(callee.text);
}

}  // namespace

std::optional<Value> Whole::helper(const std::string& name) {
  const auto found = helpers_.find(name);
  return found == helpers_.end() ? std::nullopt : std::optional(captured(*found->second));
}

std::optional<Value> Whole::member(const Value& owner, const std::string& name, const std::string& prefix) {
  const auto own = owner.kind == Kind::stored ? helper(concat(prefix, jit::class_in(owner.text), '.', name))
                                              : std::nullopt;
  return own ? own : helper(concat(prefix, type_word(owner), '.', name));
}

Value Whole::call_helper(const std::string& name, std::vector<Value> arguments) {
  const auto function = helper(name);
  if (!function) refuse(name + " is not supported");
  return call(*function, {std::move(arguments)});
}

std::optional<Value> Whole::call_method(const Value& self, const std::string& name,
                                        std::vector<Value> others) {
  if (auto result = call_special(self, name, others)) return result;
  const auto function = member(self, name);
  if (!function) return std::nullopt;
  others.insert(others.begin(), self);
  return call(*function, {std::move(others)});
}

void Whole::spread(const Value& callee, const Value& items, bool is_last, Arguments& arguments) {
  if (const auto known = static_items(items))
    return Interpreter::spread(callee, tuple(*known), is_last, arguments);
  if (!is_last) refuse("values after * whose number is not a constant must come last");
  const bool is_method = callee.kind == Kind::method;
  Value function = is_method ? callee[0] : callee;
  if (function.kind == Kind::builtin) function = helper(function.text).value_or(function);
  if (function.kind != Kind::function)
    refuse("the number of values after * must be a constant here; pass them one by one");
  const std::vector<Node>& formals = (*function.node)[0].children;
  const auto has_style = [](const char* style) {
    return [=](const Node& formal) { return formal[0].text == style; };
  };
  const std::int64_t wanted =
      std::max<std::int64_t>(0, std::ranges::count_if(formals, has_style("")) -
                                    std::ssize(arguments.positional) - (is_method ? 1 : 0));
  const bool takes_rest = std::ranges::any_of(formals, has_style("*"));
  const Value all = hold(call_helper("tuple_of_any_length", {items}));
  const Scalar length = as_index(*this, call_method(all, "__len__").value());
  const bool has_defaults = !(function.id < 0 ? (*function.scope)[2] : (*function.node)[3]).children.empty();
  raise_unless(compare(takes_rest ? ">=" : "==", length, integer(wanted)),
               has_defaults ? "NotImplementedError" : "TypeError",
               concat(function.node->text, "() needs ", wanted, " values after *"));
  for (std::int64_t i = 0; i < wanted; ++i) arguments.positional.push_back(get(all, integer(i)));
  if (takes_rest)
    arguments.positional.push_back(
        Value(Kind::tuple, {get(all, Value(Kind::slice, {integer(wanted), none(), none()}))}, "rest"));
}

Value Whole::first_argument(const Value& callee, const Node& call) {
  const bool is_numpys = callee.text.starts_with("numpy.");
  const std::function<Value(const Node&)> as_tuples = [&](const Node& item) {
    if (item.kind != Syntax::list || std::ranges::count(item.children, Syntax::starred, &Node::kind) > 0)
      return evaluate(item);
    return tuple(
        mapped(item.children, [&](const Node& x) { return is_numpys ? as_tuples(x) : evaluate(x); }));
  };
  return takes_literal(callee) && (is_numpys || call.children.size() == 2) ? as_tuples(call[1])
                                                                           : evaluate(call[1]);
}

/// NumPy's functions have forms of their own for complex numbers and dtypes.
std::optional<Value> Whole::call_for_complex(const Value& callee, const Arguments& arguments) {
  const auto is_or_names = [](const Value& x) {
    return is_complex(x) ||
           (x.kind == Kind::builtin && (x.text == "complex" || x.text.starts_with("numpy.complex")));
  };
  const auto may_be = [&](const Value& x) { return std::ranges::any_of(alternatives(x), is_or_names); };
  if (std::ranges::none_of(arguments.positional, may_be) &&
      std::ranges::none_of(arguments.keywords, may_be, &std::pair<std::string, Value>::second))
    return std::nullopt;
  const auto function = helper("complex " + callee.text);
  if (!function)
    refuse("'" + callee.text + "' is not supported for complex numbers; use it on .real and .imag");
  return call(*function, arguments);
}

Value Whole::call(const Value& callee, const Arguments& arguments) {
  const std::vector<Value>& values = arguments.positional;
  switch (callee.kind) {
    case Kind::choice:
      return for_each_option(callee, [&](const Value& option) { return call(option, arguments); });
    case Kind::function: return invoke(callee, arguments);
    case Kind::dtype: return call_helper("convert", {callee, values.at(0)});
    case Kind::stored: return call(attribute(callee, "__call__"), arguments);
    case Kind::builtin: break;
    default: return Interpreter::call(callee, arguments);
  }
  const std::string& name = callee.text;
  if (name.starts_with(primitive_prefix))
    return call_primitive(*this, std::string_view(name).substr(primitive_prefix.size()), values);
  if (name.starts_with(unary_prefix)) return unary(name.substr(unary_prefix.size()), values[0]);
  if (name == "<<" || name == ">>" || name.find_first_of("+-*/%&|^") == 0)
    return operate(name, values[0], values[1]);
  if (name.find_first_of("<>=!") == 0) return compare_values(name, values[0], values[1]);
  if ((name == "min" || name == "max") && values.size() == 2 && arguments.keywords.empty() &&
      is_numeric(values[0]) && is_numeric(values[1])) {
    const Scalar is_better = relate(name == "min" ? "<" : ">", values[1], values[0]);
    if (values[0].is_number() && values[1].is_number() && are_alike(values[0], values[1]))
      return prefer(is_better, values[1], values[0]);
    return branch(
        is_better, [&] { return values[1]; }, [&] { return values[0]; });
  }
  if (const auto result = name.starts_with("numpy.") ? call_for_complex(callee, arguments) : std::nullopt)
    return *result;
  if (const auto function = helper(name)) return call(*function, arguments);
  static const std::set<std::string> shared{"super", "object.__init__", "types.MethodType", ".get",
                                            ".keys", ".items",          ".values"};
  if (shared.contains(name)) return call_builtin(*this, name, arguments);
  if (const auto dtype = as_dtype(callee); dtype && values.size() == 1) return call(*dtype, arguments);
  refuse("'" + name +
         "' is not a function that hotloop can compile; write it out, or call it outside the function");
}

Value Whole::invoke(const Value& function, Arguments arguments) {
  const Node& node = *function.node;
  const bool is_users = node.line != 0;
  const Holding scope(*this);
  for (std::size_t i = 0; i < arguments.positional.size() + arguments.keywords.size(); ++i) {
    const std::size_t given = arguments.positional.size();
    Value& argument = i < given ? arguments.positional[i] : arguments.keywords[i - given].second;
    if (is_users) argument = keep(argument);
    // The library tells kinds apart by tests that must be constants.
    if (is_users || argument.kind != Kind::choice || is_numeric(argument)) continue;
    return for_each_option(Value(argument), [&](const Value& option) {
      argument = option;
      return invoke(function, arguments);
    });
  }
  const int frame = make_frame(node[1], function.id, function.scope);
  bind(frame, function, arguments);
  for (Value& local : edit(frame).items) {
    if (local.kind != Kind::tuple || local.items().empty() || local.items().back().text != "rest") continue;
    if (local.items().size() > 1)
      refuse("values after * whose number is not a constant must be all of *args");
    local = Value(local[0][0]);
  }
  if (findings.recursive.contains(&node)) return call_routine(function, frame);
  if (is_users && node.text != "yield" && std::ranges::count(running_, &node) > most_inlined_reentries) {
    findings.recursive.insert(&node);
    throw StartOver{};
  }
  if (running_.size() > deepest_call)
    fail(
        ErrorKind::unsupported,
        describe(place,
                 "a generator calls itself, or the length of an index is no constant; neither is supported"));
  return run_frame(function, frame);
}

Value Whole::run_frame(const Value& function, int frame) {
  const Step running(running_, *function.node);
  const Scoped outside_loops(loop_depth_at_call_, loop_depth_);
  for (std::size_t i = 0; i < object(frame).keys.size(); ++i) {
    if (!findings.cells.contains({function.scope, object(frame).keys[i].text})) continue;
    const Value cell = new_container(*this, site_here("cell"));
    write_cell(*this, cell, std::exchange(edit(frame).items[i], cell));
  }
  Value result = block([&](Label& end) {
    const Scoped inside(context_, {frame, function.scope, &end});
    execute((*function.node)[2]);
    return none();
  });
  const auto is_lazy = [](const Value& x) { return x.kind == Kind::generator || x.kind == Kind::iterator; };
  if (std::ranges::any_of(alternatives(result), is_lazy)) frames_with_closures_.insert(frame);
  release_frame(frame);
  return result;
}

Value Whole::call_routine(const Value& function, int frame) {
  std::vector<Value> fixed{function};
  std::vector<Value> passed;
  for (const Value& local : object(frame).items) {
    fixed.push_back(is_fixed(local) ? local : Value());
    passed.push_back(is_fixed(local) ? Value() : local);
  }
  release(frame);
  const auto open = std::ranges::find(routines_, function.node, &Routine::function);
  const bool is_new = open == routines_.end();
  const Routine routine = is_new ? Routine{function.node, code.labels++, site_here("routine"), fixed} : *open;
  if (!same(tuple(fixed), tuple(routine.fixed)))
    refuse("a function that is an argument of a recursive one must stay the same throughout");
  findings.sites.cover_key(routine.site, layout_of(tuple(passed)));
  if (is_new) define_routine(function, routine);
  give(pack(jit::Layout(findings.sites[routine.site].key), tuple(passed)));
  pass_on_unless(order("routine", Type::boolean, {}, routine.number));
  return take_result(jit::Layout(findings.sites[routine.site].item));
}

/// A routine cannot change the variables of its callers, so what it changes needs a place in memory.
void Whole::move_changes_to_memory(const State& before) {
  const std::size_t version = findings.version();
  const auto has_changed = [&](int id) {
    return before.contains(id) && state_.contains(id) &&
           !same(tuple(before.at(id)->items), tuple(state_.at(id)->items));
  };
  bool has_changes = false;
  for (const auto& [id, old] : before) {
    has_changes = has_changes || has_changed(id);
    for (std::size_t i = 0; i < old->items.size(); ++i) {
      const Value& item = old->items[i];
      if (item.kind == Kind::instance && has_changed(item.id)) findings.stored_classes.insert(item.node);
      const bool is_users = old->scope != nullptr && (*old->scope)[0].line != 0;
      if (is_users && has_changed(id) && !same(item, state_.at(id)->items[i]))
        findings.cells.emplace(old->scope, old->keys[i].text);
    }
  }
  if (findings.version() != version) throw StartOver{};
  if (has_changes) refuse("a recursive function cannot use up an iterator that it was not given; use a list");
}

void Whole::define_routine(const Value& function, const Routine& routine) {
  std::vector<Routine> open = routines_;
  open.push_back(routine);
  const Scoped opened(routines_, std::move(open));
  const Scoped unhandled(handler_, static_cast<Label*>(nullptr));
  const State outside = state_;
  const Scoped unchanged(state_, state_);
  const Scoped inside(body_, &append({.action = Action::routine, .number = routine.number}).body);
  try {
    raise_unless(query("has_room", Type::boolean, {}), "RecursionError", "maximum recursion depth exceeded");
    const Value passed = take_result(jit::Layout(findings.sites[routine.site].key));
    const int frame = make_frame((*function.node)[1], function.id, function.scope);
    for (std::size_t i = 0; i < passed.items().size(); ++i)
      edit(frame).items[i] = routine.fixed[i + 1].kind == Kind::unbound ? passed[i] : routine.fixed[i + 1];
    const Value result = keep(run_frame(function, frame));
    move_changes_to_memory(outside);
    findings.sites.cover_item(routine.site, layout_of(result));
    give(pack(jit::Layout(findings.sites[routine.site].item), result));
  } catch (const PathEnded&) {  // NOLINT(bugprone-empty-catch): it can only raise
  }
}

}  // namespace hotloop::formula::detail
