// Package soak runs random sends, wildcards, probes, cancels, collectives, derived communicators and
// window operations from many goroutines at once, on every fabric, and checks every byte.
//
// A plain run gives each fabric a moment. For a real soak, say how long each gets:
//
//	go test ./test/soak -timeout 0 -v -soak.time 10m -soak.seed 7
//	GOGC=1 go test ./test/soak -race -run Soak/vader -soak.time 1m
//	GOMAXPROCS=1 go test ./test/soak -soak.time 30s
//
// The seed fixes what each rank sends and calls, but not how goroutines interleave.
package soak
