cmake_minimum_required(VERSION 3.18)
project(nitlift LANGUAGES CXX)

if(NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang" OR MSVC)
  message(FATAL_ERROR "The kernels use GNU vector extensions: build them with g++ or clang++, or install a wheel")
endif()
find_package(Threads REQUIRED)
if(CMAKE_SYSTEM_NAME STREQUAL "Linux" AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  find_package(OpenMP) # only where it is the runtime that torch uses too
endif()
file(GLOB kernel_sources CONFIGURE_DEPENDS nitlift/kernels/cpu/*.cpp)

# One library for each instruction set, so that the linker cannot mix their inline functions.
function(add_kernels instruction_set)
  set(target kernels_${instruction_set})
  add_library(${target} MODULE ${kernel_sources})
  target_compile_features(${target} PRIVATE cxx_std_17)
  target_compile_options(${target} PRIVATE -O3 -ffp-contract=fast -fno-math-errno -Wall -Wextra ${ARGN})
  target_link_libraries(${target} PRIVATE Threads::Threads $<TARGET_NAME_IF_EXISTS:OpenMP::OpenMP_CXX>)
  set_target_properties(${target} PROPERTIES PREFIX "lib" SUFFIX ".so" CXX_VISIBILITY_PRESET hidden)
  if(MINGW)
    target_link_options(${target} PRIVATE -static) # Python finds no DLL of the compiler's
    # GCC spills AVX registers with aligned moves, to a stack that it has not aligned (its bug 54412).
    target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wa,-muse-unaligned-vector-move>)
  endif()
  install(TARGETS ${target} LIBRARY DESTINATION nitlift/kernels)
endfunction()

add_kernels(portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_kernels(avx2 -mavx2 -mfma)
  add_kernels(avx512 -mavx512f -mavx512dq -mavx512bw -mavx512vl -mfma -mprefer-vector-width=512)
endif()

add_subdirectory(ofx_bridge)
