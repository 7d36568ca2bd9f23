module example.com/unixbtl

go 1.26.0

require github.com/starling-mpi/starling v0.0.0

require (
	github.com/BurntSushi/toml v1.6.0 // indirect
	golang.org/x/sys v0.50.0 // indirect
	golang.org/x/text v0.44.0 // indirect
)

replace github.com/starling-mpi/starling => ../..
