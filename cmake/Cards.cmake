# Whether the GPU back end is built (ANYRANK_CUDA), and for which cards (CMAKE_CUDA_ARCHITECTURES).
# Only the user's own choices are cached, so a build folder follows the machine that it is on.
include(CheckLanguage)

if(DEFINED ANYRANK_CUDA AND NOT ANYRANK_CUDA)
  return()
endif()
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES "$ENV{CUDAARCHS}" CACHE STRING "CUDA architectures")
endif()

# Each generation takes minutes to compile.
if(ANYRANK_OWN_CARDS AND NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader OUTPUT_VARIABLE listed ERROR_QUIET
                  RESULT_VARIABLE failed)
  string(REPLACE "." "" listed "${listed}")
  string(REGEX MATCHALL "[0-9]+" cards "${listed}")
  list(REMOVE_DUPLICATES cards)
  if(cards AND NOT failed)
    set(CMAKE_CUDA_ARCHITECTURES ${cards})
  elseif(ANYRANK_CUDA OR SKBUILD)
    # This may be a cluster's login node. Ampere's code and its PTX serve all later cards.
    set(CMAKE_CUDA_ARCHITECTURES 80 90-real)
  else()
    message(NOTICE "This machine has no GPU, so the GPU's code is left out. -DANYRANK_CUDA=ON builds it.")
    set(ANYRANK_CUDA OFF)
    return()
  endif()
endif()

set(ENV{PATH} "$ENV{PATH}:/usr/local/cuda/bin") # the CUDA packages do not put nvcc on it
check_language(CUDA)
if(NOT CMAKE_CUDA_COMPILER)
  unset(CMAKE_CUDA_COMPILER CACHE)
  if(ANYRANK_CUDA)
    message(FATAL_ERROR "ANYRANK_CUDA is on, but nvcc was not found. Put it on PATH, or name it in CUDACXX.")
  endif()
  set(ANYRANK_CUDA OFF)
  return()
endif()
set(ANYRANK_CUDA ON)

# By default, code for the first card of each generation from Volta on, which the generation's other
# cards run too, and the newest one's PTX, which the driver compiles for later generations.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-code OUTPUT_VARIABLE known
                  COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "(75|[7-9]0|1[0-9]0)\n" generations "${known}")
  list(TRANSFORM generations STRIP)
  list(SORT generations COMPARE NATURAL)
  list(GET generations -1 newest)
  list(TRANSFORM generations APPEND -real)
  set(CMAKE_CUDA_ARCHITECTURES ${generations} ${newest}-virtual)
endif()
