# cmake "-DFILES=a;b" -DOUTPUT=page.cpp -P EmbedPage.cmake
# Writes the definition of roost::dashboard::page_files.
set(entries "")
foreach(path IN LISTS FILES)
  cmake_path(GET path FILENAME name)
  file(SIZE "${path}" size)
  file(READ "${path}" bytes HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
  string(APPEND entries "{\"${name}\", {\"${bytes}\", ${size}}},\n")
endforeach()
file(WRITE "${OUTPUT}" "#include \"actors/dashboard/page.hpp\"
#pragma GCC diagnostic ignored \"-Woverlength-strings\"
const std::vector<roost::dashboard::page_file>& roost::dashboard::page_files() {
static const std::vector<page_file> all{\n${entries}};
return all;
}\n")
