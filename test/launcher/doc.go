// Package launcher runs whole jobs as users do, and checks how they start, what they print and how
// they end: mpirun's options, exit statuses and signals, Init and Finalize, and the reports that
// explain a faulty program.
//
// The programs of the jobs are functions of the test binary, which main_test.go lists.
//
// The cluster tests use real sshd hosts, a real Slurm and Hydra. Each host is a set of Linux
// namespaces, with its own network, name, processes and mounts. They need root, and run only when
// STARLING_TEST_LONG is set.
package launcher
