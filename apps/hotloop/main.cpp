#include <exception>
#include <new>

#include "command.hpp"
#include "console.hpp"

int main(int argc, char** argv) {
  using namespace hotloop::app;
  constexpr int error_status = 2;
  install_signal_handlers();
  try {
    run_command_line(argc, argv);
    return 0;
  } catch (const std::bad_alloc&) {
    print_error("out of memory");
  } catch (const std::exception& error) {
    print_error(error.what());
  }
  return error_status;
}
