"""The dm_control suite under the benchmarks' distractions. Importing these modules starts OpenGL."""
