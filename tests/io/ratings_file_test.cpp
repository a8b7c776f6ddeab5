#include "hotloop/io/ratings_file.hpp"

#include <cmath>

#include "hotloop/core/text.hpp"
#include "hotloop/io/npy.hpp"
#include "support/executors.hpp"
#include "support/reference.hpp"
#include "support/temporary_folder.hpp"

namespace hotloop::io {
namespace {

using hotloop::testing::fails_with;

RatingsFile ratings_in(std::string text, const RatingsOptions& options = {}) {
  return read_ratings(InputFile::from_bytes(std::move(text), "r"), options);
}

std::string entries_of(const RatingsFile& file) {
  std::string text;
  for (Index i = 0; i < file.size(); ++i) {
    text += concat(file.users.of_row(i), " ", file.items.of_row(i),
                   file.ratings.empty() ? "" : " " + number_text(file.ratings[i]), ";");
  }
  return text;
}

// NOLINTBEGIN(bugprone-suspicious-missing-comma): long files take two lines
TEST(RatingsFile, ReadsEveryForm) {
  for (const char* text : {
           "userId,movieId,rating,timestamp\n1,10,4.5,964982703\n2,10,3,964982704\n2,31,1,964982705\n",
           "1::10::4.5::978300760\n2::10::3::978300761\n2::31::1::978300762\n",
           "1\t10\t4.5\t881250949\n2\t10\t3\t881250949\n2\t31\t1\t881250949\n",
           "1 10 4.5\n2 10 3\n2 31 1",
           "\"User-ID\";\"ISBN\";\"Book-Rating\"\r\n\"1\";\"10\";\"4,5\"\r\n\"2\";\"10\";\"3\"\r\n\"2\";"
           "\"31\";\"1\"\r\n",
           "overall,asin,reviewerID\n4.5,10,1\n3,10,2\n1,31,2\n",
           ",who,what,how much\n0,1.0,10,4.5\n1,2.0,10,3\n2,2.0,31,1\n",
           "%%MatrixMarket matrix coordinate real general\n%\n%by \"me\n2 40 3\n1 10 4.5e0\n2 10 3\n2 31 1\n",
           "10:\n1,4.5,2005-09-06\n2,3,2005-05-13\n17:\n31:\n2,1,2004-02-01\n",
           "user,10,20,31\n1,4.5,,0\n2,3,NaN,1\n3,,,\n",
           ",10,31\n1,4.5,\n2,3,1\n",
           "index,a,b,c\n0,1,10,4.5\n1,2,10,3\n2,2,31,1\n",
           "1.00e+00 1.00e+01 4.50e+00\n2.00e+00 1.00e+01 3.00e+00\n2.00e+00 3.10e+01 1.00e+00\n",
       }) {
    SCOPED_TRACE(text);
    EXPECT_NO_THROW({
      const RatingsFile file = ratings_in(text);
      EXPECT_EQ(entries_of(file), "1 10 4.5;2 10 3;2 31 1;");
      EXPECT_THAT(file.users.integers, ::testing::ElementsAre(1, 2));
      EXPECT_THAT(file.items.integers, ::testing::ElementsAre(10, 31));
    });
  }
}

// NOLINTEND(bugprone-suspicious-missing-comma)

TEST(RatingsFile, KeepsTextIds) {
  EXPECT_EQ(entries_of(ratings_in("7;034545104X;0\n8;0155061224;5\n8;caf\xE9;1\n")),
            "7 034545104X 0;8 0155061224 5;8 caf\xE9 1;");
  EXPECT_EQ(entries_of(ratings_in("B01,A9,5.0,1\nB02,A9,2.0,1\n", {.user_column = "2"})),
            "A9 B01 5;A9 B02 2;");
  EXPECT_EQ(entries_of(ratings_in("user,Up,Big\nann,5,\nbo,1,2\n", {.dense = true})),
            "ann Up 5;bo Up 1;bo Big 2;");
}

TEST(RatingsFile, ReadsPairs) {
  const RatingsOptions pairs{.need_ratings = false};
  for (const char* text :
       {"ann,Up\nbo,Big\n", "item,user\nUp,ann\nBig,bo\n", "user,item,timestamp\nann,Up,5\nbo,Big,6\n"}) {
    EXPECT_EQ(entries_of(ratings_in(text, pairs)), "ann Up;bo Big;") << text;
  }
  EXPECT_EQ(entries_of(ratings_in("5:\n1\n2\n6:\n1\n", pairs)), "1 5;2 5;1 6;");
}

TEST(RatingsFile, TellsPairsAndWeightsFromRatings) {
  const RatingsOptions any{.allow_pairs = true};
  for (const char* text : {"1,5\n2,6\n", "user,item,date\n1,5,2020-01-01\n2,6,2020-01-02\n", "5:\n1\n6:\n2\n",
                           "%%MatrixMarket matrix coordinate pattern general\n2 6 2\n1 5\n2 6\n"}) {
    EXPECT_EQ(entries_of(ratings_in(text, any)), "1 5;2 6;") << text;
    EXPECT_TRUE(ratings_in(text, any).are_pairs) << text;
  }
  EXPECT_TRUE(ratings_in("plays,user,item\n9,1,5\n", any).are_weights);
  EXPECT_FALSE(ratings_in("plays,user,item\n9,1,5\n", {.rating_column = "plays"}).are_weights);
  EXPECT_EQ(entries_of(ratings_in("user,item,plays,rating\n1,5,9,4\n", any)), "1 5 4;");
  EXPECT_EQ(entries_of(ratings_in("user,item,grade\n1,5,4\n", any)), "1 5 4;");
}

TEST(RatingsFile, ReadsMatrices) {
  const std::string array = "%%MatrixMarket matrix array real ";
  EXPECT_EQ(entries_of(ratings_in(array + "general\n%\n3 2\n5\n0\n3\n0\n2\n4\n")),
            "1 1 5;2 2 2;3 1 3;3 2 4;");
  EXPECT_EQ(entries_of(ratings_in(array + "symmetric\n2 2\n5\n3\n0\n")), "1 1 5;1 2 3;2 1 3;");
  EXPECT_THAT([&] { ratings_in(array + "general\n9999999999 9999999999\n5\n"); },
              fails_with("holds 1 lines"));
  EXPECT_EQ(entries_of(ratings_in("5 0\nnan 2\n", {.dense = true})), "0 0 5;1 1 2;");
  EXPECT_EQ(
      entries_of(ratings_in("%%MatrixMarket matrix coordinate integer symmetric\n2 2 2\n1 1 5\n2 1 3\n")),
      "1 1 5;2 1 3;1 2 3;");
  const hotloop::testing::TemporaryFolder folder;
  write_npy(folder.path("r.npy"), Array(std::vector<double>{5, NAN, 0, 2}).reshape({2, 2}));
  EXPECT_EQ(entries_of(read_ratings(folder.path("r.npy"))), "0 0 5;1 1 2;");
  write_npy(folder.path("r.npy"), Array(std::vector<double>{7, 31, 4}).reshape({1, 3}));
  EXPECT_THAT([&] { read_ratings(folder.path("r.npy")); }, fails_with("looks like rows of user"));
  EXPECT_EQ(read_ratings(folder.path("r.npy"), {.dense = true}).size(), 3);
  EXPECT_EQ(entries_of(ratings_in("user,31,10\n1,5,\n", {.dense = true})), "1 31 5;");
}

TEST(RatingsFile, NamesTheLineOfAFault) {
  const auto refuses = [](const std::string& text, const std::string& cause) {
    EXPECT_THAT([&] { ratings_in(text); }, fails_with(cause));
  };
  const std::string banner = "%%MatrixMarket matrix coordinate real general\n";
  refuses("user,item,rating\n1,2,3\n1,3,good\n1,4,5\n", "r, line 3, column 'rating': found 'good'");
  refuses("1 2 3\n1 3 inf\n", "line 2, column 3: the rating is infinite");
  refuses("user,item,timestamp\n1,2,964982703\n", "no column for the rating");
  refuses("5,3,0,1,2\n4,0,0,1,1\n", "--dense");
  refuses("5,3,0,1\n4,0,0,1\n1,1,0,5\n1,0,0,4\n0,1,5,4\n", "--dense");
  refuses("0,51,70,4\n1,52,70,3\n", "name the columns");
  refuses(",0,1,2\n0,51,70,4\n1,52,70,3\n", "looks like rows of user");
  refuses("user,item,created,grade\n1,2,964982703,4\n", "pass --rating-column");
  refuses(banner + "2 2 99999999999\n1 1 5\n", "line 2: promises 99999999999 entries, and the file holds 1");
  refuses(banner + "2 2 2\n1 1 5\n0 1 5\n", "line 4, column 1: found 0, expected 1 to 2");
  refuses("%%MatrixMarket matrix coordinate pattern general\n1 1 1\n1 1\n",
          "line 1: expected a MatrixMarket");
  EXPECT_EQ(ratings_in("1:\n5,3\n\n2:\n6,4\n").place_of(1), "r, line 5");
}

TEST(RatingsFile, ReadsMovieLens) {
  SKIP_WITHOUT_REFERENCE("ratings/train.csv");
  const RatingsFile file = read_ratings(hotloop::testing::reference_path("ratings/train.csv"));
  EXPECT_EQ(file.size(), 90752);
  EXPECT_EQ(file.users.names.size(), 610);
  EXPECT_EQ(file.items.names.size(), 9352);
}

}  // namespace
}  // namespace hotloop::io
