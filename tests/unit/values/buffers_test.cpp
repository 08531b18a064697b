#include "tests/unit/values/support.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

namespace {

struct repeated {
  std::size_t count = 0;
};

} // namespace

template <>
struct roost::codec<repeated> {
  static void write(value_writer to, const repeated& value) {
    std::string text(value.count, 'x');
    write_value(to, text);
    std::ranges::fill(text, '?');
  }
  static repeated read(value_reader from) {
    return {static_cast<std::size_t>(std::ranges::count(from.text(), 'x'))};
  }
};

namespace {

using namespace roost;
using namespace roost::value_testing;

/// Zeros that take no memory until they are written.
class sparse_bytes {
public:
  explicit sparse_bytes(std::size_t size)
      : size_{size}, start_{mmap(nullptr, size, PROT_READ | PROT_WRITE,
                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)} {
    if (start_ == MAP_FAILED)
      throw std::bad_alloc{};
  }
  sparse_bytes(const sparse_bytes&) = delete;
  sparse_bytes& operator=(const sparse_bytes&) = delete;
  ~sparse_bytes() { munmap(start_, size_); }

  [[nodiscard]] std::span<std::byte> all() const {
    return {static_cast<std::byte*>(start_), size_};
  }

private:
  std::size_t size_;
  void* start_;
};

TEST(Buffers, AreBorrowedByTheEncoderAndMappedByViews) {
  const std::tuple value{std::string(5001, 'a'), std::vector<float>(5000, 2.5F),
                         tensor<double>{tensor_shape{40, 50}}};
  value_encoder encoder;
  write_value(encoder.root(), value);
  const auto flat = encoder.flatten();
  EXPECT_EQ(encoder.size(), flat.size());

  std::string joined;
  bool borrowed = false;
  for (const auto piece : encoder.pieces()) {
    joined.append(reinterpret_cast<const char*>(piece.data()), piece.size());
    borrowed |= lies_in(std::get<1>(value).data(), piece);
  }
  EXPECT_TRUE(joined == flat);
  EXPECT_TRUE(borrowed);

  value_decoder decoder{bytes_of(flat)};
  const auto [text, numbers, grid] =
      read_value<std::tuple<std::string_view, std::span<const float>, tensor_view<double>>>(
          decoder.root());
  EXPECT_EQ(text, std::get<0>(value));
  EXPECT_TRUE(std::ranges::equal(numbers, std::get<1>(value)));
  EXPECT_EQ(grid.shape(), (tensor_shape{40, 50}));
  for (const void* view : std::array<const void*, 3>{&text.front(), numbers.data(), grid.data()}) {
    ASSERT_TRUE(lies_in(view, bytes_of(flat)));
    EXPECT_EQ((static_cast<const char*>(view) - flat.data()) % 64, 0);
  }
}

TEST(Buffers, OfTemporariesAreCopied) {
  EXPECT_EQ(decode<repeated>(encode(repeated{9000})).count, 9000U);

  std::string text(9000, 'x');
  value_encoder encoder;
  write_value(encoder.root(), static_cast<const std::string&&>(text));
  std::ranges::fill(text, '?');
  EXPECT_EQ(decode<repeated>(encoder.flatten()).count, 9000U);
}

TEST(Buffers, AreReadFromUnalignedBytes) {
  const std::vector<double> numbers(1000, 1.5);
  const auto shifted = "x" + encode(numbers);
  EXPECT_EQ(decode<std::vector<double>>(std::string_view{shifted}.substr(1)), numbers);
}

TEST(Buffers, MayBeVeryMany) {
  std::vector<std::string> texts(200'000, "short");
  for (std::size_t i = 0; i < texts.size(); i += 100)
    texts[i].assign(4090 + i % 13, 'x');
  EXPECT_TRUE(decode<std::vector<std::string>>(encode(texts)) == texts);
}

TEST(Buffers, HaveSizesAndOffsetsBeyond32Bits) {
  const sparse_bytes huge{std::size_t{5} << 30};
  const std::pair value{std::span<const std::byte>{huge.all()}, std::string(5000, 'z')};
  value_encoder encoder;
  write_value(encoder.root(), value);

  const sparse_bytes flat{encoder.size()};
  std::size_t offset = 0;
  for (const auto piece : encoder.pieces()) {
    if (piece.data() != huge.all().data())
      std::memcpy(&flat.all()[offset], piece.data(), piece.size());
    offset += piece.size();
  }
  value_decoder decoder{flat.all()};
  const auto back = read_value<std::remove_const_t<decltype(value)>>(decoder.root());
  EXPECT_EQ(back.first.size(), value.first.size());
  EXPECT_EQ(back.second, value.second);
}

TEST(SlowBuffers, OfThreeGibibytesComeBackEqual) {
  constexpr std::size_t size = std::size_t{3} << 30;
  constexpr std::size_t stride = 1'000'003;
  const sparse_bytes original{size};
  for (std::size_t i = 0; i < size; i += stride)
    original.all()[i] = static_cast<std::byte>(i);
  const auto flat = encode(original.all());
  value_decoder decoder{bytes_of(flat)};
  const auto back = read_value<std::span<const std::uint8_t>>(decoder.root());
  ASSERT_EQ(back.size(), size);
  EXPECT_EQ(std::memcmp(back.data(), original.all().data(), size), 0);
}

TEST(Encoder, RefusesAListThatCannotFit) {
  value_encoder encoder;
  EXPECT_EQ(thrown_by<limit_exceeded>([&] { encoder.root().list(1ULL << 32); }).figure, 1ULL << 32);
  EXPECT_EQ(thrown_by<limit_exceeded>([&] { encoder.root().map(1ULL << 63); }).figure, 1ULL << 63);
}

TEST(Encoder, KeepsOpaqueBytesApartFromOthers) {
  value_encoder encoder;
  encoder.root().opaque(bytes_of("pickle"));
  const auto flat = encoder.flatten();
  value_decoder decoder{bytes_of(flat)};
  EXPECT_TRUE(std::ranges::equal(decoder.root().opaque(), bytes_of("pickle")));
  EXPECT_EQ(thrown_by([&] { decode<std::string>(flat); }).found,
            "an opaque value (a pickle) of 6 bytes");
}

TEST(Encoder, WritesOneSmallArgumentInFewBytes) {
  EXPECT_EQ(encode(std::tuple{1}).size(), 72U);
}

} // namespace
