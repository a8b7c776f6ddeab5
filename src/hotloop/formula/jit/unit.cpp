// The C++ of a whole function. It is scalar but for its packs, which the emitter writes as it does a functor.
#include <set>

#include "hotloop/formula/detail/emitter.hpp"
#include "hotloop/formula/jit/editor.hpp"

namespace hotloop::formula {
namespace detail {
namespace {

std::string stored_type(std::string_view dtype) {
  if (dtype == "float64" || dtype == "float32") return dtype == "float64" ? "double" : "float";
  return concat("std::", dtype == "bool" ? "uint8" : dtype == "header" ? "int64" : dtype, "_t");
}

/// Whether operations.hpp has it for plain numbers of this type.
bool has_plain_form(std::string_view name, Type type) {
  static const std::set<std::string_view> names{"wrapping_add",
                                                "wrapping_subtract",
                                                "wrapping_multiply",
                                                "sum_fits",
                                                "difference_fits",
                                                "product_fits",
                                                "is_below",
                                                "from_end",
                                                "offset",
                                                "bits_of",
                                                "from_bits",
                                                "unsigned_shift",
                                                "lesser",
                                                "greater"};
  return names.contains(name) || (type == Type::integer && (name == "floor_divide" || name == "modulo")) ||
         (type == Type::real && name == "difference");
}

/// Whether that form stands on a builtin of the host's compiler, which a GPU lacks.
bool needs_builtin(std::string_view name) {
  return name.ends_with("_fits") || name == "wrapping_add" || name == "wrapping_subtract" ||
         name == "from_end" || name == "modulo";
}

bool has_only_plain_form(std::string_view name) {
  static const std::set<std::string_view> names{"same_extent",     "rebased",         "data_of",
                                                "unsigned_divide", "unsigned_modulo", "unsigned_to_real",
                                                "truncated",       "to_unsigned",     "ceiling"};
  return names.contains(name);
}

class WholeEmitter final : public Emitter {
 public:
  WholeEmitter(const Code& code, bool is_for_gpu) : Emitter(code), is_for_gpu_(is_for_gpu) {}

  /// The inside of a function that has a `run`, and returns whether it succeeded.
  std::string inside_of(const Body& body, std::size_t depth) {
    depth_ = depth;
    statements(body, {});
    line("return true;");
    const std::string steps = std::exchange(text_, "");
    std::string tables;
    for (const std::int64_t word : words_.bits)
      tables += concat("Integer(", static_cast<std::uint64_t>(word), "U), ");
    if (!tables.empty()) line("static const Integer tables[] = {", tables, "};");
    return text_ + steps;
  }

 private:
  std::string listed(std::span<const Scalar> operands, std::string_view suffix = "") {
    std::string list;
    for (const Scalar& x : operands)
      list += concat(list.empty() ? "" : ", ", name(x), varies(x) ? suffix : "");
    return list;
  }

  std::string run_call(const Statement& statement) {
    if (statement.operation == "routine")
      return concat("run.descend(routine", renumbered(routines_, statement.number), ")");
    return concat("run.", statement.operation, "(", listed(statement.operands, "[lane]"), ")");
  }

  std::string value_of(const Statement& statement, const Scalar& target) override {
    if (statement.operation == "lane_count") return "N";
    if (statement.action == Action::query || statement.action == Action::order) return run_call(statement);
    if (statement.action != Action::compute) return Emitter::value_of(statement, target);
    const std::string_view operation = statement.operation;
    const std::vector<Scalar>& x = statement.operands;
    if (operation == "lane_of") return concat("op::lane_of(", listed(x), ")");
    if (operation == "ramp") return concat("op::ramp<N>(", listed(x), ")");
    if (varies(target) && has_only_plain_form(operation))
      return concat(type_of(target), "::generate([&](int lane) { return one::", operation, "(",
                    listed(x, "[lane]"), "); })");
    if (varies(target) && operation == "pow" && x[1].is_variable() && !varies(x[1]))
      return concat("op::uniform_power(", lanes(x[0]), ", ", lanes(x[1]), ")");
    if (varies(target) || (is_for_gpu_ && needs_builtin(operation)))
      return Emitter::value_of(statement, target);
    if (has_plain_form(operation, target.type) || has_only_plain_form(operation))
      return concat("one::", operation, "(", listed(x), ")");
    if (operation == "convert" && target.type == Type::integer)
      return concat("one::truncated(", name(x[0]), ")");
    if (operation == "convert")
      return concat("static_cast<", element_type(target.type), ">(", name(x[0]), ")");
    if (is_float(target.type) && operation != "log_to_base" && !math_function(operation, x.size()).empty())
      return concat("std::", operation, "(", listed(x), ")");
    return Emitter::value_of(statement, target);
  }

