#include "hotloop/formula/jit/function.hpp"

#include "hotloop/formula/compiler.hpp"
#include "hotloop/formula/detail/interrupt.hpp"
#include "hotloop/formula/detail/kernel.hpp"

namespace hotloop::formula::jit {

Kernel::Kernel(const Program& program, Sites sites, const Layout& arguments)
    : given_sites_(std::move(sites)) {
  Lowered lowered = lower(program, given_sites_, arguments);
  loops_ = optimise(lowered);
  source_ = translation_unit(lowered);
  manifest_ = std::move(lowered.manifest);
}

bool Kernel::operator()(Run& run) {
  if (entry_ == nullptr)
    entry_ = reinterpret_cast<Entry*>(compile_symbol(source_, entry_symbol, Uses::host_only));
  const CallScope call(run.session().executor, "hotloop::formula::jit");
  const detail::InterruptWatch watch;
  return entry_.load()(run);
}

void Kernel::report_float_errors(const Session& session,
                                 const std::function<void(const FloatError&)>& hear) const {
  detail::report_float_errors(manifest_.float_errors, session.status.data(), hear);
}

Kernel& Function::kernel_for(const Sites& sites, const Layout& arguments) {
  const std::lock_guard lock(mutex_);
  for (Kernel& kernel : kernels_) {
    if (kernel.serves(sites, arguments)) return kernel;
  }
  return kernels_.emplace_back(program_, sites, arguments);
}

}  // namespace hotloop::formula::jit
