// Package bootstrap is the framework that connects a rank to whatever started it.
//
// A launcher does three things for a rank, and a [Conn] is the three together:
//
//   - [Locality] says which rank this is, and where it runs.
//   - [Exchange] carries keys and values between the ranks, before any transport does.
//   - [Supervisor] tells the rank that the job has failed, and tells the launcher how the rank ends.
//
// Each launcher's protocol is a component, and [Connect] uses the first that applies:
//
//	component  applies under       Exchange           Supervisor
//	mpirun     Starling's mpirun   PMI-1 and frames   mpirun, which sees each exit
//	pmi        srun, Hydra, Flux   PMI-1              the ranks themselves, by lifelines
//	singleton  no launcher         in memory          none: an abort exits
//
// The singleton is in package inprocess, whose groups also run many ranks as the goroutines of one test.
// It refuses to run under a launcher that no other component speaks to.
//
// A component is put together from [Locate], [Hooks], [ModexByKeys] and these libraries:
//
//	pmi1      both ends of the PMI-1 protocol
//	frame     the messages that PMI lacks
//	lifeline  a Supervisor for a launcher that lets survivors wait for ever
//	tcpconn   authenticated connections, which the TCP transports use too
package bootstrap
