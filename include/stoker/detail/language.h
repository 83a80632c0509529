#pragma once

// A missing file stops the compiler at once. After an #error it would go on, and bury that message.
#if __cplusplus <= 201703L
#include "Stoker needs C++20: compile with -std=c++20, or set CMAKE_CXX_STANDARD to 20"
#endif

#include <version>

#if defined(_GLIBCXX_USE_CXX11_ABI) && !_GLIBCXX_USE_CXX11_ABI
#include "Stoker needs the C++11 ABI: use LibTorch 2.7 or later, and no _GLIBCXX_USE_CXX11_ABI=0"
#endif
