# The OpenFX plug-in and the test host. This folder also builds by itself, for another system or with sanitizers.
cmake_minimum_required(VERSION 3.18)
project(nitlift_ofx LANGUAGES CXX)

find_package(Threads REQUIRED)
file(GLOB plugin_sources CONFIGURE_DEPENDS plugin/*.cpp)
file(GLOB host_sources CONFIGURE_DEPENDS host/*.cpp)
add_library(ofx_plugin MODULE ${plugin_sources})
add_executable(ofx_host ${host_sources} plugin/record.cpp)
set_target_properties(ofx_plugin PROPERTIES PREFIX "" OUTPUT_NAME nitlift SUFFIX ".ofx")
set_target_properties(ofx_host PROPERTIES OUTPUT_NAME nitlift-host)

foreach(target ofx_plugin ofx_host)
  set_target_properties(${target} PROPERTIES CXX_STANDARD 17 CXX_VISIBILITY_PRESET hidden UNITY_BUILD ON
                                             UNITY_BUILD_BATCH_SIZE 0)
  target_compile_options(${target} PRIVATE -Wall -Wextra $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage> -fno-trapping-math)
  target_link_libraries(${target} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  if(WIN32)
    target_link_options(${target} PRIVATE -static)
  endif()
endforeach()
set_source_files_properties(plugin/system_windows.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# Resolve carries a C++ runtime of its own, which may be older than ours.
if(CMAKE_SYSTEM_NAME STREQUAL "Linux" AND NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  target_link_options(ofx_plugin PRIVATE -static-libstdc++ -static-libgcc
                      "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/plugin/exports.map")
endif()

install(TARGETS ofx_plugin ofx_host LIBRARY DESTINATION nitlift/ofx_bridge RUNTIME DESTINATION nitlift/ofx_bridge)
