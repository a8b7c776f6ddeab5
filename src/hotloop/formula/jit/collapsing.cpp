// Spreads a perfect nest over the threads of a GPU. That gives it enough of them, and neighbours then go
// along the innermost loop, as memory does. Each thread repeats what stands before an inner loop.
#include <algorithm>

#include "hotloop/formula/detail/analysis.hpp"
#include "hotloop/formula/jit/offload.hpp"
#include "hotloop/formula/jit/scalars.hpp"

namespace hotloop::formula::detail {
namespace {

constexpr std::int64_t most_items = std::int64_t{1} << 40;

/// Finds whether a pass always comes to one loop, writes nothing outside it, and does nothing after it.
class SoleLoop {
 public:
  explicit SoleLoop(Body& pass) { visit(pass, false); }

  [[nodiscard]] bool exists() const { return parent != nullptr && is_perfect_; }

  Body* parent = nullptr;
  Body::iterator loop;
  std::vector<Scalar> read_before;  // blocks

 private:
  void visit(Body& body, bool is_conditional) {
    for (auto statement = body.begin(); statement != body.end(); ++statement) {
      const Action action = statement->action;
      const bool only_passes_on =
          action == Action::compute || action == Action::move || action == Action::exit;
      if (action == Action::write || (parent != nullptr && !only_passes_on)) is_perfect_ = false;
      if (action == Action::read) read_before.push_back(statement->operands[0]);
      if (action == Action::exit && parent == nullptr) left_.insert(statement->number);
      if (action == Action::loop) {
        const auto is_left = [&](int label) { return left_.contains(label); };
        if (is_conditional || std::ranges::any_of(open_, is_left)) is_perfect_ = false;
        parent = &body;
        loop = statement;
        continue;
      }
      open_.push_back(action == Action::block ? statement->number : -1);
      visit(statement->body, is_conditional || action == Action::when);
      open_.pop_back();
    }
  }

  bool is_perfect_ = true;
  std::vector<int> open_;  // labels
  std::set<int> left_;
};

/// The reductions of a pass as its inner loop carries them, if they all go straight into that and out again.
std::optional<std::vector<Carried>> handed_through(const Body& pass, const std::vector<Carried>& outer,
                                                   const Nest& inner) {
  std::map<int, std::vector<Scalar>> sources;
  for_each_statement(pass, [&](const Statement& statement) {
    if (statement.action == Action::move || statement.operation == "copy")
      sources[statement.target].push_back(statement.operands[0]);
  });
  const auto origin = [&](Scalar x) {
    // A variable that the pass itself carries has its next value as its source, so the way may be a circle.
    for (std::set<int> seen; sources[x.variable].size() == 1 && seen.insert(x.variable).second &&
                             std::ranges::count(outer, x.variable, &Carried::before) == 0;)
      x = sources[x.variable][0];
    return x.variable;
  };
  std::vector<Carried> inside;
  for (const Carried& x : outer) {
    const int own = origin(x.after);
    if (!inner.carried.contains(own) || origin(sources[own][0]) != x.before) return std::nullopt;
    inside.push_back({own, inner.carried.at(own)});
  }
  return inside;
}

class Collapse {
 public:
  Collapse(Plan& plan, const Substitution& renamed)
      : plan_(plan), editor_(plan.editor), renamed_(renamed), items_(plan.passes) {}

  void visit(Body& pass, const std::vector<Carried>& carried) {
    const SoleLoop sole(pass);
    const auto counting = sole.exists() ? counting_of(*sole.parent, sole.loop) : std::nullopt;
    if (!counting) return;
    const Nest inner(editor_, *sole.parent, sole.loop, *counting);
    const auto inside = handed_through(pass, carried, inner);
    const auto count = inside ? threads_for(*counting, sole) : std::nullopt;
    if (!count) return;
    Body before;
    bool is_independent = false;
    editor_.write_into(before, [&] { is_independent = keep_one_pass(inner, *sole.loop, *inside, *count); });
    if (!is_independent) return;
    sole.parent->splice(sole.loop, before);
    items_ = times(editor_, items_, *count);
    visit(sole.loop->body, *inside);
  }

