// Package stress takes jobs to their limits: input past the limits of docs/limits.md, hundreds of
// ranks, scarce descriptors and memory, ranks that stall or are killed, and a soak.
//
// The soak runs random sends, wildcards, probes, cancels, collectives, derived communicators and
// window operations from many goroutines at once, on every fabric, and checks every byte. A plain run
// gives each fabric a moment. For a real soak, say how long each gets:
//
//	go test ./test/stress -run Soak -timeout 0 -v -soak.time 10m -soak.seed 7
//	GOGC=1 go test ./test/stress -race -run Soak/vader -soak.time 1m
//	GOMAXPROCS=1 go test ./test/stress -run Soak -soak.time 30s
//
// The seed fixes what each rank sends and calls, but not how goroutines interleave.
package stress
