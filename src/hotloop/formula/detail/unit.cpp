// Wraps the emitted statements in a functor, and that in a call of one of the patterns.
#include "hotloop/formula/detail/unit.hpp"

#include <algorithm>
#include <bit>
#include <functional>
#include <set>

#include "hotloop/formula/detail/analysis.hpp"
#include "hotloop/formula/detail/lower.hpp"
#include "hotloop/formula/formula.hpp"

namespace hotloop::formula {
namespace detail {
namespace {

constexpr double rounds_of_a_loop = 100;                // a guess, which only decides how work is shared out
constexpr std::uint64_t most_words_in_lists = 1 << 17;  // a megabyte of stack, over all lanes
constexpr double nanoseconds_per_weight = 0.02;

std::string cpp_type(DType dtype) {
  if (is_floating(dtype)) return dtype == DType::float32 ? "float" : "double";
  return dtype == DType::boolean ? "bool" : concat("std::", name_of(dtype), "_t");
}

std::string lane_type(DType dtype) { return cpp_type(dtype == DType::boolean ? DType::uint8 : dtype); }
const char* result_type(const Scalar& result) {
  return result.type == Type::real ? "Real" : result.type == Type::single ? "float" : "Integer";
}

/// What stands for float64 in the code.
DType widest_float(const Signature& signature) { return signature.precision.value_or(DType::float64); }

/// item(i) for each i in a range, end to end.
std::string each(std::size_t begin, std::size_t end, const std::function<std::string(std::size_t)>& item) {
  std::string text;
  for (std::size_t i = begin; i < end; ++i) text += item(i);
  return text;
}

std::string without_first_comma(const std::string& list) { return list.empty() ? list : list.substr(2); }

std::string types_list(const std::vector<DType>& dtypes) {
  return "Types<" +
         without_first_comma(each(0, dtypes.size(), [&](auto i) { return ", " + cpp_type(dtypes[i]); })) +
         ">";
}

/// The member function that holds the user's code.
std::string evaluate_member(const Code& code, std::size_t arguments, const std::string& statements) {
  const std::vector<Scalar> results = code.all_results();
  const std::string kept =
      code.kept.empty()
          ? ""
          : concat("  template <int N>\n  struct Kept {\n",
                   each(0, code.kept.size(),
                        [&](auto i) {
                          return concat("    Lanes<", result_type(code.kept[i]), ", N> k", i, ";\n");
                        }),
                   "    bool is_ready;\n  };\n");
  return concat(
      kept, "  template <int N, class W", each(0, arguments, [](auto i) { return concat(", class A", i); }),
      ">\n", "  HOTLOOP_INLINE void evaluate(W& watch", kept.empty() ? "" : ", Kept<N>& kept",
      each(0, arguments, [](auto i) { return concat(", const A", i, "& a", i); }),
      each(0, results.size(),
           [&](auto i) { return concat(", Lanes<", result_type(results[i]), ", N>& r", i); }),
      ") const {\n    namespace op = hotloop::formula::op;\n    using op::Integer;\n", statements, "  }\n");
}

/// Enough lanes to hide the latency of a chain of arithmetic. Long code gets fewer, as it has independent
/// work of its own and would only spill and be slow to compile. So does code whose lists would fill the
/// stack.
std::string lane_count(const Code& code, const Signature& signature) {
  std::set<int> lists;
  for_each_statement(code.body, [&](const Statement& statement) {
    if (statement.action == Action::load) lists.insert(statement.number);
  });
  std::uint64_t words = 1;
  for (const int list : lists) words += code.arrays[list].length;
  if (words > most_words_in_lists) {
    fail(ErrorKind::unsupported, "the function's local lists and their copies have ", words,
         " items; at most ", most_words_in_lists, " are supported");
  }
  const auto most_lanes =
      std::min<std::uint64_t>(signature.most_lanes, std::bit_floor(most_words_in_lists / words));
  const double weight = weight_of(code.body, 1);
  // Look-ups do not wait for each other, unless a loop chains them, and their indices take registers.
  const bool only_looks_up = has_action(code.body, Action::look_up) && !has_action(code.body, Action::loop);
  const int registers = weight > 1500 ? 1 : weight > 400 || only_looks_up ? 2 : 4;
  const DType widest = has_lanes_of(code, Type::integer) ? DType::float64
                       : has_lanes_of(code, Type::real) || !has_lanes_of(code, Type::single)
                           ? widest_float(signature)
                           : DType::float32;
  // Even on a CPU with few registers: spilling some costs less than waiting on one chain of arithmetic.
  return concat("std::min(", most_lanes, ", Target<Exec>::lanes<", cpp_type(widest), "> * tuned<Exec>(",
                registers, ", 1))");
}

class UnitWriter {
 public:
  UnitWriter(const Code& code, const Emitted& emitted, const Signature& signature)
      : code_(code), emitted_(emitted), signature_(signature), numbers_(emitted.knowns.size()) {
    for (std::size_t i = 0; i < signature.inputs.size(); ++i) {
      const DType dtype = signature.inputs[i].dtype;
      if (i < signature.carried) {
        arguments_ += concat(", state.s", i);
      } else if (signature.inputs[i].varying) {
        inputs_.push_back(dtype);
        parameters_ += concat(", const Lanes<", lane_type(dtype), ", N>& a", i);
        arguments_ += concat(", a", i);
      } else {
        arguments_ += concat(", formula::op::from_word<", is_floating(dtype) ? "double" : "Integer",
                             ">(numbers[", numbers_++, "])");
      }
    }
    for (std::size_t i = 0; i < signature.loans.size(); ++i) {
      loans_ += concat("    [[maybe_unused]] const auto* const loan", i, " = reinterpret_cast<const ",
                       lane_type(signature.loans[i]), "*>(numbers[", numbers_++, "]);\n");
    }
    parameters_ +=
        each_output([&](auto i) { return concat(", Lanes<", lane_type(outputs_[i]), ", N>& o", i); });
  }

