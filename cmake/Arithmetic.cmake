# Equal bits need every operation to round as it is written, whatever flags a site compiles with.
# These options follow the site's, and so override them. anyrank_create checks the outcome.
if(CMAKE_C_COMPILER_ID MATCHES "^Intel")
  set(exact_compile_options -fp-model=precise -ffp-contract=off -no-ftz)
  set(exact_link_options -no-ftz)
elseif(CMAKE_C_COMPILER_ID STREQUAL "NVHPC")
  set(exact_compile_options -Kieee -Mnofma -Mnoflushz -Mnodaz)
  set(exact_link_options -Kieee -Mnoflushz -Mnodaz)
elseif(CMAKE_C_COMPILER_ID MATCHES "Clang") # here -fno-fast-math undoes every such flag
  set(exact_link_options -fno-fast-math -fno-unsafe-math-optimizations)
  set(exact_compile_options -fno-fast-math -ffp-contract=off)
else()
  set(exact_link_options -fno-fast-math -fno-unsafe-math-optimizations)
  set(exact_compile_options ${exact_link_options} -fno-finite-math-only -ffp-contract=off)
endif()
set(exact_cuda_options --fmad=false --ftz=false --prec-div=true --prec-sqrt=true
                       -Xcompiler=-fno-fast-math,-ffp-contract=off)

# No later option undoes these. With -Ofast, merely loading the library would make the whole process
# flush tiny numbers to 0.
string(TOUPPER "${CMAKE_BUILD_TYPE}" configuration)
foreach(kind C_FLAGS CXX_FLAGS CUDA_FLAGS EXE_LINKER_FLAGS SHARED_LINKER_FLAGS)
  foreach(flags CMAKE_${kind} CMAKE_${kind}_${configuration})
    if(DEFINED ${flags})
      string(REGEX REPLACE "(^| )-Ofast( |$)" " -O3 " ${flags} "${${flags}}")
      string(REGEX REPLACE "(^| )--?use_fast_math( |$)" " " ${flags} "${${flags}}")
    endif()
  endforeach()
endforeach()
