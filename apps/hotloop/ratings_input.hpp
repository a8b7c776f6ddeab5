// What the commands factorize, predict and recommend share.
#pragma once

#include "command.hpp"
#include "hotloop/factorize/factorize.hpp"
#include "hotloop/io/ratings_file.hpp"

namespace hotloop::app {

void declare_ratings_options(Command& command, io::RatingsOptions& options);

// The options for a file that trains, updates or tests a model. With `is_implicit`, a third column is not
// needed.
io::RatingsOptions for_feedback(io::RatingsOptions options, bool is_implicit);

// Leaves out the entries without a rating, saying how many.
io::RatingsFile only_rated(const Context& context, io::RatingsFile file);

// A file cannot say whether 31 is a number or a text, so its ids take the type of those they are looked up
// among, if `known` is given. The results borrow the file's columns.
factorize::IdColumn column_of(const io::Labels& labels, const std::string& source,
                              const factorize::Ids* known = nullptr);
factorize::Ratings ratings_of(const io::RatingsFile& file, const factorize::Model* known = nullptr);

// Says how many ids the model has never seen, which is the only sign of a file that numbers them otherwise.
// Returns the position of each label.
std::vector<std::int32_t> note_unseen(const Context& context, const factorize::IdColumn& column,
                                      const factorize::Ids& known, const std::string& what,
                                      std::string_view remark = {});
// `ratings_of` with those notes.
factorize::Ratings ratings_among(const Context& context, const io::RatingsFile& file,
                                 const factorize::Model& known);

// --liked and the results, for the commands that evaluate a ranking.
void declare_liked(Command& command, factorize::EvaluateOptions& options);
io::OrderedJson json_of(const factorize::Evaluation& evaluation, Index n);
std::string text_of(const factorize::Evaluation& evaluation, Index n);

// --fold-in and --update, for the commands that use a model.
struct ModelInput {
  std::string path;
  std::string fold_in;
  std::string update;

  void declare(Command& command);
  [[nodiscard]] factorize::Model load(const Context& context, const io::RatingsOptions& options) const;
};

}  // namespace hotloop::app
