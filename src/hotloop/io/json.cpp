#include "hotloop/io/json.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "hotloop/core/error.hpp"
#include "hotloop/core/input_file.hpp"
#include "hotloop/core/text.hpp"
#include "hotloop/io/utf8.hpp"

namespace hotloop::io {
namespace {

// Tells the builder how far the parser has read, which nlohmann's events do not.
struct TrackedText {
  using iterator_category = std::forward_iterator_tag;
  using value_type = char;
  using difference_type = std::ptrdiff_t;
  using pointer = const char*;
  using reference = const char&;

  const char* at;
  const char** furthest;

  reference operator*() const { return *at; }
  TrackedText& operator++() {
    *furthest = ++at;
    return *this;
  }
  bool operator==(const TrackedText& other) const { return at == other.at; }
};

// Builds the tree from the parser's events, and stops at the first that breaks a limit.
class JsonBuilder {
 public:
  explicit JsonBuilder(Json& root) : next_(&root) {}

  bool null() { return put(nullptr); }
  bool boolean(bool value) { return put(value); }
  bool number_integer(std::int64_t value) { return put(value); }
  bool number_unsigned(std::uint64_t value) { return put(value); }
  bool number_float(double value, const std::string& /*text*/) { return put(value); }
  bool string(std::string& value) { return put(std::move(value)); }
  static bool binary(Json::binary_t& /*value*/) { return false; }
  bool start_object(std::size_t /*size*/) { return open(Json::value_t::object); }
  bool start_array(std::size_t /*size*/) { return open(Json::value_t::array); }
  bool end_object() { return end_array(); }
  bool end_array() {
    open_.pop_back();
    return true;
  }
  bool key(std::string& name) {
    const auto [member, is_new] = open_.back()->get_ref<Json::object_t&>().try_emplace(name);
    next_ = &member->second;
    if (!is_new) problem_ = "the key " + quoted_text(name) + " occurs twice in one object";
    return is_new;
  }
  bool parse_error(std::size_t /*position*/, const std::string& token, const Json::exception& error) {
    // The library's text is "[id] parse error at ...: syntax error while ... - cause; last read: '...';
    // expected ...".
    std::string_view cause = error.what();
    const std::size_t dash = cause.find(" - ");
    cause.remove_prefix(dash != std::string_view::npos ? dash + 3 : cause.find(' ') + 1);
    const std::size_t quote = std::min(cause.find("; last read"), cause.find(" parsing '"));
    problem_ = "not valid JSON: " + std::string(cause.substr(0, quote));
    if (quote != std::string_view::npos) {
      // It spells a line end as <U+000A>.
      constexpr std::string_view line_end = "<U+000A>";
      const std::size_t last = token.rfind(line_end);
      std::string_view shown = token;
      if (last < token.size() - std::min(token.size(), line_end.size()))
        shown.remove_prefix(last + line_end.size());
      problem_ +=
          " at " + quoted_text(trimmed(shown.substr(shown.size() - std::min<std::size_t>(shown.size(), 24))));
    }
    return false;
  }

  [[nodiscard]] const std::string& problem() const { return problem_; }

 private:
  Json& place() { return !open_.empty() && open_.back()->is_array() ? open_.back()->emplace_back() : *next_; }
  bool put(Json value) {
    place() = std::move(value);
    return true;
  }
  bool open(Json::value_t type) {
    open_.push_back(&(place() = Json(type)));
    if (std::ssize(open_) > max_json_depth)
      problem_ = concat("nested deeper than the limit of ", max_json_depth, " levels");
    return problem_.empty();
  }

  Json* next_;
  std::vector<Json*> open_;
  std::string problem_;
};

template <class T>
void append_scalar(std::string& text, T value) {
  if constexpr (std::is_same_v<T, bool>) {
    text += value ? "true" : "false";
  } else if constexpr (std::is_integral_v<T>) {
    append_number(text, value);
  } else if (!std::isfinite(value)) {
    text += "null";
  } else {
    const std::size_t start = text.size();
    append_number(text, value);
    if (value == std::floor(value) && text.find_first_of(".e", start) == std::string::npos) text += ".0";
  }
}

template <class T>
void append_lists(std::string& text, const Array& array, int axis, const T* first) {
  if (axis == array.rank()) return append_scalar(text, *first);
  text += '[';
  for (Index i = 0; i < array.extent(axis); ++i) {
    if (i > 0) text += ", ";
    append_lists(text, array, axis + 1, first + i * array.stride(axis));
  }
  text += ']';
}

// The library's own output has spaces only where it also breaks lines.
void append_json(std::string& text, const OrderedJson& json) {
  if (json.is_binary()) {
    text.append(reinterpret_cast<const char*>(json.get_binary().data()), json.get_binary().size());
  } else if (json.is_number_float()) {
    append_scalar(text, json.get<double>());
  } else if (json.is_primitive()) {
    text += json.dump(-1, ' ', false, Json::error_handler_t::replace);
  } else {
    text += json.is_array() ? '[' : '{';
    for (auto item = json.begin(); item != json.end(); ++item) {
      if (item != json.begin()) text += ", ";
      if (json.is_object()) text += json_text(item.key()) + ": ";
      append_json(text, *item);
    }
    text += json.is_array() ? ']' : '}';
  }
}

}  // namespace

Json parse_json(std::string_view text, std::string_view name, std::int64_t first_line) {
  require(std::ssize(text) <= max_json_bytes, name, ", line ", first_line,
          ": the JSON document is larger than the limit of ", max_json_bytes, " bytes");
  text = without_byte_order_mark(text);
  require(!trimmed(text).empty(), name, " is empty, expected JSON");
  Json root;
  JsonBuilder builder(root);
  const char* furthest = text.data();
  const char* const end = text.data() + text.size();
  const bool parsed = Json::sax_parse(TrackedText{furthest, &furthest}, TrackedText{end, &furthest}, &builder,
                                      Json::input_format_t::json, /*strict=*/true, /*ignore_comments=*/true);
  if (parsed && furthest[-1] != '\0') return root;
  const std::string_view before = text.substr(0, static_cast<std::size_t>(furthest - text.data()) - 1);
  // The library takes a NUL for the end of the text.
  fail(ErrorKind::invalid_argument, name, ", line ",
       first_line + std::count(before.begin(), before.end(), '\n'), ", column ",
       before.size() - (before.rfind('\n') + 1) + 1, ": ",
       furthest[-1] == '\0' ? "found a NUL byte: the file is binary or UTF-16, expected UTF-8 text"
                            : builder.problem());
}

Json read_json(const std::string& path) {
  InputFile file(path);
  return parse_json(file.contents(max_json_bytes).text(), file.name());
}

OrderedJson json_of(const Array& array) {
  const Array host = array.to(Memory::host);
  std::string text;
  visit_dtype(host.dtype(),
              [&]<class T>(T) { append_lists(text, host, 0, static_cast<const T*>(host.raw())); });
  return OrderedJson::binary({text.begin(), text.end()});
}

std::string json_text(const OrderedJson& json) {
  std::string text;
  append_json(text, json);
  return text;
}

std::string valid_utf8(std::string_view text) {
  return parse_json(json_text(text), "text").get<std::string>();
}

}  // namespace hotloop::io
