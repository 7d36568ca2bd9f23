package main

import (
	"path/filepath"
	"strconv"
	"strings"
)

// The groups that have settings of their own.
const (
	threads = "threads"
	crowded = "crowded" // It has 8 ranks on the 2 cores.
	overTCP = "tcp"
	start   = "start" // It times a job with no workload.
)

const starlingName = "Starling"

// A contender is an MPI with a choice of transport. Peers get their best settings, and Starling its defaults.
type contender struct {
	name    string
	sitsOut []string // It does not run these groups.
	job     func(group string, ranks int) command
}

func (c contender) isPeer() bool { return c.name != starlingName }

func starling(bin string) contender {
	return contender{name: starlingName, job: func(group string, ranks int) command {
		c := command{args: []string{filepath.Join(bin, "mpirun")}}.with(shape(ranks)...)
		if group == overTCP {
			c = c.with(loopback...)
		}
		return c.with(filepath.Join(bin, "mpibench"))
	}}
}

func openMPIContenders(in installation) []contender {
	mpirun := func(group string, ranks int) command {
		c := command{env: ucxSettings(group), args: []string{in.launcher, "--allow-run-as-root"}}.with(shape(ranks)...)
		if group == threads {
			c = c.with("--mca", "mpi_yield_when_idle", "1")
		}
		return c
	}
	sharedMemory := "self,sm"
	major, _, _ := strings.Cut(in.version, ".")
	if n, err := strconv.Atoi(major); err == nil && n < 5 {
		sharedMemory = "self,vader"
	}
	return []contender{
		{name: "Open MPI ob1", job: func(group string, ranks int) command {
			btl := []string{"--mca", "btl", sharedMemory}
			if group == overTCP {
				btl = loopback
			}
			return mpirun(group, ranks).with("--mca", "pml", "ob1").with(btl...).with(in.program)
		}},
		{name: "Open MPI ucx", job: func(group string, ranks int) command {
			return mpirun(group, ranks).with("--mca", "pml", "ucx", "--mca", "btl", "self",
				"--mca", "pml_ucx_tls", "any", "--mca", "pml_ucx_devices", "any", in.program)
		}},
	}
}

func mpichContenders(in installation) []contender {
	return []contender{{
		name:    "MPICH",
		sitsOut: []string{overTCP, crowded, threads}, // It stays on shared memory, and never yields its core.
		job: func(group string, ranks int) command {
			c := command{env: ucxSettings(group), args: []string{in.launcher, "-n", strconv.Itoa(ranks)}}
			if ranks == 2 {
				c = c.with("-bind-to", "core")
			}
			return c.with(in.program)
		},
	}}
}

var loopback = []string{"--mca", "btl", "self,tcp", "--mca", "btl_tcp_if_include", loopbackInterface}

func shape(ranks int) []string {
	if ranks > 2 {
		return []string{"-np", strconv.Itoa(ranks), "--oversubscribe"}
	}
	return []string{"-np", strconv.Itoa(ranks)}
}

func ucxSettings(group string) []string {
	if group == overTCP {
		return []string{"UCX_NET_DEVICES=lo", "UCX_TLS=tcp,self"}
	}
	return []string{"UCX_NET_DEVICES=lo", "UCX_TLS=sm,self"}
}
