#include "hotloop/factorize/ids.hpp"

#include <unordered_map>
#include <utility>

#include "hotloop/core/error.hpp"
#include "hotloop/factorize/detail/integer_index.hpp"

namespace hotloop::factorize {
namespace {

template <class T>
std::vector<T> picked(const std::vector<T>& all, std::span<const std::int32_t> positions) {
  std::vector<T> result;
  result.reserve(positions.size());
  for (const std::int32_t position : positions) result.push_back(all[position]);
  return result;
}

template <class T>
std::vector<T> joined(std::vector<T> first, const std::vector<T>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

void check_id_count(std::size_t count) {
  require(count <= Ids::max_size, "there are ", count, " distinct ids; the limit is ", Ids::max_size);
}

}  // namespace

struct Ids::Contents {
  bool are_text = false;
  std::vector<std::int64_t> integers;
  std::vector<std::string> texts;
  detail::IntegerIndex integer_index;
  std::unordered_map<std::string_view, std::int32_t> text_index;
};

Ids::Ids() : contents_(std::make_shared<Contents>()) {}

Ids::Ids(std::vector<std::int64_t> integers) {
  check_id_count(integers.size());
  auto contents = std::make_shared<Contents>();
  contents->integers = std::move(integers);
  std::int32_t position = 0;
  for (const std::int64_t id : contents->integers) {
    require(contents->integer_index.insert(id) == position++, "the id ", id, " is listed twice");
  }
  contents_ = std::move(contents);
}

Ids::Ids(std::vector<std::string> texts) {
  check_id_count(texts.size());
  auto contents = std::make_shared<Contents>();
  contents->are_text = true;
  contents->texts = std::move(texts);
  contents->text_index.reserve(contents->texts.size());
  std::int32_t position = 0;
  for (const std::string& id : contents->texts) {
    require(contents->text_index.emplace(id, position++).second, "the id '", id, "' is listed twice");
  }
  contents_ = std::move(contents);
}

bool Ids::are_text() const { return contents_->are_text; }

std::int64_t Ids::size() const { return are_text() ? std::ssize(texts()) : std::ssize(integers()); }

const std::vector<std::int64_t>& Ids::integers() const { return contents_->integers; }

const std::vector<std::string>& Ids::texts() const { return contents_->texts; }

std::string Ids::spell(std::int64_t position) const {
  return are_text() ? texts()[position] : std::to_string(integers()[position]);
}

std::int32_t Ids::find(std::string_view id) const {
  const auto found = contents_->text_index.find(id);
  return found == contents_->text_index.end() ? absent : found->second;
}

void Ids::find(std::span<const std::int64_t> ids, std::span<std::int32_t> positions) const {
  for (std::size_t i = 0; i < ids.size(); ++i) positions[i] = contents_->integer_index.find(ids[i]);
}

Ids Ids::select(std::span<const std::int32_t> positions) const {
  return are_text() ? Ids(picked(texts(), positions)) : Ids(picked(integers(), positions));
}

Ids Ids::followed_by(const Ids& more) const {
  return are_text() ? Ids(joined(texts(), more.texts())) : Ids(joined(integers(), more.integers()));
}

}  // namespace hotloop::factorize
