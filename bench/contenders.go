package main

import (
	"cmp"
	"path/filepath"
	"strconv"
	"strings"
)

// A setting is how the jobs of a group are started. The zero value is two ranks that share memory.
type setting struct {
	ranks     int
	tcp       bool
	encrypted bool // It binds only Starling, since the peers cannot encrypt.
	threads   bool // Several threads of a rank communicate at once.
	start     bool // The job has no workload, and is timed as a whole.
}

// settings has the groups that differ from the zero value. The jobs have two cores, so more ranks are crowded.
var settings = map[string]setting{
	"threads":         {threads: true},
	"crowded":         {ranks: 8},
	"tcp":             {tcp: true},
	"start":           {start: true},
	"app-crowded":     {ranks: 8},
	"app-odd":         {ranks: 5},
	"app-tcp":         {tcp: true},
	"app-tcp-crowded": {ranks: 6, tcp: true},
	"files-crowded":   {ranks: 8},
	"tls":             {tcp: true, encrypted: true},
}

func (s setting) size() int { return cmp.Or(s.ranks, 2) }

func (s setting) crowded() bool { return s.size() > 2 }

const starlingName = "Starling"

// A contender is an MPI with a choice of transport. Peers get their best settings, and Starling its defaults.
type contender struct {
	name    string
	sitsOut func(setting) bool // It is nil for one that runs every group.
	job     func(s setting) command
}

func (c contender) isPeer() bool { return c.name != starlingName }

func starling(bin string) contender {
	return contender{name: starlingName, job: func(s setting) command {
		c := command{args: []string{filepath.Join(bin, "mpirun")}}.with(shape(s)...)
		if s.tcp {
			c = c.with(loopback...).with("--mca", "mpi_pretend_nodes", nodeEach(s.size()))
		}
		if s.encrypted {
			c = c.with("--mca", "btl_tcp_encrypt", "always")
		}
		return c.with(filepath.Join(bin, "mpibench"))
	}}
}

// nodeEach names a node for each rank, so that no collective or window of Starling's uses shared memory.
func nodeEach(ranks int) string {
	names := make([]string, ranks)
	for i := range names {
		names[i] = "n" + strconv.Itoa(i)
	}
	return strings.Join(names, ",")
}

func openMPIContenders(in installation) []contender {
	mpirun := func(s setting) command {
		c := command{env: ucxSettings(s), args: []string{in.launcher, "--allow-run-as-root"}}.with(shape(s)...)
		if s.threads {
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
		{name: "Open MPI ob1", job: func(s setting) command {
			btl := []string{"--mca", "btl", sharedMemory}
			if s.tcp {
				btl = loopback
			}
			return mpirun(s).with("--mca", "pml", "ob1").with(btl...).with(in.program)
		}},
		{name: "Open MPI ucx", job: func(s setting) command {
			return mpirun(s).with("--mca", "pml", "ucx", "--mca", "btl", "self",
				"--mca", "pml_ucx_tls", "any", "--mca", "pml_ucx_devices", "any", in.program)
		}},
	}
}

func mpichContenders(in installation) []contender {
	return []contender{{
		name: "MPICH",
		// It stays on shared memory, and never yields its core.
		sitsOut: func(s setting) bool { return s.tcp || s.threads || s.crowded() },
		job: func(s setting) command {
			c := command{env: ucxSettings(s), args: []string{in.launcher, "-n", strconv.Itoa(s.size())}}
			if !s.crowded() {
				c = c.with("-bind-to", "core")
			}
			return c.with(in.program)
		},
	}}
}

var loopback = []string{"--mca", "btl", "self,tcp", "--mca", "btl_tcp_if_include", loopbackInterface}

func shape(s setting) []string {
	if s.crowded() {
		return []string{"-np", strconv.Itoa(s.size()), "--oversubscribe"}
	}
	return []string{"-np", strconv.Itoa(s.size())}
}

func ucxSettings(s setting) []string {
	if s.tcp {
		return []string{"UCX_NET_DEVICES=lo", "UCX_TLS=tcp,self"}
	}
	return []string{"UCX_NET_DEVICES=lo", "UCX_TLS=sm,self"}
}
