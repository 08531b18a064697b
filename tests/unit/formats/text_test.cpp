#include "actors/formats/svg.hpp"
#include "actors/formats/toml.hpp"
#include "actors/formats/unicode.hpp"

#include <gmock/gmock.h>

namespace roost::formats {
namespace {

using namespace testing;

TEST(Unicode, RejectsOverlongFormsSurrogatesAndWhatIsPastTheLastCodePoint) {
  for (const char* bytes : {"\xC0\x80", "\xE0\x9F\xBF", "\xED\xA0\x80", "\xF4\x90\x80\x80",
                            "\xF8\x88\x80\x80\x80", "\xE9\xB3"})
    EXPECT_FALSE(is_utf8(bytes)) << PrintToString(bytes);
  EXPECT_TRUE(is_utf8("\uFEFF\uFFFF\U0010FFFF"));
}

TEST(Unicode, GoesOnAfterAnInvalidByteInALongText) {
  const auto text = std::string(20'000, 'a') + "é\xF4\x90\x80\x80鳥🐦";
  const auto all = characters_of(text);
  ASSERT_EQ(all.size(), 20'007U);
  EXPECT_THAT(all[20'000], FieldsAre("é", U'é'));
  EXPECT_THAT(all[20'001], FieldsAre("\xF4", std::nullopt));
  EXPECT_THAT(all[20'006], FieldsAre("🐦", U'🐦'));
}

TEST(Svg, KeepsAUsersTextAndDropsWhatXmlCannotHold) {
  EXPECT_THAT(svg::legend_entry({}, "red", "<é&\x1B\xFF\uFFFF"), HasSubstr(">&#60;é&#38; ?"
                                                                           "?</text>"));
}

TEST(Toml, KeepsTheOrderAndTheLinesOfTheFile) {
  const auto file = parse_toml("b = 12:00:00\n\na = [1,\n  'x']\n");
  EXPECT_THAT(file.table(),
              ElementsAre(Field(&toml_value::key, "b"), Field(&toml_value::key, "a")));
  EXPECT_EQ(file.find("b")->text(), "12:00:00");
  EXPECT_THAT([&] { return file.find("a")->list()[1].real(); },
              Throws<toml_error>(Field(&toml_error::line, 4U)));
  EXPECT_THAT([] { return parse_toml("a = 1\nb ="); },
              Throws<toml_error>(Field(&toml_error::line, 2U)));
}

} // namespace
} // namespace roost::formats
