"""A profiler that says what a Python, native and GPU program is bound by."""
