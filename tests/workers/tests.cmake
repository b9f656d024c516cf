# These tests start the command under mpirun.
target_link_libraries(workers_helpers PUBLIC job_helpers)
add_dependencies(workers_helpers trefoil_cli)
