#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <utility>

#include "hotloop/formula/detail/analysis.hpp"
#include "hotloop/formula/detail/builder.hpp"
#include "hotloop/formula/detail/emit.hpp"

namespace hotloop::formula::detail {

// Less work than this is done with no lane active, rather than jumped over.
inline constexpr double weight_worth_a_jump = 7;

// More would fill the room that a GPU has for a kernel's parameters.
inline constexpr std::size_t most_knowns_by_value = 128;

inline const char* element_type(Type type) {
  return std::array{"bool", "Integer", "float", "Real"}[static_cast<std::size_t>(type)];
}
inline const char* lanes_type(Type type) {
  return std::array{"M", "I", "F", "R"}[static_cast<std::size_t>(type)];
}

inline std::string constant_text(const Scalar& value) {
  if (value.type == Type::boolean) return value.is(1) ? "true" : "false";
  if (value.type == Type::integer) {
    const auto whole = static_cast<std::int64_t>(value.constant);
    return whole == std::numeric_limits<std::int64_t>::min() ? "Integer(INT64_MIN)"
                                                             : concat("Integer(", whole, ")");
  }
  const auto number = static_cast<double>(value.constant);
  const char* const sign = std::signbit(number) ? "-" : "";
  const char* const type = element_type(value.type);
  if (std::isnan(number)) return concat("op::not_a_number<", type, ">");
  if (std::isinf(number)) return concat(type, "(", sign, "op::infinity<", type, ">)");
  return concat(type, "(", std::hexfloat, number, ")");
}

/// The lanes that are running, and where to go when there are none.
struct Region {
  std::string mask;
  std::string finish;
};

/// Writes code as C++: scalar where nothing varies, and else on masked lanes.
class Emitter {
 public:
  explicit Emitter(const Code& code) : code_(code) {}
  Emitter(const Emitter&) = delete;
  Emitter& operator=(const Emitter&) = delete;
  virtual ~Emitter() = default;

  Emitted function() {
    line("using R [[maybe_unused]] = Lanes<Real, N>;");
    line("using F [[maybe_unused]] = Lanes<float, N>;");
    line("using I [[maybe_unused]] = Lanes<Integer, N>;");
    const bool is_all_single = has_lanes_of(code_, Type::single) && !has_lanes_of(code_, Type::real);
    line("using M = Mask<", is_all_single ? "float" : "Real", ", N>;");
    line("M m = true;");
    const std::vector<Scalar> results = code_.all_results();
    for (std::size_t i = 0; i < results.size(); ++i) line("r", i, " = 0;");
    const std::size_t arrays_go_here = text_.size();
    for (std::size_t i = 0; i < code_.kept.size(); ++i)
      line("auto& ", name(code_.kept[i]), " = kept.k", i, ";");
    if (!code_.kept.empty()) {
      nested("if (!kept.is_ready) [[unlikely]] ", [&] {
        statements(code_.first_step, {"m", "return;"});
        line("kept.is_ready = true;");
      });
    }
    statements(code_.body, {"m", "return;"});
    for (std::size_t i = 0; i < results.size(); ++i) {
      const std::string value = lanes(results[i]);
      line("r", i, " = ",
           results[i].type == Type::boolean ? concat("select(", value, ", I(1), I(0))") : value, ";");
    }
    for (const auto& [array, number] : arrays_) {
      const LocalArray& local = code_.arrays[array];
      text_.insert(arrays_go_here,
                   concat("    op::LocalArray<", element_type(std::max(local.type, Type::integer)), ", N, ",
                          local.length, "> list", number, ";\n"));
    }
    return {text_, knowns_, words_};
  }

 protected:
  template <class... Parts>
  void line(const Parts&... parts) {
    text_ += concat(std::string(2 * depth_, ' '), parts..., '\n');
  }

  /// Numbers in order of appearance, so that the text does not depend on attempts that were thrown away.
  static int renumbered(std::map<int, int>& numbers, int id) {
    return numbers.try_emplace(id, static_cast<int>(numbers.size())).first->second;
  }

  bool varies(const Scalar& value) const {
    return value.is_variable() && code_.variables[value.variable].varying;
  }
  Scalar target_of(const Statement& statement) const {
    return {code_.variables[statement.target].type, statement.target};
  }
  const char* type_of(const Scalar& value) const {
    return varies(value) ? lanes_type(value.type) : element_type(value.type);
  }

  /// Where the kernel finds the word of a known.
  const std::string& word_of(int known) {
    const auto [entry, is_new] = known_words_.try_emplace(known);
    if (is_new && knowns_.size() < most_knowns_by_value) {
      entry->second = concat("numbers[", knowns_.size(), "]");
      knowns_.push_back(known);
    } else if (is_new) {
      entry->second = concat("tables[", append_words({.bits = {0}, .knowns = {{0, known}}}), "]");
    }
    return entry->second;
  }