  std::vector<Level> levels;

 private:
  std::optional<Scalar> threads_for(const Counting& copy, const SoleLoop& sole) {
    // One thread must not read before the loop what another is writing in it already.
    for (const Scalar& read : sole.read_before) {
      for (const Scalar& written : plan_.found.written) {
        if (same(read, written)) return std::nullopt;
        may_split_ = editor_.both(may_split_,
                                  editor_.negation(editor_.query("overlap", Type::boolean, {read, written})));
      }
    }
    std::optional<Scalar> count;
    Guard& guard = plan_.guard;
    for (const auto& entry : plan_.nest.inner_loops) {
      const Counting& original = entry.second;
      if (!same(renamed_(original.counter), copy.counter)) continue;
      // It requires nothing of the guard, as the threads test it.
      guard.attempt([&] {
        if (const auto last =
                guard.bound(guard.form_of(original.counter).plus(guard.form_of(original.start), -1), true))
          count = plus(editor_, guard.value_of(*last), integer(1));
        return false;
      });
    }
    if (!count) return std::nullopt;
    const Scalar room = editor_.compute("unsigned_divide", Type::integer, {integer(most_items), items_});
    const Scalar fits =
        editor_.both(editor_.compare(">", *count, integer(0)), editor_.compare("<=", *count, room));
    return editor_.select(editor_.both(may_split_, fits), *count, integer(1));
  }

  /// The last member has the last pass, and so the last values. If the guard fails, it has all the passes,
  /// also of the loops inside.
  bool keep_one_pass(const Nest& inner, Statement& loop, const std::vector<Carried>& handed,
                     const Scalar& count) {
    Guard guard(editor_, inner);
    guard.take_over_checks();
    const Independence found =
        independence_of(editor_, inner, guard, editor_.function.loops[loop.number].promise);
    const auto can_be_split = [&](const Reduction& x) {
      return x.kind == Reduction::Kind::last ||
             std::ranges::count(handed, x.variable.variable, &Carried::before) > 0;
    };
    if (!found.obstacle.empty() || !found.privates.empty() ||
        !std::ranges::all_of(found.reductions, can_be_split))
      return false;
    const Scalar& start = inner.counting.start;
    const Scalar& end = inner.counting.end;
    const Scalar passes = minus(editor_, end, start);
    for (const Scalar& condition :
         {guard.condition(), found.suits_threads, editor_.compare("<", start, end),
          editor_.compute("is_below", Type::boolean, {passes, plus(editor_, count, integer(1))})})
      is_split_ = editor_.both(is_split_, condition);

    const Scalar member = editor_.variable(Type::integer);
    const Scalar own =
        minus(editor_, member, minus(editor_, count, editor_.select(is_split_, passes, integer(1))));
    const Scalar has_work = editor_.compare(">=", own, integer(0));
    const Scalar first = editor_.select(has_work, own, integer(0));
    const Scalar next = editor_.select(is_split_, plus(editor_, start, plus(editor_, own, integer(1))), end);
    loop.body.front().operands[1] = editor_.select(has_work, next, start);
    loop.operation = "brief";
    for (const auto& [variable, induction] : inner.inductions)
      editor_.move({Type::integer, variable}, induction_at(editor_, induction, first));
    levels.push_back({member, count});
    return true;
  }

  Plan& plan_;
  Editor& editor_;
  const Substitution& renamed_;
  Scalar items_;
  Scalar may_split_ = boolean(true);  // in all threads
  Scalar is_split_ = boolean(true);   // in this one, at every level so far
};

}  // namespace

std::vector<Level> collapse(Plan& plan, const Substitution& renamed, Body& pass,
                            const std::vector<Carried>& carried) {
  Collapse nest(plan, renamed);
  nest.visit(pass, carried);
  return std::move(nest.levels);
}

}  // namespace hotloop::formula::detail
