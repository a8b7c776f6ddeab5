#include "hotloop/formula/detail/join.hpp"

#include <algorithm>

namespace hotloop::formula::detail {

std::size_t Flow::Join::position_of_alike(std::span<const Value> options, const Value& value) const {
  const auto is_alike = [&](const Value& option) { return flow_.are_alike(option, value); };
  return static_cast<std::size_t>(std::find_if(options.begin(), options.end(), is_alike) - options.begin());
}

bool Flow::Join::is_shared(const Value& option) {
  return option.fits_variable() && (option.is(Type::integer) || option.is(Type::real));
}

/// Gives the numbers of each type one variable. Returns whether they are a choice that gains from it.
bool Flow::Join::share_numbers(std::vector<Value>& options) {
  const auto is_wide = [](const Value& x) { return x.is_number() && x.scalar.origin.dtype == DType::uint64; };
  if (!flow_.keeps_types_apart || std::ranges::count_if(options, is_shared) < 2 ||
      std::ranges::any_of(options, is_wide))
    return false;
  for (const Type type : {Type::integer, Type::real}) {
    std::optional<Scalar> shared;
    for (Value& option : options) {
      if (!is_shared(option) || !option.is(type)) continue;
      if (!shared) shared = variables_.contains(option.scalar.variable) ? option.scalar : own(option.scalar);
      widened_ = widened_ || !same(option.scalar, *shared);
      option = shared->with(option.scalar.origin);
    }
  }
  return true;
}

Scalar Flow::Join::own(const Scalar& kind) {
  const Scalar made = flow_.variable(kind.type);
  variables_.insert(made.variable);
  widened_ = true;
  return made.with(kind.origin);
}

Scalar Flow::Join::kind_for(const Scalar& a, const Scalar& b) const {
  const Scalar kind = common_kind(a, b);
  return is_loop_ && !flow_.keeps_types_apart ? carried_kind(kind) : kind;
}

Scalar Flow::Join::widen(const Scalar& a, const Scalar& b) {
  const bool is_unchanged = same(a, b) && in_scope(a);
  const Scalar kind = is_unchanged ? common_kind(a, b) : kind_for(a, b);
  if (!is_unchanged && !(variables_.contains(a.variable) && a.type == kind.type)) return own(kind);
  widened_ = widened_ || a.origin != kind.origin;
  return a.with(kind.origin);
}

Value Flow::Join::widen_numbers(const Value& a, const Value& b) {
  if (a.kind == Kind::scalar && b.kind == Kind::scalar && a.is_float() == b.is_float()) {
    return widen(a.scalar, b.scalar);
  }
  const std::array ours = mixed_kinds(a);
  const std::array theirs = mixed_kinds(b);
  std::vector<Value> parts;
  for (std::size_t i = 0; i < ours.size(); ++i) {
    const bool is_owned = a.kind == Kind::mixed && variables_.contains(ours[i].variable);
    parts.emplace_back(is_owned ? widen(ours[i], theirs[i]) : own(kind_for(ours[i], theirs[i])));
  }
  return Value(Kind::mixed, std::move(parts));
}

Value Flow::Join::widen_choice(const Value& a, const Value& b) {
  std::vector<Value> options(alternatives(a).begin(), alternatives(a).end());
  for (const Value& option : alternatives(b)) {
    const std::size_t position = position_of_alike(options, option);
    if (position == options.size()) {
      options.push_back(option);
      widened_ = true;
    }
    options[position] = widen(options[position], option);
  }
  // In one order, a choice passes through a join with its position unchanged, as a reduction must.
  const auto rank_of = [](const Value& x) {
    return std::tuple(!x.is_number(), x.scalar.origin.may_be_numpy, x.scalar.type);
  };
  if (flow_.keeps_types_apart) std::ranges::stable_sort(options, {}, rank_of);
  const std::string_view text = share_numbers(options) ? shared_numbers : "";
  Value choice(Kind::choice, std::move(options), std::string(text));
  choice.scalar =
      a.kind == Kind::choice && variables_.contains(a.scalar.variable) ? a.scalar : own(integer(0));
  return choice;
}

Value Flow::Join::widen(const Value& a, const Value& b) {
  if (in_scope(a) && same(a, b)) return a;
  if (a.kind == Kind::choice || !flow_.are_alike(a, b)) return widen_choice(a, b);
  if (a.fits_variable()) return widen_numbers(a, b);
  std::vector<Value> items = a.items();
  for (std::size_t i = 0; i < items.size(); ++i) items[i] = widen(a[i], b[i]);
  return a.with_items(std::move(items));
}

void Flow::Join::widen_arrays(Object& a, const Object& b) {
  if (a.arrays == b.arrays) return;
  std::vector<Value> kinds = flow_.item_kinds(b);
  const auto fits = [&](const Value& kind) { return flow_.fits(a.arrays, kind); };
  if (!a.arrays.empty() && arrays_.contains(a.arrays[0]) && std::all_of(kinds.begin(), kinds.end(), fits))
    return;
  for (const Value& kind : flow_.item_kinds(a)) kinds.push_back(kind);
  widened_ = true;
  a.conflicted = !std::all_of(kinds.begin(), kinds.end(), std::mem_fn(&Value::fits_variable));
  if (a.conflicted) return;
  a.arrays = flow_.arrays_for(kinds, flow_.length(a));
  a.items.clear();
  arrays_.insert(a.arrays[0]);
}

Object Flow::Join::widen(const Object& a, const Object& b) {
  Object wide = a;
  if (a.conflicted) return wide;
  if (b.conflicted || (a.is_list && flow_.length(a) != flow_.length(b)) ||
      (a.has_fixed_keys && !a.has_keys_of(b))) {
    // Not refused yet: the object may never be used again.
    wide.conflicted = widened_ = true;
  } else if (!a.arrays.empty() || !b.arrays.empty()) {
    widen_arrays(wide, b);
  } else if (a.is_list) {
    for (std::size_t i = 0; i < a.items.size(); ++i) wide.items[i] = widen(a.items[i], b.items[i]);
  } else {
    for (const Value& key : b.keys) wide.set(key, a.get(key));
    for (std::size_t i = 0; i < wide.keys.size(); ++i) {
      wide.items[i] = widen(wide.items[i], b.get(wide.keys[i]));
    }
  }
  return wide;
}

bool Flow::Join::cover(const Edge& edge) {
  widened_ = false;
  result = widen(started_ ? result : edge.result, edge.result);
  started_ = true;
  for (const auto& [id, object] : edge.state) {
    const auto [known, is_new] = state.try_emplace(id, object);
    widened_ = widened_ || is_new;
    const auto original = entry_.find(id);
    if (known->second == object && original != entry_.end() && original->second == object) continue;
    known->second = std::make_shared<Object>(widen(*known->second, *object));
  }
  return widened_;
}

void Flow::Join::assign(const Scalar& target, const Scalar& source) {
  if (!variables_.contains(target.variable) || same(target, source)) return;
  Scalar value = flow_.convert(source, target.type);
  // The moves happen at once, as in a, b = b, a.
  if (variables_.contains(value.variable)) value = flow_.compute("copy", value.type, {value});
  moves_.push_back({.action = Action::move, .target = target.variable, .operands = {value}});
}

void Flow::Join::assign(const Value& target, const Value& source) {
  if (in_scope(target)) return;
  if (target.kind == Kind::scalar) {
    assign(target.scalar, source.scalar);
  } else if (target.kind == Kind::choice) {
    std::vector<Scalar> positions;
    for (const Value& option : alternatives(source)) {
      const std::size_t position = position_of_alike(target.items(), option);
      if (target.text != shared_numbers || !is_shared(option)) assign(target[position], option);
      positions.push_back(integer(static_cast<std::int64_t>(position)));
    }
    for (const Type type : {Type::integer, Type::real}) {
      const auto has_type = [&](const Value& x) { return is_shared(x) && x.is(type); };
      const auto shared = std::ranges::find_if(target.items(), has_type);
      const bool has_value = type == Type::real ? std::ranges::any_of(alternatives(source), &Value::is_number)
                                                : std::ranges::any_of(alternatives(source), has_type);
      if (target.text == shared_numbers && shared != target.items().end() && has_value)
        assign(shared->scalar, flow_.common_number(source, type));
    }
    std::int64_t next = 0;
    const bool is_in_order =
        positions.size() > 1 && std::ranges::all_of(positions, [&](const Scalar& x) { return x.is(next++); });
    assign(target.scalar, is_in_order ? source.scalar : flow_.pick(source.scalar, positions));
  } else {
    const Value parts = target.kind == Kind::mixed ? flow_.as_mixed(source) : source;
    for (std::size_t i = 0; i < target.items().size(); ++i) assign(target[i], parts[i]);
  }
}

void Flow::Join::assign(const Object& target, const Object& source) {
  if (target.conflicted) return;
  if (target.arrays != source.arrays) flow_.copy_items(source, target.arrays);
  for (std::size_t i = 0; i < target.items.size(); ++i) {
    assign(target.items[i], target.is_list ? source.items[i] : source.get(target.keys[i]));
  }
}

void Flow::Join::write_moves(const Edge& edge) {
  const Scoped on_edge(flow_.body_, edge.body);
  assign(result, edge.result);
  for (const auto& [id, object] : edge.state) {
    if (state.at(id) != object) assign(*state.at(id), *object);
  }
  for (Statement& move : moves_) flow_.append(std::move(move));
  moves_.clear();
}

Statement Flow::Join::declaration() const {
  Statement declared{.action = Action::declare};
  for (const int id : variables_) declared.operands.push_back({flow_.code.variables[id].type, id});
  return declared;
}

}  // namespace hotloop::formula::detail
