#include "fuzz.hpp"
#include "hotloop/formula/detail/emit.hpp"
#include "hotloop/formula/detail/lower.hpp"
#include "hotloop/formula/parse.hpp"

// From text to generated C++, short of compiling that.
void hotloop::fuzz::try_input(const std::string& bytes) {
  using formula::detail::Type;
  try {
    const formula::Program program = formula::parse(bytes);
    const formula::detail::Parameter parameter{.type = bytes.size() % 2 == 0 ? Type::real : Type::integer};
    const std::string source = emit(lower(program, std::vector(program.parameters.size(), parameter)));
    expect(source.find_first_of("\"#\\") == std::string::npos);
  } catch (const Error& error) {
    // These quote the formula on further lines.
    expect(*error.what() != '\0');
  }
}