  std::size_t append_words(const Table& table) {
    const std::size_t offset = words_.bits.size();
    words_.bits.insert(words_.bits.end(), table.bits.begin(), table.bits.end());
    for (const auto& [place, known] : table.knowns) words_.knowns.emplace_back(offset + place, known);
    return offset;
  }

  std::string name(const Scalar& value) {
    if (value.is_known())
      return concat("op::from_word<", element_type(value.type), ">(", word_of(value.known), ")");
    return value.is_constant() ? constant_text(value) : concat("v", renumbered(variables_, value.variable));
  }
  std::string lanes(const Scalar& value) {
    return varies(value) ? name(value) : concat(lanes_type(value.type), "(", name(value), ")");
  }
  /// Operations are written for lanes, so a scalar goes in as one lane.
  std::string as_operand(const Scalar& value, bool varying) {
    return varying ? lanes(value) : concat("Lanes<", element_type(value.type), ", 1>(", name(value), ")");
  }

  std::string expression(const Statement& statement, Type type, bool varying) {
    const std::string_view operation = statement.operation;
    const std::vector<Scalar>& operands = statement.operands;
    const auto plain = [&](std::size_t i) { return varying ? lanes(operands[i]) : name(operands[i]); };
    if (operation == "copy") return plain(0);
    if (operation == "!" || operation == "negate") return (operation == "!" ? "!" : "-") + plain(0);
    if (operation == "choose") {
      return varying ? concat("select(", plain(0), ", ", plain(1), ", ", plain(2), ")")
                     : concat(plain(0), " ? ", plain(1), " : ", plain(2));
    }
    if (operation == "&&" || operation == "||") return concat(plain(0), " ", operation[0], " ", plain(1));
    if (operation[0] < 'a' || operation == "|") return concat(plain(0), " ", operation, " ", plain(1));

    std::string call = operation == "convert"       ? concat("cast<", element_type(type), ">")
                       : operation == "true_divide" ? "op::true_divide<Real>"
                                                    : concat("op::", operation);
    for (const Scalar& operand : operands)
      call += (&operand == operands.data() ? "(" : ", ") + as_operand(operand, varying);
    return call + (varying ? ")" : ")[0]");
  }

  virtual std::string value_of(const Statement& statement, const Scalar& target) {
    if (statement.action == Action::compute) return expression(statement, target.type, varies(target));
    if (statement.action == Action::argument) {
      if (target.type == Type::boolean) return concat("a", statement.number, " != 0");
      return concat(varies(target) ? "cast<" : "static_cast<", element_type(target.type), ">(a",
                    statement.number, ")");
    }
    const Scalar& index = statement.operands[0];
    if (statement.action == Action::load) {
      return concat("list", renumbered(arrays_, statement.number), ".load(", as_operand(index, varies(index)),
                    ")");
    }
    const Table& table = code_.tables[statement.number];
    if (table.loan < 0 && !table_offsets_.contains(statement.number))
      table_offsets_[statement.number] = append_words(table);
    const std::string source = table.loan >= 0
                                   ? concat("loan", table.loan)
                                   : concat("op::Words{tables + ", table_offsets_.at(statement.number), "}");
    return concat("op::look_up<", element_type(target.type), ">(", source, ", ", name(statement.operands[1]),
                  ", ", as_operand(index, varies(index)), varies(index) ? ")" : ")[0]");
  }

  void nested(const std::string& head, const std::function<void()>& inside) {
    line(head, "{");
    ++depth_;
    inside();
    --depth_;
    line("}");
  }

  void statements(const Body& body, const Region& region) {
    double weight_left = weight_of(body, 1);
    for (const Statement& statement : body) {
      weight_left -= weight_of(statement) + weight_of(statement.body, 1);
      const bool may_have_lost_lanes = write(statement, region);
      if (may_have_lost_lanes && weight_left >= weight_worth_a_jump)
        line("if (none(", region.mask, ")) ", region.finish);
    }
  }

  /// Returns whether the statement is likely to switch lanes off.
  virtual bool write(const Statement& statement, const Region& region) {
    switch (statement.action) {
      case Action::when: return when(statement, region);
      case Action::block: return block(statement, region);
      case Action::exit: exit(statement, region); break;
      case Action::check: check(statement, region); break;
      case Action::skip: line(region.mask, " &= ", lanes(statement.operands[0]), ";"); return true;
      case Action::signal: signal(statement, region); break;
      case Action::give_up:
        nested(concat("if (watch.gives_up(", region.mask, ", ", statement.number, ")) [[unlikely]] "), [&] {
          line(region.mask, " = false;");
          line(region.finish);
        });
        break;
      case Action::loop:
        nested("while (true) ", [&] {
          const Scoped inside(loop_depth_, loop_depth_ + 1);
          line("if (none(", region.mask, ")) ", region.finish);
          line("if (watch.stopped()) return;");
          statements(statement.body, region);
        });
        break;
      case Action::declare:
        for (const Scalar& variable : statement.operands)
          line(type_of(variable), " ", name(variable), " = false;");
        break;
      case Action::move: line(name(target_of(statement)), " = ", name(statement.operands[0]), ";"); break;
      case Action::store: {
        const Scalar& index = statement.operands[0];
        line("list", renumbered(arrays_, statement.number), ".store(", region.mask, ", ",
             as_operand(index, varies(index)), ", ", lanes(statement.operands[1]), ");");
        break;
      }
      default: {
        const Scalar target = target_of(statement);
        const std::string value = value_of(statement, target);
        line("const ", type_of(target), " ", name(target), " = ", value, ";");
      }
    }
    return false;
  }

