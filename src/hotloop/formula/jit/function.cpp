#include "hotloop/formula/jit/function.hpp"

#include "hotloop/formula/compiler.hpp"
#include "hotloop/formula/detail/interrupt.hpp"
#include "hotloop/formula/detail/kernel.hpp"

namespace hotloop::formula::jit {

Kernel::Kernel(const Program& program, Sites sites, const Layout& arguments, bool has_gpu)
    : given_sites_(std::move(sites)) {
  Lowered lowered = lower(program, given_sites_, arguments, has_gpu);
  loops_ = optimise(lowered);
  source_ = translation_unit(lowered);
  gpu_source_ = gpu_translation_unit(lowered);
  manifest_ = std::move(lowered.manifest);
}

bool Kernel::operator()(Run& run) {
  if (entry_ == nullptr)
    entry_ = reinterpret_cast<Entry*>(compile_symbol(source_, entry_symbol, Uses::host_only));
  if (gpu_entry_ == nullptr && !gpu_source_.empty())
    gpu_entry_ = reinterpret_cast<GpuEntry*>(
        compile_symbol(gpu_source_, gpu_entry_symbol, has_device() ? Uses::kokkos : Uses::host_only));
  const CallScope call(run.session().executor, "hotloop::formula::jit");
  const detail::InterruptWatch watch;
  return manifest_.has_gpu ? run_with_gpu(run) : entry_.load()(run);
}

bool Kernel::run_with_gpu(Run& run) {
  Gpu& gpu = *run.session().gpu;
  const CallScope call(gpu.executor);
  gpu.entry = gpu_entry_;
  bool succeeded = false;
  try {
    succeeded = entry_.load()(run);
  } catch (...) {
    gpu.give_back();
    throw;
  }
  gpu.give_back();
  launches_ += gpu.launches;
  return succeeded;
}

void Kernel::report_float_errors(const Session& session,
                                 const std::function<void(const FloatError&)>& hear) const {
  detail::report_float_errors(manifest_.float_errors, session.status.data(), hear);
}

Kernel& Function::kernel_for(const Sites& sites, const Layout& arguments, bool has_gpu) {
  const std::lock_guard lock(mutex_);
  for (Kernel& kernel : kernels_) {
    if (kernel.serves(sites, arguments, has_gpu)) return kernel;
  }
  return kernels_.emplace_back(program_, sites, arguments, has_gpu);
}

}  // namespace hotloop::formula::jit
