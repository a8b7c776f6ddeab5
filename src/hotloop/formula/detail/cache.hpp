#pragma once

#include <filesystem>
#include <functional>
#include <string>

namespace hotloop::formula::detail {

/// A file descriptor that closes itself.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();
  int get() const { return number_; }

 private:
  int number_;
};

/// Loads the shared library that is cached under `key`. If there is none, `build` is given an empty folder
/// and must return the path of the library that it made there.
void* load_cached(const std::string& key,
                  const std::function<std::filesystem::path(const std::filesystem::path&)>& build);

}  // namespace hotloop::formula::detail
