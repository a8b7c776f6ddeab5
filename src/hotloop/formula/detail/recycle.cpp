#include "hotloop/formula/detail/recycle.hpp"

#include <algorithm>

namespace hotloop::formula::detail {
namespace {

bool refers_to_object(const Value& value) {
  return value.id >= 0 &&
         (value.is_object() || value.kind == Kind::function || value.kind == Kind::generator);
}

void reach(const State& state, int id, std::map<int, int>& references);

void reach(const State& state, const Value& value, std::map<int, int>& references) {
  if (refers_to_object(value)) reach(state, value.id, references);
  for (const Value& item : value.items()) reach(state, item, references);
}

void reach(const State& state, int id, std::map<int, int>& references) {
  const auto found = state.find(id);
  if (found == state.end() || references[id]++ > 0) return;
  for (const Value& item : found->second->items) reach(state, item, references);
  reach(state, found->second->parent, references);
}

Value renamed(const Value& value, const std::map<int, int>& names) {
  std::vector<Value> items;
  for (const Value& item : value.items()) items.push_back(renamed(item, names));
  Value result = value.with_items(std::move(items));
  if (refers_to_object(value) && names.contains(value.id)) result.id = names.at(value.id);
  return result;
}

}  // namespace

std::map<int, int> Flow::Recycler::count_references(const State& state) const {
  std::map<int, int> references;
  for (const auto& [id, object] : state) {
    if (object->captured || object->is_running) reach(state, id, references);
  }
  for (const Value& value : flow_.held_) reach(state, value, references);
  return references;
}

bool Flow::Recycler::fits(const Object& a, const Object& b) const {
  return !a.conflicted && !b.conflicted && a.is_list == b.is_list && a.scope == b.scope &&
         a.has_fixed_keys == b.has_fixed_keys && a.has_keys_of(b) && flow_.length(a) == flow_.length(b);
}

bool Flow::Recycler::are_interchangeable(const Value& a, const Value& b) const {
  return a.kind == b.kind && a.node == b.node && a.text == b.text &&
         fits(*flow_.state_.at(a.id), *flow_.state_.at(b.id));
}

Value Flow::Recycler::fuse(const Scalar& position, const std::vector<Value>& objects) {
  Object merged = flow_.object(objects[0].id);
  const auto item = [&](const Scalar& index) {
    std::vector<Value> options;
    for (const Value& option : objects) {
      const Object& object = flow_.object(option.id);
      options.push_back(object.arrays.empty() ? flow_.choose(index, object.items)
                                              : flow_.load_item(object.arrays, index));
    }
    return flow_.choose(position, options);
  };
  std::vector<Value> kinds;
  for (const Value& option : objects)
    std::ranges::copy(flow_.item_kinds(flow_.object(option.id)), std::back_inserter(kinds));
  const std::int64_t length = flow_.length(merged);
  merged.items.clear();
  if (!merged.arrays.empty() && std::ranges::all_of(kinds, &Value::fits_variable)) {
    merged.arrays = flow_.arrays_for(kinds, length);
    flow_.repeat(length, [&](const Scalar& i) { flow_.write_item(merged.arrays, i, item(i)); });
  } else {
    merged.arrays.clear();
    for (std::int64_t i = 0; i < length; ++i) merged.items.push_back(item(integer(i)));
  }
  Value result = objects[0];
  result.id = flow_.allocate(std::move(merged));
  return result;
}

std::optional<Value> Flow::Recycler::fused(const Value& value) {
  if (value.newest_variable() < first_variable_) return std::nullopt;
  std::vector<Value> items = value.items();
  const auto is_unshared = [&](const Value& option) {
    return option.is_object() && references_[option.id] == 1;
  };
  for (const Value& first : alternatives(value)) {
    if (value.kind != Kind::choice || !is_unshared(first)) continue;
    const auto belongs = [&](const Value& option) {
      return is_unshared(option) && are_interchangeable(option, first);
    };
    if (std::ranges::count_if(items, belongs) < 2) continue;
    const auto members = mapped(items, [&](const Value& x) { return belongs(x) ? x : first; });
    std::ranges::replace_if(items, belongs, fuse(value.scalar, members));
    return flow_.choose(value.scalar, items);
  }
  for (Value& item : items) {
    if (auto replacement = fused(item)) {
      item = std::move(*replacement);
      return value.with_items(std::move(items));
    }
  }
  return std::nullopt;
}

// Each variable gets a copy of its object, unless that is the very object of an earlier variable. Then
// there are no more objects than variables, however many the variables could have referred to.
void Flow::Recycler::untangle_variables() {
  references_ = count_references(flow_.state_);
  std::vector<std::pair<int, std::size_t>> slots;
  for (const auto& [id, object] : flow_.state_) {
    for (std::size_t i = 0; object->is_running && i < object->items.size(); ++i) {
      slots.emplace_back(id, i);
      for (const Value& option : alternatives(object->items[i]))
        references_[option.id] -= option.is_object() ? 1 : 0;
    }
  }
  const int first_copy = flow_.objects_made_;
  const auto is_movable = [&](const Value& x) {
    return x.is_object() && x.id < first_copy && references_[x.id] == 0 && !flow_.state_.at(x.id)->conflicted;
  };

  std::vector<std::pair<Scalar, Value>> copies;  // each with the id of its original
  for (const auto& [frame, position] : slots) {
    const Value value = flow_.object(frame).items[position];
    const Scalar tag = value.kind == Kind::choice ? value.scalar : integer(0);
    std::vector<Value> options(alternatives(value).begin(), alternatives(value).end());
    while (std::ranges::any_of(options, is_movable)) {
      const Value first = *std::ranges::find_if(options, is_movable);
      const auto belongs = [&](const Value& x) { return is_movable(x) && are_interchangeable(x, first); };
      std::vector<Value> members;
      std::vector<Scalar> ids;
      for (const Value& option : options) {
        members.push_back(belongs(option) ? option : first);
        ids.push_back(integer(belongs(option) ? option.id : -1));
      }
      const Scalar original = flow_.pick(tag, ids);
      Value copy = fuse(tag, members);
      for (const auto& [other_original, other] : copies) {
        if (!are_interchangeable(alternatives(other)[0], first)) continue;
        copy = flow_.prefer(flow_.compare("==", original, other_original), other, copy);
      }
      copies.emplace_back(original, copy);
      std::ranges::replace_if(options, belongs, copy);
      flow_.edit(frame).items[position] = flow_.choose(tag, options);
    }
  }
}

bool Flow::Recycler::fuse_one_choice() {
  references_ = count_references(flow_.state_);
  std::erase_if(flow_.state_, [&](const auto& entry) { return !references_.contains(entry.first); });
  for (const auto& [id, object] : State(flow_.state_)) {
    for (std::size_t i = 0; i < object->items.size() && !object->conflicted; ++i) {
      if (auto replacement = fused(object->items[i])) {
        flow_.edit(id).items[i] = std::move(*replacement);
        return true;
      }
    }
  }
  return false;
}

bool Flow::Recycler::take_over(int old_id, int new_id) {
  const bool is_new = flow_.state_.contains(new_id) && !top_.contains(new_id) && !names_.contains(new_id);
  const bool is_free = top_.contains(old_id) && references_[old_id] == 0;
  if (!is_new || !is_free || !fits(*top_.at(old_id), *flow_.state_.at(new_id))) return false;
  references_[old_id] = 1;
  names_[new_id] = old_id;
  match(*top_.at(old_id), *flow_.state_.at(new_id));
  return true;
}

void Flow::Recycler::match(const Object& old_object, const Object& new_object) {
  for (std::size_t i = 0; i < std::min(old_object.items.size(), new_object.items.size()); ++i) {
    match(old_object.items[i], new_object.items[i]);
  }
}

void Flow::Recycler::match(const Value& old_value, const Value& new_value) {
  for (const Value& before : alternatives(old_value)) {
    for (const Value& after : alternatives(new_value)) {
      if (before.kind != after.kind || before.node != after.node || same(before, after)) continue;
      if (refers_to_object(before)) take_over(before.id, after.id);
      for (std::size_t i = 0; i < std::min(before.items().size(), after.items().size()); ++i)
        match(before[i], after[i]);
    }
  }
}

void Flow::Recycler::rename() {
  State recycled;
  for (const auto& [id, object] : flow_.state_) {
    Object copy = *object;
    for (Value& item : copy.items) item = renamed(item, names_);
    if (names_.contains(copy.parent)) copy.parent = names_.at(copy.parent);
    recycled[names_.contains(id) ? names_.at(id) : id] = std::make_shared<Object>(std::move(copy));
  }
  flow_.state_ = std::move(recycled);
}

void Flow::Recycler::run(bool untangle) {
  if (untangle) untangle_variables();
  while (fuse_one_choice()) continue;
  // An object in the same place is the best to take over, as then that place needs no choice.
  for (const auto& [id, object] : flow_.state_) {
    if (top_.contains(id)) match(*top_.at(id), *object);
  }
  const std::map<int, int> earlier = count_references(top_);
  for (const auto& entry : flow_.state_) {
    for (const auto& spare : earlier) {
      if (take_over(spare.first, entry.first)) break;
    }
  }
  if (!names_.empty()) rename();
}

}  // namespace hotloop::formula::detail
