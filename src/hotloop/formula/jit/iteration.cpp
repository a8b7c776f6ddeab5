// Loops over iterables. None is unrolled for the length of a range, list or array.
#include <algorithm>

#include "hotloop/formula/detail/containers.hpp"
#include "hotloop/formula/jit/stored.hpp"
#include "hotloop/formula/jit/views.hpp"

namespace hotloop::formula::detail {
namespace {

constexpr std::size_t longest_unrolled_tuple = 4;
constexpr std::int64_t longest_static_tuple = 32;

}  // namespace

int Whole::note_loop(jit::Promise promise) {
  loops_.push_back({place, promise, !in_library()});
  return static_cast<int>(loops_.size()) - 1;
}

// A body is compiled until its types settle, so each level of a nest would double the time. The first round
// only finds what changes, and is thrown away. So it is a draft, in which the loops inside have one pass.
void Whole::count_up(const std::function<Scalar()>& end, jit::Promise promise,
                     const std::function<void(const Scalar&)>& body) {
  const Scoped numbered(loop_number, note_loop(promise));
  const Scoped deeper(loop_depth_, loop_depth_ + 1);
  if (promise == jit::Promise::independent || promise == jit::Promise::rare) loops_.back().is_users = false;
  bool is_draft = false;
  const auto write = [&](bool may_draft) {
    block([&](Label& done) -> Value {
      const auto round = [&](const Value& pass) -> Value {
        is_draft = false;
        when(compare(">=", known_nonnegative(pass.scalar), end()), [&] { leave(done, none()); });
        is_draft = may_draft && pass.scalar.is_constant();
        const Scoped drafting(is_drafting_, is_drafting_ || is_draft);
        const Scalar position = is_draft ? known_nonnegative(variable(Type::integer)) : pass.scalar;
        if (position.is_variable()) code.variables[position.variable].is_position = true;
        const Holding scope(*this);
        body(position);
        return compute("wrapping_add", Type::integer, {position, integer(1)});
      };
      if (!is_drafting_) loop(integer(0), round);
      round(integer(0));
      return none();
    });
  };
  if (is_drafting_) return write(true);
  // A draft may be refused, or find no way to a second round, where the true code would not.
  const auto refusal = attempt([&] {
    try {
      write(true);
    } catch (const PathEnded&) {
      if (!is_draft) throw;
    }
    if (is_draft) throw Refusal{};
  });
  if (refusal && !is_draft) throw Refusal(*refusal);
  if (refusal) write(false);
}

void Whole::for_each_index(const std::vector<Scalar>& shape, jit::Promise promise,
                           const std::function<void(const std::vector<Scalar>&)>& body) {
  const std::function<void(const std::vector<Scalar>&)> descend = [&](const std::vector<Scalar>& outer) {
    if (outer.size() == shape.size()) return body(outer);
    const auto with = [&](const Scalar& position) {
      std::vector<Scalar> positions = outer;
      positions.push_back(position);
      descend(positions);
    };
    const Scalar& extent = shape[outer.size()];
    if (extent.is(1)) return with(integer(0));
    if (!extent.is(0)) count_up([&] { return extent; }, promise, with);
  };
  descend({});
}

Value Whole::yield(const Value& consumer, const Value& item) {
  const Consumer target = consumers_.at(std::stoul(consumer.text));
  const Scoped outside(context_, target.context);
  const Scoped handled(handler_, target.handler);
  (*target.visit)(item);
  return none();
}

void Whole::iterate(const Value& iterable, const Visitor& visit) {
  const Holding scope(*this);
  hold(iterable);
  switch (iterable.kind) {
    case Kind::choice:
      for_each_option(iterable, [&](const Value& option) { return iterate(option, visit), none(); });
      return;
    case Kind::iterator: return iterate(consume(*this, iterable), visit);
    case Kind::dict:
    case Kind::lazy: return Interpreter::iterate(iterable, visit);  // keyword arguments
    case Kind::generator: {
      if (iterable.node != nullptr) return Interpreter::iterate(iterable, visit);
      if (iterable.text.ends_with("indices")) {
        const auto shape = mapped(iterable[0].items(), [&](const Value& x) { return as_index(*this, x); });
        return for_each_index(shape,
                              iterable.text == "indices" ? jit::Promise::none : jit::Promise::independent,
                              [&](const auto& positions) { visit(tuple_of(positions)); });
      }
      std::vector<Consumer> open = consumers_;
      open.push_back({&visit, context_, handler_});
      const Scoped opened(consumers_, std::move(open));
      call(iterable[0], {{string(std::to_string(consumers_.size() - 1))}});
      return;
    }
    case Kind::tuple: {
      if (type_word(iterable) != "tuple") break;
      const std::vector<Value>& items = iterable.items();
      const auto is_like_first = [&](const Value& x) { return are_alike(x, items[0]); };
      if (items.size() <= longest_unrolled_tuple || !iterable.text.empty() || in_library() ||
          !std::ranges::all_of(items, is_like_first))
        return std::for_each(items.begin(), items.end(), visit), void();
      return count_up([&] { return integer(std::ssize(items)); }, jit::Promise::none,
                      [&](const Scalar& i) { visit(choose(i, items)); });
    }
    case Kind::range: {
      const Scalar passes = count(*this, iterable);
      if (passes.is(0)) return;
      return count_up([&] { return passes; },
                      iterable.text == "prange" ? jit::Promise::by_user : jit::Promise::none,
                      [&](const Scalar& i) {
                        const Scalar item = item_at(*this, iterable, i).scalar;
                        if (item.is_variable()) code.variables[item.variable].is_position = true;
                        visit(item);
                      });
    }
    case Kind::expression: return iterate(keep(iterable), visit);
    case Kind::ndarray: {
      const std::vector<Scalar> shape = shape_of(iterable);
      if (shape.empty()) raise("TypeError", "iteration over a 0-d array");
      if (shape[0].is(0)) return;
      return count_up([&] { return shape[0]; }, jit::Promise::none,
                      [&](const Scalar& i) {
                        View part = View::of(iterable);
                        part.address = offset(*this, part.address, times(*this, i, part.axes[0].step),
                                              part.axes[0].stride);
                        part.axes.erase(part.axes.begin());
                        visit(part.axes.empty() ? read_element(*this, part) : part.value());
                      });
    }
    default: break;
  }
  if (is_stored_sequence(iterable)) {
    return count_up([&] { return read_header(*this, iterable, jit::size_offset); }, jit::Promise::none,
                    [&](const Scalar& i) { visit(read_item(*this, iterable, i)); });
  }
  if (const auto items = call_method(iterable, "__iter__")) {
    if (has_class(*items)) refuse("an iterator with __next__ is not supported; let __iter__ yield the items");
    return iterate(*items, visit);
  }
  if (iterable.is_number() || iterable.kind == Kind::none)
    raise("TypeError", type_name(iterable) + " is not iterable");
  refuse("a loop over " + type_name(iterable) + " is not supported");
}

std::optional<std::vector<Value>> Whole::static_items(const Value& iterable) {
  if (iterable.kind == Kind::tuple && type_word(iterable) == "tuple") return iterable.items();
  if (iterable.kind == Kind::range) {
    const Scalar length = count(*this, iterable);
    if (!length.is_constant() || length.constant > longest_static_tuple) return std::nullopt;
    return all_items(*this, iterable);
  }
  if (iterable.kind != Kind::generator || iterable.node == nullptr) return std::nullopt;
  const auto outer = static_items(iterable[0]);
  if (!outer) return std::nullopt;
  std::vector<Value> items;
  const auto refusal = attempt([&] {
    const Value list = hold(make_list(*this, {}));
    iterate(iterable.with_items({Value(Kind::tuple, *outer, "unrolled")}), [&](const Value& item) {
      const Value kept = in_library() ? item : keep(item);
      edit_items(*this, list).push_back(kept);
    });
    items = all_items(*this, list);
    release(list.id);
  });
  return refusal ? std::nullopt : std::optional(items);
}

std::vector<Value> Whole::elements(const Value& iterable) {
  if (auto items = static_items(iterable)) return *items;
  refuse("the number of items here must be a constant; loop over them instead");
}

}  // namespace hotloop::formula::detail
