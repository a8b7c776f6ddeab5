#pragma once

#include "hotloop/io/ratings_file.hpp"

namespace hotloop::mpi {

// This rank's part of a table of triples or pairs, with the labels of all parts: what
// factorize::Options::own_ratings asks for. Every rank gets the whole file if it has another form, a fault or
// a missing rating, or if its parts would not be understood alike.
io::RatingsFile read_ratings_part(const std::string& path, const io::RatingsOptions& options);

}  // namespace hotloop::mpi
