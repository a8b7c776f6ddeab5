#pragma once

// What the kernel for one step and the kernel for whole episodes have in common. It needs no Kokkos header,
// which keeps a user's environment quick to compile for a CPU.
#include "hotloop/kokkos_ext/host_threads.hpp"
#include "hotloop/neat/detail/interpreter.hpp"
#include "hotloop/neat/detail/job.hpp"

namespace hotloop::neat::detail {

/// A network in a loop has few rows, so a thread takes it through one register of them.
template <class Exec, class T>
struct NarrowTuning : Tuning<Exec, T, 1> {
  static constexpr int run_vectors = 1;
  static constexpr bool tracks_range = false;
  static constexpr int threads = tuned<Exec>(1, 64);
  static constexpr int lanes_per_thread = Tuning<Exec, T, 1>::Vec::size;
};

/// A program in the executor's memory.
template <class T>
struct Routines {
  const Routine* routines;
  const Instruction<T>* nodes;
  const Link<T>* links;
  const std::int32_t* output_slots;
  Index count;
  int inputs, outputs;
  int slots;  ///< For the inputs and the largest routine.
  bool recurrent;

  Routines(const Program& program, const Array& bytes)
      : routines(program.binary(dtype_of<T>).template table<Routine>(bytes.raw(), Binary::routines)),
        nodes(program.binary(dtype_of<T>).template table<Instruction<T>>(bytes.raw(), Binary::instructions)),
        links(program.binary(dtype_of<T>).template table<Link<T>>(bytes.raw(), Binary::links)),
        output_slots(
            program.binary(dtype_of<T>).template table<std::int32_t>(bytes.raw(), Binary::output_slots)),
        count(std::ssize(program.routines)),
        inputs(program.inputs),
        outputs(program.outputs),
        slots(program.inputs + program.routines.back().slots),
        recurrent(program.recurrent) {}
};

/// One network on one register of rows, with slots of its own for its inputs and values.
template <class Exec, class T, class Custom>
class Actor {
 public:
  using Tune = NarrowTuning<Exec, T>;
  using Vec = typename Tune::Vec;
  static constexpr int stride = Tune::threads * Vec::size;

  Actor() = default;
  HOTLOOP_INLINE Actor(const Routines<T>& all, const Routine& routine, T* slots)
      : nodes_(all.nodes + routine.first_node),
        links_(all.links + routine.first_link),
        output_slots_(all.output_slots + Index{routine.network} * all.outputs),
        inputs_(slots),
        latest_(slots + Index{all.inputs} * stride),
        next_(latest_ + (all.recurrent ? Index{routine.values} * stride : 0)),
        spare_(next_ + Index{routine.values} * stride),
        count_(routine.nodes) {}

  [[nodiscard]] HOTLOOP_INLINE T* input(int k) const { return inputs_ + Index{k} * stride; }
  /// For a recurrent network, the slot of a node has its position.
  [[nodiscard]] HOTLOOP_INLINE T* value(int slot) const { return latest_ + Index{slot} * stride; }
  [[nodiscard]] HOTLOOP_INLINE const T* output(int k) const { return value(output_slots_[k]); }

  HOTLOOP_INLINE void act() {
    const Interpreter<Tune, Custom> thread{inputs_, latest_, next_,     spare_,
                                           stride,  stride,  Vec::size, T(NAN)};
    thread.evaluate(nodes_, count_, links_);
    next_ = latest_;
    latest_ = thread.values;
  }

 private:
  const Instruction<T>* nodes_;
  const Link<T>* links_;
  const std::int32_t* output_slots_;
  T *inputs_, *latest_, *next_, *spare_;
  int count_;
};

}  // namespace hotloop::neat::detail