  std::string text() const {
    static constexpr std::array headers{"map", "accumulate", "reduce", "scan"};
    const bool is_scan = signature_.pattern == Pattern::scan;
    const bool on_host = signature_.memory == Memory::host;
    const std::string head = concat(
        "#include \"hotloop/formula/detail/", on_host ? "on_host" : "on_device", ".hpp\"\n",
        "#include \"hotloop/array/", headers.at(static_cast<std::size_t>(signature_.pattern)), ".hpp\"\n\n",
        "namespace {\nusing namespace hotloop;\nusing namespace hotloop::formula::detail;\n",
        "using Space = ", on_host ? "OnHost" : "OnDevice", ";\nusing Exec = Space::Exec;\n",
        "using Real = ", cpp_type(widest_float(signature_)), ";\nusing Integer = std::int64_t;\n\n");
    std::vector<DType> stored = outputs_;
    if (gives_up_) stored.push_back(DType::boolean);
    const std::string functor =
        concat("struct Generated : FunctorBase<Space, ", numbers_, "> {\n  using FunctorBase::FunctorBase;\n",
               "  using Inputs = ", types_list(inputs_), ";\n  using Outputs = ", types_list(stored), ";\n",
               "  static constexpr int lanes = ", lane_count(code_, signature_), ";\n",
               "  static constexpr double nanoseconds = ", nanoseconds(), ";\n\n",
               evaluate_member(code_, signature_.inputs.size(), loans_ + emitted_.text), "\n",
               is_scan ? scan_members() : call_operator());
    return concat(head, functor, "};\n}  // namespace\n\nextern \"C\" void ", entry_symbol,
                  "(const Launch& launch) {\n  const Exec exec = Space::instance(*launch.executor);\n  ",
                  pattern_call(), ";\n}\n");
  }

 private:
  std::string each_output(const std::function<std::string(std::size_t)>& item) const {
    return each(0, outputs_.size(), item);
  }

  double nanoseconds() const {
    return std::min(0.2 + nanoseconds_per_weight * weight_of(code_.body, rounds_of_a_loop), 1e6);
  }

  std::string evaluation() const {
    const std::vector<Scalar> results = code_.all_results();
    return concat(
        each(0, results.size(),
             [&](auto i) { return concat("    Lanes<", result_type(results[i]), ", N> r", i, ";\n"); }),
        "    Watch<N> watch{*this, position};\n    evaluate<N>(watch", keeps_ ? ", kept" : "", arguments_,
        each(0, results.size(), [](auto i) { return concat(", r", i); }), ");\n", each_output([&](auto i) {
          return concat("    o", i, " = cast<", lane_type(outputs_[i]), ">(r", i, ");\n");
        }));
  }

  std::string call_operator() const {
    return concat("  template <int N>\n  HOTLOOP_INLINE void operator()(", keeps_ ? "Kept<N>& kept, " : "",
                  "const Position<N>& position", parameters_,
                  gives_up_ ? ", Lanes<std::uint8_t, N>& given_up" : "", ") const {\n", evaluation(),
                  gives_up_ ? "    given_up = watch.given_up();\n" : "", "  }\n");
  }

  std::string scan_members() const {
    const std::vector<DType> state = state_dtypes(code_, signature_);
    const auto part = [&](auto i) { return concat("Lanes<", lane_type(state[i]), ", N>"); };
    return concat(
        "  static constexpr bool few_cells = lanes == ", signature_.most_lanes, " && lanes < 64;\n",
        "  using Cells = ", types_list(state),
        ";\n  using Finals = Cells;\n  template <int N>\n  struct State {\n",
        each_output([&](auto i) { return concat("    ", part(i), " s", i, ";\n"); }),
        keeps_ ? "    Kept<N> kept;\n" : "", "  };\n  template <int N, class... Initial>\n",
        "  HOTLOOP_INLINE void start(State<N>& state, const Position<N>&, const Initial&... initial) const "
        "{\n",
        "    state = {initial...};\n  }\n  template <int N>\n",
        "  HOTLOOP_INLINE void step(State<N>& state, const Position<N>& position", parameters_, ") const {\n",
        keeps_ ? "    Kept<N>& kept = state.kept;\n" : "", evaluation(), each_output([&](auto i) {
          return concat("    state.s", i, " = cast<", lane_type(state[i]), ">(r", state.size() + i, ");\n");
        }),
        "  }\n  template <int N>\n  HOTLOOP_INLINE void finish(const State<N>& state, const Position<N>&",
        each_output([&](auto i) { return concat(", ", part(i), "& f", i); }), ") const {\n",
        each_output([](auto i) { return concat("    f", i, " = state.s", i, ";\n"); }), "  }\n");
  }

