package mpi

// Program numbers this rank's program on mpirun's command line, from 0. As the color of a Split, it gives each
// program a communicator of its own. Under srun it is always 0.
func (c *Comm) Program() int { return c.core().Program() }