  bool is_whole_pack(const Region& region) const { return region.mask.empty() || region.mask == "m"; }
  /// Whether lanes that are switched off may touch the elements of their own passes.
  bool may_ignore_mask(const Scalar& address) {
    return are_in_range_ && depth_of_[address.variable] <= pack_depth_;
  }

  void read(const Statement& statement, const Region& region) {
    const Scalar target = target_of(statement);
    const std::vector<Scalar>& x = statement.operands;
    const std::string type = stored_type(statement.operation);
    std::string value;
    if (x.size() == 2 && !varies(x[1])) {
      value = concat("*memory_at<", type, ">(", name(x[1]), ")");
      if (!is_whole_pack(region)) value = concat("(any(", region.mask, ") ? ", value, " : 0)");
      if (target.type == Type::integer) value = "Integer(" + value + ")";
    } else {
      const bool needs_mask = x.size() == 2 || !(is_whole_pack(region) || may_ignore_mask(x[1]));
      value = concat("op::Elements<", type, ", N>::load(", needs_mask ? region.mask + ", " : "",
                     listed(std::span(x).subspan(1)), ")");
      if (target.type == Type::integer) value = "cast<Integer>(" + value + ")";
    }
    line("const ", type_of(target), " ", name(target), " = ", value,
         target.type == Type::boolean ? " != 0;" : ";");
  }

  void store(const Statement& statement, const Region& region) {
    const std::vector<Scalar>& x = statement.operands;
    const std::string type = stored_type(statement.operation);
    // Neighbouring stores are not to be merged, as the next pass would stall on reading half of them.
    if (region.mask.empty())
      return line("*memory_at<", is_for_gpu_ ? "" : "volatile ", type, ">(", name(x[1]), ") = static_cast<",
                  type, ">(", name(x[2]), ");");
    const std::string elements = concat("op::Elements<", type, ", N>::");
    const std::string value =
        x[2].type == Type::boolean ? concat("select(", lanes(x[2]), ", I(1), I(0))") : lanes(x[2]);
    const std::string stored = concat("cast<", type, ">(", value, ")");
    if (x.size() == 3) return line(elements, "store(", region.mask, ", ", lanes(x[1]), ", ", stored, ");");
    const std::string place = concat(name(x[1]), ", ", name(x[3]));
    if (is_whole_pack(region)) return line(elements, "store(", place, ", ", stored, ");");
    if (!may_ignore_mask(x[1])) return line(elements, "store(", region.mask, ", ", place, ", ", stored, ");");
    line(elements, "store(", place, ", select(", region.mask, ", ", stored, ", ", elements, "load(", place,
         ")));");
  }

  void test(const Statement& statement, const Region& region) {
    const Scalar& holds = statement.operands[0];
    if (region.mask.empty())
      return line("if (!", name(holds), ") [[unlikely]] return run.fail(", statement.number, ");");
    line("if (any(", region.mask, " & !", lanes(holds), ")) [[unlikely]] goto ", after_packs_, ";");
  }

