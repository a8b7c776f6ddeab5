#include "hotloop/formula/detail/emit.hpp"

#include "hotloop/formula/detail/emitter.hpp"

namespace hotloop::formula::detail {

Emitted emit(const Code& code) { return Emitter(code).function(); }

bool has_lanes_of(const Code& code, Type type) {
  bool found = false;
  for_each_statement(code.body, [&](const Statement& statement) {
    const Variable* const variable = statement.target >= 0 ? &code.variables[statement.target] : nullptr;
    found = found || (variable != nullptr && variable->varying && variable->type == type);
  });
  return found;
}

}  // namespace hotloop::formula::detail
