#include <algorithm>

#include "hotloop/formula/detail/containers.hpp"
#include "hotloop/formula/jit/stored.hpp"
#include "hotloop/formula/jit/views.hpp"

namespace hotloop::formula::detail {
namespace {

const char* exception_for(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::wrong_type: return "TypeError";
    case ErrorKind::out_of_range: return "IndexError";
    case ErrorKind::overflow: return "OverflowError";
    case ErrorKind::zero_division: return "ZeroDivisionError";
    default: return "ValueError";
  }
}

/// NumPy's "same_kind" rule goes by this order.
int kind_rank(DType dtype) {
  return is_floating(dtype) ? 3 : dtype == DType::boolean ? 0 : is_unsigned(dtype) ? 1 : 2;
}

}  // namespace

void Whole::fail_unless(const Scalar& condition, int failure) {
  if (condition.is(1)) return;
  if (handler_ == nullptr) {
    append({.action = Action::check, .number = failure, .operands = {condition}});
    if (condition.is(0)) throw PathEnded{};
    return;
  }
  when(negation(condition), [&] {
    order("fail", {}, {integer(failure)});
    leave(*handler_, none());
  });
}

void Whole::raise_unless(const Scalar& condition, const std::string& type, const std::string& message) {
  if (condition.is(1)) return;
  const std::string where = describe(place);
  fail_unless(condition,
              intern(manifest.failures, {type, where.empty() ? message : concat(message, " (", where, ")")}));
}

void Whole::raise(const std::string& type, const std::string& message) {
  raise_unless(boolean(false), type, message);
  throw PathEnded{};
}

void Whole::check(const Scalar& condition, ErrorKind kind, const std::string& message) {
  // An int past 64 bits is no error of Python's, so no `except` may take it for one.
  const Scoped uncaught(handler_, message == overflow_message ? nullptr : handler_);
  raise_unless(condition, exception_for(kind), message);
}

void Whole::execute(const Node& node) {
  const Scoped here(place, place_of(node));
  const Holding operands(*this);
  const Step step(trail, node);
  switch (node.kind) {
    case Syntax::assign: {
      Value value = evaluate(node[0]);
      // An expression may go straight into a slice. In the library it also waits in a variable, outside
      // loops.
      const bool may_wait =
          node.children.size() == 2 &&
          (node[1].kind == Syntax::subscript ||
           (in_library() && node[1].kind == Syntax::name && loop_depth_ == loop_depth_at_call_));
      if (!may_wait && !(node[1].kind == Syntax::tuple && value.kind == Kind::generator)) value = keep(value);
      for (std::size_t target = 1; target < node.children.size(); ++target) assign(node[target], value);
      return;
    }
    case Syntax::update: return execute_update(node);
    case Syntax::try_: return execute_try(node);
    case Syntax::finally_: return execute_finally(node);
    case Syntax::while_: {
      const Scoped numbered(loop_number, note_loop(jit::Promise::none));
      const Scoped deeper(loop_depth_, loop_depth_ + 1);
      return execute_loop(node);
    }
    default: return Interpreter::execute(node);
  }
}

void Whole::assign(const Node& target, const Value& value) {
  const Scoped here(place, place_of(target));
  // A loop of the library's that runs the user's code, as that of `zip` does, is the user's.
  if (!in_library() && loop_depth_ > 0 && loops_[loop_number].promise == jit::Promise::none)
    loops_[loop_number].is_users = true;
  if (target.kind == Syntax::tuple) return assign_parts(target, value);
  if (target.kind == Syntax::subscript) {
    const Value container = keep(evaluate(target[0]));
    return set(container, evaluate(target[1]), value);
  }
  if (target.kind == Syntax::name) {
    const int frame = frame_that_has(target.text);
    const Value old = frame < 0 ? read(target.text) : object(frame).get(string(target.text));
    if (is_stored(old, "cell")) return write_cell(*this, old, keep(value));
    if (frame < 0) refuse("'" + target.text + "' is outside the function, so only = can assign it");
  }
  Interpreter::assign(target, in_library() ? value : keep(value));
}

void Whole::assign_parts(const Node& targets, const Value& value) {
  if (value.kind == Kind::choice) {
    for_each_option(value, [&](const Value& option) { return assign_parts(targets, option), none(); });
    return;
  }
  const auto rest = std::ranges::find(targets.children, Syntax::starred, &Node::kind);
  const bool has_rest = rest != targets.children.end();
  const std::int64_t needed = std::ssize(targets.children) - (has_rest ? 1 : 0);
  const auto items = static_items(value);
  const std::string type = type_word(value);
  const bool has_positions = type == "ndarray" || type == "list" || type == "tuple";
  const Value all = hold(items ? tuple(*items) : has_positions ? keep(value) : call_helper("list", {value}));
  const Scalar length = as_index(*this, call_method(all, "__len__").value());
  raise_unless(compare(has_rest ? ">=" : "==", length, integer(needed)), "ValueError",
               concat("expected ", needed, " values to unpack"));
  std::vector<Value> parts;
  for (auto target = targets.children.begin(); target != targets.children.end(); ++target) {
    const Scalar position =
        integer(target - (target > rest ? targets.children.end() : targets.children.begin()));
    const Value stop = minus(*this, length, integer(targets.children.end() - target - 1));
    parts.push_back(hold(target == rest
                             ? call_helper("list", {get(all, Value(Kind::slice, {position, stop, none()}))})
                             : get(all, position)));
  }
  for (std::size_t i = 0; i < parts.size(); ++i)
    assign(targets[i].kind == Syntax::starred ? targets[i][0] : targets[i], parts[i]);
}

