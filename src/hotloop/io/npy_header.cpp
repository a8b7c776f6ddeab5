#include "hotloop/io/npy_header.hpp"

#include <algorithm>
#include <charconv>
#include <limits>

#include "hotloop/core/text.hpp"

namespace hotloop::io {
namespace {

constexpr std::string_view npy_magic = "\x93NUMPY";

char npy_kind(DType dtype) {
  if (dtype == DType::boolean) return 'b';
  if (is_floating(dtype)) return 'f';
  return is_unsigned(dtype) ? 'u' : 'i';
}

// Reads the Python literal {'descr': '<f8', 'fortran_order': False, 'shape': (3, 4), }.
class NpyHeaderParser {
 public:
  NpyHeaderParser(std::string_view text, const std::string& name) : rest_(text), name_(name) {}

  NpyHeader parse() {
    unsigned seen = 0;
    expect("{");
    while (!accept("}")) {
      const std::string_view key = string();
      expect(":");
      if (key == "descr") {
        type();
        seen |= 1U;
      } else if (key == "fortran_order") {
        header_.order = accept("True") ? Order::fortran : Order::c;
        if (header_.order == Order::c) expect("False");
        seen |= 2U;
      } else if (key == "shape") {
        shape();
        seen |= 4U;
      } else {
        refuse("has the unknown key ", quoted_text(key), " in its .npy header");
      }
      if (!accept(",") && !rest_.starts_with('}')) expect(",");
    }
    if (seen != 7U) refuse("has a .npy header that lacks 'descr', 'fortran_order' or 'shape'");
    if (header_.is_complex && header_.shape.size() == max_rank)
      refuse("has more than ", max_rank - 1, " axes, which is the limit for complex numbers");
    if (header_.is_complex) header_.shape.insert(header_.order == Order::c ? header_.shape.size() : 0, 2);
    return header_;
  }

 private:
  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    fail(ErrorKind::invalid_argument, name_, " ", parts...);
  }
  [[noreturn]] void unexpected(std::string_view wanted) const {
    refuse("has a damaged .npy header: found ", quoted_text(rest_), ", expected ", wanted);
  }

  bool accept(std::string_view token) {
    rest_ = trimmed(rest_);
    if (!rest_.starts_with(token)) return false;
    rest_ = trimmed(rest_.substr(token.size()));
    return true;
  }
  void expect(std::string_view token) {
    if (!accept(token)) unexpected(token);
  }

  std::string_view string() {
    const bool opens = rest_.starts_with('\'') || rest_.starts_with('"');
    const std::size_t end = opens ? rest_.find(rest_[0], 1) : std::string_view::npos;
    if (end == std::string_view::npos) unexpected("a string");
    const std::string_view text = rest_.substr(1, end - 1);
    rest_.remove_prefix(end + 1);
    return text;
  }

  void shape() {
    // Small enough that no size in bytes overflows, even if an extent of 0 hides the others.
    Index room = std::numeric_limits<Index>::max() / 64;
    header_.shape = {};
    expect("(");
    while (!accept(")")) {
      Index extent = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), extent);
      if (error == std::errc::invalid_argument || extent < 0) unexpected("an extent");
      if (error != std::errc() || extent > room) refuse("declares more elements than any file can hold");
      if (header_.shape.size() == max_rank) refuse("has more than ", max_rank, " axes, which is the limit");
      room /= std::max<Index>(extent, 1);
      header_.shape.push_back(extent);
      rest_.remove_prefix(static_cast<std::size_t>(end - rest_.data()));
      accept("L");  // Python 2 wrote long integers so.
      if (!accept(",") && !rest_.starts_with(')')) expect(",");
    }
  }

  void type() {
    if (rest_.starts_with('[')) refuse("holds records with named fields, expected plain numbers");
    const std::string_view descr = string();
    std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
    header_.is_complex = code == "c8" || code == "c16" || code == "c32";
    if (header_.is_complex) code = code == "c8" ? "f4" : code == "c16" ? "f8" : "f16";
    header_.big_endian = descr.starts_with('>');
    for (int i = 0; i <= static_cast<int>(DType::float64); ++i) {
      header_.dtype = static_cast<DType>(i);
      header_.element_bytes = size_of(header_.dtype);
      if (code == npy_kind(header_.dtype) + std::to_string(header_.element_bytes)) return;
    }
    if (code == "f2" || (code == "f16" && sizeof(long double) == 16)) {
      header_.dtype = code == "f2" ? DType::float32 : DType::float64;
      header_.element_bytes = code == "f2" ? 2 : 16;
      return;
    }
    if (code.starts_with('O'))
      refuse("holds pickled Python objects, which are never loaded; save an array of numbers");
    refuse("holds elements of type ", quoted_text(descr), ", expected numbers");
  }

  std::string_view rest_;
  const std::string& name_;
  NpyHeader header_;
};

std::string read_header_part(InputFile& file, std::size_t count) {
  std::string bytes(count, '\0');
  require(file.read(std::as_writable_bytes(std::span(bytes))) == count, file.name(),
          " ends inside its .npy header");
  return bytes;
}

}  // namespace

bool is_npy(InputFile& file) { return file.peek(npy_magic.size()) == npy_magic; }

NpyHeader read_npy_header(InputFile& file) {
  require(!file.peek(1).empty(), file.name(), " is empty, expected a .npy file");
  require(file.peek(2) != "PK", file.name(),
          " is a .npz archive, expected one array as numpy.save writes it");
  require(is_npy(file), file.name(), " is not a .npy file: it starts with ",
          quoted_text(file.peek(npy_magic.size())));
  const int version =
      static_cast<unsigned char>(read_header_part(file, npy_magic.size() + 2)[npy_magic.size()]);
  require(version >= 1 && version <= 3, file.name(), " has .npy version ", version, ", expected 1, 2 or 3");
  const std::string length_bytes = read_header_part(file, version == 1 ? 2 : 4);
  Index length = 0;
  for (auto byte = length_bytes.rbegin(); byte != length_bytes.rend(); ++byte) {
    length = length * 256 + static_cast<unsigned char>(*byte);
  }
  require(length <= max_npy_header_bytes, file.name(), " declares a .npy header of ", length,
          " bytes, and the limit is ", max_npy_header_bytes);
  const std::string text = read_header_part(file, static_cast<std::size_t>(length));
  NpyHeader header = NpyHeaderParser(text, file.name()).parse();
  header.data_offset = std::ssize(npy_magic) + 2 + std::ssize(length_bytes) + length;
  return header;
}

std::string npy_header_text(DType dtype, const Shape& shape, Order order, bool is_complex) {
  constexpr std::size_t alignment = 64;
  std::string text =
      concat("{'descr': '", size_of(dtype) == 1 ? '|' : '<', is_complex ? 'c' : npy_kind(dtype),
             size_of(dtype) * (is_complex ? 2 : 1),
             "', 'fortran_order': ", order == Order::c ? "False" : "True", ", 'shape': ", shape, ", }");
  text.append(alignment - 1 - (npy_magic.size() + 4 + text.size()) % alignment, ' ');
  text += '\n';
  const std::string version_and_length = {1, 0, static_cast<char>(text.size() % 256),
                                          static_cast<char>(text.size() / 256)};
  return std::string(npy_magic) + version_and_length + text;
}

}  // namespace hotloop::io
