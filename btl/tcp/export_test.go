package tcp

// Open is for the tests that need package mpi, which imports this one.
var Open = open
