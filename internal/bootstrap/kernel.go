package bootstrap

// Kernel is equal for the processes that compete for one machine's processors, whatever containers they
// are in. It is empty where the system does not tell.
func Kernel() string { return bootID() }
