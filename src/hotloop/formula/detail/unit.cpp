// Wraps the emitted statements in a functor, and that in a call of one of the patterns.
#include "hotloop/formula/detail/unit.hpp"

#include <algorithm>
#include <bit>
#include <functional>
#include <set>

#include "hotloop/formula/detail/analysis.hpp"
#include "hotloop/formula/detail/emit.hpp"
#include "hotloop/formula/detail/stragglers.hpp"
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
const char* result_type(const Scalar& result) { return result.type == Type::real ? "Real" : "Integer"; }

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
std::string evaluate_member(const Code& code, std::size_t arguments, const std::string& preamble) {
  const std::size_t results = code.results.size();
  return concat("  template <int N, class W",
                each(0, arguments, [](auto i) { return concat(", class A", i); }), ">\n",
                "  HOTLOOP_INLINE void evaluate(W& watch",
                each(0, arguments, [](auto i) { return concat(", const A", i, "& a", i); }),
                each(0, results,
                     [&](auto i) { return concat(", Lanes<", result_type(code.results[i]), ", N>& r", i); }),
                ") const {\n    namespace op = hotloop::formula::op;\n    using op::Integer;\n", preamble,
                emit(code), "  }\n");
}

/// Enough lanes to hide the latency of a chain of arithmetic. Long code gets fewer, as it has independent
/// work of its own and would only spill and be slow to compile. So does code whose lists would fill the
/// stack.
std::string lane_count(const Code& code, const Signature& signature) {
  bool has_integers = false;
  std::set<int> lists;
  for_each_statement(code.body, [&](const Statement& statement) {
    if (statement.action == Action::load) lists.insert(statement.number);
    if (statement.target < 0) return;
    const Variable& variable = code.variables[statement.target];
    has_integers = has_integers || (variable.varying && variable.type == Type::integer);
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
  return concat("std::min(", most_lanes, ", Target<Exec>::lanes<",
                cpp_type(has_integers ? DType::float64 : signature.precision), "> * std::min(", registers,
                ", Target<Exec>::registers))");
}

class UnitWriter {
 public:
  UnitWriter(const Code& code, const Signature& signature)
      : code_(code), signature_(signature), outputs_(output_dtypes(code, signature)) {
    for (std::size_t i = 0; i < signature.inputs.size(); ++i) {
      const auto [dtype, varying] = signature.inputs[i];
      if (i < signature.carried) {
        arguments_ += concat(", state.s", i);
      } else if (varying) {
        inputs_.push_back(dtype);
        parameters_ += concat(", const Lanes<", lane_type(dtype), ", N>& a", i);
        arguments_ += concat(", a", i);
      } else {
        arguments_ += is_floating(dtype) ? concat(", real_number(", numbers_, ")")
                                         : concat(", numbers[", numbers_, "]");
        ++numbers_;
      }
    }
    for (std::size_t i = 0; i < signature.loans.size(); ++i) {
      const std::string element = lane_type(signature.loans[i].dtype);
      loans_ += concat("    const op::Loan<", element, "> loan", i, "{reinterpret_cast<const ", element,
                       "*>(numbers[", numbers_++, "]), ", signature.loans[i].length, "};\n");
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
        "using Real = ", cpp_type(signature_.precision), ";\nusing Integer = std::int64_t;\n\n");
    std::vector<DType> stored = outputs_;
    if (gives_up_) stored.push_back(DType::boolean);
    const std::string functor =
        concat("struct Generated : FunctorBase<Space, ", numbers_, "> {\n  using FunctorBase::FunctorBase;\n",
               "  using Inputs = ", types_list(inputs_), ";\n  using Outputs = ", types_list(stored), ";\n",
               "  static constexpr int lanes = ", lane_count(code_, signature_), ";\n",
               "  static constexpr double nanoseconds = ", nanoseconds(), ";\n\n",
               evaluate_member(code_, signature_.inputs.size(), loans_), "\n",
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
    return concat(each_output([&](auto i) {
                    return concat("    Lanes<", result_type(code_.results[i]), ", N> r", i, ";\n");
                  }),
                  "    Watch<N> watch{*this, position};\n    evaluate<N>(watch", arguments_,
                  each_output([](auto i) { return concat(", r", i); }), ");\n", each_output([&](auto i) {
                    return concat("    o", i, " = cast<", lane_type(outputs_[i]), ">(r", i, ");\n");
                  }));
  }

  std::string call_operator() const {
    return concat("  template <int N>\n  HOTLOOP_INLINE void operator()(const Position<N>& position",
                  parameters_, gives_up_ ? ", Lanes<std::uint8_t, N>& given_up" : "", ") const {\n",
                  evaluation(), gives_up_ ? "    given_up = watch.given_up();\n" : "", "  }\n");
  }

  std::string scan_members() const {
    return concat(
        "  static constexpr bool few_cells = lanes == ", signature_.most_lanes, " && lanes < 64;\n",
        "  using Cells = Outputs;\n  using Finals = Types<>;\n  template <int N>\n  struct State {\n",
        each_output([&](auto i) { return concat("    Lanes<", lane_type(outputs_[i]), ", N> s", i, ";\n"); }),
        "  };\n  template <int N, class... Initial>\n",
        "  HOTLOOP_INLINE void start(State<N>& state, const Position<N>&, const Initial&... initial) const "
        "{\n",
        "    state = {initial...};\n  }\n  template <int N>\n",
        "  HOTLOOP_INLINE void step(State<N>& state, const Position<N>& position", parameters_, ") const {\n",
        evaluation(), each_output([](auto i) { return concat("    state.s", i, " = o", i, ";\n"); }),
        "  }\n  template <int N>\n  HOTLOOP_INLINE void finish(const State<N>&, const Position<N>&) const "
        "{}\n");
  }

  const char* pattern_call() const {
    switch (signature_.pattern) {
      case Pattern::map:
        return "map(exec, Generated(launch), launch.inputs, launch.outputs, \"hotloop::formula::map\")";
      case Pattern::accumulate:
        return "accumulate(exec, Generated(launch), launch.inputs, launch.outputs, "
               "{.axis = launch.axes[0], .initial = launch.initial, .totals = launch.finals})";
      case Pattern::sum:
        return "reduce(exec, Generated(launch), launch.inputs, launch.outputs, {.axes = launch.axes})";
      case Pattern::scan: break;
    }
    return "scan(exec, Generated(launch), {launch.initial, launch.inputs, launch.outputs}, {.axis = "
           "launch.axes[0]})";
  }

  const Code& code_;
  const Signature& signature_;
  std::vector<DType> outputs_;
  bool gives_up_ = has_action(code_.body, Action::give_up);
  std::vector<DType> inputs_;
  std::string parameters_;
  std::string arguments_;
  std::string loans_;
  int numbers_ = 0;
};

}  // namespace

Code lower(const Program& program, const Signature& signature) {
  std::vector<Parameter> parameters;
  for (const auto [dtype, varying] : signature.inputs) {
    const Type type = is_floating(dtype)        ? Type::real
                      : dtype == DType::boolean ? Type::boolean
                                                : Type::integer;
    parameters.push_back({type, varying, dtype == DType::uint64});
  }
  Code code = lower(program, std::move(parameters), signature.carried);
  if (signature.pattern == Pattern::map && signature.memory == Memory::host) allow_giving_up(code);
  return code;
}

std::vector<DType> output_dtypes(const Code& code, const Signature& signature) {
  const bool adds = signature.pattern == Pattern::accumulate || signature.pattern == Pattern::sum;
  std::vector<DType> dtypes;
  for (const Scalar& result : code.results) {
    const DType whole = result.type == Type::boolean && !adds ? DType::boolean : DType::int64;
    dtypes.push_back(result.type == Type::real ? signature.precision : whole);
  }
  return dtypes;
}

std::string translation_unit(const Code& code, const Signature& signature) {
  return UnitWriter(code, signature).text();
}

}  // namespace detail

std::string functor_source(const Program& program, const std::string& name, DType precision) {
  using detail::each;
  const std::size_t arity = program.parameters.size();
  require(arity > 0 && is_floating(precision), "a functor takes one or more lanes of float32 or float64");
  detail::Code code = detail::lower(program, std::vector<detail::Parameter>(arity));
  if (code.returns_tuple) fail(ErrorKind::unsupported, "the function returns a tuple; expected one number");

  const std::vector<std::int64_t> words = detail::packed_tables(code);
  const std::string tables = each(0, words.size(), [&](auto i) {
    return concat("Integer(", static_cast<std::uint64_t>(words[i]), "U), ");
  });
  const bool gives_real = code.results[0].type == detail::Type::real;
  return concat("#include \"hotloop/formula/operations.hpp\"\n\nstruct ", name,
                " {\n  using Real = ", detail::cpp_type(precision), ";\n  using Integer = std::int64_t;\n",
                "  template <class T, int N>\n  using Lanes = hotloop::Lanes<T, N>;\n",
                detail::evaluate_member(
                    code, arity,
                    "    using hotloop::Mask, hotloop::cast, hotloop::any, hotloop::none;\n" +
                        (words.empty() ? "" : "    static const Integer tables[] = {" + tables + "};\n")),
                "  template <int N>\n  HOTLOOP_INLINE Lanes<Real, N> operator()(",
                detail::without_first_comma(
                    each(0, arity, [](auto i) { return concat(", const Lanes<Real, N>& a", i); })),
                ") const {\n    Lanes<", gives_real ? "Real" : "Integer", ", N> result;\n",
                "    hotloop::Mask<Real, N> failed = false;\n",
                "    const hotloop::formula::op::Failures<Real, N> watch{failed};\n    evaluate<N>(watch",
                each(0, arity, [](auto i) { return concat(", a", i); }), ", result);\n",
                "    return select(failed, hotloop::formula::op::not_a_number<Real>, "
                "hotloop::cast<Real>(result));\n  }\n};\n");
}

}  // namespace hotloop::formula
