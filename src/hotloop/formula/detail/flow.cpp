#include "hotloop/formula/detail/flow.hpp"

#include <algorithm>

#include "hotloop/formula/detail/join.hpp"
#include "hotloop/formula/detail/recycle.hpp"

namespace hotloop::formula::detail {
namespace {

constexpr int most_growing_passes = 6;
constexpr int most_passes = 200;  // a delay line of constants takes one for each place

}  // namespace

bool Flow::are_alike(const Value& a, const Value& b) const {
  if (!keeps_types_apart || !a.is_number() || !b.is_number()) return alike(a, b);
  const auto type_of = [](const Scalar& x) {
    return std::tuple(x.type, x.origin.may_be_numpy, x.origin.may_be_numpy ? x.origin.dtype : std::nullopt);
  };
  return type_of(a.scalar) == type_of(b.scalar) && alike(a, b);
}

Scalar Flow::common_number(const Value& numbers, Type type) {
  std::vector<Scalar> options;
  for (const Value& option : alternatives(numbers)) {
    if (numbers.text == shared_numbers && option.is(type) && option.fits_variable())
      return option.scalar.with({});
    const bool fits =
        option.is_number() && (is_float(type) || (!option.is_float() && option.fits_variable()));
    options.push_back(fits ? convert(option.scalar.with({}), type).with({}) : Scalar{type});
  }
  return pick(numbers.kind == Kind::choice ? numbers.scalar : integer(0), options);
}

void Flow::add_edge(Label& label, const Value& result) {
  label.edges.push_back({state_, result, &append({.action = Action::exit, .number = label.number}).body});
}

void Flow::leave(Label& label, const Value& result) {
  add_edge(label, result);
  throw PathEnded{};
}

Value Flow::block(const std::function<Value(Label&)>& body) {
  Label label{code.labels++, {}};
  const State entry = state_;
  const int first_variable = next_variable();
  append({.action = Action::block, .number = label.number});
  const auto statement = std::prev(body_->end());
  std::vector<Label*> open = labels_;
  open.push_back(&label);
  try {
    const Scoped inside(body_, &statement->body);
    const Scoped opened(labels_, std::move(open));
    add_edge(label, body(label));
  } catch (const PathEnded&) {
    if (label.edges.empty()) throw;
  }
  return close(label, statement, entry, first_variable);
}

Value Flow::close(Label& label, Body::iterator block, const State& entry, int first_variable) {
  if (label.edges.size() == 1 && label.edges[0].body == &block->body.back().body) {
    // Only its end leaves the block, so no block is needed.
    block->body.pop_back();
    body_->splice(block, block->body);
    body_->erase(block);
    state_ = std::move(label.edges[0].state);
    return label.edges[0].result;
  }
  Join join(*this, entry, first_variable, false);
  for (const Edge& edge : label.edges) join.cover(edge);
  for (const Edge& edge : label.edges) join.write_moves(edge);
  body_->insert(block, join.declaration());
  state_ = std::move(join.state);
  // A path may have left calls behind, which have thereby ended.
  for (auto& [id, object] : state_) {
    if (!object->is_running || entry.contains(id)) continue;
    object = std::make_shared<Object>(*object);
    object->is_running = false;
  }
  return join.result;
}

void Flow::when(const Scalar& condition, const std::function<void()>& path) {
  if (condition.is(0)) return;
  if (condition.is(1)) return path();
  const Scoped unchanged(state_, state_);
  const Scoped inside(body_, &append({.action = Action::when, .operands = {condition}}).body);
  try {
    path();
  } catch (const PathEnded&) {  // NOLINT(bugprone-empty-catch): the other path goes on
  }
}

Value Flow::branch(const Scalar& condition, const Path& if_true, const Path& if_false) {
  if (condition.is_constant()) return condition.is(1) ? if_true() : if_false();
  return block([&](Label& end) {
    when(condition, [&] { add_edge(end, if_true()); });
    return if_false();
  });
}

Flow::Checkpoint Flow::checkpoint() const {
  Checkpoint saved{state_, body_->size(), weight_, {}};
  for (const Label* label : labels_) saved.edges.push_back(label->edges.size());
  return saved;
}

void Flow::restore(const Checkpoint& saved) {
  state_ = saved.state;
  weight_ = saved.weight;
  body_->resize(saved.statements);
  for (std::size_t i = 0; i < labels_.size(); ++i) labels_[i]->edges.resize(saved.edges[i]);
}

std::optional<Refusal> Flow::attempt(const std::function<void()>& action) {
  const Checkpoint saved = checkpoint();
  try {
    action();
  } catch (Refusal& refusal) {
    restore(saved);
    return std::move(refusal);
  }
  return std::nullopt;
}

// The body is compiled again and again, each time assuming less, until what it assumes at the top also
// covers what it leaves at the bottom.
void Flow::loop(const Value& first, const std::function<Value(const Value&)>& body) {
  for (const bool untangle : {false, true}) try_loop(first, body, untangle);
  refuse("this loop keeps ever more lists or objects alive; carry numbers or tuples from round to round");
}

/// Returns only if the objects do not settle.
void Flow::try_loop(const Value& first, const std::function<Value(const Value&)>& body, bool untangle) {
  const Checkpoint saved = checkpoint();
  const int first_variable = next_variable();
  const Edge entry{state_, first, body_};
  Join top(*this, entry.state, first_variable, true);
  top.cover(entry);
  int passes = 0;
  for (int passes_with_more_objects = 0; passes_with_more_objects < most_growing_passes;) {
    const std::size_t objects = top.state.size();
    Body round;
    try {
      const Scoped inside(body_, &round);
      state_ = top.state;
      const Value next = body(top.result);
      Recycler(*this, top.state, first_variable).run(untangle);
      const Edge back{state_, next, &round};
      if (top.cover(back)) {
        const Scoped outside(body_, entry.body);
        restore(saved);
        passes_with_more_objects += top.state.size() > objects || ++passes > most_passes ? 1 : 0;
        continue;
      }
      top.write_moves(back);
    } catch (const PathEnded&) {  // NOLINT(bugprone-empty-catch): no path reaches a second round
    }
    append(top.declaration());
    top.write_moves(entry);
    append({.action = Action::loop, .number = loop_number}).body.swap(round);
    throw PathEnded{};
  }
}

Value Flow::carried(const Value& value) {
  if (value.is_float()) {
    const Scalar kind = carried_kind(value.scalar);
    return convert(value.scalar, kind.type).with(kind.origin);
  }
  if (value.items().empty()) return value;
  return value.with_items(mapped(value.items(), [&](const Value& item) { return carried(item); }));
}

void Flow::repeat_unrolled(std::int64_t rounds, const std::function<void(std::int64_t)>& body) {
  // What a pass changes is carried, from before the first pass on. Only running the passes shows what that
  // is.
  std::set<std::pair<int, std::size_t>> slots;
  const auto carry = [&] {
    for (const auto& [id, item] : slots) {
      if (!state_.contains(id) || state_.at(id)->conflicted || item >= object(id).items.size()) continue;
      Value wide = carried(Value(object(id).items[item]));
      edit(id).items[item] = std::move(wide);
    }
  };
  const Checkpoint saved = checkpoint();
  for (std::int64_t round = 0; round < rounds;) {
    carry();
    body(round++);
    const std::size_t found = slots.size();
    for (const auto& [id, before] : saved.state) {
      if (!has_singles() || !state_.contains(id) || state_.at(id) == before) continue;
      const std::vector<Value>& after = state_.at(id)->items;
      for (std::size_t i = 0; i < std::min(before->items.size(), after.size()); ++i) {
        if (!same(before->items[i], after[i])) slots.emplace(id, i);
      }
    }
    if (round == 1 && slots.size() > found) {
      restore(saved);
      round = 0;
    }
  }
  carry();
}

Value Flow::dispatch(const Value& value, const std::function<Value(const Value&)>& action) {
  if (value.kind != Kind::choice) return action(value);
  return block([&](Label& end) {
    for (std::int64_t i = 1; i < std::ssize(value.items()); ++i) {
      when(compare("==", value.scalar, integer(i)), [&] { leave(end, action(value[i])); });
    }
    return action(value[0]);
  });
}

Value Flow::as_mixed(const Value& number) {
  if (number.kind == Kind::mixed) return number;
  const auto [is_whole, whole, fraction] = mixed_kinds(number);
  if (number.is_float()) return Value(Kind::mixed, {is_whole, whole, fraction});
  return Value(Kind::mixed, {is_whole, convert(number.scalar, Type::integer).with(whole.origin),
                             convert(number.scalar, Type::real)});
}

Value Flow::choose_alike(const Scalar& index, const std::vector<Value>& options) {
  const auto is_like_first = [&](const Value& option) {
    return option.kind == Kind::scalar && option.is_float() == options[0].is_float();
  };
  if (std::all_of(options.begin(), options.end(), is_like_first)) {
    return pick(index, mapped(options, [](const Value& x) { return x.scalar; }));
  }
  const auto rows = mapped(options, [&](const Value& x) { return x.is_number() ? as_mixed(x) : x; });
  std::vector<Value> items(rows[0].items().size());
  for (std::size_t i = 0; i < items.size(); ++i) {
    items[i] = choose(index, mapped(rows, [&](const Value& row) { return row[i]; }));
  }
  return rows[0].with_items(std::move(items));
}

Value Flow::choose(const Scalar& index, const std::vector<Value>& options) {
  if (index.is_constant()) return options.at(static_cast<std::size_t>(index.constant));
  // A group holds, for each option, its alternative of one structure; where it has none, any will do.
  std::vector<std::vector<Value>> groups;
  std::vector<Scalar> group_of_option;
  for (std::size_t i = 0; i < options.size(); ++i) {
    std::vector<Scalar> group_of_alternative;
    for (const Value& alternative : alternatives(options[i])) {
      auto group = std::find_if(groups.begin(), groups.end(),
                                [&](const auto& members) { return are_alike(members[0], alternative); });
      if (group == groups.end()) {
        group = groups.emplace(group, alternative.is_object() ? 1 : options.size(), alternative);
      }
      if (!alternative.is_object()) (*group)[i] = alternative;
      group_of_alternative.push_back(integer(group - groups.begin()));
    }
    group_of_option.push_back(pick(options[i].scalar, group_of_alternative));
  }
  auto chosen = mapped(groups, [&](const auto& members) { return choose_alike(index, members); });
  if (chosen.size() == 1) return chosen[0];
  Value choice(Kind::choice, std::move(chosen));
  std::int64_t expected = 0;
  const bool in_order = std::all_of(group_of_option.begin(), group_of_option.end(),
                                    [&](const Scalar& group) { return same(group, integer(expected++)); });
  choice.scalar = in_order ? convert(index, Type::integer) : pick(index, group_of_option);
  return choice;
}

Value Flow::prefer(const Scalar& condition, const Value& if_true, const Value& if_false) {
  return choose(condition, {if_false, if_true});
}

Value Flow::without(Kind kind, const Value& value, const std::string& message) {
  if (value.kind == kind) fault(ErrorKind::wrong_type, message);
  if (value.kind != Kind::choice) return value;
  std::vector<Value> options = value.items();
  const auto unwanted =
      std::find_if(options.begin(), options.end(), [&](const Value& option) { return option.kind == kind; });
  if (unwanted == options.end()) return value;
  check(compare("!=", value.scalar, integer(unwanted - options.begin())), ErrorKind::wrong_type, message);
  *unwanted = unwanted == options.begin() ? options.back() : options.front();
  return choose(value.scalar, options);
}

Value Flow::hold(Value value) {
  if (!value.is_number()) held_.push_back(value);
  return value;
}

int Flow::allocate(Object object) {
  state_[objects_made_] = std::make_shared<Object>(std::move(object));
  return objects_made_++;
}

const Object& Flow::object(int id) const {
  const auto found = state_.find(id);
  if (found == state_.end()) refuse("this object does not outlive the loop that made it; use a tuple");
  if (found->second->conflicted) {
    refuse(
        "the length or keys of a container here depend on the data; make it whole first, as in [0.0] * 10");
  }
  return *found->second;
}

Object& Flow::edit(int id) {
  const Object& current = object(id);
  std::shared_ptr<Object>& shared = state_.at(id);
  if (shared.use_count() > 1) shared = std::make_shared<Object>(current);
  return *shared;
}

}  // namespace hotloop::formula::detail