  void check(const Statement& statement, const Region& region) {
    const Scalar& condition = statement.operands[0];
    const std::string holds = lanes(condition);
    const std::string fails =
        varies(condition) ? concat("any(", region.mask, " & !", holds, ")") : "!" + name(condition);
    nested(concat("if (", fails, ") [[unlikely]] "), [&] {
      line("watch.fail(", region.mask, " & !", holds, ", ", statement.number, ");");
      line(region.mask, " &= ", holds, ";");
    });
  }

  void signal(const Statement& statement, const Region& region) {
    const std::vector<Scalar>& operands = statement.operands;
    const std::string suspects = concat(region.mask, " & ", lanes(operands[0]));
    const std::string has_suspects = varies(operands[0]) ? concat("any(", suspects, ")") : name(operands[0]);
    line("if (", has_suspects, ") [[unlikely]] watch.signal(", suspects, ", ", statement.number, ", ",
         lanes(operands[1]), ", ", lanes(operands[2]), ", ", lanes(operands[3]), ");");
  }

  bool when(const Statement& statement, const Region& region) {
    const Scalar& condition = statement.operands[0];
    if (!varies(condition)) {
      nested(concat("if (", name(condition), ") "), [&] { statements(statement.body, region); });
      return false;
    }
    const int number = regions_++;
    const Region taken{concat("m", number), concat("goto after", number, ";")};
    // Leaving a loop is rare, and most rounds can skip its moves.
    const Statement& last = statement.body.back();
    const bool leaves_loop = last.action == Action::exit && open_.at(last.number).loop_depth < loop_depth_;
    const bool is_guarded = weight_of(statement.body, 1) >= (leaves_loop ? 3 : weight_worth_a_jump);
    nested("", [&] {
      line("M ", taken.mask, " = ", region.mask, " & ", name(condition), ";");
      line(region.mask, " &= !", name(condition), ";");
      if (is_guarded) line("if (none(", taken.mask, ")) ", taken.finish);
      statements(statement.body, taken);
    });
    line("after", number, ":;");
    return !leaves_loop;
  }

  bool block(const Statement& statement, const Region& region) {
    const int number = regions_++;
    const bool loses_lanes = can_escape(statement);
    const bool is_divergent = code_.divergent[statement.number];
    open_[statement.number] = {number, loop_depth_, is_divergent && loses_lanes, true};
    if (is_divergent && loses_lanes) line("M arrived", number, " = false;");
    nested("", [&] {
      if (!is_divergent) return statements(statement.body, region);
      line("M m", number, " = ", region.mask, ";");
      statements(statement.body, {concat("m", number), concat("goto after", number, ";")});
    });
    line("after", number, ":;");
    if (is_divergent && loses_lanes) line(region.mask, " = arrived", number, ";");
    return false;
  }

  void exit(const Statement& statement, const Region& region) {
    OpenBlock& block = open_.at(statement.number);
    const bool is_divergent = code_.divergent[statement.number];
    // No lane can have arrived before the first exit, so that needs no mask.
    const bool is_first = std::exchange(block.awaits_first_exit, false) && block.loop_depth == loop_depth_;
    for (const Statement& step : statement.body) {
      if (step.action == Action::move && is_divergent && !is_first) {
        const std::string target = name(target_of(step));
        const std::string value = lanes(step.operands[0]);
        line(target, " = ", target_of(step).type == Type::boolean ? "op::blend(" : "select(", region.mask,
             ", ", value, ", ", target, ");");
      } else {
        write(step, region);
      }
    }
    if (block.counts_arrivals) line("arrived", block.number, " |= ", region.mask, ";");
    line(is_divergent ? region.finish : concat("goto after", block.number, ";"));
  }

  struct OpenBlock {
    int number = 0;
    int loop_depth = 0;
    bool counts_arrivals = false;
    bool awaits_first_exit = true;
  };

  const Code& code_;
  std::string text_;
  std::map<int, int> variables_;
  std::map<int, int> arrays_;
  std::map<int, std::size_t> table_offsets_;
  std::map<int, std::string> known_words_;
  std::vector<int> knowns_;
  Table words_;
  std::map<int, OpenBlock> open_;
  int regions_ = 0;
  int loop_depth_ = 0;
  std::size_t depth_ = 2;
};

}  // namespace hotloop::formula::detail
