#include "hotloop/formula/jit/layout.hpp"

#include <algorithm>
#include <utility>

namespace hotloop::formula::jit {

using Form = Layout::Form;

int Layout::words() const {
  int total = 0;
  switch (form) {
    case Form::number:
    case Form::text:
    case Form::stored: return 1;
    case Form::array: return array_head_words + 2 * rank;
    case Form::tuple:
      for (const Layout& part : parts) total += part.words();
      return total;
    case Form::choice:
      for (const Layout& part : parts) total = std::max(total, part.words());
      return 1 + total;
    default: return 0;
  }
}

bool Layout::has_blocks() const {
  return form == Form::array || form == Form::stored || std::ranges::any_of(parts, &Layout::has_blocks);
}

bool are_alike(const Layout& a, const Layout& b) {
  return a.form == b.form && a.dtype == b.dtype && a.is_numpy == b.is_numpy && a.has_text == b.has_text &&
         a.is_read_only == b.is_read_only && a.is_immutable == b.is_immutable && a.rank == b.rank &&
         a.parts.size() == b.parts.size() && a.name == b.name;
}

std::string_view family_of(std::string_view name) {
  const std::string_view own = class_in(name);
  if (own == "collections.defaultdict" || own == "collections.Counter") return "dict";
  return own == "frozenset" ? "set" : own;
}

int Sites::add(std::string name) {
  sites_.push_back({.name = std::move(name)});
  if (sites_.back().is_instance()) sites_.back().item.form = Form::tuple;
  return size() - 1;
}

int Sites::of_class(const std::string& name) {
  const auto found = std::ranges::find(sites_, name, &Site::name);
  return found == sites_.end() ? add(name) : static_cast<int>(found - sites_.begin());
}

int Sites::find(int site) const {
  while (sites_[site].merged_into >= 0) site = sites_[site].merged_into;
  return site;
}

void Sites::widen(Layout& wide, const Layout& other) {
  if (other.form == Form::nothing) return;
  if (other.form == Form::choice) {
    for (const Layout& part : other.parts) widen(wide, part);
  } else if (wide.form == Form::nothing) {
    wide = other;
    ++version_;
  } else if (wide.form == Form::choice) {
    const auto alike = std::ranges::find_if(wide.parts, [&](const Layout& x) { return are_alike(x, other); });
    widen(alike == wide.parts.end() ? wide.parts.emplace_back() : *alike, other);
  } else if (!are_alike(wide, other)) {
    wide = {.form = Form::choice, .parts = {wide, other}};
    ++version_;
  } else if (wide.form == Form::stored) {
    if (find(wide.site) != find(other.site)) to_unite_.emplace_back(wide.site, other.site);
  } else if (wide.form == Form::array) {
    const std::pair before{wide.dense_axis, wide.unit_axes};
    if (wide.dense_axis != other.dense_axis) wide.dense_axis = -1;
    wide.unit_axes &= other.unit_axes;
    if (before != std::pair{wide.dense_axis, wide.unit_axes}) ++version_;
  } else {
    for (std::size_t i = 0; i < wide.parts.size(); ++i) widen(wide.parts[i], other.parts[i]);
  }
}

// Uniting waits until a widening is over, as it may change the very layout that is being widened.
void Sites::finish_uniting() {
  while (!to_unite_.empty()) {
    const int a = find(to_unite_.back().first);
    const int b = find(to_unite_.back().second);
    to_unite_.pop_back();
    if (a == b) continue;
    Site& kept = sites_[std::min(a, b)];
    Site& merged = sites_[std::max(a, b)];
    merged.merged_into = std::min(a, b);
    kept.is_changed = kept.is_changed || merged.is_changed;
    widen(kept.key, merged.key);
    widen(kept.item, merged.item);
    ++version_;
  }
}

void Sites::cover(Layout& wide, const Layout& other) {
  widen(wide, other);
  finish_uniting();
}

Layout Sites::joined(const std::vector<Layout>& layouts) {
  const std::int64_t before = version_;
  Layout wide;
  for (const Layout& layout : layouts) widen(wide, layout);
  version_ = before;
  finish_uniting();
  return wide;
}

void Sites::cover_item(int site, const Layout& other) { cover((*this)[site].item, other); }
void Sites::cover_key(int site, const Layout& other) { cover((*this)[site].key, other); }

void Sites::cover_attribute(int site, const std::string& name, const Layout& other, bool others_lack_it) {
  Site& instances = (*this)[site];
  const auto position = std::ranges::find(instances.attributes, name) - instances.attributes.begin();
  if (position == std::ssize(instances.attributes)) {
    instances.attributes.push_back(name);
    instances.item.parts.push_back({.form = others_lack_it ? Form::unbound : Form::nothing});
    ++version_;
  }
  cover(instances.item.parts[position], other);
}

void Sites::unite(int a, int b) {
  to_unite_.emplace_back(a, b);
  finish_uniting();
}

void Sites::note_assignment(int site, const std::string& attribute) {
  note_change(site);
  std::vector<std::string>& assigned = (*this)[site].assigned;
  if (std::ranges::count(assigned, attribute) > 0) return;
  assigned.push_back(attribute);
  ++version_;
}

void Sites::note_change(int site) {
  if (!std::exchange((*this)[site].is_changed, true)) ++version_;
}

}  // namespace hotloop::formula::jit
