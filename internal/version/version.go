// Package version names the release, for --version and for the checks that all parts of a job agree.
package version

// Number is Starling's version.
const Number = "0.1.0"
