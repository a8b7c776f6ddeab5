// Runs the built command, in a test program that has `LINK command_support`:
//
//     CommandFolder folder;
//     folder.write("a.csv", "x\n1\n2\n");
//     EXPECT_EQ(folder.output_of("sum a.csv"), "3\n");
//     EXPECT_THAT(folder.run("sum b.csv"), is_refused_with("No such file"));
#pragma once

#include <gmock/gmock.h>
#include <sys/wait.h>

#include "support/temporary_folder.hpp"

namespace hotloop::testing {

struct Outcome {
  int status = 0;  // 128 + the signal, if one ended it
  std::string out;
  std::string err;

  friend std::ostream& operator<<(std::ostream& stream, const Outcome& outcome) {
    return stream << "status " << outcome.status << "\nstdout: " << outcome.out
                  << "\nstderr: " << outcome.err;
  }
};

class CommandFolder : public TemporaryFolder {
 public:
  // Runs a shell script in the folder, with the built `hotloop` first on the path.
  [[nodiscard]] Outcome shell(const std::string& script) const {
    const TemporaryFolder streams;
    const std::string whole = "cd '" + path() + "' && PATH='" HOTLOOP_COMMAND_FOLDER "':$PATH && (" + script +
                              "\n) </dev/null >'" + streams.path("out") + "' 2>'" + streams.path("err") + "'";
    const int status = std::system(whole.c_str());  // NOLINT(bugprone-command-processor)
    return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), streams.read("out"),
            streams.read("err")};
  }
  [[nodiscard]] Outcome run(const std::string& arguments) const { return shell("hotloop " + arguments); }
  // Standard output of a run that must succeed.
  std::string output_of(const std::string& arguments) const {
    const Outcome outcome = run(arguments);
    EXPECT_EQ(outcome.status, 0) << "hotloop " << arguments << "\n" << outcome;
    return outcome.out;
  }
};

// Exit status 2, nothing on standard output, and one line on standard error that has this text.
MATCHER_P(is_refused_with, text, "is refused with " + ::testing::PrintToString(text)) {
  return arg.status == 2 && arg.out.empty() && arg.err.find(text) != std::string::npos &&
         arg.err.find('\n') + 1 == arg.err.size();
}

}  // namespace hotloop::testing
