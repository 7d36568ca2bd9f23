// Package files tests package mpiio in whole jobs, against a serial model of the file and against NumPy.
package files
