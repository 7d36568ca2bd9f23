// Package collectives holds the suite that checks every algorithm of every collective against
// the serial model of package colltest.
//
// A setup is a set of parameters, with the algorithm that each call must then use. To cover another
// component, give setups for it to check, as tuned_test.go does. To run the whole suite over another
// messaging layer or transport, name that in the environment:
//
//	OMPI_MCA_pml=cm go test ./test/collectives
package collectives
