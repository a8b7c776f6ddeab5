#pragma once

namespace hotloop {

// Refers to a callable that outlives it, as C++26's std::function_ref does. Unlike std::function it never
// allocates, and adds next to nothing to the time that a user's function takes to compile.
template <class Signature>
class FunctionRef;

template <class Result, class... Arguments>
class FunctionRef<Result(Arguments...)> {
 public:
  template <class Callable>
  FunctionRef(const Callable& callable)  // NOLINT(google-explicit-constructor)
      : callable_(&callable), call_([](const void* erased, Arguments... arguments) -> Result {
          return (*static_cast<const Callable*>(erased))(arguments...);
        }) {}

  Result operator()(Arguments... arguments) const { return call_(callable_, arguments...); }

 private:
  const void* callable_;
  Result (*call_)(const void*, Arguments...);
};

}  // namespace hotloop
