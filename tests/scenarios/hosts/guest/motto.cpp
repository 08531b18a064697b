#include "motto.hpp"

const char* motto() {
  return "early bird";
}
