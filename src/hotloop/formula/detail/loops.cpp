#include "hotloop/formula/detail/containers.hpp"
#include "hotloop/formula/detail/interpreter.hpp"
#include "hotloop/formula/detail/numbers.hpp"

namespace hotloop::formula::detail {
namespace {

// A short loop is unrolled, so that what it reads from constant lists folds away.
constexpr std::int64_t most_rounds_to_unroll = 32;
constexpr std::int64_t unrolled_weight = 100;

}  // namespace

void Interpreter::iterate_unrolled(const Value& iterable, std::int64_t rounds, bool within_budget,
                                   const Visitor& visit) {
  const std::int64_t before = weight();
  repeat_unrolled(rounds, [&](std::int64_t round) {
    if (within_budget && round > 0 && (weight() - before) * rounds > unrolled_weight * round) throw Refusal{};
    visit(item_at(*this, iterable, integer(round)));
  });
}

void Interpreter::iterate_rolled(const Value& iterable, const Scalar& rounds, const Visitor& visit) {
  block([&](Label& done) -> Value {
    loop(integer(0), [&](const Value& round) {
      when(compare(">=", known_nonnegative(round.scalar), rounds), [&] { leave(done, none()); });
      visit(item_at(*this, iterable, round.scalar));
      return compute("wrapping_add", Type::integer, {round.scalar, integer(1)});
    });
  });
}

void Interpreter::iterate(const Value& iterable, const Visitor& visit) {
  if (iterable.kind == Kind::iterator) return iterate(consume(*this, iterable), visit);
  if (iterable.kind == Kind::generator) {
    const Context consumer = context_;
    const Node& node = *iterable.node;
    const int frame = make_frame(node[0], iterable.id, iterable.scope);
    // A consumer may jump out, so the frame is held for as long as it is needed, and not marked as running.
    const Holding while_generating(*this);
    Value holder = iterable;
    holder.id = frame;
    edit(hold(holder).id).is_running = false;
    const Scoped inside(context_, {frame, iterable.scope});
    generate(node, 2, iterable[0], [&](const Value& item) {
      const Scoped outside(context_, consumer);
      visit(item);
    });
    return release_frame(frame);
  }
  const Scalar rounds = as_integer(*this, count(*this, iterable));
  const auto visit_and_check = [&](const Value& item) {
    visit(item);
    const bool can_grow = iterable.is_object() || (iterable.kind == Kind::lazy && rounds.is_constant());
    if (can_grow && !same(as_integer(*this, count(*this, iterable)), rounds)) {
      refuse("a list must keep its length while a loop runs over it; loop over a copy");
    }
  };
  if (!rounds.is_constant() || rounds.constant > most_items)
    return iterate_rolled(iterable, rounds, visit_and_check);

  const auto known = static_cast<std::int64_t>(rounds.constant);
  if (known <= most_rounds_to_unroll &&
      !attempt([&] { iterate_unrolled(iterable, known, true, visit_and_check); })) {
    return;
  }
  // Some bodies, such as one that appends to a list, only make sense round by round.
  if (attempt([&] { iterate_rolled(iterable, rounds, visit_and_check); })) {
    iterate_unrolled(iterable, known, false, visit_and_check);
  }
}

void Interpreter::generate(const Node& node, std::size_t clause, const Value& iterable,
                           const Visitor& visit) {
  iterate(iterable, [&](const Value& item) {
    const Holding element(*this);
    assign(node[clause][0], item);
    block([&](Label& skip) {
      for (std::size_t i = 2; i < node[clause].children.size(); ++i) {
        when(negation(test(node[clause][i])), [&] { leave(skip, none()); });
      }
      if (clause + 1 < node.children.size()) {
        generate(node, clause + 1, evaluate(node[clause + 1][1]), visit);
      } else {
        visit(evaluate(node[1]));
      }
      return none();
    });
  });
}

Value Interpreter::make_generator(const Node& node) {
  Value generator(Kind::generator, {evaluate(node[2][1])});
  generator.node = &node;
  generator.id = context_.frame;
  generator.scope = context_.scope;
  return generator;
}

Value Interpreter::make_comprehension(const Node& node) {
  const Value generator = make_generator(node);
  return node.text == "list" ? make_list(*this, elements(generator)) : make_iterator(*this, generator);
}

std::vector<Value> Interpreter::elements(const Value& iterable) {
  if (iterable.kind == Kind::iterator) return elements(consume(*this, iterable));
  if (iterable.kind != Kind::generator) return all_items(*this, iterable);
  const Value list = hold(make_list(*this, {}));
  iterate(iterable, [&](const Value& item) { edit_items(*this, list).push_back(item); });
  std::vector<Value> items = all_items(*this, list);
  release(list.id);
  return items;
}

const Shape* Interpreter::reduced_shape(const Value& operand) {
  const int position = operand.kind == Kind::scalar ? operand.scalar.variable : -1;
  if (position < 0 || position >= std::ssize(shapes_) || shapes_[position].empty()) return nullptr;
  if (!first_reduced_)
    first_reduced_ =
        Refusal{describe(place, "expected a sequence, but this is " + type_name(operand)), position};
  return &shapes_[position];
}

Value Interpreter::reduced(const Value& operand) {
  return reduced_shape(operand) == nullptr ? operand : Value(Kind::tuple, {operand}, "array");
}

Value Interpreter::reduce(const Value& iterable, const Value& initial,
                          const std::function<Value(const Value&, const Value&)>& combine) {
  const int cell = hold(make_list(*this, {initial})).id;
  iterate(iterable, [&](const Value& item) {
    Value next = combine(Value(object(cell).items[0]), item);
    edit(cell).items[0] = std::move(next);
  });
  Value result = object(cell).items[0];
  release(cell);
  return result;
}

void Interpreter::execute_round(const Node& body, Context context, Label& on_break) {
  block([&](Label& on_continue) {
    context.on_break = &on_break;
    context.on_continue = &on_continue;
    const Scoped inside(context_, context);
    execute(body);
    return none();
  });
}

void Interpreter::execute_loop(const Node& node) {
  const Context context = context_;
  block([&](Label& on_break) {
    if (node.kind == Syntax::for_) {
      iterate(evaluate(node[1]), [&](const Value& item) {
        assign(node[0], item);
        execute_round(node[2], context, on_break);
      });
    } else {
      block([&](Label& done) -> Value {
        loop(none(), [&](const Value&) {
          when(negation(test(node[0])), [&] { leave(done, none()); });
          execute_round(node[1], context, on_break);
          return none();
        });
      });
    }
    execute(node.children.back());
    return none();
  });
}

}  // namespace hotloop::formula::detail
