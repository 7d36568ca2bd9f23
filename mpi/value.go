package mpi

// BcastValue returns the root's v on every rank. A bad argument fails it on all ranks.
func BcastValue[T any](c *Comm, v T, root int) (T, error) {
	if err := c.core().BcastValue(Ptr(&v), root); err != nil {
		return *new(T), err
	}
	return v, nil
}

// ExscanValue combines the v of ranks 0 to i-1, and returns the result on rank i. Rank 0 gets the zero T, so
// a Sum of lengths gives each rank its offset. A bad argument fails it on all ranks.
func ExscanValue[T any](c *Comm, v T, op Op) (T, error) {
	if err := c.core().ExscanValue(Ptr(&v), op); err != nil || c.Rank() == 0 {
		return *new(T), err
	}
	return v, nil
}
