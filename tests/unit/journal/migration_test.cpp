#include "actors/journal/migration.hpp"

#include <gtest/gtest.h>

namespace roost::journal {
namespace {

wire::task_spec migrated(wire::task_spec spec) {
  migrate(spec);
  return spec;
}

TEST(Migration, GivesTheEnvironmentsOfVersionOneTheirFields) {
  const wire::task_spec python{
      .environment = {.python = {"3.11", "/my env/bin/python", "/my env/lib"}, .client = 42}};
  EXPECT_TRUE(migrated({.environment_text = "python\n3.11\n42\n/my env/bin/python\n/my env/lib"}) ==
              python);
  EXPECT_TRUE(migrated(python) == python);
  EXPECT_TRUE(migrated({.environment_text = "ab12-99"}) ==
              wire::task_spec{.environment = {.program = "ab12-99"}});
}

} // namespace
} // namespace roost::journal
