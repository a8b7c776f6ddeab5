#include "hotloop/formula/jit/stored.hpp"

#include <algorithm>

namespace hotloop::formula::detail {
namespace {

using Form = jit::Layout::Form;
constexpr std::int64_t word_bytes = sizeof(jit::Word);

int site_of(Whole& machine, const Value& container) { return machine.findings.sites.find(container.id); }

Scalar read_word(Whole& machine, const Value& container, std::string_view what, const Scalar& address) {
  const Scalar word = machine.variable(Type::integer);
  machine.append({.action = Action::read,
                  .target = word.variable,
                  .number = site_of(machine, container),
                  .operation = what,
                  .operands = {container[0].scalar, address}});
  return word;
}

std::vector<Scalar> addresses_of(Whole& machine, const Value& container, const Scalar& position, int first,
                                 int count) {
  const Scalar stride = integer(word_bytes * machine.findings.sites[container.id].width());
  const Scalar item = offset(machine, read_header(machine, container, jit::data_offset), position, stride);
  std::vector<Scalar> addresses;
  for (int i = first; i < first + count; ++i)
    addresses.push_back(offset(machine, item, integer(i), integer(word_bytes)));
  return addresses;
}

void require_hashable(Whole& machine, const jit::Layout& key, int depth = 0) {
  const bool is_container =
      key.form == Form::stored && key.name != "tuple" && key.name != "object" && !key.name.starts_with('#');
  if (key.form == Form::array || is_container)
    machine.refuse(
        "a key, or an argument of a cached function, must be a number, a string, None or a tuple of them, "
        "and "
        "cannot hold a list, set, dict or array");
  if (key.form == Form::stored && key.name == "tuple" && depth < 8)
    require_hashable(machine, machine.findings.sites[key.site].item, depth + 1);
  if (key.form == Form::stored && key.name == "object")
    machine.refuse("this key is of a type that is not supported");
  if (key.form == Form::stored && key.name.starts_with('#') &&
      machine.defines_equality(machine.class_named(key.name)))
    machine.refuse("an instance that defines __eq__ cannot be a key; use a tuple of its attributes");
  for (const jit::Layout& part : key.parts) require_hashable(machine, part, depth);
}

}  // namespace

Value stored(int site, const std::string& name, const Scalar& block) {
  Value container(Kind::stored, {block}, name);
  container.id = site;
  return container;
}

Value new_container(Whole& machine, int site) {
  return stored(site, machine.findings.sites[site].name,
                machine.query("new_container", Type::integer, {integer(site)}, site));
}

Scalar read_header(Whole& machine, const Value& container, jit::Word member) {
  const Scalar word =
      read_word(machine, container, "header", plus(machine, container[0].scalar, integer(member)));
  return member == jit::data_offset ? word : machine.known_nonnegative(word);
}

Value load_words(Whole& machine, const Value& container, const Scalar& position, int first,
                 const jit::Layout& layout) {
  const auto read = [&](const Scalar& address) { return read_word(machine, container, "int64", address); };
  return machine.unpack_words(
      layout, mapped(addresses_of(machine, container, position, first, layout.words()), read));
}

void store_words(Whole& machine, const Value& container, const Scalar& position, int first,
                 const std::vector<Scalar>& words) {
  const std::vector<Scalar> addresses =
      addresses_of(machine, container, position, first, static_cast<int>(words.size()));
  for (std::size_t i = 0; i < words.size(); ++i) {
    machine.append({.action = Action::write,
                    .number = site_of(machine, container),
                    .operation = "int64",
                    .operands = {container[0].scalar, addresses[i], words[i]}});
  }
}

Value read_item(Whole& machine, const Value& container, const Scalar& position) {
  const jit::Site site = machine.findings.sites[container.id];
  return load_words(machine, container, position, site.item_offset(), site.item);
}

void put_item(Whole& machine, const Value& container, const Scalar& position, const Value& item) {
  const Value kept = machine.keep(item);
  jit::Sites& sites = machine.findings.sites;
  sites.cover_item(container.id, machine.layout_of(kept));
  sites.note_change(container.id);
  const jit::Site site = sites[container.id];
  store_words(machine, container, position, site.item_offset(), machine.pack(site.item, kept));
}

void append_item(Whole& machine, const Value& list, const Value& item) {
  const Value kept = machine.keep(item);
  jit::Sites& sites = machine.findings.sites;
  sites.cover_item(list.id, machine.layout_of(kept));
  sites.note_change(list.id);
  std::vector<Scalar> operands = machine.pack(jit::Layout(sites[list.id].item), kept);
  operands.insert(operands.begin(), list[0].scalar);
  machine.order("append", {}, std::move(operands), site_of(machine, list));
}

Value read_cell(Whole& machine, const Value& cell, const std::string& exception, const std::string& message) {
  machine.raise_unless(machine.truth(read_header(machine, cell, jit::size_offset)), exception, message);
  return read_item(machine, cell, integer(0));
}

void write_cell(Whole& machine, const Value& cell, const Value& value) {
  machine.findings.sites.note_change(cell.id);
  if (value.kind == Kind::unbound)
    return machine.order("clear", {}, {cell[0].scalar}, site_of(machine, cell)), void();
  machine.branch(
      machine.truth(read_header(machine, cell, jit::size_offset)),
      [&] { return put_item(machine, cell, integer(0), value), none(); },
      [&] { return append_item(machine, cell, value), none(); });
}

Scalar find_key(Whole& machine, const Value& table, const Value& key) {
  const jit::Layout layout = machine.layout_of(key);
  require_hashable(machine, layout);
  require_hashable(machine, machine.findings.sites[table.id].key);
  std::vector<Scalar> operands = machine.pack(layout, key);
  operands.insert(operands.begin(), {table[0].scalar, integer(intern(machine.manifest.keys, layout))});
  return machine.query("find", Type::integer, std::move(operands), site_of(machine, table));
}

Scalar insert_key(Whole& machine, const Value& table, const Value& key) {
  jit::Sites& sites = machine.findings.sites;
  sites.cover_key(table.id, machine.layout_of(key));
  sites.note_change(table.id);
  const jit::Layout layout = sites[table.id].key;
  require_hashable(machine, layout);
  std::vector<Scalar> operands = machine.pack(layout, key);
  operands.insert(operands.begin(), table[0].scalar);
  return machine.order("insert", Type::integer, std::move(operands), site_of(machine, table));
}

}  // namespace hotloop::formula::detail
