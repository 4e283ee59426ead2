# Tests in C. The pytest suite beside them drives the command.
function(anyrank_add_fuzzer name definition)
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL fuzz_readers.c)
  target_compile_definitions(fuzz_${name} PRIVATE "${definition}")
  target_link_libraries(fuzz_${name} PRIVATE anyrank conventions)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
endfunction()

anyrank_add_fuzzer(table [[FUZZ_PREFIX=""]])
anyrank_add_fuzzer(matrix_market [[FUZZ_PREFIX="%%MatrixMarket matrix "]])
anyrank_add_fuzzer(npy [[FUZZ_PREFIX="\223NUMPY"]])
anyrank_add_fuzzer(names FUZZ_NAMES)

pkg_check_modules(CMOCKA IMPORTED_TARGET cmocka)
if(NOT CMOCKA_FOUND)
  message(STATUS "cmocka was not found, so the C tests are left out")
  return()
endif()

add_executable(test_sums test_sums.c)
target_link_libraries(test_sums PRIVATE internals PkgConfig::CMOCKA m)
add_test(NAME sums COMMAND test_sums)

add_executable(test_library test_library.c)
target_link_libraries(test_library PRIVATE anyrank conventions PkgConfig::CMOCKA m)
add_test(NAME library COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 3 $<TARGET_FILE:test_library>)
set_tests_properties(library PROPERTIES TIMEOUT 300 ENVIRONMENT
  "OMPI_ALLOW_RUN_AS_ROOT=1;OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1;OMPI_MCA_rmaps_base_oversubscribe=1;PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe")
