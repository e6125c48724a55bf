cmake_minimum_required(VERSION 3.22)
project(boundby VERSION 0.1.0 LANGUAGES C)

set(CMAKE_C_STANDARD 11)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE BB_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2)
include_directories(src)

function(sources_in result)
  list(TRANSFORM ARGN REPLACE "(.+)" "src/\\1/*.c" OUTPUT_VARIABLE patterns)
  file(GLOB files CONFIGURE_DEPENDS ${patterns})
  set(${result} ${files} PARENT_SCOPE)
endfunction()

sources_in(agent_sources agent agent/cuda cpython wire)
add_library(boundby-agent MODULE ${agent_sources})
target_include_directories(boundby-agent SYSTEM PRIVATE /usr/local/cuda/include)
target_link_options(boundby-agent PRIVATE LINKER:-z,now LINKER:-z,defs LINKER:-z,nodelete LINKER:--gc-sections)
target_compile_options(boundby-agent PRIVATE -ffunction-sections -ftls-model=initial-exec)
set_target_properties(boundby-agent PROPERTIES C_VISIBILITY_PRESET hidden
  LIBRARY_OUTPUT_DIRECTORY lib/boundby)

sources_in(core_sources base wire cpython record record/native reduce profile analysis report)
add_library(core STATIC ${core_sources})
target_link_libraries(core PUBLIC dw elf iberty sqlite3 yajl m)

sources_in(cli_sources cli)
add_executable(boundby ${cli_sources})
target_link_libraries(boundby PRIVATE core)
set_target_properties(boundby PROPERTIES RUNTIME_OUTPUT_DIRECTORY bin)
