#include "hotloop/formula/jit/run.hpp"

#include <algorithm>

#include "hotloop/formula/detail/interrupt.hpp"
#include "hotloop/formula/detail/launch.hpp"
#include "hotloop/formula/jit/session.hpp"

namespace hotloop::formula::jit {
namespace {

// Threads have at least twice as much, unless a program asks for less.
constexpr std::ptrdiff_t most_stack_bytes = 1 << 20;

}  // namespace

Session::Session(const Manifest& of_function, Executor on)
    : manifest(of_function),
      executor(std::move(on)),
      status(detail::status_word(static_cast<int>(manifest.float_errors.size()), 0)) {}

Word Session::hash_of_text(Word number) {
  Text& text = texts_[number];
  if (!text.hash) text.hash = hash_of(text.characters);
  return *text.hash;
}

Word Session::number_of(std::u32string_view text) {
  if (const auto found = numbers_.find(text); found != numbers_.end()) return found->second;
  const auto number = static_cast<Word>(texts_.size());
  texts_.push_back({std::u32string(text), {}});
  numbers_.emplace(texts_.back().characters, number);
  return number;
}

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): words are written before they are read
Run::Run(Session& session, std::uint64_t seed, std::uint64_t stream)
    : session_(session),
      stopped_(detail::InterruptWatch::flag()),
      stack_start_(static_cast<const char*>(__builtin_frame_address(0))),
      random_(seed, stream) {}

bool Run::has_room() const {
  return depth_ < session_.deepest_recursion &&
         stack_start_ - static_cast<const char*>(__builtin_frame_address(0)) < most_stack_bytes;
}

bool Run::call_host_with(Word call, const Word* arguments) {
  return session_.call_host(*this, session_.manifest.calls[call], arguments);
}

Word Run::read_text(Word address, Word bytes, Word /*block*/) {
  const std::u32string_view padded(memory_at<char32_t>(address), bytes / sizeof(char32_t));
  return session_.number_of(padded.substr(0, padded.find_last_not_of(U'\0') + 1));
}

void Run::write_text(Word address, Word bytes, Word text, Word /*block*/) {
  auto* const place = memory_at<char32_t>(address);
  const std::size_t room = bytes / sizeof(char32_t);
  std::fill(place + session_.text(text).copy(place, room), place + room, U'\0');
}

void Run::signal(Word site, double result, double a, double b) const {
  const int error = float_error_in(result, a, b);
  if (error < 0) return;
  std::int64_t* const flag = &session_.status[detail::status_word(static_cast<int>(site), error)];
  if (__atomic_load_n(flag, __ATOMIC_RELAXED) == 0) __atomic_store_n(flag, 1, __ATOMIC_RELAXED);
}

Word Run::text_length(Word text) { return static_cast<Word>(session_.text(text).size()); }
Word Run::compare_texts(Word a, Word b) { return session_.text(a).compare(session_.text(b)); }

}  // namespace hotloop::formula::jit
