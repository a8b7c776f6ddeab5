// Gives each counting loop a faster form. That stands before the loop and advances its variables, so the loop
// itself does what is left: nothing, the last few passes, or all of them if the guard fails.
#include <algorithm>
#include <memory>

#include "hotloop/formula/detail/analysis.hpp"
#include "hotloop/formula/jit/offload.hpp"
#include "hotloop/formula/jit/scalars.hpp"

namespace hotloop::formula {
namespace detail {
namespace {

/// As in `while i < 1e6: i += 1`.
void end_at_an_int(Editor& editor, Body& parent, Body::iterator loop) {
  Body& body = loop->body;
  if (body.size() < 2 || body.front().operation != "difference" || std::next(body.begin())->operation != "<")
    return;
  const Statement difference = body.front();
  int uses = 0;
  for_each_statement(body, [&](const Statement& statement) {
    uses += static_cast<int>(std::ranges::count(statement.operands, difference.target, &Scalar::variable));
    if (statement.target >= 0 && statement.target == difference.operands[1].variable) uses += 2;
  });
  Statement& test = *std::next(body.begin());
  if (uses != 1 || test.operands[0].variable != difference.target) return;
  Body before;
  std::vector<Scalar> operands{difference.operands[0]};
  editor.write_into(before, [&] {
    operands.push_back(editor.compute("ceiling", Type::integer, {difference.operands[1]}));
  });
  std::swap(test.operands, operands);
  body.pop_front();
  if (counting_of(parent, loop)) return parent.splice(loop, before);
  body.push_front(difference);
  std::swap(test.operands, operands);
}

class Optimiser {
 public:
  explicit Optimiser(Editor& editor) : editor_(editor) {}

  void visit(Body& body, bool may_use_threads) {
    for (auto statement = body.begin(); statement != body.end(); ++statement) {
      if (statement->action != Action::loop) {
        visit(statement->body, may_use_threads);
      } else if (const jit::LoopNote& note = editor_.function.loops.at(statement->number);
                 note.promise != jit::Promise::rare) {
        reports.push_back({.file = note.place.source == nullptr ? "" : note.place.source->text,
                           .line = note.place.line,
                           .is_users = note.is_users,
                           .reason = "the number of its passes is not known before it starts"});
        if (!improve(body, statement, may_use_threads)) visit(statement->body, may_use_threads);
      }
    }
  }

  std::vector<jit::LoopReport> reports;

 private:
  /// Returns whether the loop has got a faster form.
  bool improve(Body& parent, Body::iterator loop, bool may_use_threads) {
    end_at_an_int(editor_, parent, loop);
    const auto counting = counting_of(parent, loop);
    if (!counting) return false;
    loop->operation = "counts";
    const Nest nest(editor_, parent, loop, *counting);
    Body copy;
    const auto looser = untied(editor_, nest, loop, copy);
    return (looser && try_plan(parent, loop, *looser, may_use_threads)) ||
           try_plan(parent, loop, nest, may_use_threads);
  }

  bool try_plan(Body& parent, Body::iterator loop, const Nest& nest, bool may_use_threads) {
    Body faster;
    std::unique_ptr<Plan> plan;
    editor_.write_into(faster, [&] {
      plan = std::make_unique<Plan>(editor_, nest, editor_.function.loops[loop->number].promise,
                                    may_use_threads);
    });
    reports.back().on_threads = plan->on_threads;
    reports.back().on_lanes = plan->on_lanes;
    reports.back().reason = plan->reason;
    if (!plan->is_worth_it()) return false;
    const std::size_t own = reports.size() - 1;
    editor_.write_into(faster, [&] { write_faster_form(*plan, [&](Body& pass) { visit(pass, false); }); });
    Body guarded;
    editor_.write_into(guarded, [&] {
      const Scalar passes = minus(editor_, nest.counting.end, nest.counting.start);
      const Scalar has_enough = editor_.compare(">=", passes, integer(plan->fewest_passes()));
      editor_.append({.action = Action::provided, .operands = {has_enough}}).body.swap(faster);
    });
    parent.splice(loop, guarded);
    reports[own].on_gpu = plan->on_gpu;
    reports[own].gpu_obstacle = plan->gpu_obstacle;
    if (plan->has_launches_inside != nullptr)
      *plan->has_launches_inside = boolean(launches_inside(*loop, own));
    return true;
  }

  /// Improves the loops in the loop itself, which does the passes if they are few and long. Returns whether
  /// any of those can run on the GPU. Only then do their reports replace the ones after `own`.
  bool launches_inside(Statement& loop, std::size_t own) {
    const auto end = std::ssize(reports);
    visit(loop.body, true);
    const auto fresh = reports.begin() + end;
    const bool has_any = std::ranges::any_of(fresh, reports.end(), &jit::LoopReport::on_gpu);
    reports.erase(has_any ? reports.begin() + static_cast<std::ptrdiff_t>(own) + 1 : fresh,
                  has_any ? fresh : reports.end());
    return has_any;
  }

  Editor& editor_;
};

}  // namespace
}  // namespace detail

std::vector<jit::LoopReport> jit::optimise(Lowered& function) {
  detail::Editor editor(function);
  detail::Code& code = editor.code;
  const auto tidy = [&] {
    remove_repeats(code);
    remove_unused(code);
    editor.index(code.body);
  };
  open_failing_paths(code.body);
  tidy();
  forward_memory(editor);
  tidy();
  remove_unread_arrays(editor);
  hoist_invariants(editor, code.body);
  tidy();
  detail::Optimiser optimiser(editor);
  optimiser.visit(code.body, true);
  remove_unused(code);
  editor.index(code.body);
  if (function.manifest.has_gpu) add_transfers(editor, code.body);
  add_collections(editor, code.body);
  code.divergent.resize(code.labels);
  function.code = std::move(code);
  return std::move(optimiser.reports);
}

}  // namespace hotloop::formula
