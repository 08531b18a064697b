#pragma once

const char* motto();
