// Package blame lets packages above mpi give their own errors the form that mpi gives: with the
// rank, and fatal if mpi_errors_are_fatal says so.
package blame

// A Handle is embedded in mpi's types, to which it adds no exported name.
type Handle struct {
	finish func(call string, cause error) error
}

// New returns the Handle of a session's way to finish an error.
func New(finish func(call string, cause error) error) Handle { return Handle{finish} }

func (h Handle) handle() Handle { return h }

// A Holder is an *mpi.Comm or an *mpi.Message.
type Holder interface{ handle() Handle }

// Error returns the final form of an error, or nil if h belongs to no session.
func Error(h Holder, call string, cause error) error {
	if finish := h.handle().finish; finish != nil {
		return finish(call, cause)
	}
	return nil
}
