# Tests in C. The pytest suite beside them drives the command.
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
