// What the commands factorize, predict and recommend share.
#pragma once

#include "command.hpp"
#include "hotloop/factorize/factorize.hpp"
#include "hotloop/io/ratings_file.hpp"

namespace hotloop::app {

void declare_ratings_options(Command& command, io::RatingsOptions& options);

// Leaves out the entries without a rating, saying how many.
io::RatingsFile only_rated(const Context& context, io::RatingsFile file);

// A file cannot say whether 31 is a number or a text, so its ids take the type of those they are looked up
// among, if `known` is given. The results borrow the file's columns.
factorize::IdColumn column_of(const io::Labels& labels, const std::string& source,
                              const factorize::Ids* known = nullptr);
factorize::Ratings ratings_of(const io::RatingsFile& file, const factorize::Model* known = nullptr);

// Says how many ids the model has never seen, which is the only sign of a file that numbers them otherwise.
void note_unseen(const Context& context, const factorize::IdColumn& column, const factorize::Ids& known,
                 const std::string& what);
// `ratings_of` with those notes.
factorize::Ratings ratings_among(const Context& context, const io::RatingsFile& file,
                                 const factorize::Model& known);

// --fold-in, for the commands that use a model.
struct ModelInput {
  std::string path;
  std::string fold_in;

  void declare(Command& command);
  [[nodiscard]] factorize::Model load(const Context& context, const io::RatingsOptions& options) const;
};

}  // namespace hotloop::app