  void note_float_error(const Statement& signal, const Region& region) {
    const std::string start = concat("run.signal(", signal.number, ", ");
    const std::span operands = std::span(signal.operands).subspan(1);
    if (region.mask.empty())
      return line("if (", name(signal.operands[0]), ") [[unlikely]] ", start, listed(operands), ");");
    const std::string suspects = concat(region.mask, " & ", lanes(signal.operands[0]));
    line("if (any(", suspects, ")) [[unlikely]] op::signal(run, ", signal.number, ", (", suspects,
         ").bits(), ", lanes(operands[0]), ", ", lanes(operands[1]), ", ", lanes(operands[2]), ");");
  }

  /// One that goes through memory ends soon enough by itself.
  void look_for_interrupt(const Statement& loop) {
    if (loop.operation == "brief" ||
        (loop.action == Action::counted && std::ranges::any_of(loop.body, is_access)))
      return;
    const bool may_never_end = loop.action == Action::loop && loop.operation.empty();
    const bool is_innermost = !has_action(loop.body, Action::loop) &&
                              !has_action(loop.body, Action::counted) &&
                              !has_action(loop.body, Action::order);
    line("if (", is_innermost ? "++passes == 0 && " : "", "run.",
         may_never_end ? "is_needless" : "is_stopped", "()) [[unlikely]] return false;");
  }

  void count(const Statement& loop) {
    const std::string pass = name(loop.operands[0]);
    const std::string end = name(loop.operands[1]);
    if (loop.operation == "items")
      return nested(concat("for (; ", pass, " < ", end, "; ", pass, " += run.threads) "),
                    [&] { statements(loop.body, {}); });
    if (!loop.operation.starts_with("packs")) {
      return nested(concat("for (std::uint8_t passes = 0; ", pass, " < ", end, "; ++", pass, ") "), [&] {
        look_for_interrupt(loop);
        statements(loop.body, {});
      });
    }
    after_packs_ = concat("after", regions_++);
    are_in_range_ = loop.operation == "packs in range";
    pack_depth_ = loop_depth_;
    nested(concat("for (std::uint8_t passes = 0; ", pass, " + N <= ", end, "; ", pass, " += N) "), [&] {
      look_for_interrupt(loop);
      line("M m = true;");
      statements(loop.body, {"m", "continue;"});
    });
    line(after_packs_, ":;");
  }

  void open_lanes(const Statement& scope) {
    bool has_wide = false;
    for_each_statement(scope.body, [&](const Statement& statement) {
      const Variable* const variable = statement.target >= 0 ? &code_.variables[statement.target] : nullptr;
      has_wide = has_wide || (variable != nullptr && variable->varying &&
                              (variable->type == Type::real || variable->type == Type::integer));
    });
    const char* const widest = has_wide ? "Real" : "float";
    pack_width_ = concat("std::min(64, ", scope.number, " * register_lanes<", widest, ">)");
    nested("", [&] {
      line("constexpr int N = ", pack_width_, ";");
      line("using R = Lanes<Real, N>;");
      line("using F = Lanes<float, N>;");
      line("using I = Lanes<Integer, N>;");
      line("using M = Mask<", widest, ", N>;");
      statements(scope.body, {});
    });
  }

  void share(const Statement& statement) {
    const std::span<const Scalar> x = statement.operands;
    const std::string body = concat("chunk", regions_++);
    nested(concat("const auto ", body, " = [=](Run& run, Integer ", name(x[0]), ", Integer ", name(x[1]),
                  ") -> bool "),
           [&] {
             statements(statement.body, {});
             line("return true;");
           });
    text_.insert(text_.size() - 1, ";");
    const bool has_lanes = std::ranges::any_of(statement.body, [](const Statement& step) {
      return step.action == Action::provided && step.body.front().action == Action::lanes;
    });
    line("if (!run.share({", listed(x.subspan(2, 6)), ", ", has_lanes ? pack_width_ : "1", ", {",
         listed(x.subspan(8)), "}}, ", body, ")) return false;");
  }

  void define(const Statement& routine) {
    const std::string own = concat("routine", renumbered(routines_, routine.number));
    nested(concat("const auto ", own, " = [&](const auto& ", own, ", Run& run) -> bool "), [&] {
      statements(routine.body, {});
      line("return true;");
    });
    text_.insert(text_.size() - 1, ";");
  }

