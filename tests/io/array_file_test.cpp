#include <cmath>
#include <future>
#include <random>

#include "hotloop/io/blocks.hpp"
#include "hotloop/table/csv_writer.hpp"
#include "support/counting.hpp"
#include "support/executors.hpp"
#include "support/temporary_folder.hpp"

namespace hotloop::io {
namespace {

using hotloop::testing::counting;
using hotloop::testing::fails_with;
using hotloop::testing::TemporaryFolder;
using ::testing::ElementsAre;
using namespace std::string_literals;

std::string npy_bytes(const std::string& descr, const std::string& shape, const std::string& data,
                      char version = 1, const std::string& fortran = "False") {
  const std::string header =
      "{'descr': " + descr + ", 'fortran_order': " + fortran + ", 'shape': " + shape + ", }\n";
  return "\x93NUMPY"s + version + '\0' + static_cast<char>(header.size()) +
         std::string(version == 1 ? 1 : 3, '\0') + header + data;
}

std::vector<double> npy_values(std::string bytes) {
  return NpyFile(InputFile::from_bytes(std::move(bytes), "a.npy")).read().to_vector<double>();
}

TEST(Npy, ReadsEveryVersionByteOrderAndMemoryOrder) {
  for (const char version : {1, 2, 3}) {
    EXPECT_THAT(npy_values(npy_bytes("'<i2'", "(2,)", "\1\2\xFF\xFF", version)), ElementsAre(513, -1));
  }
  EXPECT_THAT(npy_values(npy_bytes("'>u2'", "(2L,)", "\1\2\xFF\xFF")), ElementsAre(258, 65535));
  EXPECT_THAT(npy_values(npy_bytes("'>f4'", "()", "\x3F\xC0\0\0"s)), ElementsAre(1.5));
  EXPECT_THAT(npy_values(npy_bytes("'>i8'", "(1,)", "\0\0\0\1\0\0\0\2"s)), ElementsAre(4294967298));
  EXPECT_THAT(npy_values(npy_bytes("'|b1'", "(3,)", "\0\1\7"s)), ElementsAre(0, 1, 1));
  EXPECT_THAT(npy_values(npy_bytes("'|u1'", "(2, 3)", "\1\2\3\4\5\6", 1, "True")),
              ElementsAre(1, 3, 5, 2, 4, 6));
  EXPECT_THAT(npy_values(npy_bytes("'<f2'", "(4,)", "\0\x3E\1\0\0\xFC\0\x7E"s)),
              ElementsAre(1.5, 0x1p-24, -INFINITY, ::testing::IsNan()));
  const long double wide = -2.5;
  EXPECT_THAT(npy_values(npy_bytes("'<f16'", "()", {reinterpret_cast<const char*>(&wide), 16})),
              ElementsAre(-2.5));
  EXPECT_THAT(npy_values(npy_bytes("'<f8'", "(3, 0)", "")), ElementsAre());
}

TEST(Npy, RefusesWhatItCannotTrust) {
  const auto refuses = [](const std::string& bytes, const std::string& cause) {
    EXPECT_THAT([&] { npy_values(bytes); }, fails_with(cause));
    const TemporaryFolder folder;
    EXPECT_THAT([&] { read_array(folder.write("a.npy", bytes)); }, fails_with(cause));
  };
  refuses(npy_bytes("'|O'", "(1,)", "pickle"), "Python objects");
  refuses(npy_bytes("'<c8'", "(1,)", "12345678"), "complex");
  refuses(npy_bytes("'<U2'", "(1,)", "12345678"), "type '<U2'");
  refuses(npy_bytes("[('a', '<f8')]", "(1,)", "12345678"), "named fields");
  refuses(npy_bytes("'<f8'", "(1000000000000,)", "1234"), "promises 8000000000000 bytes");
  refuses(npy_bytes("'<f8'", "(100000000000,)", "1234"), "is cut short");
  refuses(npy_bytes("'|u1'", "(1,)", "12"), "more than one array");
  refuses(npy_bytes("'<f8'", "(0, 4294967296, 4294967296)", ""), "more elements than");
  refuses(npy_bytes("'<f8'", "(-1,)", ""), "expected an extent");
  refuses(npy_bytes("'<f8'", "(1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1)", ""), "more than 16 axes");
  refuses(npy_bytes("'<f8'", "()", "", 4), "version 4");
  refuses("\x93NUMPY\2\0\xFF\xFF\xFF\xFF"s, "the limit is 65536");
  refuses(npy_bytes("'<f8'", "()", "").substr(0, 20), "ends inside");
  refuses("PK\3\4", ".npz archive");
  refuses("1,2\n", "not a .npy file");
  refuses("", "is empty");
}

TEST(Npy, WritesAnyStridesAndType) {
  const TemporaryFolder folder;
  const Array whole = counting({3, 4, 5});
  for (const Array& array :
       {whole, whole.transposed(), whole.slice(1, 1, 3), whole.slice(0, 0, 0), Array::scalar(2.5),
        whole.as(DType::boolean), whole.as(DType::uint64), whole.as(DType::float32)}) {
    write_npy(folder.path("a.npy"), array);
    const Array back = read_npy(folder.path("a.npy"));
    EXPECT_EQ(back.dtype(), array.dtype());
    EXPECT_EQ(back.shape(), array.shape());
    EXPECT_EQ(back.to_vector<double>(), array.to_vector<double>());
    EXPECT_EQ((folder.read("a.npy").size() - array.bytes()) % 64, 0);
  }
}

TEST(ArrayFile, ReadsTablesAndColumns) {
  const TemporaryFolder folder;
  const std::string table = folder.write("a.csv", ",x,y\n0,1,2\n1,3,4.5\n");
  EXPECT_THAT(read_array(table).to_vector<double>(), ElementsAre(1, 2, 3, 4.5));
  EXPECT_THAT(ArrayFile(table).column_names(), ElementsAre("x", "y"));
  EXPECT_EQ(read_array(table, {.columns = {"X"}}).shape(), Shape{2});
  EXPECT_EQ(read_array(table, {.columns = {"x"}, .keep_integers = true}).dtype(), DType::int64);
  EXPECT_EQ(read_array(table, {.keep_integers = true}).dtype(), DType::float64);
  EXPECT_THAT([&] { read_array(folder.write("b.csv", "name,x\na,1\n")); },
              fails_with("choose among the columns 'name', 'x'"));
  write_npy(folder.path("no_extension"), counting({2, 3}));
  EXPECT_THAT(read_array(folder.path("no_extension"), {.columns = {"3", "1"}}).to_vector<int>(),
              ElementsAre(2, 0, 5, 3));
}

TEST(Csv, NumbersComeBackWithTheSameBits) {
  const TemporaryFolder folder;
  std::mt19937_64 random(3);
  std::vector<double> values(3 * 7001);
  for (double& value : values)
    value = std::ldexp(static_cast<double>(random()) - 0x1p63, static_cast<int>(random() % 200) - 150);
  write_array(folder.path("a.tsv"), Array(values).reshape({7001, 3}), {"a", "b", "c"});
  EXPECT_EQ(read_array(folder.path("a.tsv")).to_vector<double>(), values);
  write_array(folder.path("b.csv"), std::vector<float>{0.1F, 100000, -NAN, 1e20F});
  EXPECT_EQ(folder.read("b.csv"), "0.1\n100000\nnan\n1e+20\n");
}

TEST(Csv, TextStaysText) {
  const TemporaryFolder folder;
  OutputFile file(folder.path("a.csv"));
  CsvWriter(file).row("a,b", "5\" x", "=A1", "+cmd|x!A0", "-3kq", "@b", "-3", "# 1", "", 7, -2.5);
  file.commit();
  EXPECT_EQ(folder.read("a.csv"),
            "\"a,b\",\"5\"\" x\",\"'=A1\",\"'+cmd|x!A0\",\"'-3kq\",\"'@b\",-3,\"# 1\",,7,-2.5\n");
}

TEST(Blocks, AnyCutCopiesAFileExactly) {
  std::mt19937 random(4);
  for (int trial = 0; trial < 60; ++trial) {
    const TemporaryFolder folder;
    Shape shape;
    for (auto rank = random() % 4; rank > 0; --rank) shape.push_back(static_cast<Index>(random() % 6));
    const Array array = trial % 2 == 0 ? counting(shape) : counting(shape).transposed();
    const std::string result = trial % 3 == 0 ? "out.csv" : "out.npy";
    const Order order = random() % 2 == 0 ? Order::c : Order::fortran;
    const Shape whole_axes =
        shape.empty() || random() % 2 == 0 ? Shape{} : Shape{static_cast<Index>(random() % shape.size())};
    const auto limit = static_cast<Index>(5 + random() % 20);
    write_npy(folder.path("in.npy"), array);

    ArrayFile input(folder.path("in.npy"));
    BlockWriter output(folder.path(result), DType::float64, array.shape(),
                       {.order = order, .in_background = trial % 4 < 2});
    for_each_block(input, cut_into_boxes(Box::whole(array.shape()), limit, input.order(), whole_axes),
                   [&](const Box& box, const Array& block) {
                     EXPECT_LE(box.size(), limit);
                     for (const Index axis : whole_axes) EXPECT_EQ(box.extents[axis], array.extent(axis));
                     output.write(box, block);
                   });
    output.commit();
    if (array.size() == 0 && result == "out.csv") continue;
    EXPECT_EQ(
        read_array(folder.path(result), {.table = {.separator = ",", .header = false}}).to_vector<int>(),
        array.to_vector<int>())
        << array.shape();
  }
}

TEST(Blocks, ChosenColumnsOfAMatrixComeInAnyCut) {
  const TemporaryFolder folder;
  for (const Array& matrix : {counting({7, 5}), counting({5, 7}).transposed()}) {
    write_npy(folder.path("a.npy"), matrix);
    for (const std::vector<std::string>& columns : {std::vector<std::string>{"4"}, {"5", "1", "2"}}) {
      std::vector<int> expected;
      for (Index row = 0; row < 7; ++row) {
        for (const std::string& column : columns)
          expected.push_back(*matrix.at(0, row).at(0, std::stoi(column) - 1).data<const int>());
      }
      for (const Index limit : {1, 2, 4, 7, 100}) {
        ArrayFile file(folder.path("a.npy"), {.columns = columns});
        const Array seen = Array::zeros(DType::int32, file.shape());
        for_each_block(file, cut_into_boxes(Box::whole(file.shape()), limit, file.order()),
                       [&](const Box& box, const Array& block) { box.of(seen).assign(block); });
        EXPECT_EQ(seen.to_vector<int>(), expected) << limit;
      }
    }
  }
}

TEST(Blocks, AStepIsLoadedWhileTheOneBeforeIsUsed) {
  std::array<Index, 2> buffers{};
  std::array<std::promise<void>, 8> loaded;
  std::vector<Index> used;
  read_ahead(
      std::ssize(loaded), false,
      [&](const PipelineStep& step) {
        buffers[step.buffer] = step.index;
        loaded[step.index].set_value();
      },
      [&](const PipelineStep& step) {
        if (const Index next = step.index + 1; next < std::ssize(loaded)) {
          EXPECT_EQ(loaded[next].get_future().wait_for(std::chrono::seconds(60)), std::future_status::ready);
        }
        used.push_back(buffers[step.buffer]);
      });
  EXPECT_THAT(used, ElementsAre(0, 1, 2, 3, 4, 5, 6, 7));
}

TEST(Blocks, ThreadsCopyAFileTogetherOrReportTheFirstFailure) {
  const TemporaryFolder folder;
  const Array array = counting({300, 7});
  write_npy(folder.path("in.npy"), array);
  ArrayFile input(folder.path("in.npy"));
  const auto for_each = [&](const UseBlocks& use) {
    for_each_block_by_threads(
        {&input, 1}, cut_into_boxes(Box::whole(array.shape()), 7, Order::c),
        [](const ArrayFile&, const Box& box) { return box; }, use);
  };
  BlockWriter output(folder.path("out.npy"), DType::float64, array.shape(), {.in_background = false});
  ASSERT_TRUE(output.takes_threads());
  for_each([&](const Box& box, std::span<const Array> blocks) { output.write(box, blocks[0]); });
  output.commit();
  EXPECT_EQ(read_npy(folder.path("out.npy")).to_vector<int>(), array.to_vector<int>());
  const auto fail_from_row_100 = [](const Box& box, auto) {
    require(box.start[0] < 100, "row ", box.start[0]);
  };
  EXPECT_THAT([&] { for_each(fail_from_row_100); }, fails_with("row 100"));
}

TEST(Blocks, FilesBroadcastTogether) {
  std::vector<ArrayFile> files;
  files.emplace_back(counting({3, 1}), "column");
  files.emplace_back(counting({2}), "row");
  std::vector<int> seen;
  for_each_block(
      files, cut_into_boxes(Box::whole({3, 2}), 1, Order::c),
      [](const ArrayFile& file, const Box& box) { return box.before_broadcast(file.shape()); },
      [&](const Box&, std::span<const Array> blocks) {
        seen.push_back(10 * blocks[0].to_vector<int>().at(0) + blocks[1].to_vector<int>().at(0));
      });
  EXPECT_THAT(seen, ElementsAre(0, 1, 10, 11, 20, 21));
}

TEST(Blocks, AnUnfinishedArrayIsNotPublished) {
  const TemporaryFolder folder;
  BlockWriter output(folder.path("out.npy"), DType::int32, {4});
  output.write({{0}, {2}}, counting({2}));
  EXPECT_THAT([&] { output.commit(); }, fails_with("got 2 elements"));
  EXPECT_FALSE(std::filesystem::exists(folder.path("out.npy")));
}

}  // namespace
}  // namespace hotloop::io
