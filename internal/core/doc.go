// Package core is MPI without a language.
package core