  std::string pattern_call() const {
    switch (signature_.pattern) {
      case Pattern::map:
        return "map(exec, Generated(launch), launch.inputs, launch.outputs, \"hotloop::formula::map\")";
      case Pattern::accumulate:
        return "accumulate(exec, Generated(launch), launch.inputs, launch.outputs, "
               "{.axis = launch.axes[0], .initial = launch.initial, .totals = launch.finals})";
      case Pattern::reduce:
        return concat("reduce<Reduction::", name_of(signature_.reduction),
                      ">(exec, Generated(launch), launch.inputs, launch.outputs, {.axes = launch.axes})");
      case Pattern::scan: break;
    }
    return "scan(exec, Generated(launch), {launch.initial, launch.inputs, launch.outputs, launch.finals}, "
           "{.axis = "
           "launch.axes[0]})";
  }

  const Code& code_;
  const Emitted& emitted_;
  const Signature& signature_;
  const std::vector<DType>& outputs_ = code_.result_dtypes;
  bool gives_up_ = has_action(code_.body, Action::give_up);
  bool keeps_ = !code_.kept.empty();
  std::vector<DType> inputs_;
  std::string parameters_;
  std::string arguments_;
  std::string loans_;
  std::size_t numbers_;
};

}  // namespace

std::vector<DType> state_dtypes(const Code& code, const Signature& signature) {
  std::vector<DType> dtypes;
  for (const Scalar& part : code.next_state) {
    const DType whole = part.type == Type::boolean ? DType::boolean : DType::int64;
    dtypes.push_back(is_float(part.type) ? widest_float(signature) : whole);
  }
  return dtypes;
}

std::string translation_unit(const Code& code, const Emitted& emitted, const Signature& signature) {
  return UnitWriter(code, emitted, signature).text();
}

}  // namespace detail

std::string functor_source(const Program& program, const std::string& name, DType precision,
                           std::optional<std::size_t> results) {
  using detail::each;
  const std::size_t arity = program.parameters.size();
  require(arity > 0 && is_floating(precision), "a functor takes one or more lanes of float32 or float64");
  const detail::Code code =
      detail::lower(program, {.inputs = {arity, {precision}}, .stored_floats = precision});
  const std::size_t count = code.results.size();
  if (code.returns_tuple && !results)
    fail(ErrorKind::unsupported, "the function returns a tuple; expected one number");
  require(count == results.value_or(1), "the function returns ", count, " numbers; expected ",
          results.value_or(1));

  const detail::Emitted emitted = detail::emit(code);
  const std::vector<std::int64_t>& words = emitted.words.bits;
  const std::string tables = each(0, words.size(), [&](auto i) {
    return concat("Integer(", static_cast<std::uint64_t>(words[i]), "U), ");
  });
  return concat(
      "#include \"hotloop/formula/operations.hpp\"\n\nstruct ", name,
      " {\n  using Real = double;\n  using Integer = std::int64_t;\n  using T = ",
      detail::cpp_type(precision), ";\n  template <class U, int N>\n  using Lanes = hotloop::Lanes<U, N>;\n",
      detail::evaluate_member(
          code, arity,
          "    using hotloop::Mask, hotloop::cast, hotloop::any, hotloop::none;\n" +
              (words.empty() ? "" : "    static const Integer tables[] = {" + tables + "};\n") +
              emitted.text),
      "  template <int N>\n  HOTLOOP_INLINE void operator()(const Lanes<T, N>* in, Lanes<T, N>* out) const "
      "{\n",
      each(0, count,
           [&](auto i) {
             return concat("    Lanes<", detail::result_type(code.results[i]), ", N> r", i, ";\n");
           }),
      "    hotloop::Mask<T, N> failed = false;\n",
      "    const hotloop::formula::op::Failures<T, N> watch{failed};\n    evaluate<N>(watch",
      each(0, arity, [](auto i) { return concat(", in[", i, "]"); }),
      each(0, count, [](auto i) { return concat(", r", i); }), ");\n",
      each(0, count,
           [](auto i) {
             return concat("    out[", i,
                           "] = select(failed, hotloop::formula::op::not_a_number<T>, hotloop::cast<T>(r", i,
                           "));\n");
           }),
      "  }\n",
      results
          ? ""
          : "  template <int N, class... More>\n"
            "  HOTLOOP_INLINE Lanes<T, N> operator()(const Lanes<T, N>& first, const More&... more) const {\n"
            "    const Lanes<T, N> in[] = {first, more...};\n    Lanes<T, N> out;\n"
            "    (*this)(in, &out);\n    return out;\n  }\n",
      "};\n");
}

}  // namespace hotloop::formula