  bool write(const Statement& statement, const Region& region) override {
    depth_of_[statement.target] = loop_depth_;
    switch (statement.action) {
      case Action::read: read(statement, region); break;
      case Action::write: store(statement, region); break;
      case Action::check: test(statement, region); break;
      case Action::signal: note_float_error(statement, region); break;
      case Action::counted: count(statement); break;
      case Action::lanes: open_lanes(statement); break;
      case Action::chunks: share(statement); break;
      case Action::routine: define(statement); break;
      case Action::provided:
        nested(concat("if (", name(statement.operands[0]), ") [[likely]] "),
               [&] { statements(statement.body, region); });
        break;
      case Action::loop:
        nested("for (std::uint8_t passes = 0;;) ", [&] {
          const Scoped inside(loop_depth_, loop_depth_ + 1);
          if (!is_whole_pack(region)) line("if (none(", region.mask, ")) ", region.finish);
          look_for_interrupt(statement);
          statements(statement.body, region);
        });
        break;
      default:
        if (statement.action != Action::order || statement.target >= 0)
          return Emitter::write(statement, region);
        if (region.mask.empty()) {
          line(run_call(statement), ";");
        } else {
          line("op::for_each_lane(", region.mask, ".bits(), [&](int lane) { ", run_call(statement), "; });");
        }
    }
    return false;
  }

  bool is_for_gpu_;
  std::map<int, int> routines_;
  std::map<int, int> depth_of_;  // the loops around the statement that computes a variable
  std::string pack_width_;       // of the latest lanes
  std::string after_packs_;
  bool are_in_range_ = false;
  int pack_depth_ = 0;
};

std::string head_of_unit(std::string_view space, std::string_view header) {
  return concat(
      "#include \"hotloop/formula/detail/", space, ".hpp\"\n#include \"hotloop/formula/jit/", header,
      ".hpp\"\n\nusing namespace hotloop;\nnamespace op = formula::op;\nnamespace one = formula::one;\n",
      "using formula::jit::memory_at;\nusing formula::jit::Run;\nusing op::Integer;\nusing Real = "
      "double;\n\n");
}

}  // namespace
}  // namespace detail

std::string jit::translation_unit(const Lowered& function) {
  return concat(detail::head_of_unit("on_host", "operations"), "extern \"C\" bool ", entry_symbol,
                "(Run& run) {\n", detail::WholeEmitter(function.code, false).inside_of(function.code.body, 1),
                "}\n");
}

std::string jit::gpu_translation_unit(const Lowered& function) {
  if (function.gpu_threads.empty()) return "";
  std::string loops;
  std::string cases;
  for (std::size_t i = 0; i < function.gpu_threads.size(); ++i) {
    const GpuLoop& loop = function.manifest.gpu_loops[i];
    loops +=
        concat("struct Loop", i, " {\n  static constexpr int given = ", loop.given,
               ";\n  static constexpr int partials = ", loop.partials,
               ";\n  HOTLOOP_INLINE static bool work(const formula::jit::GpuThread& run) {\n",
               detail::WholeEmitter(function.code, true).inside_of(function.gpu_threads[i], 2), "  }\n};\n");
    cases += concat("  if (loop == ", i, ") formula::jit::launch_threads<Space, Loop", i, ">(launch);\n");
  }
  // The types are this unit's own. Kokkos keeps statics for each functor, which units would otherwise share.
  return concat(detail::head_of_unit(has_device() ? "on_device" : "on_host", "gpu_thread"),
                "using Space = formula::detail::", has_device() ? "OnDevice" : "OnHost", ";\n\nnamespace {\n",
                loops, "}\n\nextern \"C\" void ", gpu_entry_symbol,
                "(Integer loop, const formula::jit::GpuLaunch& launch) {\n", cases, "}\n");
}

}  // namespace hotloop::formula
