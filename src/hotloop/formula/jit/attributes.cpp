// Attributes. An instance is taken apart into variables, until one of its class is found to need a place in
// memory: it comes from the caller, is stored, or is returned.
#include <algorithm>

#include "hotloop/formula/jit/stored.hpp"
#include "hotloop/formula/jit/views.hpp"

namespace hotloop::formula::detail {
namespace {

using Form = jit::Layout::Form;
constexpr int deepest_fixed_attribute = 3;

int first_word_of(const jit::Site& site, std::ptrdiff_t attribute) {
  int first = 0;
  for (std::ptrdiff_t i = 0; i < attribute; ++i) first += site.item.parts[i].words();
  return first;
}

void store_attribute(Whole& machine, const Value& instance, const std::string& name, const Value& value) {
  jit::Sites& sites = machine.findings.sites;
  sites.cover_attribute(instance.id, name, machine.layout_of(value), true);
  const jit::Site site = sites[instance.id];
  const auto position = std::ranges::find(site.attributes, name) - site.attributes.begin();
  store_words(machine, instance, integer(0), first_word_of(site, position),
              machine.pack(site.item.parts[position], value));
}

std::optional<Value> plain_attribute(Whole& machine, const Value& owner, const std::string& name) {
  if (is_ndarray(owner) || owner.is_number()) {
    if (name == "shape") return tuple_of(shape_of(owner));
    if (name == "ndim") return integer(std::ssize(shape_of(owner)));
    if (name == "dtype" && owner.kind == Kind::ndarray) return dtype_value(owner.id, owner[2].scalar);
    if (name == "dtype")
      return dtype_value(owner.is_number() ? dtype_of(owner.scalar) : static_cast<DType>(owner.id));
  }
  if (owner.kind == Kind::range || owner.kind == Kind::slice) {
    if (name == "start" || name == "stop" || name == "step")
      return owner[name == "start" ? 0 : name == "stop" ? 1 : 2];
  }
  if (owner.kind == Kind::dtype) {
    if (name == "type") return owner;
    if (name == "itemsize") return owner[0];
    const auto dtype = static_cast<DType>(owner.id);
    if (name == "kind") return string(owner.id == text_element ? "U" : std::string(1, name_of(dtype)[0]));
  }
  if (const auto getter = machine.member(owner, name, "get ")) return machine.call(*getter, {{owner}});
  return std::nullopt;
}

}  // namespace

void Whole::store_instances_of(const Node& type) {
  findings.stored_classes.insert(&type);
  throw StartOver{};
}

bool Whole::defines_equality(const Node& type) const { return find_in_class(type, "__eq__") != nullptr; }

Value Whole::stored_attribute(const Value& instance, const std::string& name) {
  const auto from_class = [&] {
    if (find_in_class(*instance.node, name) == nullptr && name != "__init__")
      raise("AttributeError", concat("'", instance.node->text, "' object has no attribute '", name, "'"));
    Value value = class_attribute(instance, *instance.node, name);
    const Node* const found = find_in_class(*instance.node, name);
    if (instance.kind == Kind::stored && found != nullptr && (*found)[1].text == "cached_property")
      set_attribute(instance, name, value = keep(value));
    return value;
  };
  if (instance.kind == Kind::instance) {
    if (object(instance.id).captured) return Interpreter::attribute(instance, name);
    return dispatch(object(instance.id).get(string(name)),
                    [&](const Value& x) { return x.kind == Kind::unbound ? from_class() : x; });
  }
  const jit::Site site = findings.sites[instance.id];
  const auto position = std::ranges::find(site.attributes, name) - site.attributes.begin();
  if (position == std::ssize(site.attributes)) return from_class();
  const auto known = fixed_attributes_.find({instance[0].scalar.variable, name});
  Value own =
      known != fixed_attributes_.end()
          ? known->second
          : load_words(*this, instance, integer(0), first_word_of(site, position), site.item.parts[position]);
  if (std::ranges::count(alternatives(own), Kind::unbound, &Value::kind) == 0) return own;
  return dispatch(own, [&](const Value& x) { return x.kind == Kind::unbound ? from_class() : x; });
}

/// What the function never assigns is read once, so that a loop sees the same array in each pass.
void Whole::read_fixed_attributes(const Value& value, int depth) {
  if (value.kind == Kind::tuple) {
    for (const Value& item : value.items()) read_fixed_attributes(item, depth);
  }
  if (value.kind != Kind::stored || value.node == nullptr || depth > deepest_fixed_attribute) return;
  const jit::Site site = findings.sites[value.id];
  for (std::ptrdiff_t i = 0; i < std::ssize(site.attributes); ++i) {
    if (std::ranges::count(site.assigned, site.attributes[i]) > 0) continue;
    const Value attribute = load_words(*this, value, integer(0), first_word_of(site, i), site.item.parts[i]);
    fixed_attributes_[{value[0].scalar.variable, site.attributes[i]}] = attribute;
    if (attribute.kind == Kind::ndarray) names_.try_emplace(attribute[0].scalar.variable, site.attributes[i]);
    read_fixed_attributes(attribute, depth + 1);
  }
}

Value Whole::attribute(const Value& owner, const std::string& name) {
  if (owner.kind == Kind::choice)
    return for_each_option(owner, [&](const Value& option) { return attribute(option, name); });
  if (type_word(owner) == "instance") return stored_attribute(owner, name);
  if (owner.kind == Kind::none) raise("AttributeError", "'NoneType' object has no attribute '" + name + "'");
  if (owner.kind == Kind::opaque) refuse(owner.text);
  if (owner.kind == Kind::builtin) {
    const std::string full_name = owner.text + "." + name;
    if (helper(full_name)) return Value(Kind::builtin, {}, full_name);
    refuse("'" + full_name + "' is not supported; write it out, or use it outside the function");
  }
  if (owner.kind == Kind::dict) return Value(Kind::method, {Value(Kind::builtin, {}, "." + name), owner});
  const bool is_field = owner.kind == Kind::tuple && owner.node != nullptr &&
                        (std::ranges::count((*owner.node)[2].children, name, &Node::text) > 0 ||
                         find_in_class(*owner.node, name) != nullptr);
  if (is_field || owner.kind == Kind::class_ || owner.kind == Kind::super || owner.kind == Kind::module_)
    return Interpreter::attribute(owner, name);
  if (auto value = plain_attribute(*this, owner, name)) return *value;
  if (const auto method = member(owner, name)) return Value(Kind::method, {*method, owner});
  refuse("'" + name + "' of " + type_name(owner) +
         " is not supported; write it out, or do it outside the function");
}

void Whole::set_attribute(const Value& owner, const std::string& name, const Value& value) {
  if (owner.kind == Kind::instance && object(owner.id).captured)
    refuse("an attribute of " + type_name(owner) + " cannot be assigned");
  if (owner.kind != Kind::stored || owner.node == nullptr)
    return Interpreter::set_attribute(owner, name, value);
  if (const Node* found = find_in_class(*owner.node, name);
      found != nullptr && (*found)[1].text == "property") {
    call(captured((*found)[2]), {{owner, value}});
    return;
  }
  findings.sites.note_assignment(owner.id, name);
  store_attribute(*this, owner, name, value);
}

Value Whole::instantiate(const Node& type, const Arguments& arguments) {
  if (!findings.stored_classes.contains(&type) || find_in_class(type, "__new__") != nullptr)
    return Interpreter::instantiate(type, arguments);
  const int site = findings.sites.of_class(name_of_definition(type));
  Value instance = new_container(*this, site);
  instance.node = &type;
  order("splice", {}, {instance[0].scalar, integer(0), integer(0), integer(1)}, site);
  for (const std::string& name : std::vector(findings.sites[site].attributes))
    store_attribute(*this, instance, name, Value());
  call(class_attribute(instance, type, "__init__"), arguments);
  return instance;
}

}  // namespace hotloop::formula::detail
