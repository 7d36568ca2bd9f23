// Package cluster tests jobs on real sshd hosts, under a real Slurm and under Hydra.
//
// Each host is a set of Linux namespaces, with its own network, name, processes and mounts. The
// tests need root, and run only when STARLING_TEST_LONG is set.
package cluster
