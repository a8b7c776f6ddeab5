// What a function captured, and classes, instances and attributes.
#include <algorithm>

#include "hotloop/formula/detail/containers.hpp"
#include "hotloop/formula/detail/interpreter.hpp"

namespace hotloop::formula::detail {
namespace {

const Node* find_keyword(const Node& keywords, const std::string& name) {
  const auto found = std::ranges::find(keywords.children, name, &Node::text);
  return found == keywords.children.end() ? nullptr : &*found;
}

Value of_node(Kind kind, const Node& node, std::vector<Value> items = {}) {
  Value value(kind, std::move(items));
  value.node = &node;
  return value;
}

}  // namespace

Interpreter::Interpreter(const Program& program, const std::set<SharedAttribute>& assigned,
                         const std::vector<Shape>& shapes)
    : program_(program), assigned_(assigned), shapes_(shapes) {}

Value Interpreter::run(std::vector<Value> parameters) {
  parameters_ = std::move(parameters);
  // Captured objects must be in the state of every path, so they are made before the first branch.
  for (int index = 0; index < std::ssize(program_.definitions); ++index) {
    const Node& node = program_.definitions[index];
    if (node.kind != Syntax::instance && node.kind != Syntax::dict) continue;
    Object empty;
    empty.captured = true;
    empty.has_fixed_keys = node.kind == Syntax::dict;
    Value value =
        node.kind == Syntax::dict ? Value(Kind::dict) : of_node(Kind::instance, defined_by(node[0]));
    value.id = allocate(std::move(empty));
    definitions_[index] = value;
  }
  for (const auto& [index, value] : std::map(definitions_)) {
    const Node& node = program_.definitions[index];
    for (std::size_t i = 0; node.kind == Syntax::dict && i < node.children.size(); i += 2) {
      edit(value.id).keys.push_back(captured(node[i]));
      edit(value.id).items.push_back(captured_item(node[i + 1]));
    }
  }
  return evaluate(program_.entry);
}

const Node& Interpreter::defined_by(const Node& reference) const {
  return program_.definitions.at(std::stoul(reference.text));
}

Value Interpreter::captured(const Node& node) {
  switch (node.kind) {
    case Syntax::reference: return definition(std::stoi(node.text));
    case Syntax::module_: return of_node(Kind::module_, node);
    case Syntax::class_: return of_node(Kind::class_, node);
    case Syntax::table:
    case Syntax::loan: return make_table(*this, node);
    case Syntax::closure: {
      Value function = of_node(Kind::function, node[0]);
      function.scope = &node;
      return function;
    }
    case Syntax::tuple:
    case Syntax::list:
    case Syntax::set:
    case Syntax::record: {
      const bool is_record = node.kind == Syntax::record;
      std::vector<Value> items;
      for (std::size_t i = is_record ? 1 : 0; i < node.children.size(); ++i)
        items.push_back(captured_item(node[i]));
      if (is_record) return of_node(Kind::tuple, defined_by(node[0]), std::move(items));
      return Value(Kind::tuple, std::move(items),
                   node.kind == Syntax::list  ? "list"
                   : node.kind == Syntax::set ? "set"
                                              : "");
    }
    case Syntax::parameter:
    case Syntax::call: return evaluate(node);  // of a builtin on constants, such as a range
    default: return literal(node);
  }
}

Value Interpreter::captured_item(const Node& node) {
  const Node& item = node.kind == Syntax::reference ? defined_by(node) : node;
  return item.kind == Syntax::unsupported ? Value(Kind::opaque, {}, item.text) : captured(node);
}

Value Interpreter::definition(int index) {
  if (!definitions_.contains(index)) {
    definitions_[index] = Value(Kind::opaque, {}, "a list that contains itself is not supported");
    Value value = captured(program_.definitions.at(index));
    definitions_[index] = std::move(value);
  }
  return definitions_.at(index);
}

bool Interpreter::is_subclass(const Node& type, const Node& base) const {
  return std::ranges::any_of(type[1].children,
                             [&](const Node& other) { return &defined_by(other) == &base; });
}

void Interpreter::require_testable(const Node& type) {
  if (const Node* problem = find_in_class(type, "__instancecheck__")) captured((*problem)[0]);
}

const Node* Interpreter::find_in_class(const Node& type, const std::string& name, const Node* past) const {
  for (const Node& reference : type[1].children) {
    const Node& base = defined_by(reference);
    if (past != nullptr) {
      if (&base == past) past = nullptr;
    } else if (const Node* found = find_keyword(base[0], name)) {
      return found;
    }
  }
  return nullptr;
}

Value Interpreter::class_attribute(const Value& owner, const Node& type, const std::string& name,
                                   const Node* past) {
  const Node* found = find_in_class(type, name, past);
  if (found == nullptr && name == "__init__") return Value(Kind::builtin, {}, "object.__init__");
  if (found == nullptr)
    fault(ErrorKind::wrong_type, type_name(owner) + " has no attribute '" + name + "' here");
  Value value = captured((*found)[0]);
  const std::string& binding = (*found)[1].text;
  if (binding == "classmethod") return Value(Kind::method, {value, of_node(Kind::class_, type)});
  if (owner.kind == Kind::class_) return value;
  if (binding == "property") return call(value, {{owner}});
  if (binding == "cached_property") {
    Value result = call(value, {{owner}});
    if (owner.kind == Kind::instance && !object(owner.id).captured) edit(owner.id).set(string(name), result);
    return result;
  }
  return binding == "method" ? Value(Kind::method, {value, owner}) : value;
}

std::optional<SharedAttribute> Interpreter::shared(const Value& instance, const std::string& name) const {
  if (!object(instance.id).captured) return std::nullopt;
  const auto is_it = [&](const auto& entry) { return same(entry.second, instance); };
  return SharedAttribute{std::ranges::find_if(definitions_, is_it)->first, name};
}

Value Interpreter::instance_attribute(const Value& instance, const std::string& name) {
  const Value own = object(instance.id).get(string(name));
  if (const auto slot = shared(instance, name)) {
    if (assigned_.contains(*slot)) {
      const std::string message = "'" + name +
                                  "' is read before it is assigned, so one element would see what " +
                                  "another left there; keep it in a local variable, or use scan";
      if (own.kind == Kind::unbound) refuse(message);
      return without(Kind::unbound, own, message);
    }
    if (const Node* initial = find_keyword(program_.definitions[slot->first][1], name))
      return captured((*initial)[0]);
  }
  return dispatch(own, [&](const Value& option) {
    return option.kind == Kind::unbound ? class_attribute(instance, *instance.node, name) : option;
  });
}

Value Interpreter::attribute(const Value& owner, const std::string& name) {
  switch (owner.kind) {
    case Kind::choice: return dispatch(owner, [&](const Value& option) { return attribute(option, name); });
    case Kind::instance: return instance_attribute(owner, name);
    case Kind::class_: return class_attribute(owner, *owner.node, name);
    case Kind::super: return class_attribute(owner[0], *owner[0].node, name, owner.node);
    case Kind::none: fault(ErrorKind::wrong_type, "None has no attribute '" + name + "'");
    case Kind::module_:
      if (const Node* found = find_keyword(*owner.node, name)) return captured((*found)[0]);
      refuse(type_name(owner) + " has no attribute '" + name + "'");
    default: break;
  }
  // A member of an IntEnum or StrEnum is captured as its value.
  if (name == "value" && (owner.is(Type::integer) || owner.kind == Kind::string)) return owner;
  if (owner.kind == Kind::tuple && owner.node != nullptr) {
    const Node& fields = (*owner.node)[2];
    if (const Node* field = find_keyword(fields, name)) return owner[field - fields.children.data()];
    return class_attribute(owner, *owner.node, name);
  }
  if ((is_array(owner) || owner.is_number()) && (name == "shape" || name == "size" || name == "ndim")) {
    if (const Shape* whole = reduced_shape(owner)) {
      const std::vector<Value> shape = mapped(*whole, [](Index extent) -> Value { return integer(extent); });
      return name == "shape" ? tuple(shape)
                             : Value(integer(name == "size" ? whole->product() : whole->size()));
    }
    count(*this, owner);  // refuses a number
    std::vector<Value> shape;
    Value size = integer(1);
    for (Value part = owner; is_sequence(part);
         part = size.scalar.is(0) ? none() : item_at(*this, part, integer(0))) {
      size = operate("*", size, shape.emplace_back(count(*this, part)));
    }
    return name == "shape" ? tuple(shape) : name == "size" ? size : Value(integer(std::ssize(shape)));
  }
  if (is_array(owner) && name == "T")
    refuse("a transpose is not supported; swap the indices, or make it outside the function");
  if (owner.is_number() && name == "real") return owner;
  if (owner.is_number() && name == "imag") return prefer(mixed_kinds(owner)[0], integer(0), real(0));
  // A method that is written in Python comes with the function that names it.
  const Node* const written = find_keyword((*context_.scope)[1], "." + name);
  return Value(Kind::method,
               {written != nullptr ? captured((*written)[0]) : Value(Kind::builtin, {}, "." + name), owner});
}

void Interpreter::set_attribute(const Value& owner, const std::string& name, const Value& value) {
  if (owner.kind == Kind::choice) {
    dispatch(owner, [&](const Value& option) { return set_attribute(option, name, value), none(); });
    return;
  }
  if (owner.kind == Kind::none) fault(ErrorKind::wrong_type, "None has no attribute '" + name + "'");
  if (owner.kind != Kind::instance)
    refuse("cannot set an attribute of " + type_name(owner) + "; use a local variable");
  if (const Node* found = find_in_class(*owner.node, name); found && (*found)[1].text == "property") {
    call(captured((*found)[2]), {{owner, value}});
    return;
  }
  if (const auto slot = shared(owner, name); slot && !assigned_.contains(*slot))
    throw SharedAttributeAssigned{*slot};
  edit(owner.id).set(string(name), value);
}

std::optional<Value> Interpreter::call_special(const Value& self, const std::string& name,
                                               std::vector<Value> others) {
  if (self.kind == Kind::choice || !has_class(self) || find_in_class(*self.node, name) == nullptr)
    return std::nullopt;
  return call(class_attribute(self, *self.node, name), {std::move(others)});
}

Value Interpreter::instantiate(const Node& type, const Arguments& arguments) {
  if (const Node* maker = find_in_class(type, "__new__")) {
    return of_node(Kind::tuple, type, call(captured((*maker)[0]), arguments).items());
  }
  Value instance = of_node(Kind::instance, type);
  instance.id = allocate({});
  call(class_attribute(instance, type, "__init__"), arguments);
  return instance;
}

}  // namespace hotloop::formula::detail
