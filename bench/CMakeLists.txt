add_executable(gaps gaps.c)
