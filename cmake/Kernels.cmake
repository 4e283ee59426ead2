# Kernel files are written once, and compiled for each precision and each unit.

function(anyrank_add_variants unit)
  cmake_parse_arguments(PARSE_ARGV 1 variant "" "" "SOURCES;OPTIONS;LIBRARIES")
  list(FILTER variant_SOURCES EXCLUDE REGEX "/backend\\.cu?$")
  foreach(bits 32 64)
    set(target kernels_${unit}_f${bits})
    add_library(${target} OBJECT ${variant_SOURCES} src/base/kernel_table.c)
    target_compile_definitions(${target} PRIVATE AR_UNIT=${unit} AR_REAL_BITS=${bits})
    target_compile_options(${target} PRIVATE ${variant_OPTIONS})
    target_link_libraries(${target} PRIVATE internals ${variant_LIBRARIES})
    target_sources(anyrank PRIVATE $<TARGET_OBJECTS:${target}>)
    list(FILTER variant_SOURCES EXCLUDE REGEX "/(transfer|fused_legs|fused_pairs|kmeans_scores|index)\\.cu?$") # these serve f32 only, or both
  endforeach()
endfunction()

add_library(cpu_dependencies INTERFACE)
target_link_libraries(cpu_dependencies INTERFACE OpenMP::OpenMP_C PkgConfig::FFTW)
target_include_directories(cpu_dependencies SYSTEM INTERFACE ${CBLAS_INCLUDE_DIR})
target_compile_options(cpu_dependencies INTERFACE -fno-trapping-math)
if(HAVE_OPENBLAS)
  target_compile_definitions(cpu_dependencies INTERFACE AR_HAVE_OPENBLAS)
endif()

anyrank_sources(cpu_sources src/cpu/*.c)
anyrank_add_variants(baseline SOURCES ${cpu_sources} LIBRARIES cpu_dependencies)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND ANYRANK_VECTOR_UNITS)
  anyrank_add_variants(avx2 SOURCES ${cpu_sources} LIBRARIES cpu_dependencies OPTIONS -mavx2 -mfma)
  anyrank_add_variants(avx512 SOURCES ${cpu_sources} LIBRARIES cpu_dependencies
                       OPTIONS -mavx512f -mavx512dq -mavx512vl -mavx512bw -mfma -mprefer-vector-width=512)
  target_compile_definitions(anyrank PRIVATE AR_HAVE_X86_UNITS)
endif()

if(NOT ANYRANK_CUDA)
  return()
endif()

# Each generation takes minutes to compile. Without any card, Ampere's code and its PTX serve all,
# and Hopper gets its own.
if(ANYRANK_OWN_CARDS AND NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader OUTPUT_VARIABLE listed ERROR_QUIET
                  RESULT_VARIABLE failed)
  string(REPLACE "." "" listed "${listed}")
  string(REGEX MATCHALL "[0-9]+" cards "${listed}")
  list(REMOVE_DUPLICATES cards)
  if(failed OR NOT cards)
    set(cards 80 90-real)
  endif()
  set(CMAKE_CUDA_ARCHITECTURES ${cards} CACHE STRING "CUDA architectures")
endif()

# By default, code for the first card of each generation from Volta on, which the generation's other
# cards run too, and the newest one's PTX, which the driver compiles for later generations.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-code OUTPUT_VARIABLE known
                  COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "(75|[7-9]0|1[0-9]0)\n" generations "${known}")
  list(TRANSFORM generations STRIP)
  list(SORT generations COMPARE NATURAL)
  list(GET generations -1 newest)
  list(TRANSFORM generations APPEND -real)
  set(CMAKE_CUDA_ARCHITECTURES ${generations} ${newest}-virtual CACHE STRING "CUDA architectures")
endif()
enable_language(CXX)
enable_language(CUDA)
include(cmake/Arithmetic.cmake) # again, now that these languages have their flags
find_package(CUDAToolkit 12 REQUIRED)
set(CMAKE_CUDA_STANDARD 17)

# Hopper's tensor-core instructions exist only in sm_90a, a name that older CMake rejects.
set(gpu_options --extended-lambda --expt-relaxed-constexpr ${exact_cuda_options} -Xcompiler=-Wall)
foreach(architecture IN LISTS CMAKE_CUDA_ARCHITECTURES)
  if(NOT architecture MATCHES "^([0-9]+)[af]?(-real|-virtual)?$")
    message(FATAL_ERROR "list CUDA architectures by number, as in 80;90, not as '${architecture}'")
  endif()
  set(number ${CMAKE_MATCH_1})
  set(kind "${CMAKE_MATCH_2}")
  string(REGEX REPLACE "^90$" "90a" machine ${number})
  if(NOT kind STREQUAL "-virtual")
    list(APPEND gpu_options -gencode=arch=compute_${machine},code=sm_${machine})
  endif()
  if(kind STREQUAL "-virtual" OR (kind STREQUAL "" AND NOT number EQUAL 90))
    list(APPEND gpu_options -gencode=arch=compute_${number},code=compute_${number})
  endif()
endforeach()
set(CMAKE_CUDA_ARCHITECTURES OFF)
set_target_properties(anyrank PROPERTIES CUDA_ARCHITECTURES OFF)
if(ANYRANK_WERROR)
  list(APPEND gpu_options -Werror=all-warnings)
endif()

add_library(gpu_dependencies INTERFACE)
target_compile_options(gpu_dependencies INTERFACE "$<$<COMPILE_LANGUAGE:CUDA>:${gpu_options}>")
anyrank_sources(gpu_sources gpu/*.cu)
anyrank_add_variants(gpu SOURCES ${gpu_sources} LIBRARIES gpu_dependencies)
add_library(gpu_backend OBJECT gpu/backend.cu)
target_link_libraries(gpu_backend PRIVATE internals gpu_dependencies)

target_sources(anyrank PRIVATE $<TARGET_OBJECTS:gpu_backend>)
target_compile_definitions(anyrank PRIVATE AR_HAVE_CUDA)
target_link_libraries(anyrank PRIVATE CUDA::cudart_static CUDA::cufft CUDA::cublas stdc++)
