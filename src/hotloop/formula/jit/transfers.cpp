// Keeps the host's code in step with what a GPU has written.
#include <algorithm>

#include "hotloop/formula/detail/analysis.hpp"
#include "hotloop/formula/jit/offload.hpp"

namespace hotloop::formula::detail {
namespace {

void tell_run(Editor& editor, std::string_view member, std::vector<Scalar> operands) {
  call_run(editor, Action::order, member, {}, std::move(operands));
}

/// Threads and lanes cannot wait for elements, so their arrays come whole, before they start.
void fetch_for(Editor& editor, const Statement& scope) {
  std::set<int> inside;
  std::map<int, bool> is_written;
  bool needs_all = false;
  for_each_statement(scope.body, [&](const Statement& statement) {
    inside.insert(statement.target);
    if (is_access(statement) && statement.number < 0 && statement.operands[0].is_variable())
      is_written[statement.operands[0].variable] |= statement.action == Action::write;
  });
  const auto is_made_inside = [&](int block) {
    return inside.contains(block) && editor.is_defined_by({Type::integer, block}, "new_array");
  };
  for (const auto& [block, writes] : is_written) {
    const Scalar array{Type::integer, block};
    if (!inside.contains(block)) tell_run(editor, "to_host", {array, boolean(writes)});
    // Passes only read the arrays that they pick.
    needs_all |= inside.contains(block) && !std::ranges::all_of(editor.sources_of(array), is_made_inside);
  }
  if (needs_all) tell_run(editor, "all_to_host", {});
}

/// The block, the address and the size of the element of an array that a statement reads or writes, if any.
std::vector<Scalar> element_in(const Statement& statement) {
  const std::vector<Scalar>& x = statement.operands;
  if (statement.operation == "read_text" || statement.operation == "write_text")
    return {x.back(), x[0], x[1]};
  if (!is_access(statement) || statement.number >= 0) return {};
  return {x[0], x[1], integer(size_of(dtype_named(statement.operation).value()))};
}

}  // namespace

void add_transfers(Editor& editor, Body& body) {
  for (auto statement = body.begin(); statement != body.end();) {
    const auto current = statement++;
    const bool writes = current->action == Action::write || current->operation == "write_text";
    Body added;
    editor.write_into(added, [&] {
      if (current->action == Action::chunks || current->action == Action::lanes)
        return fetch_for(editor, *current);
      if (auto element = element_in(*current); !element.empty())
        tell_run(editor, writes ? "has_written" : "will_read", std::move(element));
      add_transfers(editor, current->body);
    });
    body.splice(writes ? statement : current, added);
  }
}

}  // namespace hotloop::formula::detail
