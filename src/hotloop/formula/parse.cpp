#include "hotloop/formula/parse.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <initializer_list>
#include <utility>

#include "hotloop/core/error.hpp"

namespace hotloop::formula {
namespace {

// These keep the recursion of the parser, and of whatever walks its tree, well inside the stack.
constexpr int most_nesting = 100;
constexpr int most_tokens = 2000;

enum class TokenKind : std::uint8_t { end, number, word, symbol };

struct Token {
  TokenKind kind = TokenKind::end;
  std::string_view text;
  int line = 1;
  int column = 0;
};

bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// Bytes past ASCII count as letters, so that Greek names work.
bool is_letter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || static_cast<unsigned char>(c) > 127;
}

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

class Parser {
 public:
  explicit Parser(std::string_view text)
      : text_(text), source_{Syntax::source, "formula", {Node{Syntax::string, std::string(text)}}, 1} {
    advance();
  }

  Program program() {
    Node body{Syntax::block};
    while (accept(";")) continue;
    while (starts_assignment()) body.children.push_back(assignment());
    const Token start = token_;
    body.children.push_back(node(start, Syntax::return_, "", expression_list()));
    while (accept(";")) continue;
    if (token_.kind != TokenKind::end) refuse_token("an operator");
    return wrap(std::move(body));
  }

 private:
  /// Makes the body a function of its parameters, and the program a call of it.
  Program wrap(Node body) const {
    Program program{Node{Syntax::call, "", {Node{Syntax::reference, "0"}}}, {}, parameters_};
    Node formals{Syntax::block};
    Node locals{Syntax::block};
    for (const std::string& name : parameters_) {
      program.entry.children.push_back({Syntax::parameter, std::to_string(formals.children.size())});
      formals.children.push_back({Syntax::formal, name, {Node{Syntax::string}}});
    }
    for (const std::string& name : known_) locals.children.push_back({Syntax::name, name});
    const Node nothing{Syntax::block};
    Node function{Syntax::function, "formula", {formals, locals, std::move(body), nothing}};
    program.definitions.push_back({Syntax::closure, "", {std::move(function), nothing, nothing, source_}});
    return program;
  }

  template <class... Children>
  static Node node(const Token& at, Syntax kind, std::string_view text, Children... children) {
    Node result{kind, std::string(text), {}, at.line, at.column};
    (result.children.push_back(std::move(children)), ...);
    return result;
  }

  [[noreturn]] void refuse(const Token& at, const std::string& message) const {
    fail(ErrorKind::invalid_argument, describe({&source_, at.line, at.column}, message));
  }

  [[noreturn]] void refuse_token(const std::string& expected) const {
    if (token_.text == "^") refuse(token_, "write a power with **, not ^");
    const std::string found =
        token_.kind == TokenKind::end ? "the end of the formula" : "'" + std::string(token_.text) + "'";
    refuse(token_, "expected " + expected + ", but found " + found);
  }

  char peek(std::size_t ahead = 0) const {
    return position_ + ahead < text_.size() ? text_[position_ + ahead] : '\0';
  }

  void skip_blanks() {
    for (; peek() == ' ' || peek() == '\t' || peek() == '\r' || peek() == '\n'; ++position_) {
      if (peek() == '\n') {
        ++line_;
        line_start_ = position_ + 1;
      }
    }
  }

  TokenKind scan_token() {
    if (position_ == text_.size()) return TokenKind::end;
    if (is_digit(peek()) || (peek() == '.' && is_digit(peek(1)))) {
      while (is_digit(peek()) || peek() == '.') ++position_;
      const std::size_t sign = peek(1) == '+' || peek(1) == '-' ? 1 : 0;
      if ((peek() == 'e' || peek() == 'E') && is_digit(peek(1 + sign))) position_ += 1 + sign;
      while (is_digit(peek())) ++position_;
      return TokenKind::number;
    }
    if (is_letter(peek())) {
      while (is_letter(peek()) || is_digit(peek()) || peek() == '.') ++position_;
      return TokenKind::word;
    }
    position_ += is_among(text_.substr(position_, 2), {"**", "//", "<=", ">=", "==", "!="}) ? 2 : 1;
    return TokenKind::symbol;
  }

  Token advance() {
    skip_blanks();
    const std::size_t start = position_;
    const TokenKind kind = scan_token();
    const Token next{kind, text_.substr(start, position_ - start), line_,
                     static_cast<int>(start - line_start_)};
    require(++tokens_ <= most_tokens, "a formula may have at most ", most_tokens,
            " names, numbers and signs");
    return std::exchange(token_, next);
  }

  bool accept(std::string_view text) {
    if (token_.text != text) return false;
    advance();
    return true;
  }

  void expect(std::string_view text) {
    if (!accept(text)) refuse_token("'" + std::string(text) + "'");
  }

  bool starts_assignment() {
    skip_blanks();
    return token_.kind == TokenKind::word && peek() == '=' && peek(1) != '=';
  }

  bool is_known(std::string_view name) const {
    return std::find(known_.begin(), known_.end(), name) != known_.end();
  }

  Node assignment() {
    const Token target = advance();
    expect("=");
    Node value = expression();
    expect(";");
    if (!is_known(target.text)) known_.emplace_back(target.text);
    return node(target, Syntax::assign, "", std::move(value), node(target, Syntax::name, target.text));
  }

