#include "hotloop/io/npy.hpp"

#include "fuzz.hpp"

void hotloop::fuzz::try_input(const std::string& bytes) {
  io::NpyFile file(io::InputFile::from_bytes(bytes, "fuzz"), io::ComplexNumbers::as_parts);
  const Array whole = file.read();
  expect(whole.size() <= std::ssize(bytes));
  const Array storage = Array::empty(whole.dtype(), {5});
  Index elements = 0;
  for (const io::Box& box : io::cut_into_boxes(io::Box::whole(whole.shape()), storage.size(), io::Order::c)) {
    elements += file.read(box, storage).size();
  }
  expect(elements == whole.size());
  if (file.header().is_complex)
    io::NpyFile(io::InputFile::from_bytes(bytes, "fuzz"), io::ComplexNumbers::missing_together).read();
}
