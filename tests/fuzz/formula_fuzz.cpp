#include "fuzz.hpp"
#include "hotloop/formula/detail/emit.hpp"
#include "hotloop/formula/detail/lower.hpp"
#include "hotloop/formula/parse.hpp"

// From text to generated C++, short of compiling that.
void hotloop::fuzz::try_input(const std::string& bytes) {
  try {
    const formula::Program program = formula::parse(bytes);
    formula::detail::Signature signature;
    for (std::size_t i = 0; i < program.parameters.size(); ++i)
      signature.inputs.push_back(
          {std::array{DType::float64, DType::int64, DType::float32}[(bytes.size() + i) % 3]});
    const std::string source = emit(lower(program, signature)).text;
    expect(source.find_first_of("\"#\\") == std::string::npos);
  } catch (const Error& error) {
    // These quote the formula on further lines.
    expect(*error.what() != '\0');
  }
}
