cmake_minimum_required(VERSION 3.22)

file(STRINGS src/include/anyrank/context.h version_line REGEX "define ANYRANK_VERSION ")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(anyrank VERSION ${version} LANGUAGES C
        DESCRIPTION "Reproducible k-means, solvers, norms and a sparse FFT over MPI ranks and GPUs")

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
option(ANYRANK_WERROR "Treat warnings as errors" OFF)
option(ANYRANK_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(ANYRANK_VECTOR_UNITS "On x86, also compile the kernels for AVX2 and AVX-512" ON)
option(ANYRANK_PORTABLE "For jobs/wheel.sh: link no MPI, but load one on demand" OFF)
option(ANYRANK_OWN_CARDS "Unless the cards are listed, build only for this machine's" OFF)

set(CMAKE_C_STANDARD 11)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
include(GNUInstallDirs)
include(cmake/Dependencies.cmake)
include(cmake/Arithmetic.cmake)

add_library(conventions INTERFACE)
target_compile_definitions(conventions INTERFACE $<$<COMPILE_LANGUAGE:C>:_GNU_SOURCE>)
target_compile_options(conventions INTERFACE
  "$<$<COMPILE_LANGUAGE:C>:${exact_compile_options};-fno-math-errno;-Wall;-Wextra;-Wshadow>"
  "$<$<AND:$<COMPILE_LANGUAGE:C>,$<BOOL:${ANYRANK_WERROR}>>:-Werror>")
target_link_options(conventions INTERFACE ${exact_link_options})
if(ANYRANK_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  target_compile_options(conventions INTERFACE "$<$<COMPILE_LANGUAGE:C>:${sanitizers}>")
  target_link_options(conventions INTERFACE ${sanitizers})
endif()

add_library(internals INTERFACE)
target_include_directories(internals INTERFACE . src src/include ${RANDOM123_INCLUDE_DIR})
target_link_libraries(internals INTERFACE conventions)

function(anyrank_sources variable)
  file(GLOB found CONFIGURE_DEPENDS ${ARGN})
  set(${variable} ${found} PARENT_SCOPE)
endfunction()

anyrank_sources(library_sources src/*.c src/*/*.c mpi/*.c io/*.c io/*/*.c)
list(FILTER library_sources EXCLUDE REGEX "/src/(cli|python)/[^/]*$|kernels\\.c$|/communicator\\.c$")
add_library(anyrank SHARED ${library_sources} src/base/cpu/backend.c)
target_include_directories(anyrank PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src/include>
                                          $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(anyrank PRIVATE $<BUILD_INTERFACE:internals> HDF5::HDF5 ZLIB::ZLIB OpenMP::OpenMP_C
                              PkgConfig::JANSSON $<BUILD_INTERFACE:blas>
                              Threads::Threads ${CMAKE_DL_LIBS} rt m)
target_compile_definitions(anyrank PRIVATE ANYRANK_WITHOUT_MPI)
target_link_options(anyrank PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
if(NOT ANYRANK_SANITIZE)
  # Otherwise a symbol that only GPU code lacks would not show until it ran.
  target_link_options(anyrank PRIVATE LINKER:--no-undefined)
endif()
set_target_properties(anyrank PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_link_options(anyrank INTERFACE ${sanitizers})
include(cmake/Portable.cmake)
foreach(optional SNDFILE TIFF ZIP EXPAT LZF)
  if(${optional}_FOUND)
    target_compile_definitions(anyrank PRIVATE AR_HAVE_${optional})
    target_link_libraries(anyrank PRIVATE PkgConfig::${optional})
  endif()
endforeach()
if(KLU_INCLUDE_DIR AND KLU_LIBRARY)
  target_compile_definitions(anyrank PRIVATE AR_HAVE_KLU)
  target_include_directories(anyrank SYSTEM PRIVATE ${KLU_INCLUDE_DIR})
  target_link_libraries(anyrank PRIVATE ${KLU_LIBRARY})
endif()
# MUMPS runs in a program of its own, which the library finds beside itself.
if(MUMPS_INCLUDE_DIR AND DMUMPS_LIBRARY AND ZMUMPS_LIBRARY)
  add_executable(anyrank-factor src/direct/server/main.c)
  target_include_directories(anyrank-factor SYSTEM PRIVATE ${MUMPS_INCLUDE_DIR})
  target_link_libraries(anyrank-factor PRIVATE internals ${DMUMPS_LIBRARY} ${ZMUMPS_LIBRARY} Threads::Threads)
  set_target_properties(anyrank-factor PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS anyrank-factor DESTINATION $<IF:$<BOOL:${SKBUILD}>,anyrank,${CMAKE_INSTALL_LIBDIR}>)
  set_property(SOURCE src/direct/factors.c PROPERTY COMPILE_DEFINITIONS AR_HAVE_MUMPS)
  add_dependencies(anyrank anyrank-factor)
endif()
include(cmake/Kernels.cmake)

add_library(anyrank::anyrank ALIAS anyrank)

anyrank_sources(verb_sources src/cli/*.c)
list(FILTER verb_sources EXCLUDE REGEX "/main\\.c$")
add_library(verbs OBJECT ${verb_sources})
target_link_libraries(verbs PUBLIC anyrank conventions PkgConfig::JANSSON Threads::Threads m)
target_compile_definitions(verbs PUBLIC ANYRANK_WITHOUT_MPI)
add_executable(command src/cli/main.c)
target_link_libraries(command PRIVATE verbs ${CMAKE_DL_LIBS})
set_target_properties(command PROPERTIES OUTPUT_NAME anyrank)
include(cmake/Python.cmake)

add_executable(manual src/cli/manual/main.c)
target_link_libraries(manual PRIVATE verbs)
add_custom_command(TARGET manual POST_BUILD BYPRODUCTS anyrank.1 anyrank.bash options.md
                   COMMAND manual man anyrank.1 COMMAND manual completion anyrank.bash
                   COMMAND manual markdown options.md)

if(NOT SKBUILD)
  include(cmake/Install.cmake)
endif()

include(CTest)
if(BUILD_TESTING AND EXISTS ${PROJECT_SOURCE_DIR}/tests/CMakeLists.txt)
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()