  Node expression_list() {
    Node tuple = node(token_, Syntax::tuple, "");
    tuple.children.push_back(expression());
    while (accept(",")) tuple.children.push_back(expression());
    if (tuple.children.size() == 1) return std::move(tuple.children[0]);
    return tuple;
  }

  Node nested(Node (Parser::*rule)()) {
    if (++nesting_ > most_nesting) refuse(token_, "the formula is nested too deeply");
    Node result = (this->*rule)();
    --nesting_;
    return result;
  }

  Node expression() { return nested(&Parser::conditional); }

  Node conditional() {
    Node value = disjunction();
    const Token at = token_;
    if (!accept("if")) return value;
    Node test = disjunction();
    expect("else");
    return node(at, Syntax::conditional, "", std::move(test), std::move(value), expression());
  }

  Node chain(Syntax kind, std::initializer_list<std::string_view> operators, Node (Parser::*operand)()) {
    Node left = (this->*operand)();
    while (is_among(token_.text, operators)) {
      const Token at = advance();
      left = node(at, kind, at.text, std::move(left), (this->*operand)());
    }
    return left;
  }

  Node disjunction() { return chain(Syntax::logical, {"or"}, &Parser::conjunction); }
  Node conjunction() { return chain(Syntax::logical, {"and"}, &Parser::inversion); }
  Node bitwise_or() { return chain(Syntax::binary, {"|"}, &Parser::bitwise_and); }
  Node bitwise_and() { return chain(Syntax::binary, {"&"}, &Parser::sum); }
  Node sum() { return chain(Syntax::binary, {"+", "-"}, &Parser::product); }
  Node product() { return chain(Syntax::binary, {"*", "/", "//", "%"}, &Parser::factor); }

  Node inversion() {
    const Token at = token_;
    return accept("not") ? node(at, Syntax::unary, "not", nested(&Parser::inversion)) : comparison();
  }

  Node comparison() {
    Node links = node(token_, Syntax::compare, "");
    links.children.push_back(bitwise_or());
    while (is_among(token_.text, {"<", "<=", ">", ">=", "==", "!="})) {
      const Token at = advance();
      links.children.push_back(node(at, Syntax::keyword, at.text, bitwise_or()));
    }
    if (links.children.size() == 1) return std::move(links.children[0]);
    return links;
  }

  Node factor() {
    const Token sign = token_;
    if (accept("-") || accept("+")) return node(sign, Syntax::unary, sign.text, nested(&Parser::factor));
    // As on NumPy's arrays, ~ of a comparison is its opposite.
    if (accept("~"))
      return node(sign, Syntax::call, "", node(sign, Syntax::builtin, "invert"), nested(&Parser::factor));
    Node base = atom();
    const Token at = token_;
    if (!accept("**")) return base;
    return node(at, Syntax::binary, "**", std::move(base), nested(&Parser::factor));
  }

  Node atom() {
    if (token_.kind == TokenKind::number) return number(advance());
    if (token_.kind == TokenKind::word && !is_among(token_.text, {"and", "or", "not", "if", "else"})) {
      const Token word = advance();
      return accept("(") ? call(word) : variable(word);
    }
    if (!accept("(")) refuse_token("a number, a name or '('");
    Node inside = expression();
    expect(")");
    return inside;
  }

  Node number(const Token& at) const {
    double value = 0;
    const auto [stop, status] = std::from_chars(at.text.begin(), at.text.end(), value);
    if (stop != at.text.end() || status != std::errc{})
      refuse(at, "this is not a number that float64 can hold");
    const bool whole = std::all_of(at.text.begin(), at.text.end(), is_digit);
    return node(at, whole ? Syntax::integer : Syntax::real, at.text);
  }

  static std::string_view without_module(std::string_view name) {
    for (const std::string_view prefix : {"math.", "np.", "numpy."}) {
      if (name.starts_with(prefix)) return name.substr(prefix.size());
    }
    return name;
  }

  Node call(const Token& word) {
    std::string name(word.text);
    if (name.starts_with("np.")) name.replace(0, 2, "numpy");
    Node result = node(word, Syntax::call, "", node(word, Syntax::builtin, name));
    while (!accept(")")) {
      result.children.push_back(expression());
      if (token_.text != ")" && !accept(",")) refuse_token("',' or ')'");
    }
    return result;
  }

  Node variable(const Token& word) {
    if (is_known(word.text)) return node(word, Syntax::name, word.text);
    const std::string_view name = without_module(word.text);
    if (name == "pi") return node(word, Syntax::real, "3.141592653589793");
    if (name == "e" && name != word.text) return node(word, Syntax::real, "2.718281828459045");
    if (is_among(name, {"inf", "nan"})) return node(word, Syntax::real, name);
    if (is_among(name, {"True", "False"})) return node(word, Syntax::boolean, name == "True" ? "1" : "0");
    known_.emplace_back(word.text);
    parameters_.emplace_back(word.text);
    return node(word, Syntax::name, word.text);
  }

  std::string_view text_;
  Node source_;
  Token token_;
  std::size_t position_ = 0;
  std::size_t line_start_ = 0;
  int line_ = 1;
  int tokens_ = 0;
  int nesting_ = 0;
  std::vector<std::string> known_;
  std::vector<std::string> parameters_;
};

}  // namespace

Program parse(std::string_view text) { return Parser(text).program(); }

}  // namespace hotloop::formula