Value Whole::updated(const std::string& operation, const Value& old, const Value& operand) {
  if (is_numeric(old)) return operate(operation, old, operand);
  return for_each_option(old, [&](const Value& target) {
    if (!is_ndarray(target)) {
      const bool may_be_in_place =
          !target.is_number() && !(type_word(target) == "list" && is_ndarray(operand));
      const auto result = may_be_in_place
                              ? call_method(target, "__i" + special_name(operation) + "__", {operand})
                              : std::nullopt;
      return result ? *result : operate(operation, target, operand);
    }
    const Value array = keep(target);
    const View view = View::of(array);
    if (view.is_immutable)
      raise("NotImplementedError",
            concat(operation, "= on a JAX array is not supported; write a = a ", operation, " b"));
    for_each_option(operate(operation, array, operand), [&](const Value& result) {
      if (is_complex(result))
        raise("TypeError", "cannot cast the complex result of " + operation + "= to its real target");
      const DType dtype = result.is_number() ? dtype_of(result.scalar) : static_cast<DType>(result.id);
      if (kind_rank(dtype) > kind_rank(view.dtype()))
        raise("TypeError", concat("cannot cast the result of ", operation, "= from ", dtype, " to ",
                                  view.dtype(), " with casting rule 'same_kind'"));
      if (shape_of(result).size() > view.axes.size())
        raise("ValueError", "the result of " + operation + "= has more dimensions than its target");
      return assign_array(*this, view, result), none();
    });
    return array;
  });
}

void Whole::execute_update(const Node& node) {
  const Node& target = node[0];
  const auto result_for = [&](const Value& old) { return updated(node.text, hold(old), evaluate(node[1])); };
  if (target.kind == Syntax::name) return assign(target, keep(result_for(evaluate(target))));
  const Value owner = keep(evaluate(target[0]));
  if (target.kind == Syntax::attribute) {
    const Value old = attribute(owner, target.text);
    const Value result = keep(result_for(old));
    // Changing an array or a list in place leaves its attribute as it is.
    const bool is_in_place = (old.kind == Kind::ndarray || old.kind == Kind::stored) && same(old, result) &&
                             owner.node != nullptr && find_in_class(*owner.node, target.text) == nullptr;
    if (!is_in_place) set_attribute(owner, target.text, result);
    return;
  }
  const Value index = keep(evaluate(target[1]));
  const Value old = get(owner, index);
  if (owner.kind == Kind::ndarray && View::of(owner).is_immutable) require_writable(*this, View::of(owner));
  const Value result = result_for(old);
  if (owner.kind != Kind::ndarray || old.kind != Kind::ndarray || !is_basic_index(index))
    set(owner, index, result);
}

void Whole::execute_try(const Node& node) {
  manifest.outlives_faults = true;
  block([&](Label& done) {
    block([&](Label& failed) -> Value {
      {
        const Scoped guarded(handler_, &failed);
        execute(node[0]);
      }
      execute(node[2]);
      leave(done, none());
    });
    execute(node[1]);
    return none();
  });
}

/// Each way out of the body gets its own copy of the final part.
void Whole::execute_finally(const Node& node) {
  manifest.outlives_faults = true;
  const std::array<Label**, 4> ways{&context_.on_return, &context_.on_break, &context_.on_continue,
                                    &handler_};
  const std::array<Label*, 4> outer{context_.on_return, context_.on_break, context_.on_continue, handler_};
  block([&](Label& done) -> Value {
    const std::function<Value(std::size_t)> intercept = [&](std::size_t way) -> Value {
      if (way == ways.size()) {
        execute(node[0]);
        leave(done, none());
      }
      const bool is_fault = ways[way] == &handler_;
      if (!is_fault && outer[way] == nullptr) return intercept(way + 1);
      const Value result = hold(keep(block([&](Label& left) {
        const Scoped redirected(*ways[way], &left);
        return intercept(way + 1);
      })));
      const Scoped on_return(*ways[0], outer[0]);
      const Scoped on_break(*ways[1], outer[1]);
      const Scoped on_continue(*ways[2], outer[2]);
      const Scoped on_fault(*ways[3], outer[3]);
      const Value exception = is_fault ? call_primitive(*this, "host_object", {string("caught")}) : none();
      execute(node[1]);
      if (is_fault) call_host("raise", {}, {exception});
      leave(*outer[way], result);
    };
    return intercept(0);
  });
  execute(node[1]);
}

}  // namespace hotloop::formula::detail
