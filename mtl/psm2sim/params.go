package psm2sim

import (
	"time"

	"github.com/starling-mpi/starling/internal/bootstrap/tcpconn"
	"github.com/starling-mpi/starling/internal/tcp"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/mtl"
	"github.com/starling-mpi/starling/mtl/psm2sim/internal/psm2"
)

// logConnections is the mtl_base_verbose from which addresses and connections are logged.
const logConnections = 20

var (
	latency = mca.Duration("mtl_psm2sim_latency", 0, "time added to each packet between two ranks, such as 50us").
		Range(0, time.Hour).Level(1)
	bandwidth = mca.Size("mtl_psm2sim_bandwidth", 0, "bytes a second that a rank can send, and as many that it can receive; 0 is no limit").
			Level(1)
	ifInclude = mca.List("mtl_psm2sim_if_include", nil, "the only interfaces or address blocks that carry the simulated fabric between hosts").
			Check(tcpconn.CheckEntries).Level(2)
	sizeLimit = mca.Size("mtl_psm2sim_size_limit", psm2.SizeLimit, "sends and receive buffers of this size or more are refused").
			Range(4<<10, psm2.SizeLimit)
	hardwareContexts = mca.Int("mtl_psm2sim_hardware_contexts", 160, "hardware contexts of a node; each serves up to 8 ranks").
				Range(1, 1<<20)
	jobKey = mca.String("mtl_psm2sim_job_key", "", "two groups of 16 hex digits, joined by a dash; by default each job has its own").
		Check(checkJobKey)
)

func checkJobKey(text string) (err error) {
	if text != "" {
		_, err = psm2.ParseKey(text)
	}
	return err
}

func configure(env job.Env, params *mca.Params) (config psm2.Config, err error) {
	config = psm2.Config{
		Key:              psm2.DeriveKey(env.Secret()),
		SizeLimit:        sizeLimit.In(params),
		HardwareContexts: hardwareContexts.In(params),
		Latency:          latency.In(params),
		Bandwidth:        bandwidth.In(params),
		Interfaces:       tcpconn.Filter{Entries: ifInclude.In(params), Name: ifInclude.Name()},
		Encrypt:          tcp.Encrypt.In(params),
		Logf: func(format string, args ...any) {
			mtl.Framework.Logf(params, logConnections, "psm2sim: "+format, args...)
		},
	}
	if text := jobKey.In(params); text != "" {
		config.Key, err = psm2.ParseKey(text)
	}
	return config, err
}
