// Package manual holds the Markdown pages and the examples to the product, and installs Starling as a
// user would. The tests that link programs run only when STARLING_TEST_LONG is set.
//
// What is done with a fenced block depends on its language:
//
//   - sh: each line is run, from the root of a clone, and must succeed. After "go mod init" the page
//     goes on in a module of its own. ./app stands for any program, and hosts are pretend ones.
//   - console: the same for lines that begin with "$ ". The other lines are the output, in any order,
//     where "..." matches anything.
//   - go: a block with a package clause is saved in the page's module, for a later command to run. An
//     excerpt of an example must match its source. Any other is type-checked, and may use the
//     variables of testdata/scope.go.
//   - any other must have an entry in the table of samples.
//
// Links must resolve, and the Go names, parameters, options and paths in the text must exist. With
// -v, the test lists the commands that it only checked, and why.
package manual
