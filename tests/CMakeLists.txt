# Tests in C. The pytest suite beside them drives the command.
function(anyrank_add_fuzzer name file prefix)
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL fuzz_readers.c)
  target_compile_definitions(fuzz_${name} PRIVATE "FUZZ_FILE=\"${file}\"" "FUZZ_PREFIX=\"${prefix}\"" ${ARGN})
  target_link_libraries(fuzz_${name} PRIVATE anyrank conventions)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
endfunction()

anyrank_add_fuzzer(any a "")
anyrank_add_fuzzer(matrix_market a "%%MatrixMarket ")
anyrank_add_fuzzer(npy a [[\223NUMPY]])
anyrank_add_fuzzer(fvecs a.fvecs "")
anyrank_add_fuzzer(fbin a.fbin "")
anyrank_add_fuzzer(sigmf a.sigmf-meta "")
anyrank_add_fuzzer(names a "" FUZZ_NAMES)

add_library(resident MODULE resident.c)
target_include_directories(resident PRIVATE ../src)
target_link_libraries(resident PRIVATE verbs)

add_library(fault_shim MODULE fault_shim.c)
target_compile_definitions(fault_shim PRIVATE _GNU_SOURCE)
target_link_libraries(fault_shim PRIVATE ${CMAKE_DL_LIBS})

add_library(wrong_results MODULE wrong_results.c)
target_compile_definitions(wrong_results PRIVATE _GNU_SOURCE)
target_include_directories(wrong_results PRIVATE ../src/include)
target_link_libraries(wrong_results PRIVATE MPI::MPI_C ${CMAKE_DL_LIBS})

add_executable(failing_gpu failing_gpu.c)
target_link_libraries(failing_gpu PRIVATE anyrank internals)

set(base_sources src/base/array.c src/base/device.c src/base/pool.c src/base/profile.c src/base/texts.c)
set(placement_sources mpi/accounts.c mpi/binding/calls.c mpi/binding/linked.c mpi/agreement.c mpi/collective.c mpi/gpu_aware.c mpi/library.c mpi/placement.c)
list(TRANSFORM base_sources PREPEND ${PROJECT_SOURCE_DIR}/)
list(TRANSFORM placement_sources PREPEND ${PROJECT_SOURCE_DIR}/)
add_executable(placement_probe placement_probe.c ${placement_sources} ${base_sources})
target_compile_definitions(placement_probe PRIVATE AR_HAVE_CUDA)
target_link_libraries(placement_probe PRIVATE internals MPI::MPI_C OpenMP::OpenMP_C m)

pkg_check_modules(CMOCKA IMPORTED_TARGET cmocka)
if(NOT CMOCKA_FOUND)
  message(STATUS "cmocka was not found, so the C tests are left out")
  return()
endif()

add_executable(test_sums test_sums.c)
target_link_libraries(test_sums PRIVATE internals PkgConfig::CMOCKA m)
add_test(NAME sums COMMAND test_sums)

add_executable(test_pool test_pool.c ${base_sources})
target_link_libraries(test_pool PRIVATE internals PkgConfig::CMOCKA OpenMP::OpenMP_C m)
add_test(NAME pool COMMAND test_pool)

function(anyrank_add_mpi_test name ranks)
  add_executable(test_${name} test_${name}.c)
  target_link_libraries(test_${name} PRIVATE anyrank internals PkgConfig::CMOCKA m)
  add_test(NAME ${name} COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks} $<TARGET_FILE:test_${name}>)
  set_tests_properties(${name} PROPERTIES TIMEOUT 300 ENVIRONMENT
    "OMPI_ALLOW_RUN_AS_ROOT=1;OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1;OMPI_MCA_rmaps_base_oversubscribe=1;PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe")
endfunction()

anyrank_add_mpi_test(library 3)
anyrank_add_mpi_test(allocations 2)
anyrank_add_mpi_test(jobs 3)
anyrank_add_mpi_test(misuse 3)
target_link_libraries(test_misuse PRIVATE OpenMP::OpenMP_C)
