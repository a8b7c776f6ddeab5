// Between the interpreter's values and their words (layout.hpp).
#include <algorithm>

#include "hotloop/formula/jit/views.hpp"

namespace hotloop::formula::detail {
namespace {

using jit::Layout;
using Form = Layout::Form;

constexpr std::string_view dtype_prefix = "dtype ";

Layout layout_of_array(const View& view) {
  Layout layout{.form = Form::array,
                .has_text = view.element == text_element,
                .is_read_only = view.is_read_only,
                .is_immutable = view.is_immutable,
                .rank = static_cast<int>(view.axes.size())};
  if (!layout.has_text) layout.dtype = view.dtype();
  for (int i = 0; i < layout.rank; ++i) {
    const View::Axis& axis = view.axes[i];
    if (!layout.has_text && axis.step.is(1) && axis.stride.is(size_of(layout.dtype))) layout.dense_axis = i;
    if (axis.extent.is(1) && i < 32) layout.unit_axes |= 1U << i;
  }
  return layout;
}

Value array_from(Whole& machine, const Layout& layout, std::span<const Scalar> words) {
  const Scalar item_size = layout.has_text ? words[2] : integer(size_of(layout.dtype));
  View view{layout.has_text ? text_element : static_cast<int>(layout.dtype),
            layout.is_read_only,
            words[0],
            words[1],
            item_size,
            {},
            layout.is_immutable};
  for (int i = 0; i < layout.rank; ++i) {
    const auto axis = words.subspan(jit::array_head_words + 2 * i);
    const bool is_unit = i < 32 && (layout.unit_axes >> i & 1U) != 0;
    view.axes.push_back({is_unit ? integer(1) : machine.known_nonnegative(axis[0]),
                         i == layout.dense_axis ? item_size : axis[1]});
  }
  return view.value();
}

const std::map<std::string, Kind>& kinds_with_parts() {
  static const std::map<std::string, Kind> kinds{
      {"range", Kind::range}, {"slice", Kind::slice}, {"method", Kind::method}};
  return kinds;
}

}  // namespace

Layout Whole::layout_of(const Value& value) {
  const auto of_parts = [&](std::string name) {
    return Layout{.form = Form::tuple,
                  .name = std::move(name),
                  .parts = mapped(value.items(), [&](const Value& x) { return layout_of(x); })};
  };
  for (const auto& [name, kind] : kinds_with_parts()) {
    if (value.kind == kind) return of_parts(name);
  }
  switch (value.kind) {
    case Kind::unbound: return {.form = Form::unbound};
    case Kind::none: return {.form = Form::none};
    case Kind::scalar:
      return {.form = Form::number, .dtype = dtype_of(value.scalar), .is_numpy = is_numpy(value.scalar)};
    case Kind::string: return {.form = Form::text};
    case Kind::text: return {.form = Form::text, .is_numpy = !value.text.empty()};
    case Kind::tuple: return of_parts(value.node == nullptr ? "" : name_of_definition(*value.node));
    case Kind::ndarray: return layout_of_array(View::of(value));
    case Kind::stored:
      if (value.items().size() > 1)
        refuse(
            "a defaultdict cannot be stored or returned if its factory is a nested function; convert it with "
            "dict(), or define the factory outside");
      return {.form = Form::stored, .site = findings.sites.find(value.id), .name = value.text};
    case Kind::builtin: return {.form = Form::constant, .name = value.text};
    case Kind::class_: return {.form = Form::constant, .name = name_of_definition(*value.node)};
    case Kind::dtype:
      if (value.id == text_element) break;
      return {.form = Form::constant, .name = concat(dtype_prefix, static_cast<DType>(value.id))};
    case Kind::function:
      if (value.id >= 0) refuse("a nested function cannot be stored or returned; define it outside");
      return {.form = Form::constant, .name = name_of_definition(*value.scope)};
    case Kind::instance:
      for (const auto& [index, defined] : definitions_) {
        if (same(defined, value)) return {.form = Form::constant, .name = concat('#', index)};
      }
      store_instances_of(*value.node);
    case Kind::choice:
      return findings.sites.joined(mapped(value.items(), [&](const Value& x) { return layout_of(x); }));
    case Kind::opaque: refuse(value.text);
    case Kind::iterator:
    case Kind::generator: refuse(type_name(value) + " cannot be stored or returned; wrap it in list()");
    default: break;
  }
  refuse(type_name(value) + " cannot be stored or returned");
}

std::vector<Scalar> Whole::pack(const Layout& layout, const Value& value) {
  std::vector<Scalar> words;
  const auto add = [&](const Layout& part, const Value& item) {
    std::ranges::copy(pack(part, item), std::back_inserter(words));
  };
  if (value.kind == Kind::choice) {
    const auto options = mapped(value.items(), [&](const Value& option) { return pack(layout, option); });
    for (int i = 0; i < layout.words(); ++i)
      words.push_back(pick(value.scalar, mapped(options, [&](const auto& option) { return option[i]; })));
  } else if (layout.form == Form::choice) {
    const Layout own = layout_of(value);
    const auto part =
        std::ranges::find_if(layout.parts, [&](const Layout& x) { return jit::are_alike(x, own); });
    words.push_back(integer(part - layout.parts.begin()));
    add(*part, value);
    words.resize(layout.words(), integer(0));
  } else if (layout.form == Form::number) {
    if (value.scalar.is_huge()) fault(ErrorKind::overflow, overflow_message);
    words.push_back(word_for(*this, value.scalar));
  } else if (layout.form == Form::text) {
    words.push_back(text_number(value));
  } else if (layout.form == Form::stored) {
    words.push_back(value[0].scalar);
  } else if (layout.form == Form::array) {
    const View view = View::of(value);
    words = {view.block, view.address, view.item_size};
    for (const View::Axis& axis : view.axes)
      words.insert(words.end(), {axis.extent, times(*this, axis.stride, axis.step)});
  } else if (layout.form == Form::tuple) {
    for (std::size_t i = 0; i < layout.parts.size(); ++i) add(layout.parts[i], value[i]);
  }
  return words;
}

Value Whole::unpack_words(const Layout& layout, std::span<const Scalar> words) {
  switch (layout.form) {
    case Form::nothing: fault(ErrorKind::out_of_range, "there is no such item");
    case Form::unbound: return {};
    case Form::none: return none();
    case Form::text: return Value(Kind::text, {words[0]}, layout.is_numpy ? "numpy" : "");
    case Form::array: return array_from(*this, layout, words);
    case Form::constant:
      if (layout.name.starts_with('#')) return captured_item({Syntax::reference, layout.name.substr(1)});
      if (layout.name.starts_with(dtype_prefix))
        return as_dtype(string(layout.name.substr(dtype_prefix.size()))).value();
      return Value(Kind::builtin, {}, layout.name);
    case Form::number: {
      const Scalar x = from_word(*this, words[0], type_of(layout.dtype));
      return layout.is_numpy ? typed(x, layout.dtype) : x.with({});
    }
    case Form::stored: {
      Value container = stored(findings.sites.find(layout.site), layout.name, words[0]);
      if (layout.name.starts_with('#')) container.node = &class_named(layout.name);
      return container;
    }
    case Form::choice: {
      std::vector<Value> options;
      for (const Layout& part : layout.parts) {
        // The blocks of the other alternatives are null, so that a guard may look at them.
        const Scalar is_it =
            part.has_blocks() ? compare("==", words[0], integer(std::ssize(options))) : boolean(true);
        const auto own = [&](const Scalar& word) { return select(is_it, word, integer(0)); };
        options.push_back(unpack_words(part, mapped(words.subspan(1, part.words()), own)));
      }
      return choose(words[0], options);
    }
    case Form::tuple: break;
  }
  std::vector<Value> items;
  for (const Layout& part : layout.parts) {
    items.push_back(unpack_words(part, words));
    words = words.subspan(part.words());
  }
  Value parts(kinds_with_parts().contains(layout.name) ? kinds_with_parts().at(layout.name) : Kind::tuple,
              std::move(items));
  if (layout.name.starts_with('#')) parts.node = &class_named(layout.name);
  return parts;
}

Value Whole::take_result(const Layout& layout) {
  if (layout.words() > jit::most_words)
    refuse("there are too many values here; put them into an array or a list");
  std::vector<Scalar> words;
  words.reserve(layout.words());
  for (int i = 0; i < layout.words(); ++i) words.push_back(query("take", Type::integer, {integer(i)}));
  return unpack_words(layout, words);
}

void Whole::give(const std::vector<Scalar>& words) {
  if (std::ssize(words) > jit::most_words)
    refuse("there are too many values here; put them into an array or a list");
  for (std::int64_t i = 0; i < std::ssize(words); ++i) order("give", {}, {integer(i), words[i]});
}

Value Whole::call_host(const std::string& function, const Layout& result,
                       const std::vector<Value>& arguments) {
  const Value kept = keep(tuple(arguments));
  const Layout layout = layout_of(kept);
  std::vector<Scalar> operands = pack(layout, kept);
  operands.insert(operands.begin(), integer(intern(manifest.calls, {function, layout, result})));
  for (const Value& argument : kept.items()) {
    if (argument.kind == Kind::ndarray && result.form == Form::none)
      written_blocks.push_back(argument[0].scalar.variable);
  }
  const Scalar succeeded = order("call_host", Type::boolean, std::move(operands));
  pass_on_unless(function == "raise" ? boolean(false) : succeeded);
  return take_result(result);
}

Scalar Whole::text_number(const Value& value) {
  if (value.kind == Kind::choice)
    return pick(value.scalar, mapped(value.items(), [&](const Value& x) { return text_number(x); }));
  if (!is_text(value)) refuse("expected a string, but this is " + type_name(value));
  return value.kind == Kind::text ? value[0].scalar : integer(intern(manifest.texts, value.text));
}

int Whole::site_here(const std::string& name) {
  // One place in the library may make a list in one call and a tuple in another.
  for (Trail key = trail;; key.push_back(nullptr)) {
    const auto [entry, is_new] = findings.site_at.try_emplace(key, findings.sites.size());
    if (is_new) findings.sites.add(name);
    if (findings.sites[entry->second].name == name) return findings.sites.find(entry->second);
  }
}

}  // namespace hotloop::formula::detail
