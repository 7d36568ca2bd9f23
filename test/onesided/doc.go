// Package onesided tests mpi.Window and package shmem in whole jobs, over every fabric and osc
// component.
//
// Most checks are functions that TestWindows or TestSHMEM calls in one job a fabric, since starting a
// job costs more than they do.
package onesided
