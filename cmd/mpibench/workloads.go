package main

type workload struct {
	name    string
	prepare func(*bench) round
	scale   scale
	help    string
}

var workloads = append([]workload{
	{"latency", latency, messageSizes, "one-way time of N bytes"},
	{"touched", touched, messageSizes, "as latency, but the message is written before and read after"},
	{"vector", vector, messageSizes, "as latency, with N bytes laid out as every other float64"},
	{"cold", cold, coldSizes, "a round trip of N bytes, between buffers that no recent message has used"},
	{"stream", stream, windowSizes, "time a message, with 64 of N bytes in flight"},
	{"matching", matching, receiveCounts, "time an 8-byte message, with N receives matched last to first"},
	{"latency_th", latencyInGoroutines, goroutineCounts, "as latency:8, over N goroutines a rank"},
	{"rate_th", rateInGoroutines, goroutineCounts, "as stream:8, over N goroutines a rank"},
	{"bw_th", bandwidthInGoroutines, goroutineCounts, "as stream:65536, over N goroutines a rank"},
	{"halo", halo[byte], messageSizes, "N bytes to and from both neighbors in a ring"},
	{"faces", faces, cubeEdges, "as halo, with the 2 outer layers of an N-cube of float64, which are strided"},
	{"structs", halo[particle], structCounts, "as halo, with N structs that have padding"},
	{"sendrecv", sendrecv, messageSizes, "one Sendrecv of N bytes around a ring"},
	{"duplex", duplex, windowSizes, "64 messages of N bytes around a ring, all in flight"},
	{"polled", polled, messageSizes, "an Isend and an Irecv of N bytes around a ring, finished by Test"},
	{"tasks", taskFarm, messageSizes, "each rank asks rank 0 for N bytes, and learns their number by Probe"},
	{"iprobe", iprobe, noSize, "one Iprobe that finds nothing"},
	{"put", put, messageSizes, "one Put of N bytes to an allocated window, and its Flush"},
	{"get", get, messageSizes, "one Get of N bytes from an allocated window, and its Flush"},
	{"fetch_add", fetchAdd, noSize, "one FetchOp that adds to an int64 in an allocated window"},
	{"put_fence", putFence, messageSizes, "each rank's Put of N bytes to its neighbor's own memory, and a Fence"},
	{"accumulate_fence", accumulateFence, windowSizes, "as put_fence, with 64 Accumulates that sum N bytes of float64"},
	{"barrier", barrier, noSize, "one Barrier"},
	{"bcast", bcast, collectiveSizes, "one Bcast of N bytes, from each root in turn"},
	{"allreduce", allreduce, collectiveSizes, "one Allreduce that sums N bytes of float64"},
	{"userop", userOp, collectiveSizes, "as allreduce, with an Op from NewOp"},
	{"iallreduce", iallreduce, collectiveSizes, "as allreduce, by Iallreduce and Wait"},
	{"iallreduce_polled", iallreducePolled, collectiveSizes, "as allreduce, by Iallreduce and Test"},
	{"buckets", buckets, windowSizes, "16 Iallreduces of N bytes of float32 in place, all in flight"},
	{"uneven", uneven, workTimes, "an Allreduce, before which one rank in turn computes for N microseconds"},
	{"scan", scan, collectiveSizes, "a Scan that sums N bytes of float64, and a Barrier"},
	{"reduce_scatter", reduceScatter, collectiveSizes, "one ReduceScatter that leaves each rank N bytes of float64"},
	{"scatter_gather", scatterGather, collectiveSizes, "a Scatter and a Gather of N bytes a rank"},
	{"allgather", allgather, collectiveSizes, "one Allgather of N bytes a rank"},
	{"alltoall", alltoall, collectiveSizes, "one Alltoall of N bytes to each rank"},
	{"alltoallv", alltoallv, collectiveSizes, "one Alltoallv of N/2, N or 3N/2 bytes to each rank"},
	{"split", split, noSize, "a Split, a Barrier on the new communicator, and its Free"},
}, fileWorkloads()...)

// A scale is what a workload's N means.
type scale struct {
	unit        string
	least, most int
	steps       []int // A table has a row for each.
}

var (
	messageSizes    = scale{"bytes", 0, 1 << 31, append([]int{0}, doublings(1, 64<<20)...)}
	windowSizes     = scale{"bytes", 0, 64 << 20, append([]int{0}, doublings(1, 4<<20)...)}
	coldSizes       = scale{"bytes", 0, coldPool, messageSizes.steps}
	collectiveSizes = scale{"bytes", 0, 1 << 30, doublings(8, 4<<20)}
	noSize          = scale{"bytes", 0, 1 << 30, []int{0}}
	receiveCounts   = scale{"receives", 1, 1 << 22, doublings(1, 1<<16)}
	goroutineCounts = scale{"goroutines", 1, 256, doublings(1, 64)}
	structCounts    = scale{"structs", 0, 1 << 24, append([]int{0}, doublings(1, 1<<19)...)}
	cubeEdges       = scale{"cells", 2 * faceDepth, 512, doublings(2*faceDepth, 256)} // A smaller cube's faces overlap.
	recordSizes     = scale{"record bytes", 8, recordsBytes, doublings(8, recordsBytes)}
	workTimes       = scale{"microseconds", 0, 1_000_000, append([]int{0}, doublings(1, 1<<14)...)}
)

func doublings(from, to int) (steps []int) {
	for n := from; n <= to; n *= 2 {
		steps = append(steps, n)
	}
	return steps
}
